package schedule

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// managedFields do not date the removal of a label or an annotation, and some objects have none at all.
// Such an edit makes a late arrival all the same, if the schedule sees it happen.

// EditStore keeps the times of such edits for other processes. A key without a name is a namespace's.
type EditStore interface {
	Note(kube.Key, time.Time)
	At(kube.Key) time.Time
}

// memory has a fact about some objects, until they are deleted or a list has not shown them.
type memory[K, V comparable] struct{ seen, unlisted map[K]V }

func (m *memory[K, V]) get(key K) V { return cmp.Or(m.seen[key], m.unlisted[key]) }

// swap returns the last fact. The zero one takes no room.
func (m *memory[K, V]) swap(key K, fact V) (last V) {
	last = m.get(key)
	delete(m.unlisted, key)
	if m.seen[key] = fact; fact == *new(V) {
		delete(m.seen, key)
	}
	return last
}

func (m *memory[K, V]) beginList() {
	if m.unlisted == nil {
		m.seen, m.unlisted = map[K]V{}, m.seen
	}
}

func idOf(object *kube.Object) uint64 { return maphash.Comparable(policy.Seed, object.UID) }

// noticeEdit notes an edit that has made an object overdue. What a change of the rules does is for the brake to count.
func (b *Schedule) noticeEdit(object *kube.Object, choices []policy.Decision, now policy.Instant) {
	if !slices.ContainsFunc(b.Rules, func(r *policy.Rule) bool { return r.Preset == nil }) {
		return
	}
	is := b.Fingerprint(object, choices)
	was := b.fingerprints.swap(idOf(object), is)
	overdue := func(v policy.Decision) bool { return v.CanArriveLate() && v.Deadline < now }
	if is == was || b.Reading(object.Namespace) || !slices.ContainsFunc(choices, overdue) {
		return
	}
	// With no earlier fingerprint the object may just be new. But only one that was created bare has no managedFields.
	if was != 0 || b.Complete && now.Time().Sub(object.Created) > shortLife && len(object.Writes()) == 0 {
		b.NoteEdit(object.Key, now)
	}
}

// NoteEdit has what an edit of an object, or of a namespace, has made overdue count from now.
func (b *Schedule) NoteEdit(key kube.Key, now policy.Instant) {
	b.edited[key] = now
	b.Edits.Note(key, now.Time())
}

// afterEdit counts the TTL of a decision from the edit, if any, that made it overdue.
func (b *Schedule) afterEdit(e *Entry, v policy.Decision, now policy.Instant) policy.Decision {
	if v.CanArriveLate() && v.Deadline < now {
		for _, key := range []kube.Key{e.Key(), e.Scope.Key} {
			v.Arrive(max(b.edited[key], policy.Floor(b.Edits.At(key))))
		}
	}
	return v
}

// awaitEdit is for an idle entry that was decided before the store could be read.
func (b *Schedule) awaitEdit(e *Entry, now policy.Instant) {
	v := e.Decision
	v.Deadline = e.Expiry()
	if v = b.afterEdit(e, v, now); v.Deadline != e.Expiry() {
		e.forgetMove()
		e.Decision, e.Notified = v, false
	}
}
