package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/setup"
)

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
	var mu sync.Mutex
	var items []plan.Item
	// A plan shows all rules, a node's own, or those that were asked for.
	covers := func(r *config.Rule) bool {
		return (p.options.Node == "" || r.RunsOn(p.options.Node)) && (options.Rules == nil || slices.Contains(options.Rules, r.Name))
	}
	stats := options.Statistics
	if stats.Partial = options.Namespaces != nil; p.offline != nil {
		p.offline.declare(p.config, covers, stats)
	}
	unread := p.loadState(ctx)
	if unread != nil && plan.Forbidden(unread) == "" {
		stats.Warn("pauses and halts are left out: %v", unread)
	}
	err := p.eachCluster(ctx, covers, func(c *cluster.Cluster) error {
		found, err := ttl.Plan(ctx, p.preview(c, covers), p.config, stats)
		for _, j := range p.options.Jobs(p.config, c, p.control) {
			if covers(j.Rule) {
				more, failure := p.planJob(ctx, j, stats, c.Log)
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
	now, until := p.now().UTC().Truncate(time.Second), time.Time{}
	if options.Horizon != times.Forever {
		until = now.Add(options.Horizon)
	}
	result := plan.New(now, until, p.config.Names(covers), items)
	if unread == nil && !stats.Partial && stats.Namespace == "" {
		result.Halts = p.foresee(items, cmp.Or(options.Before, &plan.Plan{}).Items, now)
	}
	if stats.Finish(result); err != nil {
		result.Errors = slices.Compact(slices.Sorted(strings.SplitSeq(err.Error(), "\n")))
	}
	return result
}

// within leaves the items that are in, or are, a namespace which a selector matches.
func within(ctx context.Context, c *cluster.Cluster, selector labels.Selector, items []plan.Item) ([]plan.Item, error) {
	selected, err := c.Namespaces(ctx, selector)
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

// foresee returns the halts that the brake would add. What was overdue before under the same rule had its countdown.
func (p *Pass) foresee(items, before []plan.Item, now time.Time) (halts []plan.Halt) {
	excused, tallies, brakes := map[plan.Identity]string{}, map[state.ID]brake.Tally{}, p.config.Brakes()
	for _, was := range before {
		if was.Tally.Sudden > 0 {
			excused[was.Identity()] = was.Rule
		}
	}
	for _, item := range items {
		if excused[item.Identity()] == item.Rule {
			item.Tally.Sudden, item.Tally.Data = 0, 0
		}
		if id := (state.ID{Cluster: item.Cluster, Rule: item.Rule}); !item.DryRun {
			item.Tally.Add(tallies[id])
			tallies[id] = item.Tally
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(tallies), state.ID.Compare) {
		if halt, stands := p.control.Foresee(id, brakes[id.Rule], tallies[id], now); stands {
			halts = append(halts, plan.Halt{Cluster: id.Cluster, Rule: id.Rule, Objects: halt.Objects, Reason: halt.String()})
		}
	}
	return halts
}

func (p *Pass) planJob(ctx context.Context, j setup.Job, stats *plan.Statistics, log *slog.Logger) ([]plan.Item, error) {
	if !j.RunsOn(p.options.Node) { // Its data is on another process's disk.
		log.Warn("The plan leaves out a rule whose data is on the nodes; run it there with --node", "rule", j.Name)
		return nil, nil
	}
	runner, err := j.Open(nil)
	if err != nil {
		return nil, err
	}
	return runner.Plan(ctx, stats)
}

// Offline stands in for the cluster in a plan of manifests.
type Offline struct {
	Objects *manifest.Server
	At      time.Time
}

// declare has the manifests serve each rule's kind, and warns of the rules that they cannot test.
func (o *Offline) declare(c *config.Config, covers func(*config.Rule) bool, stats *plan.Statistics) {
	declare := func(rule *config.Rule, apiVersion config.APIVersion, kind string) {
		if kind != config.AnyKind && !o.Objects.Declare(string(apiVersion), kind) && covers(rule) {
			stats.Warn("rule %s is for %s in %s, and no manifest is of that kind", rule.Name, kind, apiVersion)
		}
	}
	for _, rule := range c.TTL {
		declare(&rule.Rule, rule.APIVersion, rule.Kind)
	}
	for _, rule := range c.Sweeps {
		declare(&rule.Rule, rule.APIVersion, rule.Kind)
	}
}
