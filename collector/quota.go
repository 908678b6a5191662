package collector

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota"
)

var (
	quotaLimit        = perGroup("quota_limit", "The quota's limit.")
	quotaReady        = perQuota("quota_ready", "1 if the quota is counted and enforced.")
	used              = perGroup("quota_used", "The usage of stored objects.")
	reserved          = perGroup("quota_reserved", "Room set aside for requests whose objects have not been seen, and for a replica to hand out by itself.")
	allocated         = perQuota("quota_allocated", "Used plus reserved.")
	reservations      = perQuota("quota_reservations", "Admitted requests whose objects have not been seen.")
	unreadable        = perQuota("quota_unreadable_objects", "Stored objects with a value that cannot be read, and counts 0.")
	expiring          = perQuota("quota_expiring", "The usage that TTL rules will free.")
	nextExpiry        = perQuota("quota_next_expiry_timestamp_seconds", "When a TTL rule next frees some usage. Absent if none will.")
	reclaimable       = perQuota("quota_reclaimable", "The usage that rules with reclaim could free now. Absent if no such rule covers what the quota counts.")
	claims            = perGroup("quota_claim_usage", "The usage of one object. Only with emitMetricPerClaimUsage.", "kind", "claim_namespace", "claim")
	admissions        = perGroup("quota_admissions_total", "Decisions on requests that grow usage: allowed, denied, exceeded (let through by Warn or Audit) or error.", "result")
	reviewDuration    = perCluster("quota_admission_duration_seconds", "A histogram of how long reviews of creates and updates took, by the same results.", "result")
	ledgerWrites      = perCluster("quota_ledger_writes_total", "Writes to ledgers, by success, conflict or error.", "result")
	webhookReady      = perCluster("webhook_ready", "1 if this replica serves the webhook, and its view of the quotas is current.")
	certificateExpiry = perProcess("webhook_certificate_expiry_timestamp_seconds", "When the certificate that this replica serves expires.")
)

func perQuota(name, help string, labels ...string) *family {
	return perCluster(name, help, append([]string{"namespace", "quota"}, labels...)...)
}

// groupFamily is a metric that each group of a quota has. Only the series of a group have the label `group`.
type groupFamily struct{ whole, byGroup *family }

// perGroup describes only the whole: a registry takes one description of a name, but gathers series with further labels.
func perGroup(name, help string, labels ...string) groupFamily {
	byGroup := &family{name, help, append([]string{"namespace", "quota", "group"}, labels...), true}
	return groupFamily{perQuota(name, help, labels...), byGroup}
}

// quotaKey is the labels of a quota.
type quotaKey struct{ cluster, namespace, name string }

func (k quotaKey) labels(more ...string) []string {
	return append([]string{k.cluster, k.namespace, k.name}, more...)
}

func (s *scrape) addOfGroup(f groupFamily, value float64, key quotaKey, group string, labels ...string) {
	if group == "" {
		s.add(f.whole, value, key.labels(labels...)...)
	} else {
		s.add(f.byGroup, value, append(key.labels(group), labels...)...)
	}
}

// quotas gives a group four series, since a quota may have thousands: its limit, used, reserved and denials.
func (s *scrape) quotas() {
	if !s.Certificate.IsZero() {
		s.add(certificateExpiry, float64(s.Certificate.Unix()))
	}
	for _, snapshot := range s.Quota {
		s.flag(webhookReady, s.WebhookProblem == "" && snapshot.Problem == "", snapshot.Cluster)
		groups := map[quotaKey][]*quota.Status{}
		for i := range snapshot.Quotas {
			q := &snapshot.Quotas[i]
			key := quotaKey{q.Cluster, q.Namespace, q.Name}
			groups[key] = append(groups[key], q)
			s.quotaGroup(key, q)
		}
		for key, all := range groups {
			s.quotaTotals(key, all)
		}
		s.admissions(snapshot.Admissions)
		for result, counts := range snapshot.Durations {
			s.histogram(reviewDuration, counts, snapshot.Cluster, result)
		}
		for result, count := range snapshot.LedgerWrites {
			s.add(ledgerWrites, float64(count), snapshot.Cluster, result)
		}
	}
}

func (s *scrape) admissions(all []quota.Admissions) {
	type series struct {
		quotaKey
		group, result string
	}
	counts := map[series]uint64{}
	for _, a := range all {
		for result, count := range a.ByResult {
			of := series{quotaKey: quotaKey{a.Cluster, a.Namespace, a.Name}, result: result}
			if result == "denied" {
				of.group = a.Group
			}
			counts[of] += count
		}
	}
	for of, count := range counts {
		s.addOfGroup(admissions, float64(count), of.quotaKey, of.group, of.result)
	}
}

func (s *scrape) quotaGroup(key quotaKey, q *quota.Status) {
	if s.addOfGroup(quotaLimit, quota.Float(q.Limit), key, q.Group); q.Usage == nil {
		return // an unknown count is not 0
	}
	s.addOfGroup(used, quota.Float(q.Used), key, q.Group)
	s.addOfGroup(reserved, quota.Float(q.Reserved), key, q.Group)
	if q.Group == "" {
		s.add(allocated, quota.Float(q.Allocated), key.labels()...)
	}
	for _, claim := range q.Claims {
		kind := schema.FromAPIVersionAndKind(claim.APIVersion, claim.Kind).GroupKind().String()
		s.addOfGroup(claims, quota.Float(claim.Usage), key, q.Group, kind, claim.Namespace, claim.Name)
	}
}

// quotaTotals sums over the groups that have a count.
func (s *scrape) quotaTotals(key quotaKey, groups []*quota.Status) {
	ready, totals := true, map[*family]float64{}
	for _, q := range groups {
		if ready = ready && q.Ready; q.Usage == nil {
			continue
		}
		forecast := cmp.Or(q.Forecast, &v1alpha1.Forecast{})
		totals[reservations] += float64(q.Reservations)
		totals[unreadable] += float64(q.Unreadable)
		totals[expiring] += quota.Float(forecast.Total)
		if len(forecast.Steps) > 0 {
			at := float64(forecast.Steps[0].At.Unix())
			totals[nextExpiry] = min(at, cmp.Or(totals[nextExpiry], at))
		}
		if forecast.Reclaimable != nil {
			totals[reclaimable] += quota.Float(*forecast.Reclaimable)
		}
	}
	s.flag(quotaReady, ready, key.labels()...)
	for f, total := range totals {
		s.add(f, total, key.labels()...)
	}
}
