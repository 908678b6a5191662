package collector

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/reconcile/quota"
)

type quotas struct {
	families
	snapshots func() []quota.Snapshot

	limit, ready, used, reserved, allocated, reservations, unreadable family
	expiring, nextExpiry, claims                                      family
	admissions, duration, writes                                      family
}

// NewQuota returns the collector of quotas.
func NewQuota(clustered bool, snapshots func() []quota.Snapshot) prometheus.Collector {
	c := &quotas{families: families{clustered: clustered}, snapshots: snapshots}
	perQuota := func(name, help string, labels ...string) family {
		return c.perCluster(name, help, append([]string{"namespace", "quota"}, labels...)...)
	}
	c.limit = perQuota("quota_limit", "The quota's limit.")
	c.ready = perQuota("quota_ready", "Whether the quota is counted and being enforced.")
	c.used = perQuota("quota_used", "The usage of stored objects.")
	c.reserved = perQuota("quota_reserved", "Room held for requests whose objects have not been seen, and by grants.")
	c.allocated = perQuota("quota_allocated", "Used plus reserved.")
	c.reservations = perQuota("quota_reservations", "Admitted requests whose objects have not been seen.")
	c.unreadable = perQuota("quota_unreadable_objects", "Stored objects with a value that cannot be read, and counts 0.")
	c.expiring = perQuota("quota_expiring", "The usage that TTL rules will free.")
	c.nextExpiry = perQuota("quota_next_expiry_timestamp_seconds", "When a TTL rule next frees some usage.")
	c.claims = perQuota("quota_claim_usage", "The usage of one object, for quotas that ask for it.", "kind", "claim_namespace", "claim")
	c.admissions = perQuota("quota_admissions_total", "Decisions on requests that grow usage, by result.", "result")
	c.duration = c.perCluster("quota_admission_duration_seconds", "How long reviews of creates and updates took, by result.", "result")
	c.writes = c.perCluster("quota_ledger_writes_total", "Writes to ledgers, by result.", "result")
	return c
}

func (c *quotas) Collect(ch chan<- prometheus.Metric) {
	for _, s := range c.snapshots() {
		for i := range s.Quotas {
			c.collectQuota(ch, &s.Quotas[i])
		}
		for _, a := range s.Admissions {
			for result, count := range a.ByResult {
				ch <- c.admissions.counter(float64(count), a.Cluster, a.Namespace, a.Name, result)
			}
		}
		for result, h := range s.Durations {
			ch <- c.duration.histogram(h.Count, h.Sum, h.Buckets, s.Cluster, result)
		}
		for result, count := range s.LedgerWrites {
			ch <- c.writes.counter(float64(count), s.Cluster, result)
		}
	}
}

func (c *quotas) collectQuota(ch chan<- prometheus.Metric, q *quota.Status) {
	gauge := func(f family, value float64, labels ...string) {
		ch <- f.gauge(value, q.Cluster, append([]string{q.Namespace, q.Name}, labels...)...)
	}
	gauge(c.limit, quota.Float(q.Limit))
	gauge(c.ready, oneIf(q.Ready))
	if q.Usage == nil {
		return // an unknown count is not 0
	}
	gauge(c.used, quota.Float(q.Used))
	gauge(c.reserved, quota.Float(q.Reserved))
	gauge(c.allocated, quota.Float(q.Allocated))
	gauge(c.reservations, float64(q.Reservations))
	gauge(c.unreadable, float64(q.Unreadable))
	if q.Forecast == nil || len(q.Forecast.Steps) == 0 {
		gauge(c.expiring, 0)
	} else {
		gauge(c.expiring, quota.Float(q.Forecast.Total))
		gauge(c.nextExpiry, float64(q.Forecast.Steps[0].At.Unix()))
	}
	for _, claim := range q.Claims {
		gauge(c.claims, quota.Float(claim.Usage), schema.FromAPIVersionAndKind(claim.APIVersion, claim.Kind).GroupKind().String(), claim.Namespace, claim.Name)
	}
}
