package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/outside"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/fleet"
)

// strandedCheck is how often externals are looked at for a cluster that is not in the fleet.
const strandedCheck = 5 * time.Second

type externals struct {
	idle
	daemon  *Daemon
	running members[*outside.Rule]
}

func newExternals(d *Daemon) *externals { return &externals{daemon: d} }

// rules are those whose owners are on s. Another process's are left out even of
// a plan, since their directories are on another disk.
func (a *externals) rules(c *config.Config, s *site) (rules []*config.External) {
	for i := range c.Externals {
		if rule := &c.Externals[i]; rule.Cluster == s.Name && rule.RunsOn(a.daemon.options.Node) {
			rules = append(rules, rule)
		}
	}
	return rules
}

func (a *externals) open(c *config.Config, s *site, rule *config.External) (*outside.Rule, error) {
	return outside.New(s.Endpoint, rule, c.ProtectedNamespaces, a.daemon.options.Node)
}

func (a *externals) lead(ctx context.Context, s *site) {
	pick := func(c *config.Config) []*config.External { return a.rules(c, s) }
	keepRunning(ctx, s, pick, func(ctx context.Context, c *config.Config, rule *config.External) {
		r, err := a.open(c, s, rule)
		if err != nil {
			broken := s.health.Add(rule.Name)
			defer broken.Remove()
			broken.Report("store", err)
			<-ctx.Done()
			return
		}
		defer a.running.add(r)()
		r.Run(ctx, s.health)
	})
}

// run logs each external that no cluster is there for. It has no series to say so: they end with a cluster.
func (a *externals) run(ctx context.Context) error {
	var known []string
	for a.daemon.clustered() && kube.Sleep(ctx, strandedCheck) {
		var present, causes []string
		for _, s := range a.daemon.sites.all() {
			present = append(present, s.Name)
		}
		for _, err := range a.stranded(present, func(*config.Rule) bool { return true }) {
			if causes = append(causes, err.Error()); !slices.Contains(known, err.Error()) {
				a.daemon.log.Warn("An external is idle", "err", err)
			}
		}
		known = causes
	}
	return nil
}

// stranded has an error for each wanted rule whose cluster should be among this shard's, and is not.
func (a *externals) stranded(clusters []string, wanted func(*config.Rule) bool) (errs []error) {
	shard := fleet.Shard{Index: a.daemon.options.Fleet.Shard, Total: a.daemon.options.Fleet.TotalShards}
	for _, rule := range a.daemon.config.current().Externals {
		if rule.Cluster != "" && wanted(&rule.Rule) && shard.Owns(rule.Cluster) && !slices.Contains(clusters, rule.Cluster) {
			errs = append(errs, fmt.Errorf("rule %s: the fleet has no cluster %s, so all its data is kept; add the kubeconfig, or remove the rule", rule.Name, rule.Cluster))
		}
	}
	return errs
}

func (a *externals) plan(ctx context.Context, s *site, options PlanOptions) (items []plan.Item, failures error) {
	c := s.configs.current()
	for _, rule := range c.Externals {
		if options.covers(&rule.Rule) && !rule.RunsOn(options.Node) {
			s.Log.Warn("The plan leaves out a rule whose data is on the nodes; run it there with --node", "rule", rule.Name)
		}
	}
	for _, rule := range a.rules(c, s) {
		r, err := a.open(c, s, rule)
		if err == nil {
			var found []plan.Item
			found, err = r.Plan(ctx, time.Now().Truncate(time.Second))
			items = append(items, found...)
		}
		failures = errors.Join(failures, ofRule(rule.Name, err))
	}
	return items, failures
}

func (a *externals) once(ctx context.Context, s *site, options OnceOptions) error {
	c := s.configs.current()
	return gather(a.rules(c, s), func(rule *config.External) error {
		if !options.runs(&rule.Rule) {
			return nil
		}
		r, err := a.open(c, s, rule)
		if err == nil {
			err = r.Once(ctx, options.Force)
		}
		return ofRule(rule.Name, err)
	})
}

func (a *externals) snapshot() []outside.Status {
	statuses := []outside.Status{}
	for _, r := range a.running.all() {
		statuses = append(statuses, r.Status())
	}
	slices.SortFunc(statuses, func(a, b outside.Status) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Rule, b.Rule))
	})
	return statuses
}

func (a *externals) collectors() []prometheus.Collector {
	return []prometheus.Collector{collector.NewExternal(a.daemon.clustered(), a.snapshot)}
}

func (a *externals) report() (string, any) { return "externals", a.snapshot() }
