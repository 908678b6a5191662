package leader

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/reclaim"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

const (
	// reclaimEvery is how often ledgers are looked at for want of room, and rulesEvery for rules that reclaim.
	reclaimEvery, rulesEvery = 250 * time.Millisecond, 2 * time.Second
	// storedWithin is how long a request that was let through over the limit is given to appear.
	storedWithin = time.Second
)

type reclaiming struct {
	*account
	reclaimer deletion.Reclaimer
	episode   reclaim.Episode
	// checked is what the brakes have had the chance to halt. It is taken over from the last leader once recalled is true.
	checked  pressure
	recalled bool
	// checking is what the episode answers, if it was chosen from all the objects that there are.
	checking *pressure
	// There is no survey before restUntil, unless the limit is no longer restLimit.
	restUntil time.Time
	restLimit amount.Amount
	// refusal is the last one in the ledger. Unless it has been answered, it will be at answerAt.
	refusal  v1alpha1.Refusal
	answerAt time.Time
}

// pressure is what, besides growth, can make a ledger need room.
type pressure struct {
	basis, rules string
	limit        amount.Amount
}

func (p pressure) roseFrom(old pressure) bool {
	return p.basis != old.basis || p.rules != old.rules || amount.Less(p.limit, old.limit)
}

func (l *Leader) runReclaimer() {
	states := map[*account]*reclaiming{}
	for pause := rulesEvery; kube.Sleep(l.ctx, pause); {
		previous := states
		states, pause = map[*account]*reclaiming{}, rulesEvery
		for _, member := range l.Members.All() {
			reclaimer := member.Reclaimer()
			if reclaimer == nil {
				continue
			}
			pause = reclaimEvery
			policy := reclaimer.ReclaimPolicy()
			for _, q := range l.arrangement.Load().quotas {
				for _, a := range q.accounts {
					if !policy.Known || a.assignment.Load().member != member {
						continue
					}
					if states[a] = previous[a]; states[a] == nil || states[a].reclaimer != reclaimer {
						states[a] = &reclaiming{account: a, reclaimer: reclaimer}
						states[a].withdraw()
					}
					states[a].step(policy)
				}
			}
		}
		for a, r := range previous {
			if states[a] != r {
				r.withdraw()
			}
		}
	}
}

// withdraw gives up the account's demand, because it is not known to be needed.
func (r *reclaiming) withdraw() {
	// A refusal that is in the ledger by now is passed over, since its age is not known.
	if stored, _ := r.client.State(); stored != nil && stored.Status.Refusal != nil {
		r.refusal, r.answerAt = *stored.Status.Refusal, time.Time{}
	}
	if r.episode.Active() {
		r.episode, r.checking = reclaim.Episode{}, nil
		r.reclaimer.Reclaim(deletion.Demand{Ledger: r.client.Key})
	}
}

func (r *reclaiming) step(policy deletion.ReclaimPolicy) {
	at := r.assignment.Load()
	stored, err := r.client.State()
	if err != nil || len(at.Quota.Meters) == 0 || !counted(stored, at.terms) {
		r.withdraw()
		return
	}
	now := pressure{at.terms.Basis, policy.Digest, at.terms.Limit}
	if !r.recalled && policy.Accepted && !stored.Status.Changed {
		r.checked = pressure{stored.Status.Basis, policy.Digest, stored.Status.Limit}
	}
	r.recalled = true
	defer r.remember(now)
	if r.hear(stored.Status.Refusal, at); r.answerAt.IsZero() && !r.episode.Active() && !reclaim.Above(stored.Status.Used, now.limit, policy.Above) {
		r.checked = now
		return
	}
	if time.Now().Before(r.restUntil) && now.limit.Equal(r.restLimit) {
		return
	}

	started := time.Now()
	var stock *reclaim.Stock
	var refused amount.Amount
	var complete bool
	at.counter.Read(at.Scope, func(view *usage.View, err error) {
		if err == nil {
			stock, _, complete = survey(view, r.reclaimer, r.client.Key, at.member.Now())
			refused = r.answer(view)
		}
	})
	if stock == nil {
		r.withdraw()
		return
	}
	wasActive := r.episode.Active()
	if !wasActive && at.Quota.Denies() && amount.Less(now.limit, stock.Used()) {
		r.checked = pressure{} // Admission does not let a Deny quota exceed its limit, so something else has changed.
	}
	// Once the brakes have let pass all that a change takes, they do not count the growth that follows.
	passed := now.roseFrom(r.checked) && complete && r.checking != nil && !now.roseFrom(*r.checking) && r.episode.Stands(stock)
	if r.episode.Finish(stock) && r.checking != nil {
		r.checked = *r.checking
	}
	chosen := r.episode.Choose(stock, now.limit, refused)
	if len(chosen) > 0 || wasActive {
		r.reclaimer.Reclaim(deletion.Demand{Ledger: r.client.Key, Quota: at.Quota.In(at.Group), Objects: chosen, Braked: !passed && now.roseFrom(r.checked)})
	}
	// A change stays unchecked until all that it takes has gone, since a halt ends when its demand lapses.
	if r.checking = nil; complete {
		if r.checking = &now; len(chosen) == 0 || !now.roseFrom(r.checked) {
			r.checked = now
		}
	}
	_, available := stock.Reclaimable()
	if told := ledger.Reclaimable(&stored.Status); !refused.IsZero() && told != nil && !told.Equal(available) {
		r.viewChanged() // A window may have closed, which no event tells.
	}
	r.restUntil, r.restLimit = time.Now().Add(shared.Rest(time.Since(started))), now.limit
}

// remember has the ledger say whether a change has yet to be checked, for the next leader.
func (r *reclaiming) remember(now pressure) {
	counted := &ledger.Terms{}
	if !now.roseFrom(r.checked) {
		counted.Basis, counted.Limit = now.basis, now.limit
	}
	if old := r.counted.Swap(counted); old == nil || old.Basis != counted.Basis || !old.Limit.Equal(counted.Limit) {
		r.client.Unsettle()
	}
}

func (r *reclaiming) hear(refusal *v1alpha1.Refusal, at *assignment) {
	if refusal == nil || refusal.ID == r.refusal.ID || !r.answerAt.IsZero() {
		return
	}
	if r.refusal, r.answerAt = *refusal, time.Now(); !at.Quota.Denies() {
		// Without the grace, the request would be counted twice: as refused, and then as stored.
		r.answerAt = r.answerAt.Add(storedWithin)
	}
}

// answer returns the size of the refused request that is to be answered now, if any.
func (r *reclaiming) answer(view *usage.View) (size amount.Amount) {
	if r.answerAt.IsZero() || time.Now().Before(r.answerAt) {
		return size
	}
	r.answerAt = time.Time{}
	if !view.Lacks(&r.refusal.Change) {
		return size
	}
	return r.refusal.Amount
}

// survey holds the view still while it asks the rules, so that an object that goes meanwhile is seen to go.
func survey(view *usage.View, reclaimer deletion.Reclaimer, key kube.Key, now time.Time) (_ *reclaim.Stock, next time.Time, complete bool) {
	offers, complete := reclaimer.Offers(key, view.Workspace, slices.Collect(maps.Keys(view.ByNamespace())))
	stock, next := reclaim.Survey(view.Claims, offers, now)
	return stock, next, complete
}
