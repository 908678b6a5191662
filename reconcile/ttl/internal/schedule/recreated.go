package schedule

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

const (
	// An object is created expired if its deadline is within shortLife of its creation, and is looked at only while it is new.
	shortLife = 2 * time.Second
	stillNew  = time.Minute
	// After freeRounds deletions the next waits about 6 s, and each further one twice as long, up to maxLoopPause.
	freeRounds   = 3
	maxLoopPause = 10 * time.Minute
	// A loop is forgotten after loopMemory without a deletion. A kind remembers at most maxLoops.
	loopMemory = 2 * maxLoopPause
	maxLoops   = 10_000
)

// Recreated holds an entry that waits because its like keeps coming back.
var Recreated = deletion.Holdf("recreated", "it keeps being created again, already expired")

type loops struct {
	known map[loopKey]loop
	// rounds has the entries that were created expired.
	rounds map[*Entry]loopRound
}

// loopKey is what an object has in common with its replacement: its controller, or else its name.
type loopKey struct {
	kube.Key
	controller types.UID
}

// loop counts the times that an object was created expired, and deleted.
type loop struct {
	rounds       int
	lastDeletion policy.Instant
}

// loopRound is an entry's place in a loop. The objects that a controller creates together share a round.
type loopRound struct {
	key   loopKey
	round int
}

// arrive looks at a new entry, and holds it for a while if it replaces one that was deleted just like it.
func (b *Schedule) arrive(e *Entry, object *kube.Object, now policy.Instant) {
	created := policy.Floor(object.Created)
	// What has to finish first has done some work, and its controller may well create many like it.
	finishes := e.Rule != nil && (e.Rule.Preset != nil || e.Rule.Since.Conditions != nil)
	if e.State != policy.Scheduled || e.Deadline > created.Add(shortLife) || now.Sub(created) > stillNew || finishes {
		return
	}
	key := loopKey{Key: object.Key}
	if controller := object.Controller(); controller != nil {
		key = loopKey{ScopeOf(object.Key), controller.UID}
	}
	known := b.loops.known[key]
	if now.Sub(known.lastDeletion) > loopMemory {
		delete(b.loops.known, key)
		known = loop{}
	}
	b.loops.rounds[e] = loopRound{key, known.rounds + 1}
	if known.rounds >= freeRounds {
		b.Keep(e, Recreated, now)
		b.Postpone(e, now.Add(kube.Backoff(known.rounds+freeRounds, maxLoopPause, nil)), now)
		b.Recreated(e, object)
	}
}

// countRound notes the deletion of an entry, if that was created expired.
func (b *Schedule) countRound(e *Entry, now policy.Instant) {
	place, looping := b.loops.rounds[e]
	if !looping {
		return
	}
	if len(b.loops.known) >= maxLoops {
		maps.DeleteFunc(b.loops.known, func(_ loopKey, l loop) bool { return l.rounds < freeRounds || now.Sub(l.lastDeletion) > loopMemory })
		if len(b.loops.known) > maxLoops/2 {
			clear(b.loops.known) // Each of them costs a few more deletions.
		}
	}
	b.loops.known[place.key] = loop{max(b.loops.known[place.key].rounds, place.round), now}
}
