package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/setup"
)

type OnceOptions struct {
	// Rule is the only rule to run, if it is set.
	Rule string
	// Force passes that rule's brake.
	Force bool
}

// Once deletes what is due now. It returns how many objects and items of outside data that were, and what failed.
func (p *Pass) Once(ctx context.Context, options OnceOptions) (_ uint64, err error) {
	runs := func(r *config.Rule) bool {
		return r.RunsOn(p.options.Node) && (options.Rule == "" || options.Rule == r.Name)
	}
	if options.Force && options.Rule == "" {
		return 0, errors.New("--force passes the brake of one rule; name it with --rule")
	}
	if slices.ContainsFunc(p.config.Rules(), func(r *config.Rule) bool { return r.Name == options.Rule && !runs(r) }) {
		return 0, fmt.Errorf("rule %s does not run here: --node runs the rules with runOn: node, and only those", options.Rule)
	}
	if err := p.CheckRule(options.Rule); err != nil {
		return 0, err
	}
	p.options.LogSkipped(p.config, p.log)
	defer p.connector.FollowState(p.control)()
	p.control.Await(ctx)
	paused := p.pausedRules(runs)
	if paused != nil && p.control.Hold("") != nil {
		return 0, paused
	}

	// Where no daemon does, a whole pass keeps the halts of ExpiryRules.
	standsIn := p.control.Unattended() && !p.options.DryRun && p.options.Node+p.options.In+options.Rule == ""
	var deleted atomic.Uint64
	recorder := archive.NewRecorder(func() *config.Archive { return p.config.Archive })
	err = p.eachCluster(ctx, runs, func(c *cluster.Cluster) error {
		defer func() { deleted.Add(c.Deleter.Deleted()) }()
		keeper := undo.New(c, undo.Options{
			Namespace: p.options.Namespace, Config: func() *config.Config { return p.config }, Control: p.control, Recorder: recorder,
		})
		if p.options.Node == "" && p.options.In == "" {
			keeper.Expire(ctx)
		}
		var jobs error
		var running sync.WaitGroup
		running.Go(func() { jobs = p.runJobs(ctx, c, runs, options.Force) })
		err := ttl.Once(ctx, ttl.Options{
			Cluster: c, Runs: runs, Node: p.options.Node, In: p.options.In, Control: p.control, Force: options.Force,
			WritesStatus: standsIn, Recorder: recorder, Undo: keeper, Health: health.NewBoard(c.Log), History: ttl.NewHistory(time.Now()),
		}, p.config)
		running.Wait()
		return errors.Join(err, jobs)
	})
	if p.options.In != "" {
		// What has passed the brake in one namespace says nothing of the others.
		return deleted.Load(), errors.Join(err, cmp.Or(p.pausedRules(runs), paused))
	}
	pruner := &setup.Pruner{Options: p.options, Control: p.control, Force: options.Force && options.Rule == config.ArchiveRule, Log: p.log}
	_, unpruned := pruner.Prune(ctx, p.config)
	// A rule that was not counted on every cluster is not accepted.
	if pruner.Close(); !p.options.DryRun && p.options.Node == "" && !p.missed.Load() {
		if err := p.control.RecordPass(ctx); err != nil {
			p.log.Info("Could not record how the brakes stand, so the next pass counts again", "err", err)
		}
	}
	return deleted.Load(), errors.Join(err, ofRule(config.ArchiveRule, unpruned), cmp.Or(p.pausedRules(runs), paused))
}

func (p *Pass) runJobs(ctx context.Context, c *cluster.Cluster, runs func(*config.Rule) bool, force bool) error {
	return gather(p.options.Jobs(p.config, c, p.control), func(j setup.Job) error {
		if !runs(j.Rule) {
			return nil
		}
		runner, err := j.Open(nil)
		if err == nil {
			err = runner.Once(ctx, force)
		}
		return ofRule(j.Name, err)
	})
}

// pausedRules says why some of the wanted rules cannot delete now, whatever their brakes say.
func (p *Pass) pausedRules(wanted func(*config.Rule) bool) error {
	var errs []error
	for _, name := range p.config.Names(func(r *config.Rule) bool { return wanted(r) && !r.DryRun && !p.options.DryRun }) {
		if hold := p.control.Hold(name); hold != nil && !slices.ContainsFunc(errs, func(err error) bool { return err.Error() == hold.Error() }) {
			errs = append(errs, hold)
		}
	}
	return errors.Join(errs...)
}
