package schedule

import (
	"math"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

const (
	// MaxInFlight is the most requests under way for one kind. Retries get only half of them, so that
	// objects whose deletion hangs cannot keep the others waiting. Beyond that, up to spareRequests
	// namespaces that have none under way get one each. From 48 on, a busy API server cuts off other clients' watches.
	MaxInFlight   = 32
	spareRequests = 32
	// MaxRetryPause bounds one object's back-off.
	MaxRetryPause = 30 * time.Second
	// QuickConflicts is how many conflicts in a row are answered without a pause.
	QuickConflicts = 2

	// TroubleStreak failures in a row show that the fault is not one object's, and the whole kind slows
	// down until a deletion works: first attempts to one each FirstGap, retries to one each maxRetryGap.
	TroubleStreak = 10
	FirstGap      = 100 * time.Millisecond
	maxRetryGap   = 3 * time.Second
)

type pace struct {
	inFlight, streak     int
	nextFirst, nextRetry policy.Instant
	// byScope divides inFlight.
	byScope map[kube.Key]int
}

func (b *Schedule) Take(now policy.Instant) *Entry {
	for e := b.retries.ripe(now); e != nil; e = b.retries.ripe(now) {
		b.requeue(e, now)
	}
	for {
		var e *Entry
		from := &b.again
		if now >= b.pace.nextRetry {
			e = b.pace.pick(from, MaxInFlight/2)
		}
		if e == nil && now >= b.pace.nextFirst {
			from = &b.due
			e = b.pace.pick(from, MaxInFlight)
		}
		if e == nil {
			return nil
		}
		// The gate, or a clock that was set back, may have overtaken it in the queue.
		e.InFlight = true
		if b.requeue(e, now); e.Phase == PhaseInFlight {
			if place := from.byScope[e.Scope.Key]; place != nil {
				from.order.MoveToBack(place) // Its namespace has had its turn.
			}
			b.pace.start(e.Scope.Key, from == &b.again, now)
			return e
		}
		e.InFlight = false
	}
}

// pick returns the earliest entry of the first namespace that may have a request, given a limit on those under way.
func (p *pace) pick(from *turns, limit int) *Entry {
	for place := from.order.Front(); place != nil && p.inFlight < limit+spareRequests; place = place.Next() {
		if e := (*place.Value.(*queue))[0]; p.inFlight < limit || p.byScope[e.Scope.Key] == 0 {
			return e
		}
	}
	return nil
}

func (p *pace) start(scope kube.Key, retry bool, now policy.Instant) {
	p.inFlight++
	p.byScope[scope]++
	switch {
	case p.streak < TroubleStreak:
	case retry:
		p.nextRetry = now.Add(kube.Backoff(p.streak-TroubleStreak, maxRetryGap, nil))
	default:
		p.nextFirst = now.Add(FirstGap)
	}
}

func (p *pace) reset() { p.streak, p.nextFirst, p.nextRetry = 0, 0, 0 }

// NextWake is when advance, or take if the schedule may delete, could next find something to do.
func (b *Schedule) NextWake(deleting bool) policy.Instant {
	wake := policy.Instant(math.MaxInt64)
	if len(b.timers) > 0 {
		wake = b.timers[0].wake()
	}
	if !deleting {
		return wake
	}
	if len(b.retries) > 0 {
		wake = min(wake, b.retries[0].wake())
	}
	if b.pace.pick(&b.due, MaxInFlight) != nil {
		wake = min(wake, b.pace.nextFirst)
	}
	if b.pace.pick(&b.again, MaxInFlight/2) != nil {
		wake = min(wake, b.pace.nextRetry)
	}
	return wake
}

type Result uint8

const (
	Withdrawn Result = iota // It was not sent, or only read the object.
	Done
	WouldDelete
	Vanished   // Someone else deleted it.
	Conflicted // It has changed.
	Held       // A check has kept it.
	Refused    // It failed and surely changed nothing.
	Lost       // It failed, and may have landed all the same.
)

func (b *Schedule) Finish(e *Entry, resourceVersion string, r Result, now policy.Instant) {
	b.pace.inFlight--
	if b.pace.byScope[e.Scope.Key]--; b.pace.byScope[e.Scope.Key] == 0 {
		delete(b.pace.byScope, e.Scope.Key)
	}
	switch r {
	case Done:
		b.pace.reset()
		b.countRound(e, now)
	case Refused, Lost:
		b.pace.streak++
	default:
	}
	if b.Get(e.Key()) != e {
		delete(b.loops.rounds, e)
		return
	}
	e.InFlight = false
	if r != Withdrawn && e.facts().hold != nil {
		b.dequeue(e)
		e.rare.hold = nil
	}
	switch r {
	case Vanished:
		b.depart(e, now)
		return
	case Done:
		b.leaveGroup(e, now)
		e.Gone, e.listing = true, e.Scope.listing
	case WouldDelete:
		e.DryRunLogged = true
	case Conflicted, Held, Refused, Lost:
		f := e.extra()
		f.failures = min(f.failures, math.MaxUint16-1) + 1
		e.Unsure = r != Refused && r != Held && e.Identity().ResourceVersion == resourceVersion
		if f.retryAt = 0; r != Conflicted || f.failures > QuickConflicts {
			f.retryAt = now.Add(kube.Backoff(int(f.failures), MaxRetryPause, nil))
		}
	}
	b.requeue(e, now)
}

// Keep notes what has kept an entry. It is tried again after its back-off. A fault slows the kind down, like a failed DELETE.
func (b *Schedule) Keep(e *Entry, hold *deletion.Hold, now policy.Instant) {
	b.dequeue(e)
	e.extra().hold = hold
	b.enqueue(e, now)
	if hold.Fault != nil {
		b.pace.streak++
	}
}

type Backlog struct {
	// Due wait for a first request, and Failing for another. Fewest is the least failures among the latter.
	InFlight, Due, Failing, Fewest int
}

// Backlog leaves out the entries that a check keeps.
func (b *Schedule) Backlog() Backlog {
	backlog := Backlog{InFlight: b.pace.inFlight, Due: b.due.size, Fewest: math.MaxInt}
	for _, e := range b.backingOff() {
		if e.Held() == nil {
			backlog.Failing, backlog.Fewest = backlog.Failing+1, min(backlog.Fewest, e.Failures())
		}
	}
	return backlog
}

func (b *Schedule) Streak() int { return b.pace.streak }

func (b *Schedule) Postpone(e *Entry, until, now policy.Instant) {
	b.dequeue(e)
	f := e.extra()
	f.failures, f.retryAt = max(f.failures, 1), max(f.retryAt, until)
	b.enqueue(e, now)
}

func (b *Schedule) backingOff() []*Entry {
	entries := slices.Clone(b.retries)
	for _, place := range b.again.byScope {
		entries = append(entries, *place.Value.(*queue)...)
	}
	return entries
}

// ResetBackoff ends all back-offs, once their cause is known to be mended.
func (b *Schedule) ResetBackoff(now policy.Instant) {
	b.pace.reset()
	for _, e := range b.backingOff() {
		e.extra().failures = 0
		b.requeue(e, now)
	}
}
