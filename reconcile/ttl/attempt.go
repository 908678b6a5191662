package ttl

import (
	"math"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// maxFlying is the most requests under way for one kind. Retries get only half of them, so that
	// objects whose deletion hangs cannot keep the others waiting.
	maxFlying = 32
	// maxRetryPause bounds one object's back-off.
	maxRetryPause = 30 * time.Second
	// quickConflicts is how many conflicts in a row are answered without a pause.
	quickConflicts = 2

	// After troubleStreak failures in a row the fault is not one object's, and the whole kind slows
	// down until a deletion works: first attempts to one each firstGap, retries to one each maxRetryGap.
	troubleStreak = 10
	firstGap      = 100 * time.Millisecond
	maxRetryGap   = 3 * time.Second
)

// pace limits the requests of one kind.
type pace struct {
	flying, streak       int
	nextFirst, nextRetry instant
}

// take returns an entry to send a request for, or nil if there is none for now.
func (b *book) take(now instant) *entry {
	for b.pace.flying < maxFlying {
		var e *entry
		if now >= b.pace.nextRetry && b.pace.flying < maxFlying/2 {
			e = b.retries.ripe(now)
		}
		if e == nil && now >= b.pace.nextFirst && len(b.due) > 0 {
			e = b.due[0]
		}
		if e == nil {
			return nil
		}
		// A brake, or a clock that was set back, may have overtaken it in the queue.
		e.flying = true
		if b.refile(e, now); e.phase == phaseFlying {
			b.pace.depart(e.failures > 0, now)
			return e
		}
		e.flying = false
	}
	return nil
}

func (p *pace) depart(retry bool, now instant) {
	p.flying++
	switch {
	case p.streak < troubleStreak:
	case retry:
		p.nextRetry = now.add(kube.Backoff(p.streak-troubleStreak, maxRetryGap, nil))
	default:
		p.nextFirst = now.add(firstGap)
	}
}

// nextWake is when advance, or take if the book may delete, could next find something to do.
func (b *book) nextWake(deleting bool) instant {
	wake := instant(math.MaxInt64)
	if len(b.timers) > 0 {
		wake = b.timers[0].wake
	}
	if deleting && len(b.due) > 0 && b.pace.flying < maxFlying {
		wake = min(wake, b.pace.nextFirst)
	}
	if deleting && len(b.retries) > 0 && b.pace.flying < maxFlying/2 {
		wake = min(wake, max(b.retries[0].wake, b.pace.nextRetry))
	}
	return wake
}

// result is how a request ended.
type result uint8

const (
	withdrawn result = iota // It was not sent, or only read the object.
	deleted
	rehearsed
	vanished   // Someone else deleted it.
	conflicted // It has changed.
	refused    // It failed and surely changed nothing.
	lost       // It failed, and may have landed all the same.
)

// land records the result of a request for e, sent at resourceVersion.
func (b *book) land(e *entry, resourceVersion string, r result, now instant) {
	b.pace.flying--
	switch r {
	case deleted:
		b.pace = pace{flying: b.pace.flying}
	case refused, lost:
		b.pace.streak++
	default:
	}
	if b.get(e.key()) != e {
		return
	}
	e.flying = false
	switch r {
	case vanished:
		b.drop(e, now)
		return
	case deleted:
		b.leaveGroup(e, now)
		e.gone, e.listing = true, b.listing
	case rehearsed:
		e.rehearsed = true
	case conflicted, refused, lost:
		e.failures = min(e.failures, math.MaxUint16-1) + 1
		e.unsure = r != refused && e.resourceVersion == resourceVersion
		if e.retryAt = now; r != conflicted || e.failures > quickConflicts {
			e.retryAt = now.add(kube.Backoff(int(e.failures), maxRetryPause, nil))
		}
	case withdrawn:
	}
	b.refile(e, now)
}

// forgive ends all back-offs, once their cause is known to be mended.
func (b *book) forgive(now instant) {
	b.pace = pace{flying: b.pace.flying}
	for len(b.retries) > 0 {
		e := b.retries[0]
		e.failures = 0
		b.refile(e, now)
	}
}
