package pass

import (
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/internal/plan"
)

// Offline stands in for the cluster in a plan of manifests.
type Offline struct {
	Objects *manifest.Server
	// At is the time of the plan.
	At time.Time
}

func (o *Offline) now() time.Time { return o.At }

func (o *Offline) connect(log *slog.Logger) (*cluster.Cluster, error) {
	return cluster.New(o.Objects.Config(), cluster.Options{DryRun: true, Log: log, Now: o.now})
}

// local returns a copy of a config without what reaches beyond the manifests.
func (o *Offline) local(c *config.Config, log *slog.Logger) *config.Config {
	local := *c
	for _, external := range c.Externals {
		log.Warn("A plan of manifests leaves out a rule for outside data", "rule", external.Name)
	}
	local.Clusters, local.Externals = nil, nil
	return &local
}

// declare has the manifests serve each rule's kind, and warns of the rules that they cannot test.
func (o *Offline) declare(c *config.Config, covers func(*config.Rule) bool, stats *plan.Statistics) {
	declare := func(rule *config.Rule, apiVersion config.APIVersion, kind string) {
		if kind != config.AnyKind && !o.Objects.Declare(string(apiVersion), kind) && covers(rule) {
			stats.Warn("rule %s is for %s in %s, and no manifest is of that kind", rule.Name, kind, apiVersion)
		}
	}
	for _, rule := range c.TTL {
		declare(&rule.Rule, rule.APIVersion, rule.Kind)
	}
	for _, rule := range c.Sweeps {
		declare(&rule.Rule, rule.APIVersion, rule.Kind)
	}
}
