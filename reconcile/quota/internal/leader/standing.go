package leader

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Standing is one quota in one workspace, as the leader sees it.
type Standing struct {
	Quota   *spec.Quota
	Cluster string
	// Reason and Message are those of the Ready condition.
	Reason, Message string
	// Ledger is nil while the count is unknown.
	Ledger     *v1alpha1.LedgerStatus
	Claims     []v1alpha1.Claim
	Unreadable int
}

// Standings returns every account, and every quota that has none, in order.
func (l *Leader) Standings() []Standing {
	current := l.arrangement.Load()
	var standings []Standing
	for _, compiled := range current.set.All() {
		q, first := current.quotas[compiled.UID], len(standings)
		if len(q.accounts) == 0 {
			standings = append(standings, newStanding(compiled, l.Home.Name, q.readiness.Load()))
		}
		for _, a := range q.accounts {
			standing := newStanding(compiled, a.assignment.Load().cluster, a.readiness.Load())
			if stored, _ := a.book.State(); counted(stored, q.Terms) {
				found := a.survey.Load()
				standing.Ledger, standing.Claims, standing.Unreadable = &stored.Status, found.claims, found.unreadable
			}
			standings = append(standings, standing)
		}
		slices.SortFunc(standings[first:], func(a, b Standing) int { return cmp.Compare(a.Cluster, b.Cluster) })
	}
	return standings
}

func newStanding(q *spec.Quota, cluster string, r *readiness) Standing {
	r = cmp.Or(r, &readiness{reason: v1alpha1.ReasonCounting, message: "The daemon is starting"})
	return Standing{Quota: q, Cluster: cluster, Reason: r.reason, Message: r.message}
}
