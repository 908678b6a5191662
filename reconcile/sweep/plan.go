package sweep

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/hourlabel"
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
	r := s.newPreview()
	if r.resource, err = s.resolve(ctx); err != nil {
		return nil, err
	}
	for _, scope := range r.scopesIn(stats.Namespace) {
		err = errors.Join(err, r.decideAll(ctx, scope, func(o *kube.Object, d decision) {
			stats.Seen()
			items = append(items, r.item(ctx, o, d))
		}))
	}
	return items, err
}

// Explain says what becomes of one object. It reports false if the sweep does not cover it.
func (s *Sweeper) Explain(ctx context.Context, resource kube.Resource, o *kube.Object) (plan.Item, bool) {
	own, err := s.resolve(ctx)
	if err != nil || s.Off() || own.GroupResource() != resource.GroupResource() {
		return plan.Item{}, false
	}
	r := s.newPreview()
	r.resource = resource
	d, covered := s.decide(o, s.cluster.Now())
	return r.item(ctx, o, d), covered
}

// preview is a round that only reports.
type preview struct {
	*round
	gate *state.Guard
}

func (s *Sweeper) newPreview() preview {
	return preview{s.newRound(nil), s.control.Guard(s.Status().ID, s.described, state.Previewed, s.log)}
}

func (r preview) item(ctx context.Context, o *kube.Object, d decision) plan.Item {
	var tally brake.Tally
	switch d.state {
	case plan.Due:
		tally = brake.Tally{Covered: 1, Sudden: 1}
	case plan.Scheduled:
		tally.Covered = 1
	default:
	}
	d = r.thaw(d, r.cluster.Now())
	item := plan.Item{
		Cluster: r.cluster.Name, Rule: r.Name, Kind: r.resource.Kind, Namespace: o.Namespace, Name: o.Name,
		State: d.state, Deadline: d.deadline, Reason: r.reason(d), DryRun: r.DryRun, Tally: tally,
	}
	if d.deadline.IsZero() {
		return item
	}
	var hold *deletion.Hold
	if !r.DryRun {
		hold = r.gate.Hold(brake.ByRule).At(times.Latest(d.deadline, r.cluster.Now()))
	}
	if hold == nil && d.state == plan.Due {
		hold = r.holdOf(ctx, o)
	}
	if item = item.HeldBy(hold); kube.ManagedBy(o).Warning() != "" {
		item.Reason += "; " + kube.ManagedBy(o).Warning()
	}
	return item
}

func (p policy) reason(d decision) string {
	label := fmt.Sprintf("%s=%s", p.Labels[d.group.label].Label, d.value)
	switch {
	case d.state == plan.Held:
		return "it has " + kube.KeepKey
	case d.flaw == unlabelled:
		return fmt.Sprintf("it has no label %s", p.Labels[0].Label)
	case d.flaw == garbled:
		return label + " does not fit the layout"
	case d.flaw == undated:
		return fmt.Sprintf("%s has no date, and can prove no more than %s", label, times.FormatDuration(hourlabel.MaxUndated))
	case d.frozen:
		return fmt.Sprintf("swept %s after the end of %s, then the end of a freeze", p.After, label)
	default:
		return fmt.Sprintf("swept %s after the end of %s", p.After, label)
	}
}
