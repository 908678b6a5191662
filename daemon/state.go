package daemon

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/common/version"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/storage"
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
		collector.New(d.clustered(), d.state),
	)
	return metrics
}

// state calls no API.
func (d *Daemon) state() collector.State {
	refused := d.configs.refused.current()
	s := collector.State{
		Leader: d.election.leading(), Skew: map[string]time.Duration{}, Sweeps: []sweep.Status{}, Externals: []controller.Status{},
		Now: time.Now(), Version: version.Version, DryRun: d.options.DryRun, Node: d.options.Node,
		Lease: d.options.Namespace + "/" + lease.Name(d.options.Shard.Index), Fleet: d.fleet.Snapshot(), Stops: d.control.Snapshot(),
		ConfigProblem: errorText(refused), PruneProblem: d.pruneProblem.current(),
		Interim: d.election.interim(), Stranded: d.stranded(),
	}
	if d.options.DroppedLogLines != nil {
		s.DroppedLogLines = d.options.DroppedLogLines()
	}
	if elector := d.election.elector; elector != nil {
		leader, err := elector.Standby()
		s.LeaderName, s.LeaseProblem = leader, errorText(err)
	}
	for _, m := range d.members.all() {
		s.Rules = append(s.Rules, m.health.Snapshot(m.Name)...)
		if status, watching := m.storage.Status(); watching {
			s.Storage = append(s.Storage, status)
		}
		// The shards of a kcp workspace share its name.
		if s.Node == "" && !slices.ContainsFunc(s.Undo, func(u undo.Status) bool { return u.Cluster == m.Name }) {
			s.Undo = append(s.Undo, m.undo.Status())
		}
		if skew, seen := s.Skew[m.Name]; !seen || m.Client.Skew().Abs() > skew.Abs() {
			s.Skew[m.Name] = m.Client.Skew()
		}
	}
	s.Rules = health.Merge(s.Rules)
	s.Notifications, s.NotificationFailedAt = d.notifications.Read(), d.notifications.FailedAt()
	s.TTL, s.Archive = ttl.TakeSnapshot(d.engines(), d.options.ByNamespace), d.recorder.Writes()
	// A rule's series end with it, and with its cluster.
	running := map[archive.Source]bool{}
	for _, count := range s.TTL.Counts {
		running[archive.Source(count.ID)] = true
	}
	maps.DeleteFunc(s.Archive, func(source archive.Source, _ archive.Writes) bool { return !running[source] })
	s.History, s.Recent = d.history.Report(s.TTL), d.history.Recent()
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
	slices.SortFunc(s.Storage, func(a, b storage.Status) int { return cmp.Compare(a.Cluster, b.Cluster) })
	d.quotas.describe(&s)
	return s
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

// upcoming calls visit for each tracked object; see ttl.Engine.Upcoming.
func (d *Daemon) upcoming(visit func(ttl.Expiry)) {
	for _, engine := range d.engines() {
		engine.Upcoming(visit)
	}
}
