package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/setup"
)

// job is a sweep or an external that has been started.
type job struct {
	key string
	// runner is nil if it could not be opened.
	runner setup.Runner
	stop   func()
}

// runJobs restarts only the rules that a reload changes, so the others keep their counters, schedules and grace periods.
func (d *Daemon) runJobs(ctx context.Context, m *member) {
	defer m.setJobs(ctx, nil)
	for c := range d.configs.follow(ctx) {
		wanted := map[string]setup.Job{}
		for _, j := range d.options.Jobs(c, m.Cluster, d.control) {
			if j.RunsOn(d.options.Node) {
				wanted[j.Name] = j
			}
		}
		m.setJobs(ctx, wanted)
	}
}

func (m *member) setJobs(ctx context.Context, wanted map[string]setup.Job) {
	running, next := m.jobs.current(), map[string]*job{}
	shared.Each(slices.Collect(maps.Keys(running)), len(running), func(name string) {
		if wanted[name].Key != running[name].key {
			running[name].stop()
		}
	})
	for name, spec := range wanted {
		if next[name] = cmp.Or(running[name], &job{}); next[name].key != spec.Key {
			next[name] = m.start(ctx, spec, next[name].runner)
		}
	}
	m.jobs.set(next)
}

func (m *member) start(ctx context.Context, spec setup.Job, last setup.Runner) *job {
	runner, err := spec.Open(last)
	if err != nil {
		status := m.health.Add(spec.Name, spec.DryRun || m.DryRun)
		status.Report("store", err)
		return &job{key: spec.Key, stop: status.Remove}
	}
	return &job{spec.Key, runner, shared.Start(ctx, func(ctx context.Context) { runner.Run(ctx, m.health) })}
}

// prune removes old records from whichever archive the config has, until ctx ends.
func (d *Daemon) prune(ctx context.Context) {
	pruner := &setup.Pruner{Options: d.options.Options, Control: d.control, Fence: d.election.fence, Log: d.log}
	changed := shared.NewSignal()
	defer pruner.Close()
	defer d.pruneProblem.set("")
	defer d.control.Notify(changed)()
	var next <-chan time.Time
	for configs := d.configs.follow(ctx); ; {
		select {
		case <-ctx.Done():
			return
		case <-configs:
		case <-next:
		case <-changed:
			if !pruner.Reopened() {
				continue
			}
		}
		again, err := pruner.Prune(ctx, d.configs.current())
		if again > 0 {
			next = time.After(again)
		}
		// A halt has its own line.
		if d.pruneProblem.set(errorText(err)); d.logged.Began("prune", err != nil && deletion.HoldIn(err) == nil) && ctx.Err() == nil {
			d.log.Error("Cannot remove old records from the archive, which keeps growing. Tidemark must be allowed to list and delete there", "err", err)
		}
	}
}
