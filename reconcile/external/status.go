package external

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// Status is a Runner's state at one moment.
type Status struct {
	// Items is the count of the last listing, less what was deleted since.
	Items int
	// Orphans are items that wait for their grace period, a retry or the end of a halt.
	Orphans int
	// Waiting divides them by owner, in no order.
	Waiting []Wait
	// Held are items whose owner's name is now that of an object with another UID.
	Held int
	// Failing counts items that could not be deleted or were refused, and owners that could not be ensured or looked up.
	Failing int
	// Problems shows the held and failing ones, at most 20.
	Problems []Problem
	// Deleted, Rounds and FailedRounds count from the Runner's creation.
	// Rounds are those that listed both sides, whether or not they halted.
	Deleted, Rounds, FailedRounds uint64
	// LastRound is when the last of Rounds ended.
	LastRound time.Time
	// Errors counts failures from the Runner's creation, by what failed: "list" (items or owners),
	// "marker" (or the cluster's identity), "delete" (or the live read before it) and "ensure".
	Errors map[string]uint64
	// Halted gives the cause and cure of a halt, or is empty.
	Halted string
	// HaltedSince is when that halt began. Foreign is true if it is about another cluster's marker, which nothing but a new marker ends.
	HaltedSince time.Time
	Foreign     bool
	// Err is why the root cannot be listed or its marker checked, or nil.
	Err error
}

// Wait is the orphans of one owner, and the end of their grace period.
type Wait struct {
	Owner Owner
	Items int
	Until time.Time
}

// The keys of Status.Errors.
const (
	stepList   = "list"
	stepMarker = "marker"
	stepDelete = "delete"
	stepEnsure = "ensure"
)

// Problem is an item that needs a person. The ID is empty when an owner could
// not be ensured, or its items could not be looked up.
type Problem struct {
	Item   Item   `json:"item"`
	Reason string `json:"reason"`
}

const (
	maxProblems = 20
	heldReason  = "held: an object of the owner's name has another UID, as after a restore; move the data to that UID, or delete it yourself"
)

// Status returns the present state, without any request.
func (r *Runner) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.status
	s.Items, s.Errors = len(r.listed), maps.Clone(s.Errors)
	s.Err = cmp.Or(r.faults[stepMarker], r.faults[stepList])
	problems := slices.Clone(r.refused)
	for name, a := range r.absent {
		if s.Orphans += len(a.items); len(a.items) > 0 {
			s.Waiting = append(s.Waiting, Wait{Owner{Namespace: name.namespace, Name: name.name}, len(a.items), a.since.Add(r.opts.Grace)})
		}
		if a.retry.err == nil {
			continue
		}
		for _, item := range a.items {
			problems = append(problems, Problem{item, a.retry.err.Error()})
		}
		if len(a.items) == 0 {
			problems = append(problems, Problem{Item{Owner: name.with("")}, a.retry.err.Error()})
		}
	}
	for _, w := range r.wanted {
		if w.retry.err != nil {
			problems = append(problems, Problem{Item{Owner: w.owner}, w.retry.err.Error()})
		}
	}
	s.Failing, s.Held = len(problems), len(r.held)
	for _, item := range r.held {
		problems = append(problems, Problem{item, heldReason})
	}
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.Item.ID, b.Item.ID), a.Item.owner().compare(b.Item.owner()))
	})
	s.Problems = slices.Clone(problems[:min(len(problems), maxProblems)])
	return s
}

// report records how a step ended that the whole root depends on, and returns that. It logs a failure when it is news.
func (r *Runner) report(ctx context.Context, step string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.faults[step]; err != nil {
		if r.status.Errors[step]++; last == nil || last.Error() != err.Error() {
			r.opts.Log.Error("Cannot compare outside data with its owners", "err", err)
		}
	}
	r.faults[step] = err
	return err
}

func (r *Runner) setHalt(d decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch d.cause {
	case r.cause:
	case running:
		r.status.HaltedSince = time.Time{}
		r.opts.Log.Info("The halt is lifted")
	default:
		r.status.HaltedSince = time.Now()
		r.opts.Log.Error("Halted, and deleting nothing", "reason", d.explanation)
	}
	if d.cause == braked {
		r.status.HaltedSince = d.marker.Halted.At
	}
	r.cause, r.status.Halted, r.status.Foreign = d.cause, d.explanation, d.cause == foreignRoot
}

// hold needs r.mu.
func (r *Runner) hold(item Item, known map[string]Item) {
	if _, ok := known[item.ID]; !ok {
		r.opts.Log.Warn("Keeping outside data", "item", item.ID, "owner", item.Owner.String(), "reason", heldReason)
	}
	r.held[item.ID] = item
}
