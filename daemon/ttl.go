package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// expiry is the area of the TTL rules.
type expiry struct {
	node        string
	byNamespace bool
	// reloaded is when a reload last changed the TTL rules, whether or not this replica led then.
	reloaded      func() time.Time
	history       *ttl.History
	notifications alertmanager.Counters
	recorder      *archive.Recorder
	engines       registry[*ttl.Engine]
}

func newExpiry(options Options, configs *configs) *expiry {
	return &expiry{
		node: options.Node, byNamespace: options.ByNamespace, reloaded: configs.ttlChanged.current, history: ttl.NewHistory(time.Now()),
		recorder: archive.NewRecorder(func() *config.Archive { return configs.current().Archive }),
	}
}

func (x *expiry) options(m *member, runs func(*config.Rule) bool) ttl.Options {
	return ttl.Options{Cluster: m.Cluster, Runs: runs, Node: x.node, Health: m.health, Control: m.control, History: x.history, Recorder: x.recorder}
}

func (x *expiry) lead(ctx context.Context, m *member) {
	if !m.ServesObjects() {
		return
	}
	options := x.options(m, func(r *config.Rule) bool { return r.RunsOn(x.node) })
	options.Reloaded, options.WritesStatus = x.reloaded, !m.DryRun
	engine := ttl.NewEngine(options)
	defer x.engines.add(engine)()
	notifier := &alertmanager.Notifier{Groups: engine.AlertGroups, Counters: &x.notifications, Log: m.Log}
	var notifying sync.WaitGroup
	defer notifying.Wait()
	notifying.Go(func() { notifier.Run(ctx, m.configs.follow(ctx)) })
	engine.Run(ctx, m.configs.follow(ctx))
}

func (x *expiry) plan(ctx context.Context, m *member, options PlanOptions) ([]plan.Item, error) {
	return ttl.Plan(ctx, x.options(m, options.covers), m.configs.current(), options.Survey)
}

func (x *expiry) once(ctx context.Context, m *member, options OnceOptions) error {
	settings := x.options(m, options.runs)
	settings.Force = options.Force
	return ttl.Once(ctx, settings, m.configs.current())
}

func (x *expiry) describe(s *collector.State) {
	s.Notifications, s.NotificationFailedAt = x.notifications.Read(), x.notifications.FailedAt()
	s.TTL = ttl.TakeSnapshot(x.engines.all(), x.byNamespace)
	s.History, s.Recent = x.history.Report(s.TTL), x.history.Recent()
	s.Archive = x.recorder.Writes()
}

// upcoming calls visit for each tracked object; see ttl.Engine.Upcoming.
func (x *expiry) upcoming(visit func(ttl.Expiry)) {
	for _, engine := range x.engines.all() {
		engine.Upcoming(visit)
	}
}

// deadlines answers for whichever engine runs on the cluster at the time.
func (x *expiry) deadlines(c *cluster.Cluster) quota.Deadlines { return deadlines{&x.engines, c} }

type deadlines struct {
	engines *registry[*ttl.Engine]
	cluster *cluster.Cluster
}

func (d deadlines) engine() *ttl.Engine {
	return d.engines.find(func(engine *ttl.Engine) bool { return engine.Cluster == d.cluster })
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
