package daemon

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/storage"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// strandedCheck is how often externals are looked at for a cluster that is not in the fleet.
const strandedCheck = 5 * time.Second

// member is a cluster of the fleet, with the leader's work on it.
type member struct {
	*cluster.Cluster
	health  *health.Board
	storage *storage.Watcher
	undo    *undo.Keeper
	// quotas is nil unless they are enforced.
	quotas *quota.Service
	// engine is nil unless the TTL rules run.
	engine atomic.Pointer[ttl.Engine]
	// jobs are the sweeps and externals that run, by name.
	jobs latest[map[string]*job]
}

// members are sorted by name.
func (d *Daemon) members() (all []*member) {
	for m := range d.joined.Range {
		all = append(all, m.(*member))
	}
	slices.SortFunc(all, func(a, b *member) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// serve does all the work on a cluster, and returns when ctx has ended and nothing of it is left.
func (d *Daemon) serve(ctx context.Context, c *cluster.Cluster) {
	m := &member{Cluster: c, health: health.NewBoard(c.Log), quotas: d.quotasOf(c)}
	m.storage = storage.NewWatcher(storage.Options{
		Cluster: c, Namespace: d.options.Namespace, Exempt: d.options.ExemptUnder,
		Reviews: m.quotas != nil, Leading: func() bool { return d.election.role() == leading }, Reclaimer: m.Reclaimer,
	})
	m.undo = undo.New(c, undo.Options{
		Namespace: d.options.Namespace, Config: d.configs.current, Control: d.control, Recorder: d.recorder, Fence: d.election.fence,
	})
	d.joined.Store(m, nil)
	defer d.joined.Delete(m)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { c.Run(ctx) })
	wg.Go(func() { d.serveQuotas(ctx, m) })
	if d.options.Node == "" {
		wg.Go(func() { m.storage.Run(ctx, d.configs.follow(ctx)) })
		wg.Go(func() { d.election.during(ctx, leading, m.undo.Run) })
	}
	wg.Go(func() { d.election.during(ctx, interim, func(ctx context.Context) { d.runTTL(ctx, m) }) })
	for _, work := range []func(context.Context, *member){d.runTTL, d.runJobs, d.leadQuotas} {
		wg.Go(func() { d.election.during(ctx, leading, func(ctx context.Context) { work(ctx, m) }) })
	}
}

func (d *Daemon) runTTL(ctx context.Context, m *member) {
	if !m.ServesObjects() {
		return
	}
	engine := ttl.NewEngine(ttl.Options{
		Cluster: m.Cluster, Runs: func(r *config.Rule) bool { return r.RunsOn(d.options.Node) }, Node: d.options.Node,
		Control: d.control, WritesStatus: !m.DryRun, Recorder: d.recorder, Undo: m.undo, Health: m.health, History: d.history,
	})
	m.engine.Store(engine)
	defer m.engine.CompareAndSwap(engine, nil)
	notifier := &alertmanager.Notifier{Groups: engine.AlertGroups, Counters: &d.notifications, Log: m.Log}
	defer shared.Start(ctx, func(ctx context.Context) { notifier.Run(ctx, d.configs.follow(ctx)) })()
	engine.Run(ctx, d.configs.follow(ctx))
}

// Deadline is when a TTL rule will delete the object, if one will.
func (m *member) Deadline(resource kube.Resource, key kube.Key) (time.Time, bool) {
	if engine := m.engine.Load(); engine != nil {
		return engine.Deadline(resource, key)
	}
	return time.Time{}, false
}

// Revision changes whenever an answer of Deadline may have.
func (m *member) Revision() uint64 {
	if engine := m.engine.Load(); engine != nil {
		return engine.Revision()
	}
	return 0
}

// Reclaimer is nil unless a rule that runs on the cluster has `reclaim`.
func (m *member) Reclaimer() deletion.Reclaimer {
	if engine := m.engine.Load(); engine != nil {
		return engine.Reclaimer()
	}
	return nil
}

// stranded describes each external that no cluster is there for. It has no series to say so: they end with a cluster.
func (d *Daemon) stranded() []string {
	var clusters []*cluster.Cluster
	for _, m := range d.members() {
		clusters = append(clusters, m.Cluster)
	}
	return d.options.Stranded(d.configs.current(), clusters, config.EveryRule)
}

func (d *Daemon) warnOfStranded(ctx context.Context) {
	var logged []string
	for d.clustered() && kube.Sleep(ctx, strandedCheck) {
		causes := d.stranded()
		for _, cause := range causes {
			if !slices.Contains(logged, cause) {
				d.log.Warn("An external is idle", "err", cause)
			}
		}
		logged = causes
	}
}
