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
	if guard := r.guard.Load(); guard != nil && s.Halted == "" && guard.Status(r.cluster.Now()).Halted() {
		s.Halted = cmp.Or(guard.Hold(brake.ByRule), &deletion.Hold{}).Error()
	}
	var hold *deletion.Hold
	if r.guard.Load() != nil {
		hold = r.gate()
	}
	return Status{
		Waiting: s.Waiting, Hold: hold,
		ID: r.id(), Kind: r.spec.Owner.Kind, DryRun: r.spec.DryRun || r.cluster.DryRun,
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
	add := func(item external.Item, state plan.State, deadline time.Time, reason string) {
		items = append(items, plan.Item{
			Cluster: r.cluster.Name, Rule: r.spec.Name, Kind: r.storeName(), Namespace: item.Owner.Namespace, Name: item.ID,
			State: state, Deadline: deadline, Reason: reason, DryRun: r.spec.DryRun,
		})
	}
	for _, item := range p.Orphans {
		reason := fmt.Sprintf("%s %s does not exist", r.spec.Owner.Kind, item.Owner)
		switch {
		case p.Halted != "":
			add(item, plan.Held, time.Time{}, reason+"; halted: "+p.Halted)
			items[len(items)-1].Hold = deletion.Holdf(deletion.Halted, "%s", p.Halted)
		case r.spec.Every == 0:
			add(item, plan.Held, time.Time{}, reason+"; with no rounds, only `tidemark once` or a watched deletion takes it")
		default:
			add(item, plan.Scheduled, deadline, fmt.Sprintf("%s; the grace period is %s%s", reason, r.spec.Grace, awaited))
			items[len(items)-1].Tally.Waiting = 1
			items[len(items)-1] = items[len(items)-1].HeldBy(hold)
		}
	}
	for _, kept := range append(p.Kept, r.skipped()...) {
		add(kept.Item, plan.Held, time.Time{}, kept.Reason)
	}
	if p.Halted != "" && len(p.Orphans) == 0 {
		add(external.Item{}, plan.Held, time.Time{}, "halted: "+p.Halted)
	}
	return items, nil
}

func (r *Rule) storeName() string {
	switch {
	case r.spec.Directory != nil:
		return "directory"
	case r.spec.S3 != nil:
		return "s3"
	default:
		return "exec"
	}
}
