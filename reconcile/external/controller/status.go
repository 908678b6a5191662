package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external"
)

// maxProblems is how many a Status shows.
const maxProblems = 20

// Status is one external on one cluster.
type Status struct {
	state.ID
	Kind   string `json:"kind"`
	DryRun bool   `json:"dryRun"`

	Items   int `json:"items"`
	Orphans int `json:"orphans"`
	Held    int `json:"held"`
	Failing int `json:"failing"`
	// Halted gives the cause and cure of a halt.
	Halted   string             `json:"halted,omitempty"`
	Problems []external.Problem `json:"problems,omitempty"`

	Deleted      uint64    `json:"deletedTotal"`
	Rounds       uint64    `json:"succeededRounds"`
	FailedRounds uint64    `json:"failedRounds"`
	LastRound    time.Time `json:"lastRoundAt,omitzero"`
	// Hold is what keeps the orphans when their wait ends, if anything does.
	Waiting []external.Wait `json:"-"`
	Hold    *deletion.Hold  `json:"-"`
}

// Status makes no request.
func (r *Rule) Status() Status {
	s, skipped := r.runner.Status(), r.skipped()
	s.Failing += len(skipped)
	s.Problems = append(s.Problems, skipped...)
	s.Problems = s.Problems[:min(len(s.Problems), maxProblems)]
	var hold *deletion.Hold
	if guard := r.guard.Load(); guard != nil {
		if hold = r.gate(); s.Halted == "" && guard.Status(r.cluster.Now()).Halted() {
			s.Halted = cmp.Or(guard.Hold(brake.ByRule), &deletion.Hold{}).Error()
		}
	}
	return Status{
		Waiting: s.Waiting, Hold: hold,
		ID: r.id(), Kind: r.spec.Owner.Kind, DryRun: r.dryRun,
		Items: s.Items, Orphans: s.Orphans, Held: s.Held, Failing: s.Failing, Halted: s.Halted, Problems: s.Problems,
		Deleted: s.Deleted, Rounds: s.Rounds, FailedRounds: s.FailedRounds, LastRound: s.LastRound,
	}
}

// Plan lists the items that have no owner, as if their grace period began now.
func (r *Rule) Plan(ctx context.Context, stats *plan.Statistics) ([]plan.Item, error) {
	if stats.Namespace != "" {
		return nil, nil // Outside data is in no namespace.
	}
	now := time.Now().Truncate(time.Second)
	p, err := r.runner.Plan(ctx)
	if err != nil {
		return nil, err
	}
	deadline, awaited := now.Add(time.Duration(r.spec.Grace)), ""
	if r.calendar.Frozen(deadline) {
		deadline, awaited = r.calendar.Next(deadline), ", then the end of a freeze"
	}
	var hold *deletion.Hold
	if !r.spec.DryRun {
		hold = r.control.Guard(r.id(), r.described, state.Previewed, r.cluster.Log).Hold(brake.ByRule).At(deadline)
	}
	var items []plan.Item
	held := func(item external.Item, reason string) plan.Item {
		return plan.Item{
			Cluster: r.cluster.Name, Rule: r.spec.Name, Kind: r.store, Namespace: item.Owner.Namespace, Name: item.ID,
			State: plan.Held, Reason: reason, DryRun: r.spec.DryRun,
		}
	}
	for _, orphan := range p.Orphans {
		item := held(orphan, fmt.Sprintf("%s %s does not exist; ", r.spec.Owner.Kind, orphan.Owner))
		switch {
		case p.Halted != "":
			item.Reason, item.Hold = item.Reason+"halted: "+p.Halted, deletion.Holdf(deletion.Halted, "%s", p.Halted)
		case r.spec.Every == 0:
			item.Reason += "with no rounds, only `tidemark once` or a watched deletion takes it"
		default:
			item.Reason += fmt.Sprintf("the grace period is %s%s", r.spec.Grace, awaited)
			item.State, item.Deadline, item.Tally.Waiting = plan.Scheduled, deadline, 1
			item = item.HeldBy(hold)
		}
		items = append(items, item)
	}
	for _, kept := range append(p.Kept, r.skipped()...) {
		items = append(items, held(kept.Item, kept.Reason))
	}
	if p.Halted != "" && len(p.Orphans) == 0 {
		items = append(items, held(external.Item{}, "halted: "+p.Halted))
	}
	return items, nil
}
