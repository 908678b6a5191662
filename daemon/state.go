package daemon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/version"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// clustered reports whether metrics carry the `cluster` label. It cannot change without a restart.
func (d *Daemon) clustered() bool { return d.configs.current().Clusters != nil }

// state calls no API.
func (d *Daemon) state() collector.State {
	role := d.election.role()
	s := collector.State{
		Report: collector.Report{
			Leader: role == leading, DryRun: d.options.DryRun, Fleet: d.fleet.Snapshot(), Stops: d.control.Snapshot(),
			Sweeps: []sweep.Status{}, Externals: []controller.Status{}, Quotas: []quota.Status{},
		},
		Now: time.Now(), Version: version.Version, Node: d.options.Node, Lease: d.options.Namespace + "/" + lease.Name(d.options.Shard.Index),
		ConfigProblem: d.configProblem.current(), WebhookProblem: errorText(d.admits()), PruneProblem: d.pruneProblem.current(),
		Interim: role == interim, Stranded: d.stranded(), Skew: map[string]time.Duration{},
		TTL: ttl.TakeSnapshot(d.engines(), d.options.ByNamespace), Archive: d.recorder.Writes(),
		Notifications: d.notifications.Read(), NotificationFailedAt: d.notifications.FailedAt(),
	}
	if d.options.DroppedLogLines != nil {
		s.DroppedLogLines = d.options.DroppedLogLines()
	}
	if elector := d.election.elector; elector != nil {
		leader, err := elector.Standby()
		s.LeaderName, s.LeaseProblem = leader, errorText(err)
	}
	if d.quotas.server != nil {
		s.Certificate, _ = d.quotas.server.CertificateExpiry()
	}
	for _, m := range d.members() {
		m.describe(&s)
	}
	s.Rules, s.History = health.Merge(s.Rules), d.history.Report(s.TTL)
	return s
}

func (m *member) describe(s *collector.State) {
	s.Rules = append(s.Rules, m.health.Snapshot(m.Name)...)
	if status, watching := m.storage.Status(); watching {
		s.Storage = append(s.Storage, status)
	}
	jobs := m.jobs.current()
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		switch runner := jobs[name].runner.(type) {
		case *sweep.Sweeper:
			s.Sweeps = append(s.Sweeps, runner.Status())
		case *controller.Rule:
			s.Externals = append(s.Externals, runner.Status())
		}
	}
	if m.storesQuotas() {
		snapshot := m.quotas.Snapshot()
		s.Webhooks, s.Quotas = append(s.Webhooks, snapshot), append(s.Quotas, snapshot.Quotas...)
	}
	// The shards of a kcp workspace share its name.
	skew, seen := s.Skew[m.Name]
	if !seen && s.Node == "" {
		s.Undo = append(s.Undo, m.undo.Status())
	}
	if !seen || m.Client.Skew().Abs() > skew.Abs() {
		s.Skew[m.Name] = m.Client.Skew()
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (d *Daemon) engines() (engines []*ttl.Engine) {
	for _, m := range d.members() {
		if engine := m.engine.Load(); engine != nil {
			engines = append(engines, engine)
		}
	}
	return engines
}

func (d *Daemon) Upcoming(visit func(ttl.Expiry)) {
	for _, engine := range d.engines() {
		engine.Upcoming(visit)
	}
}

func (d *Daemon) Deleted() []ttl.Deleted { return d.history.Recent() }

// Namespaces implements page.Objects. It asks the servers, as plan does, since namespaces are watched only if a rule selects them.
func (d *Daemon) Namespaces(ctx context.Context, selector labels.Selector) (map[[2]string]bool, error) {
	var mu sync.Mutex
	selected, serving := map[[2]string]bool{}, slices.DeleteFunc(d.members(), func(m *member) bool { return !m.ServesObjects() })
	return selected, cmp.Or(shared.Map(serving, len(serving), func(m *member) error {
		found, err := m.Namespaces(ctx, selector)
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(selected, found)
		return err
	})...)
}

// stuckAfter is far longer than anything that a watchdog times should take. None of it waits for a server.
const stuckAfter = 2 * time.Minute

type watchdog struct{ since atomic.Pointer[time.Time] }

// begin reports false if the task is already being timed.
func (w *watchdog) begin() bool { return w.since.CompareAndSwap(nil, new(time.Now())) }

func (w *watchdog) end() { w.since.Store(nil) }

func (w *watchdog) stuck(awaited string) error {
	if since := w.since.Load(); since != nil && time.Since(*since) > stuckAfter {
		return fmt.Errorf("it has been waiting for %s for %v; restart it", awaited, time.Since(*since).Round(time.Second))
	}
	return nil
}

// healthy is the liveness probe. Reading the state takes the lock of every work loop.
func (d *Daemon) healthy() error {
	if d.reading.begin() {
		go func() {
			defer d.reading.end()
			d.state()
		}()
	}
	err := cmp.Or(d.reading.stuck("the locks of the work loops"), d.election.stopping.stuck("the leader's work to stop"))
	if d.logged.Began("stuck", err != nil) {
		d.log.Error("This replica is stuck, and fails its liveness probe", "err", err)
	}
	return err
}
