package sweep

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

// Plan says what becomes of each object. With an error, it is what could be read.
func (s *Sweeper) Plan(ctx context.Context, stats *plan.Statistics) (items []plan.Item, err error) {
	if s.Off() {
		return nil, nil
	}
	r, gate := s.newRound(nil), s.previewGate()
	r.decideAll(ctx, stats.Namespace, func(o *kube.Object, d decision) {
		stats.Seen()
		items = append(items, r.item(ctx, gate, o, d))
	}, func(_ string, failure error) { err = errors.Join(err, failure) })
	return items, err
}

// Explain says what becomes of one object. It reports false if the sweep does not cover it.
func (s *Sweeper) Explain(ctx context.Context, resource kube.Resource, o *kube.Object) (plan.Item, bool) {
	own, err := s.resolve(ctx)
	if err != nil || s.Off() || own.GroupResource() != resource.GroupResource() {
		return plan.Item{}, false
	}
	r := s.newRound(nil)
	r.resource = resource
	d, covered := s.decide(o, s.cluster.Now())
	return r.item(ctx, s.previewGate(), o, d), covered
}

func (s *Sweeper) previewGate() *state.Guard {
	return s.control.Guard(s.Status().ID, s.described, state.Previewed, s.log)
}

func (r *round) item(ctx context.Context, gate *state.Guard, o *kube.Object, unfrozen decision) plan.Item {
	d := r.thaw(unfrozen, r.cluster.Now())
	item := plan.Item{
		Cluster: r.cluster.Name, Rule: r.Name, Kind: r.resource.Kind, Namespace: o.Namespace, Name: o.Name,
		State: d.state, Deadline: d.deadline, Reason: r.reason(d), DryRun: r.DryRun,
	}
	if d.deadline.IsZero() {
		return item
	}
	if item.Tally.Covered = 1; unfrozen.state == plan.Due {
		item.Tally.Sudden = 1
	}
	var hold *deletion.Hold
	if !r.DryRun {
		hold = gate.Hold(brake.ByRule).At(times.Latest(d.deadline, r.cluster.Now()))
	}
	if hold == nil && d.state == plan.Due {
		hold = r.holdOf(ctx, o)
	}
	if item = item.HeldBy(hold); kube.ManagedBy(o).Warning() != "" {
		item.Reason += "; " + kube.ManagedBy(o).Warning()
	}
	return item
}
