package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/setup"
)

// PlanOptions are the settings of Plan.
type PlanOptions struct {
	// Horizon leaves out what goes later than this from now, unless it is times.Forever.
	Horizon time.Duration
	// Statistics narrow the reading to a namespace, and follow it.
	Statistics *plan.Statistics
	// Rules are the only ones to show, if there are any.
	Rules []string
	// Namespaces, if set, narrow the plan to the namespaces with such labels.
	Namespaces labels.Selector
	// Before is the plan of the rules that these would replace, if that is known.
	Before *plan.Plan
}

// Plan reads what the rules would delete. What could not be read is in the plan's errors.
func (p *Pass) Plan(ctx context.Context, options PlanOptions) *plan.Plan {
	var (
		mu    sync.Mutex
		items []plan.Item
		names []string
	)
	// A plan shows all rules, a node's own, or those that were asked for.
	covers := func(r *config.Rule) bool {
		return (p.options.Node == "" || r.RunsOn(p.options.Node)) && (options.Rules == nil || slices.Contains(options.Rules, r.Name))
	}
	clock, stats := time.Now, options.Statistics
	if stats.Partial = options.Namespaces != nil; p.offline != nil {
		p.offline.declare(p.config, covers, stats)
		clock = p.offline.now
	}
	unread := p.loadState(ctx)
	if unread != nil && plan.Forbidden(unread) == "" {
		stats.Warn("pauses and halts are left out: %v", unread)
	}
	err := p.eachCluster(ctx, covers, func(c *cluster.Cluster) error {
		found, err := ttl.Plan(ctx, p.preview(c, covers), p.config, stats)
		for _, j := range p.options.Jobs(p.config, c, p.control) {
			if covers(j.Rule) {
				more, failure := planJob(ctx, j, stats, c.Log)
				found, err = append(found, more...), errors.Join(err, ofRule(j.Name, stats.Excuse(failure, "rule "+j.Name+" is left out")))
			}
		}
		if stats.Partial {
			var failure error
			found, failure = within(ctx, c, options.Namespaces, found)
			err = errors.Join(err, failure)
		}
		mu.Lock()
		defer mu.Unlock()
		items = append(items, found...)
		return err
	})
	for _, r := range p.config.Rules() {
		if covers(r) {
			names = append(names, r.Name)
		}
	}
	now, until := clock().UTC().Truncate(time.Second), time.Time{}
	if options.Horizon != times.Forever {
		until = now.Add(options.Horizon)
	}
	result := plan.New(now, until, names, items)
	if unread == nil && !stats.Partial && stats.Namespace == "" {
		result.Halts = p.foresee(plan.Tallies(items, options.Before), now)
	}
	if stats.Finish(result); err != nil {
		result.Errors = slices.Compact(slices.Sorted(strings.SplitSeq(err.Error(), "\n")))
	}
	return result
}

// within leaves the items that are in, or are, a namespace which a selector matches.
func within(ctx context.Context, c *cluster.Cluster, selector labels.Selector, items []plan.Item) ([]plan.Item, error) {
	selected := map[[2]string]bool{}
	_, err := c.Client.List(ctx, kube.Namespaces, kube.Query{LabelSelector: selector.String()}, func(o *kube.Object) error {
		path, _ := c.Workspaces.Path(o.Workspace)
		selected[[2]string{path, o.Name}] = true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("--namespace-selector: cannot list namespaces: %w; -n needs rights in only one", err)
	}
	return slices.DeleteFunc(items, func(i plan.Item) bool {
		if i.Kind == kube.Namespaces.Kind && i.Namespace == "" {
			return !selected[[2]string{i.Cluster, i.Name}]
		}
		return !selected[[2]string{i.Cluster, i.Namespace}]
	}), nil
}

func (p *Pass) foresee(tallies map[[2]string]brake.Tally, now time.Time) (halts []plan.Halt) {
	brakes := p.config.Brakes()
	for key, tally := range tallies {
		if halt, stands := p.control.Foresee(state.ID{Cluster: key[0], Rule: key[1]}, brakes[key[1]], tally, now); stands {
			halts = append(halts, plan.Halt{Cluster: key[0], Rule: key[1], Objects: halt.Objects, Reason: halt.String()})
		}
	}
	slices.SortFunc(halts, func(a, b plan.Halt) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Rule, b.Rule))
	})
	return halts
}

func planJob(ctx context.Context, j setup.Job, stats *plan.Statistics, log *slog.Logger) ([]plan.Item, error) {
	if j.Elsewhere {
		log.Warn("The plan leaves out a rule whose data is on the nodes; run it there with --node", "rule", j.Name)
		return nil, nil
	}
	runner, err := j.Open(nil)
	if err != nil {
		return nil, err
	}
	return runner.Plan(ctx, stats)
}
