package schedule

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// groupKey names a keepLast group within a namespace. Its entries are kept oldest first.
type groupKey struct {
	rule  *policy.Rule
	value unique.Handle[string]
}

// byAge breaks ties by name, so that every replica and every plan spares the same objects.
func byAge(a, b *Entry) int {
	return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Since, b.Since), cmp.Compare(a.Name, b.Name))
}

// joinGroup ranks an idle entry, and lets the one that it displaces expire.
func (b *Schedule) joinGroup(e *Entry, now policy.Instant) {
	if !e.Ranked() || e.Gone {
		return
	}
	if e.Scope.groups == nil {
		e.Scope.groups = map[groupKey][]*Entry{}
	}
	key := groupKey{e.Rule, e.Group}
	position, member := slices.BinarySearchFunc(e.Scope.groups[key], e, byAge)
	if member {
		return
	}
	group := slices.Insert(e.Scope.groups[key], position, e)
	e.Scope.groups[key] = group

	firstSpared := len(group) - e.Rule.Spares()
	if e.Spared = position >= firstSpared; e.Spared && firstSpared > 0 {
		out := group[firstSpared-1]
		out.Spared, out.Displaced = false, b.Complete && now > out.Deadline
		b.requeue(out, now)
	}
}

// leaveGroup unranks an entry, and spares the one that moves up.
func (b *Schedule) leaveGroup(e *Entry, now policy.Instant) {
	key := groupKey{e.Rule, e.Group}
	position, member := slices.BinarySearchFunc(e.Scope.groups[key], e, byAge)
	if !member {
		return
	}
	group := slices.Delete(e.Scope.groups[key], position, position+1)
	if e.Scope.groups[key] = group; len(group) == 0 {
		delete(e.Scope.groups, key)
	}
	if firstSpared := len(group) - e.Rule.Spares(); e.Spared && firstSpared >= 0 {
		group[firstSpared].Spared = true
		b.requeue(group[firstSpared], now)
	}
	e.Spared = false
}

// boundSparing gives an entry that a bounded keepLast spares the deadline of maxAfter, and takes it back.
func (b *Schedule) boundSparing(e *Entry, now policy.Instant) {
	if e.State != policy.Scheduled || e.Source != policy.FromAfter || e.Rule.SparesUntil() == policy.Forever {
		return
	}
	length := *e.Rule.After
	if e.Marks &^= policy.Capped; e.Spared && length < e.Rule.SparesUntil() {
		e.Marks |= policy.Capped
		length = e.Rule.SparesUntil()
	}
	bounded := e.Decision
	bounded.Deadline = policy.Ceil(e.Start.Time().Add(time.Duration(length)))
	bounded = b.withGrace(e.Key(), bounded)
	if e.Marks = bounded.Marks; bounded.Deadline != e.Expiry() {
		e.forgetMove()
		e.Deadline, e.Notified, e.Displaced = bounded.Deadline, false, bounded.Deadline < now
	}
}
