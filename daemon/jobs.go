package daemon

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/setup"
)

// started is a sweep or an external that runs.
type started struct {
	key string
	// runner is nil if it could not be opened.
	runner setup.Runner
	cancel func()
	work   sync.WaitGroup
}

// runJobs restarts only the rules that a reload changes, so the others keep their counters, schedules and grace periods.
func (d *Daemon) runJobs(ctx context.Context, m *member) {
	running := map[string]*started{}
	// stopOthers stops all but some jobs at the same time.
	stopOthers := func(kept map[string]*started) {
		for name, s := range running {
			if kept[name] == nil {
				s.cancel()
				defer s.work.Wait()
			}
		}
	}
	defer stopOthers(nil)
	for c := range d.configs.follow(ctx) {
		jobs := slices.DeleteFunc(d.options.Jobs(c, m.Cluster, d.control), func(j setup.Job) bool { return !j.RunsOn(d.options.Node) })
		next := map[string]*started{}
		for _, j := range jobs {
			if s := running[j.Name]; s != nil && s.key == j.Key {
				next[j.Name] = s
			}
		}
		stopOthers(next)
		for _, j := range jobs {
			if next[j.Name] == nil {
				next[j.Name] = d.start(ctx, m, j, cmp.Or(running[j.Name], &started{}).runner)
			}
		}
		running = next
	}
}

func (d *Daemon) start(ctx context.Context, m *member, j setup.Job, last setup.Runner) *started {
	s := &started{key: j.Key}
	runner, err := j.Open(last)
	if err != nil {
		status := m.health.Add(j.Name, j.DryRun || m.DryRun)
		status.Report("store", err)
		s.cancel = status.Remove
		return s
	}
	s.runner = runner
	ctx, s.cancel = context.WithCancel(ctx)
	s.work.Go(func() {
		defer d.runners.add(runner)()
		runner.Run(ctx, m.health)
	})
	return s
}
