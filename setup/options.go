// Package setup has what the daemon and a single pass both begin with: the command line's settings,
// the way to the clusters, and the rules that work in rounds.
package setup

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/fleet"
)

type Options struct {
	ConfigFile          string
	Kubeconfig, Context string
	DryRun              bool
	DeleteRate          float64
	Namespace           string
	Node                string
	Shard               fleet.Shard
	// In is the only namespace in which a single pass deletes, if it is set.
	In string
	// Exempt are the namespaces in which no quota applies, apart from the protected ones.
	Exempt []string
}

// Commands are command lines with the flags that lead to these options' state and rules.
func (o Options) Commands() state.Commands {
	c := state.Commands{OnNode: o.Node != ""}
	add := func(flags *[]string, name, value string) {
		if value != "" {
			*flags = append(*flags, name+"="+value)
		}
	}
	add(&c.ConfigFlags, "--config.file", o.ConfigFile)
	add(&c.ConfigFlags, "--node", o.Node)
	if c.OnceFlags = []string{"--all-namespaces"}; o.In != "" {
		c.OnceFlags = []string{"--in=" + o.In}
	}
	add(&c.StateFlags, "--namespace", o.Namespace)
	add(&c.StateFlags, "--kubeconfig", o.Kubeconfig)
	add(&c.StateFlags, "--context", o.Context)
	if o.Shard.Total > 1 {
		add(&c.StateFlags, "--shard", fmt.Sprint(o.Shard.Index))
		add(&c.StateFlags, "--total-shards", fmt.Sprint(o.Shard.Total))
	}
	return c
}

// Store is where these options' state is, on the cluster of --kubeconfig.
func (o Options) Store(home *cluster.Cluster) state.Store {
	return state.Store{Client: home.Client, Namespace: o.Namespace, Shard: o.Shard.Index}
}

// ExemptUnder returns the globs of all namespaces in which no quota applies.
func (o Options) ExemptUnder(c *config.Config) []string {
	if c.Clusters != nil && c.Clusters.KCP != nil {
		return slices.Clone(o.Exempt) // A tenant could make a namespace of any protected name in its own workspace.
	}
	return slices.Concat(o.Exempt, c.ProtectedNamespaces.Texts())
}

// Adopt logs what is worth knowing of a config that has been loaded, and returns it as the rules are to see it.
func (o Options) Adopt(loaded *config.Config, log *slog.Logger) *config.Config {
	for _, warning := range loaded.Warnings {
		log.Warn(warning.Error())
	}
	return loaded.Protecting(o.Namespace)
}

// LogSkipped names the rules that are another process's to run.
func (o Options) LogSkipped(c *config.Config, log *slog.Logger) {
	for _, rule := range c.Rules() {
		if !rule.RunsOn(o.Node) {
			log.Info("Skipping a rule", "rule", rule.Name, "reason", "a process with --node runs the rules with runOn: node, and no other does")
		}
	}
}
