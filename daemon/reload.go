package daemon

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// configPoll is how often the config file is read. Reading it follows every way of replacing it,
// a mounted ConfigMap's swap of links included.
const configPoll = 500 * time.Millisecond

// configs holds the config in force, and follows its file.
type configs struct {
	latest[*config.Config]
	options Options
	log     *slog.Logger
	// loaded is the file as it was last tried, and refused says why it was no good.
	loaded  configFile
	refused latest[error]
	// ttlChanged is when a reload last changed the TTL rules.
	ttlChanged latest[time.Time]
	// reloaded is called after each reload.
	reloaded func()
}

func loadConfigs(options Options, log *slog.Logger) (*configs, error) {
	c := &configs{options: options, log: log, loaded: readConfig(options.ConfigFile)}
	if live := options.Live; live != nil && options.ConfigFile == "" {
		c.loaded = configFile{path: live.From, data: []byte(live.Text)}
	}
	loaded, err := c.loaded.parse()
	if err != nil {
		return nil, err
	}
	if options.Offline != nil {
		loaded = options.Offline.local(loaded, log)
	}
	c.use(loaded)
	return c, nil
}

// use makes loaded the config of every area.
func (c *configs) use(loaded *config.Config) {
	for _, warning := range loaded.Warnings {
		c.log.Warn(warning.String())
	}
	loaded = loaded.Protecting(c.options.Namespace)
	if old := c.current(); old != nil && ttl.Digest(old) != ttl.Digest(loaded) {
		c.ttlChanged.set(time.Now())
	}
	c.set(loaded)
}

// watch reloads when asked to, and when the file has changed and then stayed the same for one
// poll: half of a file that is being written could be a valid config that deletes too much.
func (c *configs) watch(ctx context.Context, asked <-chan os.Signal) {
	// A pipe can be read only once: after that it is empty, or blocks.
	if info, err := os.Stat(c.options.ConfigFile); c.options.ConfigFile == "" || err == nil && !info.Mode().IsRegular() {
		c.refuseReloads(ctx, asked)
		return
	}
	previous := c.loaded
	for poll := time.Tick(configPoll); ; {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-asked:
			forced = true
		case <-poll:
		}
		now := readConfig(c.options.ConfigFile)
		if forced || now.same(previous) && !now.same(c.loaded) {
			c.loaded = now
			c.reload(now)
		}
		previous = now
	}
}

func (c *configs) refuseReloads(ctx context.Context, asked <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			c.log.Warn("Nothing to reload; that takes a --config.file which is a regular file")
		}
	}
}

func (c *configs) reload(file configFile) {
	loaded, err := file.parse()
	if err == nil && !reflect.DeepEqual(loaded.Clusters, c.current().Clusters) {
		err = errors.New("`clusters` has changed, which takes a restart")
	}
	c.refused.set(err)
	if err != nil {
		c.log.Error("The config was refused; the last good one stays in force", "err", err)
		return
	}
	c.use(loaded)
	c.reloaded()
	c.log.Info("Reloaded the config", "file", file.path)
	c.logSkippedRules()
}

func (c *configs) logSkippedRules() {
	for _, rule := range c.current().Rules() {
		if rule.RunsOn(c.options.Node) {
			continue
		}
		reason := "it has runOn: node, and this process has no --node"
		if c.options.Node != "" {
			reason = "a process with --node runs only rules with runOn: node"
		}
		c.log.Info("Skipping a rule", "rule", rule.Name, "reason", reason)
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
