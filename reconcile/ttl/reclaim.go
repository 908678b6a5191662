package ttl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// passOverFor is how long an object that could not be reclaimed leaves its turn to others.
	passOverFor = time.Minute
	// departedFor is how long the garbage collector is given to delete what a deleted object owned.
	departedFor = 10 * time.Minute
	// oneChange is the time within which a brake takes the demands of several ledgers for the effect of one change.
	oneChange = time.Minute
)

// demand is a quota's request that an entry go now. With it the entry is due, and is deleted like any other.
type demand struct {
	rule   *compiledRule
	ledger kube.Key
	quota  string
}

// reclaiming is what a schedule remembers for quotas.
type reclaiming struct {
	// demanded has the entries that each ledger's last demand named.
	demanded map[kube.Key][]*entry
	brakedAt instant
	// departed and departedEarlier have the objects that have gone since rotatedAt, and in the period before, by scope.
	departed, departedEarlier map[kube.Key][]deletion.Offer
	rotatedAt                 instant
}

// reclaimFrom is when an object may first be reclaimed, or 0 for never. Only the rule's own TTL gives way.
func (v *verdict) reclaimFrom() instant {
	if v.state != scheduled || v.rule.Reclaim == nil || v.source != fromAfter || v.rule.tenant != nil {
		return 0
	}
	return v.start.add(time.Duration(v.rule.Reclaim.After))
}

// reclaimNote says on what terms an object may go before its deadline, if it may.
func (v *verdict) reclaimNote() string {
	if v.reclaimFrom() == 0 {
		return ""
	}
	return fmt.Sprintf("it may go early, from %s, if a quota that counts it is over %d%% full or rejects a request",
		v.reclaimFrom().time().Format(time.RFC3339), v.rule.Reclaim.Above)
}

// demandOn returns the demand by which an entry is due before its deadline, or nil. A demand lapses
// by itself when the object is renewed, spared or given a TTL of its own, and when the window closes.
func (p *policy) demandOn(e *entry, now instant) *demand {
	d := e.facts().demand
	if d == nil || d.rule != e.rule || e.spared || e.reclaimFrom() == 0 || now < e.reclaimFrom() || now >= e.deadline || !p.allows(e.rule, now) {
		return nil
	}
	return d
}

func (r *compiledRule) reclaims() bool { return r.active && !r.dryRun && r.Reclaim != nil }

func (p *policy) reclaimsBy(name string) bool {
	return slices.ContainsFunc(p.rules, func(r *compiledRule) bool { return r.Name == name && r.Reclaim != nil })
}

func (b *schedule) offerOf(e *entry) deletion.Offer {
	return deletion.Offer{
		Resource: b.resource.GroupResource(), Key: e.key(), UID: e.identity().uid,
		Cascades: cmp.Or(propagations[e.propagation], e.rule.Propagation) != "Orphan",
	}
}

// depart drops an entry whose object has gone. What it owned counts as freed until that follows.
func (b *schedule) depart(e *entry, now instant) {
	if r := &b.reclaiming; e.rule != nil && e.rule.reclaims() {
		r.rotate(now)
		offer := b.offerOf(e)
		offer.Going = true
		r.departed[e.scope.key] = append(r.departed[e.scope.key], offer)
	}
	b.drop(e, now)
}

func (r *reclaiming) rotate(now instant) {
	if now.sub(r.rotatedAt) > departedFor {
		r.departed, r.departedEarlier, r.rotatedAt = map[kube.Key][]deletion.Offer{}, r.departed, now
	}
}

// offers adds the objects of a scope that may go early or are going, and reports whether that is all of them.
func (b *schedule) offers(offers []deletion.Offer, ledger, key kube.Key, current bool, now instant) (_ []deletion.Offer, complete bool) {
	b.reclaiming.rotate(now)
	offers = append(append(offers, b.reclaiming.departedEarlier[key]...), b.reclaiming.departed[key]...)
	current = current && !b.undecided(key.Namespace)
	if complete = current; b.scopes[key] == nil {
		return offers, complete
	}
	for _, e := range b.scopes[key].entries {
		if e.rule == nil || !e.rule.active || e.rule.dryRun {
			continue
		}
		offer, d := b.offerOf(e), b.demandOn(e, now)
		switch offer.Demanded = d != nil && d.ledger == ledger; {
		case e.gone || e.state == terminating || !offer.Demanded && (d != nil || e.inFlight || e.phase == phaseDue):
			// Another ledger's demand that a brake has stopped may yet be withdrawn.
			offer.Going, complete = true, complete && e.phase != phaseParked
		case e.reclaimFrom() == 0 || e.spared || now >= e.deadline:
			continue
		// What is demanded stays on offer, since withdrawing it would release the brake that counts it.
		case !offer.Demanded && (!current || b.stopped(e.rule)):
			complete = false
			continue
		default:
			offer.From, offer.Deadline = max(e.reclaimFrom(), e.facts().passedOverUntil).time(), e.expiry().time()
			if !b.allows(e.rule, now) {
				offer.From, complete = b.calendar(e.rule).Deadline(offer.From, now.time()), false
			}
			offer.Above, offer.Until, offer.InFlight = e.rule.Reclaim.Above, e.rule.Reclaim.Until, e.inFlight
		}
		offers = append(offers, offer)
	}
	return offers, complete
}

// replaceDemand makes due what a ledger's demand names of this kind, and lets the rest of its last one wait again.
func (b *schedule) replaceDemand(asked deletion.Demand, now instant) {
	r, named, braked := &b.reclaiming, map[*entry]bool{}, map[*compiledRule]int{}
	for _, offer := range asked.Objects {
		e := b.get(offer.Key)
		if offer.Resource != b.resource.GroupResource() || e == nil || e.identity().uid != offer.UID {
			continue
		}
		if named[e] = true; b.demandOn(e, now) != nil || now < e.facts().passedOverUntil || b.undecided(offer.Key.Namespace) {
			continue
		}
		b.dequeue(e)
		e.extra().demand, e.rare.passedOverUntil = &demand{e.rule, asked.Ledger, asked.Quota}, 0
		if asked.Braked && b.demandOn(e, now) != nil && e.rare.newlyOverdue == nil {
			e.rare.newlyOverdue = e.rule.brake
			braked[e.rule]++
		}
		b.enqueue(e, now)
	}
	for _, e := range r.demanded[asked.Ledger] {
		if d := e.facts().demand; !named[e] && d != nil && d.ledger == asked.Ledger && b.get(e.key()) == e {
			b.withdrawDemand(e, now)
		}
	}
	if delete(r.demanded, asked.Ledger); len(named) > 0 {
		if r.demanded == nil {
			r.demanded = map[kube.Key][]*entry{}
		}
		r.demanded[asked.Ledger] = slices.Collect(maps.Keys(named))
	}

	for counting, count := range braked {
		if now.sub(r.brakedAt) > oneChange {
			counting.brake.recount()
		}
		b.countAgainst(counting, count, now)
	}
	if len(braked) > 0 {
		r.brakedAt = now
	}
}

func (b *schedule) withdrawDemand(e *entry, now instant) {
	b.dequeue(e)
	if e.rare.demand = nil; now < e.deadline {
		e.rare.failures, e.rare.heldBy = 0, ""
	}
	e.trim()
	b.enqueue(e, now)
}

// passOver takes the demand off an entry that cannot go just now, so that the quota picks another.
func (b *schedule) passOver(e *entry, now instant) {
	if b.demandOn(e, now) != nil {
		e.rare.passedOverUntil = now.add(passOverFor)
		b.withdrawDemand(e, now)
	}
}

// recount starts the count for another change. What an earlier one left overdue stays counted.
func (b *brake) recount() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.caused = b.remaining
}

// Reclaimer returns the engine as quotas see it, or nil if no rule has `reclaim`.
func (e *Engine) Reclaimer() deletion.Reclaimer {
	if len(e.reclaimingRules()) == 0 {
		return nil
	}
	return e
}

func (e *Engine) reclaimingRules() (rules []*compiledRule) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, r := range e.rules {
		if r.reclaims() {
			rules = append(rules, r)
		}
	}
	return rules
}

// ReclaimPolicy implements deletion.Reclaimer.
func (e *Engine) ReclaimPolicy() (digest string, above int) {
	above = 100
	for _, r := range e.reclaimingRules() {
		digest, above = digest+r.digest, min(above, r.Reclaim.Above)
	}
	return digest, above
}

// Offers implements deletion.Reclaimer.
func (e *Engine) Offers(ledger kube.Key, workspace string, namespaces []string) (offers []deletion.Offer, complete bool) {
	unseen, now := e.reclaimingRules(), floor(e.Cluster.Now())
	complete = true
	for _, t := range e.allTrackers() {
		t.inspect(func(b *schedule) {
			if !slices.ContainsFunc(b.rules, (*compiledRule).reclaims) {
				return
			}
			unseen = slices.DeleteFunc(unseen, func(r *compiledRule) bool { return slices.Contains(b.rules, r) })
			current := t.deleting() && t.namespaceProblem == nil && e.halts.recalled.Load()
			for _, namespace := range namespaces {
				var all bool
				offers, all = b.offers(offers, ledger, kube.Key{Workspace: workspace, Namespace: namespace}, current, now)
				complete = complete && all
			}
		})
	}
	return offers, complete && len(unseen) == 0
}

// Reclaim implements deletion.Reclaimer.
func (e *Engine) Reclaim(asked deletion.Demand) {
	for _, t := range e.allTrackers() {
		t.update(func(now instant) { t.schedule.replaceDemand(asked, now) })
	}
	if asked.Braked {
		e.wake() // To report how the brakes stand.
	}
}
