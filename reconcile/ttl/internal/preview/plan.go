package preview

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/discover"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// Plan lists each kind once, and returns the objects that have a deadline or an unreadable value.
// The items are good even with an error.
func Plan(ctx context.Context, options Options, c *config.Config, stats *plan.Statistics) (items []plan.Item, _ error) {
	s, counted := newReading(ctx, options, c, stats.Namespace), statistics{stats, sets.New[string](), sets.New[string]()}
	errs := s.problems()
	var skipped []string
	for _, p := range s.Policies {
		// gitOps has the tool, if any, that would bring back each object.
		gitOps := map[kube.Key]kube.GitOps{}
		k, err := s.read(ctx, p, "", func(object *kube.Object, v policy.Decision) {
			stats.Seen()
			if _, served := s.Cluster.Workspaces.Path(object.Workspace); served {
				counted.add(p, object, v)
			}
			if tool := kube.ManagedBy(object); tool.Tool != "" && v.State == policy.Scheduled {
				gitOps[object.Key] = tool
			}
		})
		switch counted.lookUpSelectors(p); {
		case k != nil:
			items = append(items, s.items(ctx, k, gitOps, stats)...)
			err = stats.Excuse(err, "rules with a namespaceSelector are left out")
			errs = append(errs, stats.Excuse(k.related.Problem(p.RelatedKinds()), "rules with unused or since.activity are left out"))
		case p.Optional() && apierrors.IsForbidden(err):
			skipped, err = append(skipped, p.Resource.String()), nil
		default:
			err = stats.Excuse(err, "the plan leaves out "+p.Resource.String())
		}
		errs = append(errs, err)
	}
	if stats.Namespace == "" {
		discover.LogSkipped(options.Cluster.Log, skipped)
	} else if slices.Sort(skipped); skipped != nil {
		stats.Warn("the plan leaves out kinds that you may not read: %s", strings.Join(skipped, ", "))
	}
	counted.lookUpNamespaces(ctx, s)
	return items, errors.Join(errs...)
}

// Covered finds the kinds that the rules cover on a cluster. They are good even with an error.
func Covered(ctx context.Context, options Options, c *config.Config) ([]schema.GroupResource, error) {
	s := newReading(ctx, options, c, "")
	return slices.Collect(maps.Keys(s.Policies)), errors.Join(s.problems()...)
}

func (s *reading) items(ctx context.Context, k *kind, gitOps map[kube.Key]kube.GitOps, stats *plan.Statistics) (items []plan.Item) {
	namespaces := inventory{}
	defer namespaces.read(ctx, s.Cluster)
	for e := range k.All() {
		cluster, served := k.Cluster(e.Scope.Key.Workspace)
		if e.Phase == schedule.PhaseIdle && (!served || !k.stamps.Awaited(e)) || e.Phase == schedule.PhaseTerminating {
			continue
		}
		item := plan.Item{
			Cluster: cluster, Rule: e.Rule.Name, Kind: k.Resource.Kind, Namespace: e.Scope.Key.Namespace, Name: e.Name,
			Reason: k.Why(e), DryRun: e.Rule.OnlyLogs,
		}
		if now := policy.Floor(s.Cluster.Now()); e.Phase >= schedule.PhaseSpared {
			k.Tally(&item.Tally, e, e.Sudden(now, nil), now)
		}
		switch e.Phase {
		case schedule.PhaseIdle:
			item.State = plan.Waiting
			item = item.HeldBy(k.named(ctx, e))
		case schedule.PhaseInvalid:
			item.State = plan.Invalid
		case schedule.PhaseSpared:
			item.State, item.Reason = plan.Held, e.Rule.Sparing()
		default:
			if kinds.IsNamespaces(k.Resource) {
				item.Contents = namespaces.add(e.Key(), e.Rule.HeldByKeep())
			}
			item = s.timed(ctx, k, e, item, stats)
		}
		if tool, managed := gitOps[e.Key()]; managed {
			item.Reason += "; " + tool.Warning()
		}
		items = append(items, item)
	}
	return items
}

// timed completes the item of an entry that has a deadline. Only what is due costs the requests of the checks.
func (s *reading) timed(ctx context.Context, k *kind, e *schedule.Entry, item plan.Item, stats *plan.Statistics) plan.Item {
	now := policy.Floor(s.Cluster.Now())
	if item.State, item.Deadline = plan.Due, e.Deadline.Time(); e.Deadline <= now {
		hold := s.hold(ctx, k, e)
		return item.HeldBy(deletion.HoldIn(stats.Excuse(hold.Err(), "rule "+e.Rule.Name+" may keep what is shown as due")))
	}
	if item.State = plan.Scheduled; !e.Spared && e.ReclaimFrom() != 0 {
		item.Reclaimable, item.Reason = e.ReclaimFrom().Time(), item.Reason+"; "+e.ReclaimNote()
	}
	return item.HeldBy(cmp.Or(k.Hold(e, now), k.named(ctx, e)))
}
