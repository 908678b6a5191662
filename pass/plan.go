package pass

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/plan"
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
	if p.offline != nil {
		p.offline.declare(p.config, covers, stats)
		clock = p.offline.now
	}
	if err := p.loadState(ctx); err != nil && plan.Forbidden(err) == "" {
		stats.Warn("pauses and halts are left out: %v", err)
	}
	err := p.eachCluster(ctx, covers, func(c *cluster.Cluster) error {
		found, err := ttl.Plan(ctx, p.preview(c, covers), p.config, stats)
		for _, j := range p.options.Jobs(p.config, c, p.control) {
			if covers(j.Rule) {
				more, failure := planJob(ctx, j, stats, c.Log)
				found, err = append(found, more...), errors.Join(err, ofRule(j.Name, stats.Excuse(failure, "rule "+j.Name+" is left out")))
			}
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
	if stats.Finish(result); err != nil {
		result.Errors = slices.Compact(slices.Sorted(strings.SplitSeq(err.Error(), "\n")))
	}
	return result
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
