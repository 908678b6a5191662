package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/sweep"
)

// runner is a sweep or an external on one cluster, with a status of type S.
type runner[S any] interface {
	Run(ctx context.Context, board *health.Board)
	Once(ctx context.Context, force bool) error
	Plan(ctx context.Context, survey *plan.Survey) ([]plan.Item, error)
	Status() S
}

// job is a rule that works in rounds, ready to be opened.
type job[S any] struct {
	*config.Rule
	digest string
	// elsewhere leaves it out even of a plan: its data is on another process's disk.
	elsewhere bool
	open      func() (runner[S], error)
}

type running[S any] struct {
	id state.ID
	runner[S]
}

// periodic is the area of the sweeps, or of the externals.
type periodic[S any] struct {
	node     string
	jobs     func(*config.Config, *member) []job[S]
	statuses func(*collector.State) *[]S
	running  registry[*running[S]]
}

func newSweeps(node string) *periodic[sweep.Status] {
	baselines := &sweep.Baselines{}
	return &periodic[sweep.Status]{
		node:     node,
		statuses: func(s *collector.State) *[]sweep.Status { return &s.Sweeps },
		jobs: func(c *config.Config, m *member) (jobs []job[sweep.Status]) {
			for _, spec := range c.Sweeps {
				jobs = append(jobs, job[sweep.Status]{&spec.Rule, fmt.Sprint(config.Digest(&spec), c.Freezes), false, func() (runner[sweep.Status], error) {
					return sweep.New(m.Cluster, &spec, c.ProtectedNamespaces).GuardBy(sweep.Guard{Control: m.control, Baselines: baselines, Config: c, Initial: m.initial}), nil
				}})
			}
			return jobs
		},
	}
}

func newExternals(node string) *periodic[controller.Status] {
	return &periodic[controller.Status]{
		node:     node,
		statuses: func(s *collector.State) *[]controller.Status { return &s.Externals },
		jobs: func(c *config.Config, m *member) (jobs []job[controller.Status]) {
			for _, spec := range c.Externals {
				if spec.Cluster == m.Name {
					jobs = append(jobs, job[controller.Status]{&spec.Rule, config.Digest(&spec), !spec.RunsOn(node), func() (runner[controller.Status], error) {
						return controller.New(m.Cluster, &spec, c.ProtectedNamespaces, node, m.control)
					}})
				}
			}
			return jobs
		},
	}
}

// lead restarts only the rules that a reload changes, so the others keep their counters, schedules and grace periods.
func (p *periodic[S]) lead(ctx context.Context, m *member) {
	started := map[string]func(){}
	keepOnly := func(wanted map[string]job[S]) {
		var stops []func()
		for key, stop := range started {
			if _, kept := wanted[key]; !kept {
				stops = append(stops, stop)
				delete(started, key)
			}
		}
		each(stops, func(stop func()) { stop() })
	}
	defer keepOnly(nil)
	for c := range m.configs.follow(ctx) {
		wanted := map[string]job[S]{}
		for _, j := range p.jobs(c, m) {
			if j.RunsOn(p.node) {
				wanted[fmt.Sprint(j.digest, c.ProtectedNamespaces)] = j
			}
		}
		keepOnly(wanted)
		for key, j := range wanted {
			if started[key] == nil {
				ctx, cancel := context.WithCancel(ctx)
				var work sync.WaitGroup
				work.Go(func() { p.run(ctx, m, j) })
				started[key] = func() { cancel(); work.Wait() }
			}
		}
	}
}

func (p *periodic[S]) run(ctx context.Context, m *member, j job[S]) {
	r, err := j.open()
	if err != nil {
		health := m.health.Add(j.Name, j.DryRun || m.DryRun)
		defer health.Remove()
		health.Report("store", err)
		<-ctx.Done()
		return
	}
	defer p.running.add(&running[S]{state.ID{Cluster: m.Name, Rule: j.Name}, r})()
	r.Run(ctx, m.health)
}

func (p *periodic[S]) plan(ctx context.Context, m *member, options PlanOptions) (items []plan.Item, failures error) {
	for _, j := range p.jobs(m.configs.current(), m) {
		if !options.covers(j.Rule) {
			continue
		}
		if j.elsewhere {
			m.Log.Warn("The plan leaves out a rule whose data is on the nodes; run it there with --node", "rule", j.Name)
			continue
		}
		r, err := j.open()
		if err == nil {
			var found []plan.Item
			found, err = r.Plan(ctx, options.Survey)
			items = append(items, found...)
		}
		failures = errors.Join(failures, ofRule(j.Name, options.Survey.Excuse(err, "rule "+j.Name+" is left out")))
	}
	return items, failures
}

func (p *periodic[S]) once(ctx context.Context, m *member, options OnceOptions) error {
	return gather(p.jobs(m.configs.current(), m), func(j job[S]) error {
		if !options.runs(j.Rule) {
			return nil
		}
		r, err := j.open()
		if err == nil {
			err = r.Once(ctx, options.Force)
		}
		return ofRule(j.Name, err)
	})
}

func (p *periodic[S]) describe(state *collector.State) {
	all, statuses := p.running.all(), []S{}
	slices.SortFunc(all, func(a, b *running[S]) int { return a.id.Compare(b.id) })
	for _, r := range all {
		statuses = append(statuses, r.Status())
	}
	*p.statuses(state) = statuses
}
