package policy

import (
	"cmp"
	"fmt"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Instant is a moment in microseconds since 1970, a third of the size of a time.Time.
type Instant int64

// Ceil is for deadlines and floor for the present, so that rounding never makes a deletion early.
func Ceil(t time.Time) Instant  { return Floor(t.Add(time.Microsecond - 1)) }
func Floor(t time.Time) Instant { return Instant(t.UnixMicro()) }

func (i Instant) Time() time.Time             { return time.UnixMicro(int64(i)).UTC() }
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d.Microseconds()) }
func (i Instant) Sub(j Instant) time.Duration { return i.Time().Sub(j.Time()) }
func (i Instant) String() string              { return i.Time().Format(time.RFC3339Nano) }

// State is what a rule makes of an object.
type State uint8

const (
	Unmatched   State = iota // No rule selects it.
	Undecided                // Its namespace's labels, or its related objects, are not known.
	Kept                     // It is marked to keep.
	Untimed                  // Nothing gives it a TTL.
	Unfinished               // Its clock has not started.
	Immortal                 // Its TTL is forever.
	Invalid                  // A value cannot be read.
	Terminating              // It has a deadline, and is already being deleted.
	Scheduled                // It has a deadline.
)

// Decision is all that is remembered of a rule's decision. There is one for each tracked object, so it is small.
type Decision struct {
	Rule *Rule
	// Since is when the rule's clock started, and Start is when the TTL did, after any renewal.
	Since, Start, Deadline Instant
	// Group is the keepLast group that the object is ranked in, if any.
	Group   unique.Handle[string]
	Problem *string
	// Revision orders the group before since does, if the rule is for revisions.
	Revision int32
	// Propagation is set when the object names its own.
	Propagation propagation
	State       State
	Source      Source
	Marks       Marks
}

// Marks say what has moved a deadline.
type Marks uint8

const (
	// Capped is by maxAfter, and Late by a late arrival.
	Capped Marks = 1 << iota
	Late
	// RolledBack is owed a warning, and Graced has its deadline from that.
	RolledBack
	Graced
)

const AfterRollback = "a rollback brought back older annotations, which shortened its life"

func (v *Decision) Origin() brake.Origin {
	switch {
	case v.Source == FromAfter || v.Marks&Capped != 0:
		return brake.ByRule
	case v.Rule.Preset != nil:
		return brake.ByFinished
	}
	return brake.ByObject
}

// PropagationPolicy is the object's own, or else its rule's.
func (v *Decision) PropagationPolicy() metav1.DeletionPropagation {
	return metav1.DeletionPropagation(cmp.Or(propagations[v.Propagation], v.Rule.Propagation))
}

type propagation uint8

var propagations = []config.Propagation{"", "Background", "Foreground", "Orphan"}

func (v *Decision) Ranked() bool { return v.Group != unique.Handle[string]{} }

func (v *Decision) SameProblem(other *Decision) bool {
	return v.Problem == other.Problem || v.Problem != nil && other.Problem != nil && *v.Problem == *other.Problem
}

// Reason says where the deadline came from, or what prevents one.
func (v *Decision) Reason() string {
	switch v.State {
	case Unmatched:
		return "no rule matches it"
	case Undecided:
		return "the labels of its namespace are not known"
	case Kept:
		return "it is marked " + kube.KeepKey
	case Untimed:
		return "neither the object nor the rule gives a TTL"
	case Unfinished:
		return v.Rule.awaited()
	case Immortal:
		return v.sourceName() + " keeps it for good"
	case Invalid:
		return *v.Problem
	case Terminating:
		return "it is already being deleted, and waits for its finalizers"
	}
	return v.whence()
}

func (r *Rule) awaited() string {
	reason := "it matches, but its clock has not started"
	if !r.Since.Matched {
		return "it is waiting for " + r.ClockName()
	} else if r.Unused {
		reason = "it is unused, but its clock has not started"
	}
	if r.Admin().OnlyLogs {
		reason += ", and a dry run starts none"
	}
	return reason
}

func (v *Decision) whence() string {
	clock := v.Rule.ClockName()
	if v.Marks&Late != 0 {
		clock = "the edit that made it overdue"
	} else if v.Start > v.Since {
		clock = "its renewal"
	}
	length := times.FormatDuration(v.Deadline.Sub(v.Start))
	switch {
	case v.Marks&Graced != 0:
		return "after time for a warning, since " + AfterRollback
	case v.Marks&Capped != 0:
		return fmt.Sprintf("%s from %s, by maxAfter, which caps %s", length, clock, v.sourceName())
	case v.Source.NamesTime():
		return "at the time in " + v.sourceName()
	}
	return fmt.Sprintf("%s from %s, by %s", length, clock, v.sourceName())
}

func (v *Decision) sourceName() string {
	if v.Source == FromField {
		return v.Rule.AfterField.String()
	}
	if v.Source == FromAfter && v.Rule.Tenant != nil {
		return v.Rule.Tenant.String()
	}
	return sourceNames[v.Source]
}

func (v *Decision) Renewable() bool { return v.Rule.Overrides && !v.Source.NamesTime() }

// ReclaimFrom is when an object may first be reclaimed, or 0 for never. Only the rule's own TTL gives way.
func (v *Decision) ReclaimFrom() Instant {
	if v.State != Scheduled || v.Rule.Reclaim == nil || v.Source != FromAfter || v.Rule.Tenant != nil {
		return 0
	}
	return v.Start.Add(time.Duration(v.Rule.Reclaim.After))
}

// ReclaimNote says on what terms an object may go before its deadline, if it may.
func (v *Decision) ReclaimNote() string {
	if v.ReclaimFrom() == 0 {
		return ""
	}
	return fmt.Sprintf("it may go early, from %s, if a quota that counts it is over %d%% full or rejects a request",
		v.ReclaimFrom().Time().Format(time.RFC3339), v.Rule.Reclaim.Above)
}

func (v *Decision) AwaitsStamp() bool { return v.State == Unfinished && v.Rule.Since.Matched }
