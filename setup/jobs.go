package setup

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/sweep"
)

// Runner is a sweep or an external on one cluster.
type Runner interface {
	Run(ctx context.Context, board *health.Board)
	Once(ctx context.Context, force bool) error
	// The items are good even with an error.
	Plan(ctx context.Context, stats *plan.Statistics) ([]plan.Item, error)
}

// Job is a rule that works in rounds, ready to be opened.
type Job struct {
	*config.Rule
	// Key changes whenever the job has to be opened anew.
	Key string
	// Elsewhere leaves it out even of a plan: its data is on another process's disk.
	Elsewhere bool
	// Open takes the rule's last runner, or nil.
	Open func(last Runner) (Runner, error)
}

// Jobs returns the sweeps and the externals of a config for one cluster.
func (o Options) Jobs(c *config.Config, on *cluster.Cluster, control *state.Control) (jobs []Job) {
	if len(c.Sweeps)+len(c.Externals) == 0 {
		return nil
	}
	brakes := c.Brakes()
	key := func(r *config.Rule) string { return fmt.Sprint(brakes[r.Name].Version, r.Limits, c.Freezes) }
	for _, spec := range c.Sweeps {
		jobs = append(jobs, Job{&spec.Rule, key(&spec.Rule), false, func(last Runner) (Runner, error) {
			s := sweep.New(on, &spec, c, brakes[spec.Name], control)
			s.In = o.In
			if old, isSweep := last.(*sweep.Sweeper); isSweep {
				s.Succeed(old)
			}
			return s, nil
		}})
	}
	for _, spec := range c.Externals {
		if spec.Cluster == on.Name && o.In == "" {
			withUndo := key(&spec.Rule) + c.UndoOf(spec.Undo).String()
			jobs = append(jobs, Job{&spec.Rule, withUndo, !spec.RunsOn(o.Node), func(Runner) (Runner, error) {
				return controller.New(on, &spec, c, brakes[spec.Name], control, o.Node)
			}})
		}
	}
	return jobs
}

// Stranded describes each wanted external whose cluster should be among this shard's, and is not.
func (o Options) Stranded(c *config.Config, clusters []string, wanted func(*config.Rule) bool) (causes []string) {
	for _, e := range c.Externals {
		if e.Cluster != "" && wanted(&e.Rule) && o.Shard.Owns(e.Cluster) && !slices.Contains(clusters, e.Cluster) {
			const cause = "rule %s: the fleet has no cluster %s, so all its data is kept; add the kubeconfig, or remove the rule"
			causes = append(causes, fmt.Sprintf(cause, e.Name, e.Cluster))
		}
	}
	return causes
}
