package sweep

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/hourlabel"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
)

// Plan says what becomes of each object. With an error, it is what could be read.
func (s *Sweeper) Plan(ctx context.Context, survey *plan.Survey) (items []plan.Item, err error) {
	if s.Off() {
		return nil, nil
	}
	r := s.newRound(nil)
	if r.resource, err = s.resolve(ctx); err != nil {
		return nil, err
	}
	scopes := s.scopes()
	if survey.Namespace != "" {
		if scopes = []string{survey.Namespace}; !r.resource.Namespaced || !s.covers(survey.Namespace) {
			return nil, nil
		}
	}
	for _, scope := range scopes {
		err = errors.Join(err, r.decideAll(ctx, scope, func(o *kube.Object, d decision) {
			survey.Seen()
			items = append(items, s.item(r.resource, o, d))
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
	d, covered := s.decide(o, s.cluster.Now())
	return s.item(resource, o, d), covered
}

func (s *Sweeper) item(resource kube.Resource, o *kube.Object, d decision) plan.Item {
	d = s.thaw(d, s.cluster.Now())
	reason := s.reason(d)
	if warning := kube.ManagedBy(o).Warning(); warning != "" && !d.deadline.IsZero() {
		reason += "; " + warning
	}
	return plan.Item{
		Cluster: s.cluster.Name, Rule: s.Name, Kind: resource.Kind, Namespace: o.Namespace, Name: o.Name,
		State: d.state, Deadline: d.deadline, Reason: reason, DryRun: s.DryRun,
	}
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
