package ledger

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

const (
	// spendWindow is how long a replica may admit from a grant, from the start of the write
	// that renewed it. The leader counts on this when it drops the grant of a dead replica.
	spendWindow = 2 * time.Second
	// flushEvery is how often spending is written down, and the grant renewed.
	flushEvery = 250 * time.Millisecond
	idleAfter  = time.Second
	// recallPause is how long a replica goes without a grant after a recall.
	recallPause = 3 * time.Second
	// busyRequests is the number of requests within flushEvery that earns a grant.
	busyRequests = 4

	// A grant is for minUnits to maxUnits requests, and takes at most one part in
	// grantShare of the free room. So there is none near the limit.
	minUnits, maxUnits = 8, 512
	grantShare         = 8
	// grantBytes is the space that a grant keeps in the ledger for what is spent from it.
	grantBytes = 96 << 10
)

// grant is a replica's side of its v1alpha1.Grant. The grant in the ledger always covers left plus
// the entries in spent: a write lowers it only while adding those entries, and left rises
// only once a write has been confirmed.
type grant struct {
	holder  string
	renewal int64

	// open is set while the ledger may hold a grant of ours.
	open       bool
	generation int64
	left       amount.Amount
	until      time.Time
	spent      []v1alpha1.Reservation
	spentBytes int
	flushedAt  time.Time
	// shares are those of the last renewal, and of what has been spent since.
	shares shares

	// Recent demand.
	since, last time.Time
	requests    int
	busy        bool
	unit        amount.Amount
	pausedUntil time.Time
}

// receipt is what a write means for the grant once it is confirmed.
type receipt struct {
	flushed    int
	open       bool
	generation int64
	topUp      amount.Amount
	at         time.Time
}

func (g *grant) note(r *Request, now time.Time) {
	if now.Sub(g.since) > flushEvery {
		g.busy = g.requests >= busyRequests && now.Sub(g.last) < flushEvery
		g.since, g.requests, g.unit = now, 0, amount.Amount{}
	}
	g.requests++
	g.busy = g.busy || g.requests >= busyRequests
	g.last = now
	if amount.Less(g.unit, r.Entry.Amount) {
		g.unit = r.Entry.Amount
	}
}

func (g *grant) spend(r *Request, now time.Time) bool {
	size := bytesOf(&r.Entry.Change)
	if !now.Before(g.until) || r.Terms.Generation != g.generation ||
		amount.Less(g.left, r.Entry.Amount) || g.spentBytes+size > grantBytes || !g.shares.allow(r, r.Entry.Amount) {
		return false
	}
	g.shares.add(&r.Entry, r.Entry.Amount)
	g.left = amount.Sub(g.left, r.Entry.Amount)
	g.spent = append(g.spent, r.Entry)
	g.spentBytes += size
	return true
}

// observe stops the spending as soon as a ledger shows that it should stop.
func (g *grant) observe(status *v1alpha1.LedgerStatus, now time.Time) {
	if !g.open {
		return
	}
	i := g.find(status.Grants)
	if i >= 0 && status.Grants[i].Recalled {
		g.pausedUntil = now.Add(recallPause)
	}
	if i < 0 || status.Grants[i].Recalled || status.Generation != g.generation {
		g.stop()
	}
}

func (g *grant) stop() { g.left, g.until = amount.Amount{}, time.Time{} }

func (g *grant) owns(stored v1alpha1.Grant) bool { return stored.Holder == g.holder }

func (g *grant) find(grants []v1alpha1.Grant) int { return slices.IndexFunc(grants, g.owns) }

func (g *grant) due(now time.Time) time.Time {
	switch {
	case !g.open:
		return time.Time{}
	case !now.Before(g.until) || g.spentBytes > grantBytes/2:
		return now
	case len(g.spent) > 0:
		return g.flushedAt.Add(flushEvery)
	}
	return times.Earliest(g.last.Add(idleAfter), g.until)
}

// flush turns what was spent into reservations, and lowers the grant to what is left.
func (g *grant) flush(d *draft, now time.Time) {
	g.observe(&d.LedgerStatus, now)
	i := g.find(d.Grants)
	if i < 0 {
		// Whoever removed the grant has accounted for all that was spent from it.
		g.stop()
		g.open, g.spent, g.spentBytes = false, nil, 0
		return
	}
	g.open = true
	written := d.ids()
	for _, entry := range g.spent {
		if !written[entry.ID] {
			d.Reservations = append(d.Reservations, entry)
		}
	}
	d.Grants[i].Amount = g.left
	if !now.Before(g.until) || !g.wanted(now) {
		g.stop()
		d.Grants = slices.Delete(d.Grants, i, i+1)
	}
}

func (g *grant) wanted(now time.Time) bool {
	return now.Sub(g.last) < idleAfter && !now.Before(g.pausedUntil)
}

// renew takes, tops up or gives back the grant, as demand and room allow.
func (g *grant) renew(d *draft, contended bool, now time.Time) receipt {
	g.observe(&d.LedgerStatus, now)
	done, held := receipt{flushed: len(g.spent), generation: d.Generation, at: now}, g.find(d.Grants) >= 0
	d.Grants = slices.DeleteFunc(d.Grants, g.owns)
	var size amount.Amount
	if (g.busy || held) && g.wanted(now) && !contended && d.Phase == v1alpha1.LedgerOpen && d.bytes()+grantBytes <= MaxBytes {
		size = grantSize(amount.Sub(d.Limit, amount.Add(d.Used, d.reserved())), g.unit)
	}
	if size.IsZero() {
		g.stop()
		return done
	}
	g.left, g.shares = amount.Min(g.left, size), newBatch(d).shares
	g.renewal++
	g.open, done.open, done.topUp = true, true, amount.Sub(size, g.left)
	d.Grants = append(d.Grants, v1alpha1.Grant{Holder: g.holder, Renewal: g.renewal, Amount: size})
	return done
}

func grantSize(free, unit amount.Amount) amount.Amount {
	for units := int64(maxUnits); units >= minUnits; units /= 2 {
		if size := amount.Times(unit, units); !amount.Less(free, amount.Times(size, grantShare)) {
			return size
		}
	}
	return amount.Amount{}
}

func (g *grant) confirm(done receipt) {
	for i := range g.spent[:done.flushed] {
		g.spentBytes -= bytesOf(&g.spent[i].Change)
	}
	g.spent = slices.Delete(g.spent, 0, done.flushed)
	g.open, g.flushedAt = done.open, done.at
	if done.open {
		g.generation, g.left, g.until = done.generation, amount.Add(g.left, done.topUp), done.at.Add(spendWindow)
	}
}
