package rig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"syscall"
)

// DaemonOptions say how to run the binary.
type DaemonOptions struct {
	Config     string // the config's text; "" passes no --config.file
	Kubeconfig string // path, passed as KUBECONFIG
	Args       []string
	Env        []string
	NoWait     bool // do not wait for /-/ready, nor even for the listener
}

func (o DaemonOptions) command(t T) (command Command, configFile string) {
	t.Helper()
	command = Command{Path: Binary(t), Args: append([]string(nil), o.Args...), Env: append([]string(nil), o.Env...)}
	if o.Kubeconfig != "" {
		command.Env = append(command.Env, "KUBECONFIG="+o.Kubeconfig)
	}
	if o.Config != "" {
		configFile = WriteFile(t, filepath.Join(t.TempDir(), "tidemark.yaml"), o.Config)
		command.Args = append(command.Args, "--config.file="+configFile)
	}
	return command, configFile
}

// Tidemark runs a command that ends by itself, such as check or plan.
func Tidemark(t T, options DaemonOptions) Result {
	t.Helper()
	command, _ := options.command(t)
	return Exec(t, command)
}

// Tidemark runs a command that ends by itself against the cluster, as the admin.
func (c *Cluster) Tidemark(config string, args ...string) Result {
	c.t.Helper()
	return Tidemark(c.t, DaemonOptions{Config: config, Kubeconfig: c.Kubeconfig, Args: args})
}

// Daemon is a running Tidemark. A data race or a panic in it fails the test.
type Daemon struct {
	*Process
	URL        string
	ConfigFile string

	command Command
}

// StartDaemon starts the daemon, and waits until it is ready.
func StartDaemon(t T, options DaemonOptions) *Daemon {
	t.Helper()
	address := Address(t)
	d := &Daemon{URL: "http://" + address}
	d.command, d.ConfigFile = options.command(t)
	d.command.Args = append(d.command.Args, "--web.listen-address="+address)
	d.start(t)
	if !options.NoWait {
		d.WaitReady()
	}
	return d
}

// Daemon starts the daemon against the cluster, as the admin unless options name a kubeconfig.
func (c *Cluster) Daemon(options DaemonOptions) *Daemon {
	c.t.Helper()
	options.Kubeconfig = cmp.Or(options.Kubeconfig, c.Kubeconfig)
	return StartDaemon(c.t, options)
}

func (d *Daemon) start(t T) {
	t.Helper()
	p := Start(t, d.command)
	d.Process = p
	t.Cleanup(func() {
		if len(p.LogLines("goroutine ", " [running]:")) > 0 {
			t.Errorf("the daemon panicked:\n%s", tail(p.Logs(), 200))
		}
	})
}

// Respawn kills the daemon if it still runs, and starts it again with the same
// arguments and addresses, and an empty log. It does not wait.
func (d *Daemon) Respawn() {
	d.t.Helper()
	d.Kill()
	d.start(d.t)
}

// Restart is Respawn, then WaitReady.
func (d *Daemon) Restart() {
	d.t.Helper()
	d.Respawn()
	d.WaitReady()
}

// WaitReady waits until /-/ready answers 200.
func (d *Daemon) WaitReady() {
	d.t.Helper()
	d.Await(func() error {
		_, err := Fetch(d.t, d.URL+"/-/ready")
		return err
	})
}

// SetConfig rewrites the config file, and leaves it to the daemon to notice.
func (d *Daemon) SetConfig(text string) { WriteFile(d.t, d.ConfigFile, text) }

// Reload rewrites the config file and sends SIGHUP.
func (d *Daemon) Reload(text string) {
	d.SetConfig(text)
	d.Signal(syscall.SIGHUP)
}

// Get requests a route.
func (d *Daemon) Get(path string) (status int, body string) {
	d.t.Helper()
	status, body, err := get(d.t, http.DefaultClient, d.URL+path)
	Must(d.t, err)
	return status, body
}

// Report decodes /api/v1/report into the value that into points at.
func (d *Daemon) Report(into any) {
	d.t.Helper()
	body, err := Fetch(d.t, d.URL+"/api/v1/report")
	Must(d.t, err)
	Must(d.t, json.Unmarshal([]byte(body), into))
}

// Metrics scrapes the daemon.
func (d *Daemon) Metrics() Metrics {
	d.t.Helper()
	metrics, err := d.TryMetrics()
	Must(d.t, err)
	return metrics
}

// TryMetrics scrapes a daemon that may be down.
func (d *Daemon) TryMetrics() (Metrics, error) {
	body, err := Fetch(d.t, d.URL+"/metrics")
	if err != nil {
		return nil, err
	}
	return ParseMetrics(d.t, body), nil
}

// Metric returns the sum of the series with that full name and those labels (KEY=VALUE).
func (d *Daemon) Metric(name string, labels ...string) float64 {
	d.t.Helper()
	return d.Metrics().Sum(name, labels...)
}

// WaitMetric waits until such series exist and add up to want.
func (d *Daemon) WaitMetric(want float64, name string, labels ...string) {
	d.t.Helper()
	d.waitSum(name, labels, fmt.Sprint(want), func(sum float64) bool { return sum == want })
}

// WaitMetricAtLeast waits until such series exist and add up to want or more.
func (d *Daemon) WaitMetricAtLeast(want float64, name string, labels ...string) {
	d.t.Helper()
	d.waitSum(name, labels, fmt.Sprint("at least ", want), func(sum float64) bool { return sum >= want })
}

func (d *Daemon) waitSum(name string, labels []string, want string, accept func(float64) bool) {
	d.t.Helper()
	d.Await(func() error {
		metrics, err := d.TryMetrics()
		if err != nil {
			return err
		}
		if !metrics.Has(name, labels...) || !accept(metrics.Sum(name, labels...)) {
			return fmt.Errorf("want %s%v to be %s, have %v", name, labels, want, metrics.Select(name))
		}
		return nil
	})
}

// Approve waits until some rules ask for an approval, and gives it. The arguments are those of `tidemark approve`.
func (c *Cluster) Approve(args ...string) {
	c.t.Helper()
	Until(c.t, func() error {
		if r := c.Tidemark("", append([]string{"approve"}, args...)...); r.Code != 0 {
			return errors.New(r.Output())
		}
		return nil
	})
}
