package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/state"
)

// Home returns the cluster of --kubeconfig, which holds the state.
func Home(options Options, log *slog.Logger) (*cluster.Cluster, error) {
	return newConnector(options, nil, log).home()
}

// Commands are command lines with the flags that lead to these options' state and rules.
func (o Options) Commands() state.Commands {
	var c state.Commands
	add := func(flags *[]string, name, value string) {
		if value != "" {
			*flags = append(*flags, name+"="+value)
		}
	}
	add(&c.ConfigFlags, "--config.file", o.ConfigFile)
	add(&c.ConfigFlags, "--node", o.Node)
	add(&c.StateFlags, "--namespace", o.Namespace)
	add(&c.StateFlags, "--kubeconfig", o.Kubeconfig)
	add(&c.StateFlags, "--context", o.Context)
	if o.Fleet.TotalShards > 1 {
		add(&c.StateFlags, "--shard", fmt.Sprint(o.Fleet.Shard))
		add(&c.StateFlags, "--total-shards", fmt.Sprint(o.Fleet.TotalShards))
	}
	return c
}

// followState keeps the control current until stop is called. A fleet needs no cluster of its own, and then has no state.
func (d *Daemon) followState() (stop func()) {
	home, err := d.connector.home()
	if err != nil {
		d.log.Warn("Working without the state: no pause reaches this process, and a restart ends its halts", "err", err)
		return func() {}
	}
	return d.control.Follow(state.Store{Client: home.Client, Namespace: d.options.Namespace, Shard: d.options.Fleet.Shard}, home.Informers)
}

// recordState writes the rules and their halts to the state whenever this process leads, until ctx ends.
func (d *Daemon) recordState(ctx context.Context) {
	if !d.options.DryRun && d.options.Node == "" {
		d.election.whileLeading(ctx, func(ctx context.Context) {
			d.control.Record(ctx, func() state.Installed { return installed(d.configs.current()) })
		})
	}
}

func installed(c *config.Config) state.Installed {
	i := state.Installed{Names: c.Names(), Rules: c.Public}
	for _, r := range c.Rules()[:len(c.TTL)+len(c.Sweeps)] {
		if r.RunsOn("") {
			i.Braked = append(i.Braked, r.Name)
		}
	}
	return i
}

// pausedRules says which of the wanted rules cannot delete now, and why.
func (d *Daemon) pausedRules(wanted func(*config.Rule) bool) error {
	var errs []error
	seen := map[string]bool{}
	for _, r := range d.configs.current().Rules() {
		if err := d.control.WhyPaused(r.Name); err != nil && wanted(r) && !r.DryRun && !d.options.DryRun && !seen[err.Error()] {
			seen[err.Error()], errs = true, append(errs, err)
		}
	}
	return errors.Join(errs...)
}
