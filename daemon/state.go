package daemon

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/common/version"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/lease"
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
		DaemonSnapshot: collector.DaemonSnapshot{
			Leader: d.election.leading(), OnNode: d.options.Node != "", ReloadSuccessful: refused == nil,
			Skew: map[string]time.Duration{},
		},
		Now: time.Now(), Version: version.Version, DryRun: d.options.DryRun, Node: d.options.Node,
		Lease: d.options.Namespace + "/" + lease.Name(d.options.Fleet.Shard), Fleet: d.fleet.Snapshot(), Stops: d.control.Snapshot(),
		ConfigProblem: errorText(refused), PruneProblem: d.pruneProblem.current(),
		Interim: d.election.interim(), Stranded: d.stranded(everyRule),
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
		if skew, seen := s.Skew[m.Name]; !seen || m.Client.Skew().Abs() > skew.Abs() {
			s.Skew[m.Name] = m.Client.Skew()
		}
	}
	s.Rules = health.Merge(s.Rules)
	for _, a := range d.areas {
		a.describe(&s)
	}
	return s
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
