package collector

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/reconcile/quota"
)

var (
	quotaLimit        = perQuota("quota_limit", "The quota's limit.")
	quotaReady        = perQuota("quota_ready", "1 if the quota is counted and enforced.")
	used              = perQuota("quota_used", "The usage of stored objects.")
	reserved          = perQuota("quota_reserved", "Room set aside for requests whose objects have not been seen, and for a replica to hand out by itself.")
	allocated         = perQuota("quota_allocated", "Used plus reserved.")
	reservations      = perQuota("quota_reservations", "Admitted requests whose objects have not been seen.")
	unreadable        = perQuota("quota_unreadable_objects", "Stored objects with a value that cannot be read, and counts 0.")
	expiring          = perQuota("quota_expiring", "The usage that TTL rules will free.")
	nextExpiry        = perQuota("quota_next_expiry_timestamp_seconds", "When a TTL rule next frees some usage. Absent if none will.")
	reclaimable       = perQuota("quota_reclaimable", "The usage that rules with reclaim could free now. Absent if no such rule covers what the quota counts.")
	claims            = perQuota("quota_claim_usage", "The usage of one object. Only with emitMetricPerClaimUsage.", "kind", "claim_namespace", "claim")
	admissions        = perQuota("quota_admissions_total", "Decisions on requests that grow usage: allowed, denied, exceeded (let through by Warn or Audit) or error.", "result")
	reviewDuration    = perCluster("quota_admission_duration_seconds", "A histogram of how long reviews of creates and updates took, by the same results.", "result")
	ledgerWrites      = perCluster("quota_ledger_writes_total", "Writes to ledgers, by success, conflict or error.", "result")
	webhookReady      = perCluster("webhook_ready", "1 if this replica serves the webhook, and its view of the quotas is current.")
	certificateExpiry = perProcess("webhook_certificate_expiry_timestamp_seconds", "When the certificate that this replica serves expires.")
)

// quotaFamily is a metric of quotas. Only the series of a quota with groups have the label `group`.
type quotaFamily struct{ whole, byGroup *family }

// perQuota describes only the whole: a registry takes one description of a name, but gathers series with further labels.
func perQuota(name, help string, labels ...string) quotaFamily {
	return quotaFamily{
		perCluster(name, help, append([]string{"namespace", "quota"}, labels...)...),
		&family{name, help, append([]string{"namespace", "quota", "group"}, labels...), true},
	}
}

// of returns the family and the label values of one series.
func (f quotaFamily) of(cluster, namespace, name, group string, labels ...string) (*family, []string) {
	if group == "" {
		return f.whole, append([]string{cluster, namespace, name}, labels...)
	}
	return f.byGroup, append([]string{cluster, namespace, name, group}, labels...)
}

func (s *scrape) quotas() {
	if !s.Certificate.IsZero() {
		s.add(certificateExpiry, float64(s.Certificate.Unix()))
	}
	for _, snapshot := range s.Quota {
		s.flag(webhookReady, s.WebhookProblem == "" && snapshot.Problem == "", snapshot.Cluster)
		for i := range snapshot.Quotas {
			s.quota(&snapshot.Quotas[i])
		}
		for _, a := range snapshot.Admissions {
			for result, count := range a.ByResult {
				f, labels := admissions.of(a.Cluster, a.Namespace, a.Name, a.Group, result)
				s.add(f, float64(count), labels...)
			}
		}
		for result, counts := range snapshot.Durations {
			s.histogram(reviewDuration, counts, snapshot.Cluster, result)
		}
		for result, count := range snapshot.LedgerWrites {
			s.add(ledgerWrites, float64(count), snapshot.Cluster, result)
		}
	}
}

func (s *scrape) quota(q *quota.Status) {
	add := func(of quotaFamily, value float64, labels ...string) {
		f, labels := of.of(q.Cluster, q.Namespace, q.Name, q.Group, labels...)
		s.add(f, value, labels...)
	}
	add(quotaLimit, quota.Float(q.Limit))
	f, labels := quotaReady.of(q.Cluster, q.Namespace, q.Name, q.Group)
	if s.flag(f, q.Ready, labels...); q.Usage == nil {
		return // an unknown count is not 0
	}
	add(used, quota.Float(q.Used))
	add(reserved, quota.Float(q.Reserved))
	add(allocated, quota.Float(q.Allocated))
	add(reservations, float64(q.Reservations))
	add(unreadable, float64(q.Unreadable))
	if q.Forecast == nil || len(q.Forecast.Steps) == 0 {
		add(expiring, 0)
	} else {
		add(expiring, quota.Float(q.Forecast.Total))
		add(nextExpiry, float64(q.Forecast.Steps[0].At.Unix()))
	}
	if q.Forecast != nil && q.Forecast.Reclaimable != nil {
		add(reclaimable, quota.Float(*q.Forecast.Reclaimable))
	}
	for _, claim := range q.Claims {
		add(claims, quota.Float(claim.Usage), schema.FromAPIVersionAndKind(claim.APIVersion, claim.Kind).GroupKind().String(), claim.Namespace, claim.Name)
	}
}
