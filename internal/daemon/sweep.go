package daemon

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/sweep"
)

type sweeps struct {
	idle
	daemon  *Daemon
	running members[*sweep.Sweeper]
}

func newSweeps(d *Daemon) *sweeps { return &sweeps{daemon: d} }

func sweepRules(c *config.Config, wanted func(*config.Rule) bool) (rules []*config.Sweep) {
	for i := range c.Sweeps {
		if wanted(&c.Sweeps[i].Rule) {
			rules = append(rules, &c.Sweeps[i])
		}
	}
	return rules
}

func (a *sweeps) lead(ctx context.Context, s *site) {
	pick := func(c *config.Config) []*config.Sweep {
		return sweepRules(c, func(rule *config.Rule) bool { return rule.RunsOn(a.daemon.options.Node) })
	}
	keepRunning(ctx, s, pick, func(ctx context.Context, c *config.Config, rule *config.Sweep) {
		sweeper := sweep.New(s.Endpoint, rule, c.ProtectedNamespaces)
		defer a.running.add(sweeper)()
		sweeper.Run(ctx, s.health)
	})
}

func (a *sweeps) plan(ctx context.Context, s *site, options PlanOptions) (items []plan.Item, failures error) {
	c := s.configs.current()
	for _, rule := range sweepRules(c, options.covers) {
		found, err := sweep.New(s.Endpoint, rule, c.ProtectedNamespaces).Plan(ctx, options.Seen)
		items, failures = append(items, found...), errors.Join(failures, ofRule(rule.Name, err))
	}
	return items, failures
}

// explain returns an item for each sweep that covers the object.
func (a *sweeps) explain(ctx context.Context, s *site, resource kube.Resource, object *kube.Object) (items []plan.Item) {
	c := s.configs.current()
	for i := range c.Sweeps {
		if item, covered := sweep.New(s.Endpoint, &c.Sweeps[i], c.ProtectedNamespaces).Explain(ctx, resource, object); covered {
			items = append(items, item)
		}
	}
	return items
}

func (a *sweeps) once(ctx context.Context, s *site, options OnceOptions) error {
	c := s.configs.current()
	return gather(sweepRules(c, options.runs), func(rule *config.Sweep) error {
		return ofRule(rule.Name, sweep.New(s.Endpoint, rule, c.ProtectedNamespaces).Once(ctx))
	})
}

func (a *sweeps) snapshot() []sweep.Status {
	statuses := []sweep.Status{}
	for _, sweeper := range a.running.all() {
		statuses = append(statuses, sweeper.Status())
	}
	slices.SortFunc(statuses, func(a, b sweep.Status) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Rule, b.Rule))
	})
	return statuses
}

func (a *sweeps) collectors() []prometheus.Collector {
	return []prometheus.Collector{collector.NewSweep(a.daemon.clustered(), a.snapshot)}
}

func (a *sweeps) report() (string, any) { return "sweeps", a.snapshot() }
