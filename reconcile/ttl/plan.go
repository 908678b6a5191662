package ttl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
)

// Plan lists each kind once, and returns the objects that have a deadline or an unreadable value.
// It calls seen for each object that it reads. The items are good even with an error.
func Plan(ctx context.Context, options Options, c *config.Config, seen func()) ([]plan.Item, error) {
	s := newSurvey(ctx, options, c)
	errs := s.problems()
	var (
		items   []plan.Item
		skipped []string
	)
	for _, p := range s.policies {
		b, err := s.read(ctx, p, kube.Query{}, seen)
		switch {
		case b != nil:
			items = append(items, b.items(floor(options.Endpoint.Now()))...)
		case p.optional() && apierrors.IsForbidden(err):
			skipped, err = append(skipped, p.resource.String()), nil
		}
		errs = append(errs, err)
	}
	logSkipped(options.Endpoint, skipped)
	return items, errors.Join(errs...)
}

// Need is a kind that the rules read and delete.
type Need struct {
	kube.Resource
	// Namespaces is true if the rules also read the labels of namespaces.
	Namespaces bool
}

// Needs finds the kinds that the rules cover on an endpoint. They are good even with an error.
func Needs(ctx context.Context, options Options, c *config.Config) ([]Need, error) {
	s := newSurvey(ctx, options, c)
	var needs []Need
	for _, p := range s.policies {
		needs = append(needs, Need{p.resource, p.needsNamespaces()})
	}
	slices.SortFunc(needs, func(a, b Need) int { return strings.Compare(a.String(), b.String()) })
	return needs, errors.Join(s.problems()...)
}

func (b *book) items(now instant) (items []plan.Item) {
	for e := range b.all() {
		cluster, _ := b.cluster(e.scope.key.Workspace)
		if e.phase == phaseIdle || e.phase == phaseTerminating {
			continue
		}
		item := plan.Item{
			Cluster: cluster, Rule: e.rule.Name, Kind: b.resource.Kind, Namespace: e.scope.key.Namespace, Name: e.name,
			State: plan.Scheduled, Reason: e.reason(), DryRun: e.rule.rehearsal,
		}
		switch e.phase {
		case phaseInvalid:
			item.State = plan.Invalid
		case phaseSpared:
			item.State, item.Reason = plan.Held, e.rule.sparing()
		default:
			if item.Deadline = e.deadline.time(); e.deadline <= now {
				item.State = plan.Due
			}
		}
		items = append(items, item)
	}
	return items
}

func (r *rule) sparing() string {
	return fmt.Sprintf("keepLast spares the newest %d of its group", r.KeepLast.Count)
}
