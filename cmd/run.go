package cmd

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/prometheus/common/version"

	"github.com/tidemark/tidemark/daemon"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/pass"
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

func (p *program) addOnce() {
	var options pass.OnceOptions
	command := p.command("once", "Delete what is due, waiting out any grace period, then exit.", func(ctx context.Context) error {
		rules, err := config.Load(p.options.ConfigFile)
		if err != nil {
			return err
		}
		one, err := pass.New(p.options.Options, rules, nil, p.log)
		if err != nil {
			return err
		}
		p.noteNamespace()
		p.log.Info("Making one pass", "config", cmp.Or(p.options.ConfigFile, "the built-in rules, since there is no --config.file"), "dry_run", p.options.DryRun)
		deleted, err := one.Once(ctx, options)
		p.log.Info("The pass has ended", "deleted", deleted, "complete", err == nil)
		return err
	})
	command.Flag("rule", "Run only this rule.").PlaceHolder("NAME").Action(given("--rule", &options.Rule)).StringVar(&options.Rule)
	command.Flag("force", "Pass that rule's brake, as an approval would. A pause still holds.").BoolVar(&options.Force)
}
