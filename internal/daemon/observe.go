package daemon

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/health"
)

// clustered reports whether metrics carry the `cluster` label. It cannot change without a restart.
func (d *Daemon) clustered() bool { return d.config.current().Clusters != nil }

func (d *Daemon) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		versioncollector.NewCollector("tidemark"),
		collector.NewDaemon(d.clustered(), d.snapshot),
	)
	for _, a := range d.areas {
		registry.MustRegister(a.collectors()...)
	}
	return registry
}

func (d *Daemon) snapshot() collector.DaemonSnapshot {
	snapshot := collector.DaemonSnapshot{
		Leader: d.leading(), OnNode: d.options.Node != "", ReloadSuccessful: !d.reloadFailed.Load(),
		Skew: map[string]time.Duration{},
	}
	for _, s := range d.sites.all() {
		snapshot.Rules = append(snapshot.Rules, s.health.Snapshot(s.Name)...)
		if skew, seen := snapshot.Skew[s.Name]; !seen || s.Skew().Abs() > skew.Abs() {
			snapshot.Skew[s.Name] = s.Skew()
		}
	}
	snapshot.Rules = health.Merge(snapshot.Rules)
	return snapshot
}

// report is the body of /api/v1/report.
func (d *Daemon) report() map[string]any {
	snapshot := d.snapshot()
	report := map[string]any{"leader": snapshot.Leader, "dryRun": d.options.DryRun, "rules": snapshot.Rules}
	for _, a := range d.areas {
		if key, value := a.report(); key != "" {
			report[key] = value
		}
	}
	return report
}
