package collector

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/reconcile/quota"
)

// account is a quota, or one group of it.
type account struct{ cluster, namespace, name, group string }

func (s subject) account(a account) subject {
	if s = s.cluster(a.cluster).with("namespace", a.namespace).with("quota", a.name); a.group == "" {
		return s
	}
	return s.with("group", a.group)
}

// quotas gives a group four series, since a quota may have thousands: its limit, used, reserved and denials.
func (s subject) quotas(state *State) {
	if !state.Certificate.IsZero() {
		s.add("webhook_certificate_expiry_timestamp_seconds", float64(state.Certificate.Unix()),
			"When the certificate that this replica serves expires.")
	}
	groups := map[account][]quota.Status{}
	for _, q := range state.Quotas {
		s.account(account{q.Cluster, q.Namespace, q.Name, q.Group}).quotaGroup(q)
		whole := account{q.Cluster, q.Namespace, q.Name, ""}
		groups[whole] = append(groups[whole], q)
	}
	for whole, all := range groups {
		s.account(whole).quotaTotals(all)
	}
	for _, w := range state.Webhooks {
		s.admissions(w.Admissions)
		s := s.cluster(w.Cluster)
		s.flag("webhook_ready", state.WebhookProblem == "" && w.Problem == "",
			"1 if this replica serves the webhook, and its view of the quotas is current.")
		addBy(s, "quota_ledger_writes_total", "result", w.LedgerWrites, "Writes to ledgers, by success, conflict or error.")
		for result, counts := range w.Durations {
			s.with("result", result).histogram("quota_admission_duration_seconds", histogram.Review, counts,
				"A histogram of how long reviews of creates and updates took, by the same results.")
		}
	}
}

func (s subject) admissions(all []quota.Admissions) {
	type series struct {
		account
		result string
	}
	counts := map[series]uint64{}
	for _, a := range all {
		for result, count := range a.ByResult {
			of := series{account{a.Cluster, a.Namespace, a.Name, ""}, result}
			if result == "denied" {
				of.group = a.Group
			}
			counts[of] += count
		}
	}
	for of, count := range counts {
		s.account(of.account).with("result", of.result).add("quota_admissions_total", float64(count),
			"Decisions on requests that grow usage: allowed, denied, exceeded (let through by Warn or Audit) or error.")
	}
}

func (s subject) quotaGroup(q quota.Status) {
	if s.add("quota_limit", quota.Float(q.Limit), "The quota's limit."); q.Usage == nil {
		return // An unknown count is not 0.
	}
	s.add("quota_used", quota.Float(q.Used), "The usage of stored objects.")
	s.add("quota_reserved", quota.Float(q.Reserved),
		"Room set aside for requests whose objects have not been seen, and for a replica to hand out by itself.")
	if q.Group == "" {
		s.add("quota_allocated", quota.Float(q.Allocated), "Used plus reserved.")
	}
	for _, claim := range q.Claims {
		kind := schema.FromAPIVersionAndKind(claim.APIVersion, claim.Kind).GroupKind().String()
		s := s.with("kind", kind).with("claim_namespace", claim.Namespace).with("claim", claim.Name)
		s.add("quota_claim_usage", quota.Float(claim.Usage), "The usage of one object. Only with emitMetricPerClaimUsage.")
	}
}

// quotaTotals sums over the groups that have a count.
func (s subject) quotaTotals(groups []quota.Status) {
	var counted, reclaims bool
	var reservations, unreadable, expiring, next, reclaimable float64
	ready := true
	for _, q := range groups {
		if ready = ready && q.Ready; q.Usage == nil {
			continue
		}
		forecast := cmp.Or(q.Forecast, &v1alpha1.Forecast{})
		counted = true
		reservations += float64(q.Reservations)
		unreadable += float64(q.Unreadable)
		expiring += quota.Float(forecast.Total)
		if len(forecast.Steps) > 0 {
			at := float64(forecast.Steps[0].At.Unix())
			next = min(at, cmp.Or(next, at))
		}
		if forecast.Reclaimable != nil {
			reclaims, reclaimable = true, reclaimable+quota.Float(*forecast.Reclaimable)
		}
	}
	if s.flag("quota_ready", ready, "1 if the quota is counted and enforced."); counted {
		s.add("quota_reservations", reservations, "Admitted requests whose objects have not been seen.")
		s.add("quota_unreadable_objects", unreadable, "Stored objects with a value that cannot be read, and counts 0.")
		s.add("quota_expiring", expiring, "The usage that TTL rules will free.")
	}
	if next != 0 {
		s.add("quota_next_expiry_timestamp_seconds", next, "When a TTL rule next frees some usage. Absent if none will.")
	}
	if reclaims {
		s.add("quota_reclaimable", reclaimable,
			"The usage that rules with reclaim could free now. Absent if no such rule covers what the quota counts.")
	}
}
