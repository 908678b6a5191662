package controller

import (
	"cmp"
	"strings"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external"
)

// The runner counts the orphans whose owner it did not see go, and keeps that halt in the root's marker.
// The guard adds pauses and the approval of a first deletion, and shows the runner's halt in the state.

// runnerBrake gives the runner a rule's limits. All outside data is of the class data.
func runnerBrake(limits brake.Limits) *external.Brake {
	switch {
	case limits.Off:
		return &external.Brake{Percent: 100}
	case limits.Strict:
		return &external.Brake{Items: brake.MaxData}
	}
	return &external.Brake{Percent: limits.Percent, Items: limits.Objects}
}

func (r *Rule) id() state.ID { return state.ID{Cluster: r.cluster.Name, Rule: r.spec.Name} }

func (r *Rule) openGate(force bool) *state.Guard {
	guard := r.control.Guard(r.id(), r.described, state.ModeOf(r.dryRun, force), r.cluster.Log)
	r.guard.Store(guard)
	return guard
}

// gate says why the rule may not delete now, or is nil.
func (r *Rule) gate() *deletion.Hold {
	return cmp.Or(r.guard.Load().Hold(brake.ByRule), deletion.InFreeze(r.calendar, r.cluster.Now()))
}

// follow tells the guard how the runner stands, and the runner of an approval.
func (r *Rule) follow(s external.Status) {
	guard := r.guard.Load()
	var halt *state.Halt
	if s.Halted != "" {
		// The rest names the marker's place, which is not for all who can read the state.
		cause, _, _ := strings.Cut(s.Halted, ". ")
		halt = &state.Halt{Cause: cause, Final: s.Foreign}
		halt.Halt = brake.Halt{Since: s.HaltedSince.UTC(), Objects: s.Orphans, Limit: "too many items"}
	}
	// Before the first look at the root, a stored halt may still stand. One approval is to be enough, so none is asked for until then.
	looked := s.Rounds > 0 || r.spec.Every == 0
	if (looked || halt != nil) && guard.Mirror(halt) {
		r.runner.Approve()
	}
	guard.Count(brake.Tally{Waiting: s.Orphans, Partial: !looked}, r.cluster.Now())
}
