package collector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/reconcile/external/controller"
)

type externals struct {
	families
	snapshot                                               func() []controller.Status
	items, orphans, held, failing, halted, deleted, rounds family
}

// NewExternal returns the collector of externals.
func NewExternal(clustered bool, snapshot func() []controller.Status) prometheus.Collector {
	c := &externals{families: families{clustered: clustered}, snapshot: snapshot}
	c.items = c.perCluster("external_items", "Items in the last listing, less those deleted since.", "rule")
	c.orphans = c.perCluster("external_orphans", "Items whose owner is gone, and that wait for their grace period, a retry or the end of a halt.", "rule")
	c.held = c.perCluster("external_held_items", "Items kept because an object of their owner's name has another UID.", "rule")
	c.failing = c.perCluster("external_failing_items", "Items that are refused or cannot be found or deleted, and owners that cannot be ensured.", "rule")
	c.halted = c.perCluster("external_halted", "1 while the brake or the root's marker stops all deletion.", "rule")
	c.deleted = c.perCluster("external_deleted_total", "Items deleted.", "rule")
	c.rounds = c.perCluster("external_rounds_total", "Rounds that ended in success or failure. One that halts is a success.", "rule", "result")
	return c
}

func (c *externals) Collect(ch chan<- prometheus.Metric) {
	for _, s := range c.snapshot() {
		ch <- c.items.gauge(float64(s.Items), s.Cluster, s.Rule)
		ch <- c.orphans.gauge(float64(s.Orphans), s.Cluster, s.Rule)
		ch <- c.held.gauge(float64(s.Held), s.Cluster, s.Rule)
		ch <- c.failing.gauge(float64(s.Failing), s.Cluster, s.Rule)
		ch <- c.halted.gauge(oneIf(s.Halted != ""), s.Cluster, s.Rule)
		ch <- c.deleted.counter(float64(s.Deleted), s.Cluster, s.Rule)
		ch <- c.rounds.counter(float64(s.Rounds), s.Cluster, s.Rule, "success")
		ch <- c.rounds.counter(float64(s.FailedRounds), s.Cluster, s.Rule, "failure")
	}
}
