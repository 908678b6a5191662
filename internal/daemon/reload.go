package daemon

import (
	"bytes"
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

// use makes loaded the config of every area.
func (d *Daemon) use(loaded *config.Config) {
	for _, warning := range loaded.Warnings {
		d.log.Warn(warning.String())
	}
	loaded = loaded.Protecting(d.options.Namespace)
	if old := d.config.current(); old != nil {
		d.ttl.noteReload(old, loaded)
	}
	d.config.set(loaded)
}

// followConfig reloads when asked to, and when the file has changed and then stayed the same for one
// poll: half of a file that is being written could be a valid config that deletes too much.
func (d *Daemon) followConfig(ctx context.Context, asked <-chan os.Signal) {
	// A pipe can be read only once: after that it is empty, or blocks.
	if info, err := os.Stat(d.options.ConfigFile); d.options.ConfigFile == "" || err == nil && !info.Mode().IsRegular() {
		d.refuseReloads(ctx, asked)
		return
	}
	previous := d.loaded
	for poll := time.Tick(configPoll); ; {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-asked:
			forced = true
		case <-poll:
		}
		now := readConfig(d.options.ConfigFile)
		if forced || now.same(previous) && !now.same(d.loaded) {
			d.loaded = now
			d.reload(now)
		}
		previous = now
	}
}

func (d *Daemon) refuseReloads(ctx context.Context, asked <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			d.log.Warn("Nothing to reload; that takes a --config.file which is a regular file")
		}
	}
}

func (d *Daemon) reload(file configFile) {
	loaded, err := file.parse()
	if err == nil && !reflect.DeepEqual(loaded.Clusters, d.config.current().Clusters) {
		err = errors.New("`clusters` has changed, which takes a restart")
	}
	d.reloadFailed.Store(err != nil)
	if err != nil {
		d.log.Error("The config was refused; the last good one stays in force", "err", err)
		return
	}
	d.use(loaded)
	d.log.Info("Reloaded the config", "file", file.path)
	d.logRules(loaded)
}

func (d *Daemon) logRules(c *config.Config) {
	for _, rule := range c.Rules() {
		if rule.RunsOn(d.options.Node) {
			continue
		}
		reason := "it has runOn: node, and this process has no --node"
		if d.options.Node != "" {
			reason = "a process with --node runs only rules with runOn: node"
		}
		d.log.Info("Skipping a rule", "rule", rule.Name, "reason", reason)
	}
}

// configFile is one reading of the config file.
type configFile struct {
	path string
	data []byte
	err  error
}

func readConfig(path string) configFile {
	data, err := config.Read(path)
	return configFile{path, data, err}
}

func (f configFile) same(other configFile) bool {
	return bytes.Equal(f.data, other.data) && (f.err == nil) == (other.err == nil)
}

func (f configFile) parse() (*config.Config, error) {
	if f.err != nil {
		return nil, f.err
	}
	return config.Parse(f.path, f.data)
}
