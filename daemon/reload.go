package daemon

import (
	"context"
	"errors"
	"os"
	"reflect"
	"time"

	"github.com/tidemark/tidemark/internal/config"
)

// configPoll is how often the config file is read. Reading it follows every way of replacing it,
// a mounted ConfigMap's swap of links included.
const configPoll = 500 * time.Millisecond

type configFile struct{ text, problem string }

func (d *Daemon) readConfig() configFile {
	data, err := config.Read(d.options.ConfigFile)
	return configFile{string(data), errorText(err)}
}

// load makes a file the config of every area.
func (d *Daemon) load(file configFile) error {
	if d.tried = file; file.problem != "" {
		return errors.New(file.problem)
	}
	loaded, err := config.Parse(d.options.ConfigFile, []byte(file.text))
	if err != nil {
		return err
	}
	if last := d.configs.current(); last != nil && !reflect.DeepEqual(loaded.Clusters, last.Clusters) {
		return errors.New("`clusters` has changed, which takes a restart")
	}
	loaded = d.options.Adopt(loaded, d.log)
	d.options.LogSkipped(loaded, d.log)
	// The state hears of it first, so that a pause has followed a rename before the rule runs.
	d.control.Install(loaded.Installed())
	d.configs.set(loaded)
	return nil
}

func (d *Daemon) reload(file configFile) {
	err := d.load(file)
	if d.configProblem.set(errorText(err)); err != nil {
		d.log.Error("The config was refused; the last good one stays in force", "err", err)
		return
	}
	d.log.Info("Reloaded the config", "file", d.options.ConfigFile)
}

// followConfig reloads when asked to, and when the file has changed and then stayed the same for one
// poll: half of a file that is being written could be a valid config that deletes too much.
func (d *Daemon) followConfig(ctx context.Context, asked <-chan os.Signal) {
	// A pipe can be read only once: after that it is empty, or blocks.
	var poll <-chan time.Time
	if info, err := os.Stat(d.options.ConfigFile); d.options.ConfigFile != "" && (err != nil || info.Mode().IsRegular()) {
		poll = time.Tick(configPoll)
	}
	for previous := d.tried; ; {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			if poll == nil {
				d.log.Warn("Nothing to reload; that takes a --config.file which is a regular file")
				continue
			}
			d.reload(d.readConfig())
		case <-poll:
			now := d.readConfig()
			if now == previous && now != d.tried {
				d.reload(now)
			}
			previous = now
		}
	}
}
