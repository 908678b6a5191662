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
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/setup"
)

// configPoll is how often the config file is read. Reading it follows every way of replacing it,
// a mounted ConfigMap's swap of links included.
const configPoll = 500 * time.Millisecond

// configs holds the config in force, and follows its file.
type configs struct {
	latest[*config.Config]
	options setup.Options
	control *state.Control
	log     *slog.Logger
	// loaded is the file as it was last tried, and refused says why it was no good.
	loaded  configFile
	refused latest[error]
}

func loadConfigs(options setup.Options, control *state.Control, log *slog.Logger) (*configs, error) {
	c := &configs{options: options, control: control, log: log, loaded: readConfig(options.ConfigFile)}
	loaded, err := c.loaded.parse()
	if err == nil {
		c.use(loaded)
	}
	return c, err
}

// use makes loaded the config of every area. The state hears of it first, so that a pause has followed a rename before the rule runs.
func (c *configs) use(loaded *config.Config) {
	loaded = c.options.Adopt(loaded, c.log)
	c.control.Install(loaded.Installed())
	c.set(loaded)
}

// watch reloads when asked to, and when the file has changed and then stayed the same for one
// poll: half of a file that is being written could be a valid config that deletes too much.
func (c *configs) watch(ctx context.Context, asked <-chan os.Signal) {
	// A pipe can be read only once: after that it is empty, or blocks.
	var poll <-chan time.Time
	if info, err := os.Stat(c.options.ConfigFile); c.options.ConfigFile != "" && (err != nil || info.Mode().IsRegular()) {
		poll = time.Tick(configPoll)
	}
	for previous := c.loaded; ; {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			if poll == nil {
				c.log.Warn("Nothing to reload; that takes a --config.file which is a regular file")
				continue
			}
			c.reload(readConfig(c.options.ConfigFile))
		case <-poll:
			now := readConfig(c.options.ConfigFile)
			if now.same(previous) && !now.same(c.loaded) {
				c.reload(now)
			}
			previous = now
		}
	}
}

func (c *configs) reload(file configFile) {
	c.loaded = file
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
	c.log.Info("Reloaded the config", "file", file.path)
	c.options.LogSkipped(loaded, c.log)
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
