package daemon

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// expiry is the area of the TTL rules.
type expiry struct {
	idle
	daemon  *Daemon
	history *ttl.History
	engines members[*ttl.Engine]
	// reloaded is when a reload last changed the TTL rules, whether or not this replica led then.
	reloaded latest[time.Time]
}

func newExpiry(d *Daemon) *expiry { return &expiry{daemon: d, history: ttl.NewHistory(time.Now())} }

// noteReload must be called before the new config is put in force.
func (x *expiry) noteReload(old, loaded *config.Config) {
	if ttl.Digest(old) != ttl.Digest(loaded) {
		x.reloaded.set(time.Now())
	}
}

func (x *expiry) options(s *site, runs func(*config.Rule) bool) ttl.Options {
	options := ttl.Options{Endpoint: s.Endpoint, Runs: runs, Node: x.daemon.options.Node, Health: s.health, History: x.history}
	if s.Provider != nil {
		options.Siblings = func() (siblings []*kube.Endpoint) {
			for _, other := range x.daemon.sites.all() {
				if other != s && other.Provider == s.Provider {
					siblings = append(siblings, other.Endpoint)
				}
			}
			return siblings
		}
	}
	return options
}

func (x *expiry) lead(ctx context.Context, s *site) {
	if s.isProvider() {
		return
	}
	options := x.options(s, func(rule *config.Rule) bool { return rule.RunsOn(x.daemon.options.Node) })
	options.Reloaded = x.reloaded.current
	engine := ttl.NewEngine(options)
	defer x.engines.add(engine)()
	engine.Run(ctx, s.configs.follow(ctx))
}

func (x *expiry) plan(ctx context.Context, s *site, options PlanOptions) ([]plan.Item, error) {
	if s.isProvider() {
		return nil, nil
	}
	return ttl.Plan(ctx, x.options(s, options.covers), s.configs.current(), options.Seen)
}

func (x *expiry) once(ctx context.Context, s *site, options OnceOptions) error {
	if s.isProvider() {
		return nil
	}
	return ttl.Once(ctx, x.options(s, options.runs), s.configs.current())
}

func (x *expiry) snapshot() ttl.Snapshot {
	return ttl.TakeSnapshot(x.engines.all(), x.daemon.options.ByNamespace)
}

// upcoming calls visit for each tracked object; see ttl.Engine.Upcoming.
func (x *expiry) upcoming(visit func(ttl.Expiry)) {
	for _, engine := range x.engines.all() {
		engine.Upcoming(visit)
	}
}

func (x *expiry) collectors() []prometheus.Collector {
	return []prometheus.Collector{collector.NewTTL(x.daemon.clustered(), x.snapshot)}
}

func (x *expiry) report() (string, any) { return "ttl", x.history.Report(x.snapshot()) }

// deadlines answers for whichever engine runs on the site at the time.
func (x *expiry) deadlines(s *site) deadlines { return deadlines{x, s} }

type deadlines struct {
	expiry *expiry
	site   *site
}

func (d deadlines) engine() *ttl.Engine {
	return d.expiry.engines.find(func(engine *ttl.Engine) bool { return engine.Endpoint == d.site.Endpoint })
}

// Deadline is when a TTL rule will delete the object, if one will.
func (d deadlines) Deadline(resource kube.Resource, key kube.Key) (time.Time, bool) {
	if engine := d.engine(); engine != nil {
		return engine.Deadline(resource, key)
	}
	return time.Time{}, false
}

// Revision changes whenever an answer of Deadline may have.
func (d deadlines) Revision() uint64 {
	if engine := d.engine(); engine != nil {
		return engine.Revision()
	}
	return 0
}
