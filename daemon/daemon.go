// Package daemon wires Tidemark's areas of work (TTL, sweeps, externals, quotas) to its clusters.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/web"
)

// Options are the command line's settings.
type Options struct {
	ConfigFile          string
	Kubeconfig, Context string
	DryRun              bool
	DeleteRate          float64
	Namespace           string
	Node                string
	// ByNamespace adds the metrics that grow with namespaces.
	ByNamespace bool
	Web         web.Options
	Fleet       FleetOptions
	Quota       QuotaOptions
	// Offline takes the place of every cluster, if it is set.
	Offline *Offline
	// Live takes the place of the built-in rules, if it is set.
	Live *LiveRules
	// DroppedLogLines, if it is set, counts the lines that a blocked log has lost.
	DroppedLogLines func() uint64
}

// LiveRules are the installed rules, as the state has them.
type LiveRules struct{ From, Text string }

// area is one kind of work on the clusters.
type area interface {
	// lead is the leader's work on a member, until ctx ends.
	lead(ctx context.Context, m *member)
	// describe adds the area's part to a State.
	describe(*collector.State)
}

// ruleArea is an area that deletes by rules. Plan and once go through a member one time.
type ruleArea interface {
	area
	// The items are welcome even with an error.
	plan(ctx context.Context, m *member, options PlanOptions) ([]plan.Item, error)
	once(ctx context.Context, m *member, options OnceOptions) error
}

// Daemon is one Tidemark process. Use it for one of Run, Plan, Explain and Once.
type Daemon struct {
	options   Options
	log       *slog.Logger
	configs   *configs
	connector *connector
	election  *election
	control   *state.Control
	fleet     fleet.Fleet
	members   registry[*member]
	logged    logonce.States
	// pruneProblem is why the archive could not be pruned the last time.
	pruneProblem latest[string]

	ttl       *expiry
	quotas    *quotas
	ruleAreas []ruleArea
	areas     []area
}

// New loads the config. It contacts no cluster.
func New(options Options, log *slog.Logger) (d *Daemon, err error) {
	d = &Daemon{options: options, log: log, control: state.NewControl(options.Commands(), log)}
	d.election = &election{elected: d.control.Refresh}
	if d.configs, err = loadConfigs(options, log); err != nil {
		return nil, err
	}
	d.configs.reloaded = d.control.Reinstalled
	d.connector = newConnector(options, d.election.fence, log)
	if err = d.election.prepare(options, d.connector, log); err != nil {
		return nil, err
	}
	section := d.configs.current().Clusters
	if d.fleet, err = findFleet(section, options, d.connector, log); err != nil {
		return nil, err
	}
	d.ttl = newExpiry(options, d.configs)
	if d.quotas, err = newQuotas(options, section, d.connector.home, d.ttl.deadlines, log); err != nil {
		return nil, err
	}
	d.ruleAreas = []ruleArea{d.ttl, newSweeps(options.Node), newExternals(options.Node)}
	d.areas = []area{d.quotas}
	for _, a := range d.ruleAreas {
		d.areas = append(d.areas, a)
	}
	return d, nil
}

// Run works until ctx ends. It then stops deleting at once, and admits on for as long as the webhook drains.
func (d *Daemon) Run(ctx context.Context, reload <-chan os.Signal) error {
	server, err := web.Listen(d.options.Web, web.Routes{Metrics: d.metrics(), Healthy: d.healthy, Ready: d.quotas.ready, State: d.state, Upcoming: d.ttl.upcoming}, d.log)
	if err != nil {
		return err
	}
	defer server.Close()
	d.configs.logSkippedRules()
	defer d.followState()()

	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stopServing()
	background.Go(func() { d.fleet.Run(serving, d.serve) })

	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case err := <-server.Failed():
			return err
		}
	})
	work.Go(func() error { d.configs.watch(ctx, reload); return nil })
	work.Go(func() error { d.election.run(ctx); return nil })
	work.Go(func() error { d.recordState(ctx); return nil })
	work.Go(func() error { d.pruneWhileLeading(ctx); return nil })
	work.Go(func() error { d.warnOfStranded(ctx); return nil })
	work.Go(func() error { return d.quotas.run(ctx) })
	return work.Wait()
}
