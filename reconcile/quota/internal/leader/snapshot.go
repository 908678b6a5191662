package leader

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

// Status is one quota in one cluster or workspace, or one group of it.
// It shares no quantity with the leader, since printing or comparing one can write to it.
type Status struct {
	Cluster string `json:"cluster,omitempty"`
	Kind    string `json:"kind"`
	// Namespace is empty for a GlobalCustomQuota.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Group is empty unless the quota has `per`.
	Group       string               `json:"group,omitempty"`
	Enforcement v1alpha1.Enforcement `json:"enforcement"`
	Ready       bool                 `json:"ready"`
	Reason      string               `json:"reason"`
	Cause       string               `json:"cause,omitempty"`
	Limit       amount.Amount        `json:"limit"`
	// LimitUntil is when the override ends that the limit comes from.
	LimitUntil time.Time `json:"limitUntil,omitzero"`
	// UsualLimit is set under an override. It is the limit from LimitUntil on, or the spec's if the override has no end.
	UsualLimit *amount.Amount `json:"usualLimit,omitempty"`
	// Usage is nil while the count is unknown, and then all that follows is zero.
	*v1alpha1.Usage
	Exceeded     bool               `json:"exceeded"`
	Reservations int                `json:"reservations"`
	Unreadable   int                `json:"unreadable"`
	Forecast     *v1alpha1.Forecast `json:"forecast,omitempty"`
	Rejection    *Rejection         `json:"rejection,omitempty"`
	// Namespaces are the ten of a global quota, or of its group, that use most.
	Namespaces []v1alpha1.NamespaceUsage `json:"namespaces,omitempty"`
	// Claims is empty unless the quota asks for a metric for each.
	Claims []v1alpha1.Claim `json:"-"`
}

func (s *Status) Text(a amount.Amount) string { return amount.UnitOf(s.Limit).Text(a) }

// Rejection is the latest request for which a Deny quota had no room, on any replica, unless it has been stored since.
type Rejection struct {
	At        time.Time     `json:"at"`
	Namespace string        `json:"namespace"`
	Requested amount.Amount `json:"requested"`
	// Short is the room that it lacks now. If that is 0, so is all that follows.
	Short amount.Amount `json:"short"`
	// Reclaims is true if rules with reclaim can make that room at once.
	Reclaims bool `json:"reclaims,omitempty"`
	// FitsAt is when expiry or the end of an override makes it, and is zero if neither does.
	FitsAt time.Time `json:"fitsAt,omitzero"`
}

func (l *Leader) Statuses() (statuses []Status) {
	current := l.arrangement.Load()
	for _, compiled := range current.set.All() {
		q, first := current.quotas[compiled.UID], len(statuses)
		if len(q.accounts) == 0 {
			statuses = append(statuses, newStatus(compiled, l.Home.Name, q.readiness.Load()))
		}
		for _, a := range q.accounts {
			statuses = append(statuses, a.status(compiled))
		}
		slices.SortFunc(statuses[first:], func(a, b Status) int {
			return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Group, b.Group))
		})
	}
	return statuses
}

func newStatus(q *spec.Quota, cluster string, r *readiness) Status {
	r = cmp.Or(r, &readiness{reason: v1alpha1.ReasonCounting, message: "The daemon is starting"})
	return Status{
		Cluster: cluster, Kind: q.Resource().Kind, Namespace: q.Namespace, Name: q.Name,
		Enforcement: q.Enforcement, Limit: q.Limit.DeepCopy(),
		Ready: r.ready(), Reason: cmp.Or(r.reason, v1alpha1.ReasonEnforcing), Cause: r.message,
	}
}

func (a *account) status(q *spec.Quota) Status {
	at := a.assignment.Load()
	s := newStatus(q, at.cluster, a.readiness.Load())
	s.Group, s.Limit, s.LimitUntil = at.Group, at.terms.Limit.DeepCopy(), at.terms.Until
	if !s.LimitUntil.IsZero() {
		s.UsualLimit = new(q.TermsOf(s.Group, s.LimitUntil).Limit.DeepCopy())
	} else if amount.Compare(s.Limit, q.Limit) != 0 {
		s.UsualLimit = new(q.Limit.DeepCopy())
	}
	stored, _ := a.client.State()
	if !counted(stored, q.Terms) {
		return s
	}
	l, found := &stored.Status, a.summary.Load()
	shared := v1alpha1.QuotaStatus{Usage: new(ledger.Usage(l)), Forecast: l.Forecast, Namespaces: found.namespaces}
	if q.PerClaim {
		shared.Claims = found.claims
	}
	own := shared.DeepCopy()
	s.Usage, s.Forecast, s.Namespaces, s.Claims = own.Usage, own.Forecast, own.Namespaces, own.Claims
	s.Exceeded, s.Reservations, s.Unreadable = amount.Less(l.Limit, l.Used), len(l.Reservations), found.unreadable
	if l.Refusal != nil && q.Denies() {
		s.Rejection = at.rejection(l)
	}
	return s
}

func (at *assignment) rejection(l *v1alpha1.LedgerStatus) *Rejection {
	refusal, stored := l.Refusal, false
	at.counter.Read(at.Scope, func(view *usage.View, err error) { stored = err == nil && !view.Lacks(&refusal.Change) })
	if stored {
		return nil
	}
	r := &Rejection{At: refusal.At.Time, Namespace: refusal.Namespace, Requested: amount.Like(refusal.Amount, l.Limit)}
	if r.Short = ledger.Short(l, r.Requested); !r.Short.IsZero() {
		room := ledger.Reclaimable(l)
		r.Reclaims = room != nil && !amount.Less(*room, r.Short)
		r.FitsAt, _ = at.Quota.FitsAt(at.Group, l, r.Requested, at.member.Now())
	}
	return r
}
