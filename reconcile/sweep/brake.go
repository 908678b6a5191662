package sweep

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/shared"
)

// haltedPause is the longest wait between two rounds of a halted sweep, which find out whether its objects are still there.
const haltedPause = time.Minute

// Succeed has the sweep compared with the one that a reload has replaced. Call it before Run.
func (s *Sweeper) Succeed(old *Sweeper) {
	if s.before = old.before; old.passed {
		s.before = &old.policy
	} else if old.dryRun {
		s.before = nil // What fell due during a dry run had no countdown.
	}
}

func (s *Sweeper) gate() *deletion.Hold {
	return cmp.Or(s.guard.Hold(brake.ByRule), deletion.InFreeze(s.calendar, s.cluster.Now()))
}

// count comes before a freeze has moved the deadline, or a mistake that is made during one would pass.
func (r *round) count(o *kube.Object, d decision) {
	if !r.brake.Counts || d.deadline.IsZero() {
		return
	}
	r.tally.Covered++
	if r.brake.Halt == nil && d.state == plan.Due && !r.wasDue(o) || r.brake.Halt != nil && r.keptByHalt(o, d) {
		r.tally.Sudden++
	}
}

func (r *round) wasDue(o *kube.Object) bool {
	before := r.before
	if before == nil || before.Off() || before.Kind != r.Kind || before.APIVersion.Group() != r.APIVersion.Group() {
		return false
	}
	d, covered := before.decide(o, r.cluster.Now())
	return covered && d.state == plan.Due
}

func (r *round) keptByHalt(o *kube.Object, d decision) bool {
	// An hour without a date stops being due each day, which rescues nothing.
	if _, undated := r.Labels[d.group.label].Layout.Window(r.retention()); undated {
		return !o.Created.After(r.brake.Cutoff)
	}
	return !d.deadline.After(r.brake.Cutoff)
}

// passBrake hands in what the round has counted, and reports whether it may go on to delete.
func (r *round) passBrake() bool {
	if r.tally.Partial = r.failed > 0; r.brake.Counts {
		r.guard.Count(r.tally, r.cluster.Now())
	}
	now := r.guard.Status(r.cluster.Now())
	r.passed = now.Known && !now.Counts && !r.dryRun
	if now.Counting {
		// A request by selector would also take what a broken list has not shown, and so has not been counted.
		maps.DeleteFunc(r.backlog, func(namespace string, _ backlog) bool { return r.broken[""] || r.broken[namespace] })
	}
	r.update(func() { r.status.Halted = now.Halted() })
	if hold := r.guard.Hold(brake.ByRule); !r.dryRun && !r.brake.Known {
		r.hold = cmp.Or(hold, deletion.Holdf(deletion.Unknown, "the state was not known when the round began; run it again"))
	} else if now.Halted() {
		r.hold = hold
	}
	return r.hold == nil
}

// rest waits for the next round, which comes early when what held the last one has ended. It also returns when ctx ends.
func (r *round) rest(ctx context.Context, pause time.Duration) {
	changed := shared.NewSignal()
	defer r.control.Notify(changed)()
	if r.hold != nil && r.hold.Reason == deletion.Halted {
		pause = min(pause, haltedPause)
	}
	r.update(func() { r.status.NextRound = time.Now().Add(pause) })
	defer r.update(func() { r.status.NextRound = time.Time{} })
	resting, cancel := context.WithTimeout(ctx, pause)
	defer cancel()
	for resting.Err() == nil && (r.hold == nil || r.guard.Hold(brake.ByRule) != nil) {
		changed.Wait(resting, nil)
	}
}
