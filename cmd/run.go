package cmd

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/prometheus/common/version"

	"github.com/tidemark/tidemark/daemon"
)

func (p *program) addRun() {
	command := p.command("run", "Run the daemon.", func(ctx context.Context) error {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer p.guardLog()()
		d, err := daemon.New(p.options, p.log)
		if err != nil {
			return err
		}
		p.log.Info("Starting Tidemark", "version", version.Version, "dry_run", p.options.DryRun)
		if err := d.Run(ctx, hangups); err != nil {
			return err
		}
		p.log.Info("Stopped")
		return nil
	})
	if !isPlugin() {
		command.Default()
	}
}
