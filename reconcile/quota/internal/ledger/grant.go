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
	// idleAfter is how long an unused grant is kept.
	idleAfter = time.Second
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

// purse is a replica's side of its grant. The grant in the ledger always covers left plus
// the entries in spent: a write lowers it only while adding those entries, and left rises
// only once a write has been confirmed.
type purse struct {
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

	// Recent demand.
	since, last time.Time
	requests    int
	busy        bool
	unit        amount.Amount
	pausedUntil time.Time
}

// receipt is what a write means for the purse once it is confirmed.
type receipt struct {
	flushed    int
	open       bool
	generation int64
	topUp      amount.Amount
	at         time.Time
}

// note records demand.
func (p *purse) note(r *Request, now time.Time) {
	if now.Sub(p.since) > flushEvery {
		p.busy = p.requests >= busyRequests && now.Sub(p.last) < flushEvery
		p.since, p.requests, p.unit = now, 0, amount.Amount{}
	}
	p.requests++
	p.busy = p.busy || p.requests >= busyRequests
	p.last = now
	if amount.Less(p.unit, r.Entry.Amount) {
		p.unit = r.Entry.Amount
	}
}

// spend admits r from the grant, if it can.
func (p *purse) spend(r *Request, now time.Time) bool {
	size := bytesOf(&r.Entry.Change)
	if !now.Before(p.until) || r.Terms.Generation != p.generation ||
		amount.Less(p.left, r.Entry.Amount) || p.spentBytes+size > grantBytes {
		return false
	}
	p.left = amount.Sub(p.left, r.Entry.Amount)
	p.spent = append(p.spent, r.Entry)
	p.spentBytes += size
	return true
}

// observe stops the spending as soon as a ledger shows that it should stop.
func (p *purse) observe(status *v1alpha1.LedgerStatus, now time.Time) {
	if !p.open {
		return
	}
	i := p.find(status.Grants)
	if i >= 0 && status.Grants[i].Recalled {
		p.pausedUntil = now.Add(recallPause)
	}
	if i < 0 || status.Grants[i].Recalled || status.Generation != p.generation {
		p.stop()
	}
}

func (p *purse) stop() { p.left, p.until = amount.Amount{}, time.Time{} }

func (p *purse) find(grants []v1alpha1.Grant) int {
	return slices.IndexFunc(grants, func(g v1alpha1.Grant) bool { return g.Holder == p.holder })
}

// due returns when the purse next needs a write, or the zero time.
func (p *purse) due(now time.Time) time.Time {
	switch {
	case !p.open:
		return time.Time{}
	case !now.Before(p.until) || p.spentBytes > grantBytes/2:
		return now
	case len(p.spent) > 0:
		return p.flushedAt.Add(flushEvery)
	}
	return times.Earliest(p.last.Add(idleAfter), p.until)
}

// flush turns what was spent into reservations, and lowers the grant to what is left.
func (p *purse) flush(d *draft, now time.Time) {
	p.observe(&d.LedgerStatus, now)
	i := p.find(d.Grants)
	if i < 0 {
		// Whoever removed the grant has accounted for all that was spent from it.
		p.stop()
		p.open, p.spent, p.spentBytes = false, nil, 0
		return
	}
	p.open = true
	written := d.ids()
	for _, entry := range p.spent {
		if !written[entry.ID] {
			d.Reservations = append(d.Reservations, entry)
		}
	}
	d.Grants[i].Amount = p.left
	if !now.Before(p.until) || !p.wanted(now) {
		p.stop()
		d.Grants = slices.Delete(d.Grants, i, i+1)
	}
}

func (p *purse) wanted(now time.Time) bool {
	return now.Sub(p.last) < idleAfter && !now.Before(p.pausedUntil)
}

// renew takes, tops up or gives back the grant, as demand and room allow.
func (p *purse) renew(d *draft, contended bool, now time.Time) receipt {
	p.observe(&d.LedgerStatus, now)
	done := receipt{flushed: len(p.spent), generation: d.Generation, at: now}
	i := p.find(d.Grants)
	if i >= 0 {
		d.Grants = slices.Delete(d.Grants, i, i+1)
	}
	var size amount.Amount
	if (p.busy || i >= 0) && p.wanted(now) && !contended && d.Phase == v1alpha1.LedgerOpen && d.bytes()+grantBytes <= MaxBytes {
		size = grantSize(amount.Sub(d.Limit, amount.Add(d.Used, d.reserved())), p.unit)
	}
	if size.IsZero() {
		p.stop()
		return done
	}
	p.left = amount.Min(p.left, size)
	p.renewal++
	p.open, done.open, done.topUp = true, true, amount.Sub(size, p.left)
	d.Grants = append(d.Grants, v1alpha1.Grant{Holder: p.holder, Renewal: p.renewal, Amount: size})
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

func (p *purse) confirm(done receipt) {
	for i := range p.spent[:done.flushed] {
		p.spentBytes -= bytesOf(&p.spent[i].Change)
	}
	p.spent = slices.Delete(p.spent, 0, done.flushed)
	p.open, p.flushedAt = done.open, done.at
	if done.open {
		p.generation, p.left, p.until = done.generation, amount.Add(p.left, done.topUp), done.at.Add(spendWindow)
	}
}
