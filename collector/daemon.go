package collector

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/internal/health"
)

// DaemonSnapshot is the state of the process and of its rules.
type DaemonSnapshot struct {
	Leader bool
	// OnNode is true with --node. Such a process leads nothing, and must not hide a missing leader.
	OnNode           bool
	ReloadSuccessful bool
	DroppedLogLines  uint64
	Rules            []health.Status
	// Skew is by cluster.
	Skew map[string]time.Duration
}

type daemon struct {
	families
	snapshot                                       func() DaemonSnapshot
	leader, reloaded, dropped, skew, ready, errors family
}

// NewDaemon returns the collector of what all areas have in common.
func NewDaemon(clustered bool, snapshot func() DaemonSnapshot) prometheus.Collector {
	c := &daemon{families: families{clustered: clustered}, snapshot: snapshot}
	c.leader = c.perProcess("leader", "1 if this replica deletes and settles, 0 on a standby. Absent with --node.")
	c.reloaded = c.perProcess("config_last_reload_successful", "0 if the config file was refused and an older one is in force.")
	c.dropped = c.perProcess("log_dropped_lines_total", "Lines that were lost because nothing was reading the log.")
	c.skew = c.perCluster("clock_skew_seconds", "How far this machine's clock is provably ahead of the API server's; negative when behind.")
	c.ready = c.perCluster("rule_ready", "1 if the rule can do its work. The log, the page and the report give the cause of a 0.", "rule")
	c.errors = c.perCluster("errors_total", "Failed steps of the rule.", "rule", "reason")
	return c
}

func (c *daemon) Collect(ch chan<- prometheus.Metric) {
	s := c.snapshot()
	if !s.OnNode {
		ch <- c.leader.gauge(oneIf(s.Leader), "")
	}
	ch <- c.reloaded.gauge(oneIf(s.ReloadSuccessful), "")
	ch <- c.dropped.counter(float64(s.DroppedLogLines), "")
	for cluster, skew := range s.Skew {
		ch <- c.skew.gauge(skew.Seconds(), cluster)
	}
	for _, r := range s.Rules {
		ch <- c.ready.gauge(oneIf(r.Ready), r.Cluster, r.Rule)
		for reason, count := range r.Errors {
			ch <- c.errors.counter(float64(count), r.Cluster, r.Rule, reason)
		}
	}
}
