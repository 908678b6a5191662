package schedule

import (
	"cmp"
	"hash/fnv"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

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

// RollbackGrace is the least time between a rollback, with its warning, and the deletion. `kubectl rollout undo` gives
// a Deployment the annotations of its old ReplicaSet, and so undoes a keep or an extension.
const RollbackGrace = time.Hour

type rollout struct {
	uid types.UID
	// template is a hash of who owns which field of the Pod template. It tells of a change from metadata alone.
	template             uint64
	deadline, rolledBack policy.Instant
}

func (b *Schedule) noticeRollback(object *kube.Object, choices []policy.Decision, now policy.Instant) {
	if b.Resource.Group != "apps" || b.Resource.Kind != "Deployment" || len(choices) == 0 {
		return
	}
	template, undone := readWriters(object)
	current := rollout{uid: object.UID, template: template, deadline: math.MaxInt64}
	for _, v := range choices {
		if v.State == policy.Scheduled {
			current.deadline = min(current.deadline, v.Deadline)
		}
	}
	last := b.rollouts.get(object.Key)
	known := last.uid == object.UID
	if !known {
		last = rollout{}
	}
	switch {
	case known && current.template != last.template && current.deadline < last.deadline:
		current.rolledBack = now
	case current.deadline <= undone && undone > last.rolledBack.Add(time.Second) && undone <= now.Add(time.Minute):
		// Had it been overdue before that write, it would have been gone. Unlike the first test, this one holds after a restart.
		current.rolledBack = undone
	default:
		current.rolledBack = last.rolledBack
	}
	b.rollouts.swap(object.Key, current)
}

// readWriters reads managedFields: a hash of the template's fields, and the end of the second in which
// `kubectl rollout undo` last wrote. Other kubectl commands have longer names there, such as kubectl-annotate.
func readWriters(object *kube.Object) (template uint64, undone policy.Instant) {
	for _, w := range object.Writes() {
		if fields := w.Fields.Spec.Template; fields != nil {
			hash := fnv.New64a()
			hash.Write([]byte(w.Manager))
			hash.Write(fields)
			template += hash.Sum64() // Their order changes with each write.
		}
		if strings.TrimSuffix(w.Manager, ".exe") == "kubectl" && w.Operation == "Update" && w.Subresource == "" {
			undone = max(undone, policy.Floor(w.End()))
		}
	}
	return template, undone
}

// NoticePeriod is how long before its deadline an entry is warned of, or 0.
func (e *Entry) NoticePeriod() time.Duration {
	if e.Marks&policy.RolledBack != 0 {
		return max(time.Duration(e.Rule.NotifyBefore), RollbackGrace)
	}
	return time.Duration(e.Rule.NotifyBefore)
}

// withGrace moves a deadline to leave time for the warning that a rollback is owed. It goes by the
// admin's notifyBefore, since an ExpiryRule's has no bound.
func (b *Schedule) withGrace(key kube.Key, v policy.Decision) policy.Decision {
	if at := b.rollouts.get(key).rolledBack; at != 0 && v.State == policy.Scheduled {
		v.Marks = v.Marks&^policy.Graced | policy.RolledBack
		if end := at.Add(max(time.Duration(v.Rule.Admin().NotifyBefore), RollbackGrace)); end >= v.Deadline {
			v.Deadline, v.Marks = end, v.Marks|policy.Graced
		}
	}
	return v
}
