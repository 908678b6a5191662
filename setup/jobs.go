package setup

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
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
	// Open takes the rule's last runner, or nil.
	Open func(last Runner) (Runner, error)
}

func (o Options) Jobs(c *config.Config, on *cluster.Cluster, control *state.Control) (jobs []Job) {
	if len(c.Sweeps)+len(c.Externals) == 0 {
		return nil
	}
	brakes := c.Brakes()
	key := func(r *config.Rule) string { return fmt.Sprint(brakes[r.Name].Version, r.Limits, c.Freezes) }
	for _, spec := range c.Sweeps {
		jobs = append(jobs, Job{&spec.Rule, key(&spec.Rule), func(last Runner) (Runner, error) {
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
			jobs = append(jobs, Job{&spec.Rule, withUndo, func(Runner) (Runner, error) {
				return controller.New(on, &spec, c, brakes[spec.Name], control, o.Node)
			}})
		}
	}
	return jobs
}

// Stranded describes each wanted external whose cluster should be among this shard's, and is not.
func (o Options) Stranded(c *config.Config, clusters []*cluster.Cluster, wanted func(*config.Rule) bool) (causes []string) {
	for _, e := range c.Externals {
		served := slices.ContainsFunc(clusters, func(c *cluster.Cluster) bool { return c.Name == e.Cluster })
		if e.Cluster != "" && wanted(&e.Rule) && o.Shard.Owns(e.Cluster) && !served {
			const cause = "rule %s: the fleet has no cluster %s, so all its data is kept; add the kubeconfig, or remove the rule"
			causes = append(causes, fmt.Sprintf(cause, e.Name, e.Cluster))
		}
	}
	return causes
}

// Pruner removes the records that are older than archive.keep.
type Pruner struct {
	Options
	Control *state.Control
	Fence   deletion.Fence
	Force   bool
	Log     *slog.Logger

	guard *state.Guard
	held  bool
}

// Prune returns when to prune again, or 0 if there is nothing for this process to prune. A Hold is among its errors only
// if that is a halt which keeps records.
func (p *Pruner) Prune(ctx context.Context, c *config.Config) (again time.Duration, err error) {
	// A bucket is left to the Deployment, if there is one, so that not every node lists it.
	deployed := slices.ContainsFunc(c.Rules(), func(r *config.Rule) bool { return r.RunsOn("") })
	if c.Archive == nil || p.DryRun || c.Archive.S3 != nil && p.Node != "" && deployed {
		p.Close()
		return 0, nil
	}
	a, err := archive.Open(c.Archive)
	if err != nil {
		return time.Minute, err
	}
	if (times.Calendar{Freezes: c.Frozen()}).Frozen(time.Now()) {
		return a.PruneInterval(), nil
	}
	if rule := c.ArchiveBrake(); p.guard == nil || !p.guard.IsFor(rule) {
		p.Close()
		p.guard = p.Control.Guard(state.ID{Rule: config.ArchiveRule}, rule, state.ModeOf(false, p.Force), p.Log)
	}
	removed, err := a.Prune(ctx, deletion.New(nil, deletion.Options{Fence: p.Fence}), p.guard, time.Now())
	if removed > 0 {
		p.Log.Info("Removed old records from the archive", "records", removed, "keep", c.Archive.Keep.String())
	}
	hold := deletion.HoldIn(err)
	if p.held = hold != nil; p.held && (hold.Reason != deletion.Halted || !p.guard.Status(time.Now()).Halted()) {
		err = nil
	}
	return a.PruneInterval(), err
}

// Reopened reports whether the gate, which kept the last call of Prune from its work, has opened.
func (p *Pruner) Reopened() bool {
	return p.held && p.guard != nil && p.guard.Hold(brake.ByRule) == nil
}

// Close leaves a halt to whoever prunes next.
func (p *Pruner) Close() {
	if p.guard != nil {
		p.guard.Close()
		p.guard = nil
	}
}
