// Package ttl deletes objects when their time to live ends.
//
// A policy reduces each object to a verdict. A schedule orders the verdicts of one kind by deadline. Both
// are pure, and serve run, plan and explain alike. A tracker feeds a schedule from an informer and hands
// what is due to the executor, and the Engine keeps a tracker for each kind that the rules cover.
//
// The package is part of the daemon, not an API for other programs.
package ttl

import (
	"fmt"
	"time"
	"unique"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// instant is a moment in microseconds since 1970, a third of the size of a time.Time.
type instant int64

// ceil is for deadlines and floor for the present, so that rounding never makes a deletion early.
func ceil(t time.Time) instant  { return floor(t.Add(time.Microsecond - 1)) }
func floor(t time.Time) instant { return instant(t.UnixMicro()) }

func (i instant) time() time.Time             { return time.UnixMicro(int64(i)).UTC() }
func (i instant) add(d time.Duration) instant { return i + instant(d.Microseconds()) }
func (i instant) sub(j instant) time.Duration { return i.time().Sub(j.time()) }
func (i instant) String() string              { return i.time().Format(time.RFC3339Nano) }

// State is what a rule makes of an object.
type State uint8

const (
	unmatched State = iota // No rule selects it.
	undecided                // Its namespace's labels, or its related objects, are not known.
	kept                     // It is marked to keep.
	untimed                  // Nothing gives it a TTL.
	unfinished               // Its clock has not started.
	immortal                 // Its TTL is forever.
	invalid                  // A value cannot be read.
	terminating              // It has a deadline, and is already being deleted.
	scheduled                // It has a deadline.
)

// verdict is all that is remembered of a rule's decision. There is one for each tracked object, so it is small.
type verdict struct {
	rule *compiledRule
	// since is when the rule's clock started, and start is when the TTL did, after any renewal.
	since, start, deadline instant
	// group is the keepLast group that the object is ranked in, if any.
	group   unique.Handle[string]
	problem *string
	// revision orders the group before since does, if the rule is for revisions.
	revision int32
	// propagation is set when the object names its own.
	propagation propagation
	state State
	source      source
	capped      bool
}

// propagation is an index into propagations.
type propagation uint8

var propagations = []config.Propagation{"", "Background", "Foreground", "Orphan"}

func (v *verdict) ranked() bool { return v.group != unique.Handle[string]{} }

func (v *verdict) sameProblem(other *verdict) bool {
	return v.problem == other.problem || v.problem != nil && other.problem != nil && *v.problem == *other.problem
}

// matters reports whether the object must be remembered.
func (v *verdict) matters() bool { return v.state >= invalid || v.ranked() }

// reason says where the deadline came from, or what prevents one.
func (v *verdict) reason() string {
	switch v.state {
	case unmatched:
		return "no rule matches it"
	case undecided:
		return "the labels of its namespace are not known"
	case kept:
		return "it is marked " + kube.KeepKey
	case untimed:
		return "neither the object nor the rule gives a TTL"
	case unfinished:
		if v.awaitsStamp() {
			return v.rule.notStarted()
		}
		return "it is waiting for " + v.rule.clockName()
	case immortal:
		return v.sourceName() + " keeps it for good"
	case invalid:
		return *v.problem
	case terminating:
		return "it is already being deleted, and waits for its finalizers"
	default:
		return v.origin()
	}
}

func (v *verdict) origin() string {
	clock := v.rule.clockName()
	if v.start > v.since {
		clock = "its renewal"
	}
	length := times.FormatDuration(v.deadline.sub(v.start))
	switch {
	case v.capped:
		return fmt.Sprintf("%s from %s, by maxAfter, which caps %s", length, clock, v.sourceName())
	case v.source.namesTime():
		return "at the time in " + v.sourceName()
	default:
		return fmt.Sprintf("%s from %s, by %s", length, clock, v.sourceName())
	}
}

func (v *verdict) sourceName() string {
	if v.source == fromField {
		return v.rule.AfterField.String()
	}
	if v.source == fromAfter && v.rule.tenant != nil {
		return v.rule.tenant.String()
	}
	return sourceNames[v.source]
}
