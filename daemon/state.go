package daemon

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/common/version"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// clustered reports whether metrics carry the `cluster` label. It cannot change without a restart.
func (d *Daemon) clustered() bool { return d.configs.current().Clusters != nil }

func (d *Daemon) metrics() *prometheus.Registry {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		versioncollector.NewCollector("tidemark"),
		collector.Collector{Clustered: d.clustered(), Read: d.state},
	)
	return metrics
}

// state calls no API.
func (d *Daemon) state() collector.State {
	role := d.election.role()
	s := collector.State{
		Report: collector.Report{
			Leader: role == leading, DryRun: d.options.DryRun, Fleet: d.fleet.Snapshot(), Stops: d.control.Snapshot(),
			Sweeps: []sweep.Status{}, Externals: []controller.Status{}, Quotas: []quota.Status{},
		},
		Now: time.Now(), Version: version.Version, Node: d.options.Node, Lease: d.options.Namespace + "/" + lease.Name(d.options.Shard.Index),
		ConfigProblem: errorText(d.configs.refused.current()), WebhookProblem: errorText(d.admits()), PruneProblem: d.pruneProblem.current(),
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
	for _, m := range slices.SortedFunc(slices.Values(d.members.all()), func(a, b *member) int { return cmp.Compare(a.Name, b.Name) }) {
		m.describe(&s)
	}
	s.Rules, s.History = health.Merge(s.Rules), d.history.Report(s.TTL)
	for _, runner := range d.runners.all() {
		switch runner := runner.(type) {
		case *sweep.Sweeper:
			s.Sweeps = append(s.Sweeps, runner.Status())
		case *controller.Rule:
			s.Externals = append(s.Externals, runner.Status())
		}
	}
	slices.SortFunc(s.Sweeps, func(a, b sweep.Status) int { return a.Compare(b.ID) })
	slices.SortFunc(s.Externals, func(a, b controller.Status) int { return a.Compare(b.ID) })
	return s
}

func (m *member) describe(s *collector.State) {
	s.Rules = append(s.Rules, m.health.Snapshot(m.Name)...)
	if status, watching := m.storage.Status(); watching {
		s.Storage = append(s.Storage, status)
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
	for _, m := range d.members.all() {
		if engine := m.engine.Load(); engine != nil {
			engines = append(engines, engine)
		}
	}
	return engines
}
