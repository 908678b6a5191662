// Package brake decides when a rule must stop for a person. It does no I/O and reads no clock: the areas
// count, and each store keeps a Halt in its own way.
//
// A brake counts after each change. It halts when too much became overdue without a countdown, and stays
// halted until none of that is left or someone approves. Apart from that, a rule that can do much harm
// waits for one approval before it deletes by a deadline of its own.
package brake

import (
	"cmp"
	"fmt"
	"time"
)

type Origin uint8

const (
	// ByRule is a deadline that the rule set.
	ByRule Origin = iota
	// ByObject is one that an unfinished object has on itself.
	ByObject
	// ByFinished is one that a finished object has on itself. It asked to go, so no brake counts or holds it.
	ByFinished
	// Origins is their number.
	Origins
)

type Halt struct {
	Since time.Time `json:"since"`
	// Objects is how many objects wait.
	Objects int `json:"objects"`
	// Limit says which limit they passed. It is empty if only the rule's first deletion waits.
	Limit string `json:"limit"`
	// Reclaim is true if a quota asked for the objects.
	Reclaim bool `json:"reclaim,omitempty"`
}

// First reports whether the halt only waits for the approval of a first deletion.
func (h Halt) First() bool { return h.Limit == "" }

func (h Halt) Holds(by Origin) bool { return by == ByRule || by == ByObject && !h.First() }

func (h Halt) String() string {
	if h.First() {
		return fmt.Sprintf("it is new or now deletes sooner, and its first deletion needs an approval (%d are waiting)", h.Objects)
	}
	return fmt.Sprintf("a change made %s overdue at once (%d are waiting)", h.Limit, h.Objects)
}

// Past is what a store says of a rule as it is written now.
type Past struct {
	// Halt is its standing halt, or zero.
	Halt Halt
	// Counted means that it has passed a count, so that what is overdue is a mere backlog.
	Counted bool
	// Approved means that its first deletion needs no approval, or has had it.
	Approved bool
}

// Brake is the state of one rule. It is not safe for concurrent use.
type Brake struct {
	limits             Limits
	counting, approved bool
	// halt is zero unless a limit was passed. first is what is reported in its place while the rule is not approved.
	halt, first Halt
}

// New returns the brake of a rule that has just been started or edited.
func New(limits Limits, past Past) *Brake {
	b := &Brake{limits: limits, counting: !past.Counted, approved: past.Approved || !limits.Strict}
	switch {
	case limits.Off:
		b.counting = false
	case !past.Halt.First():
		b.halt, b.counting = past.Halt, false
	case !b.approved:
		b.first = past.Halt
	}
	return b
}

// Arm has the next count judged, since something has changed. A halt then also covers what is overdue now.
func (b *Brake) Arm(now time.Time) {
	if !b.halted() {
		b.counting = !b.limits.Off
	} else if now.After(b.halt.Since) {
		b.halt.Since = now
	}
}

func (b *Brake) Counting() bool { return b.counting }

func (b *Brake) Passed() bool { return b.approved && !b.counting && !b.halted() }

// Approved reports whether the first deletion needs no approval, or has had it.
func (b *Brake) Approved() bool { return b.approved }

func (b *Brake) halted() bool { return !b.halt.First() }

// Cutoff is the latest deadline to count. What fell due during a halt had its countdown, and a clock that is set back rescues nothing.
func (b *Brake) Cutoff(now time.Time) time.Time {
	if b.halted() {
		return b.halt.Since
	}
	return now
}

// Count takes in what the rule's objects come to. A halt lasts to its last object, so that rescuing some does not doom the rest.
func (b *Brake) Count(t Tally, now time.Time) {
	switch limit := b.limits.passedBy(t); {
	case b.halted() && t.Partial:
		b.halt.Objects = max(b.halt.Objects, t.Sudden)
	case b.halted() && t.Sudden > 0:
		b.halt.Objects = t.Sudden
	case b.halted():
		b.halt = Halt{}
	case b.counting && limit != "":
		b.halt, b.counting = Halt{Since: now, Objects: t.Sudden, Limit: limit, Reclaim: t.Reclaimed > 0}, false
	default:
		b.counting = b.counting && t.Partial
	}
	if !b.approved && !b.counting {
		b.first = Halt{Since: cmp.Or(b.first.Since, now), Objects: t.Waiting}
	}
}

func (b *Brake) Approve() { b.halt, b.first, b.approved = Halt{}, Halt{}, true }

// Halt returns what a person has to look at. A first deletion is put to them only after the count, so that one approval is enough.
func (b *Brake) Halt() (_ Halt, stands bool) {
	if b.halted() {
		return b.halt, true
	}
	return b.first, !b.first.Since.IsZero()
}

func (b *Brake) Holds(by Origin) bool { return (b.halted() || !b.approved) && b.halt.Holds(by) }

// The limits of a rule that has none of its own.
const (
	maxObjects = 100
	// maxMost is for more than half of the rule's objects.
	maxMost = 10
	// MaxData is for objects of the class data.
	MaxData = 3
)

type Limits struct {
	// Strict stands for the default limits, with which a first deletion may also need an approval. Off stands for none.
	Strict, Off bool
	// Without those, a rule halts past both Objects and Percent of its objects.
	Objects, Percent int
}

type Tally struct {
	// Covered have a deadline, or are spared by keepLast. Sudden are those that became overdue without a countdown.
	Covered, Sudden int
	// Of the sudden ones, Data are of that class, such as DataKind, and Reclaimed were asked for by a quota.
	Data, Reclaimed int
	DataKind        string
	// Waiting are overdue by a deadline that the rule set.
	Waiting int
	// Partial is true if some objects could not be seen. Such a count can start a halt, but cannot end one.
	Partial bool
}

func (t *Tally) Add(other Tally) {
	*t = Tally{
		Covered: t.Covered + other.Covered, Sudden: t.Sudden + other.Sudden, Waiting: t.Waiting + other.Waiting,
		Data: t.Data + other.Data, Reclaimed: t.Reclaimed + other.Reclaimed,
		DataKind: max(t.DataKind, other.DataKind), Partial: t.Partial || other.Partial,
	}
}

// passedBy names the limit that a tally passes, or is empty.
func (l Limits) passedBy(t Tally) string {
	switch {
	case l.Off:
	case !l.Strict && l.Objects+l.Percent == 0 && t.Sudden > 0:
		return "at least one object"
	case !l.Strict:
		if t.Sudden > l.Objects && 100*t.Sudden > l.Percent*t.Covered {
			return fmt.Sprintf("more than %d objects", l.Objects)
		}
	case t.Sudden > maxObjects:
		return fmt.Sprintf("more than %d objects", maxObjects)
	case t.Data > MaxData:
		return fmt.Sprintf("more than %d %s", MaxData, t.DataKind)
	case t.Sudden > maxMost && 2*t.Sudden > t.Covered:
		return fmt.Sprintf("more than half of the rule's %d objects", t.Covered)
	}
	return ""
}
