// Package daemon wires Tidemark's areas of work (TTL, sweeps, externals, quotas) to its clusters.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/setup"
	"github.com/tidemark/tidemark/web"
)

// Options are the command line's settings.
type Options struct {
	setup.Options
	LeaderElect bool
	// ByNamespace adds the metrics that grow with namespaces.
	ByNamespace bool
	Web         web.Options
	Quota       QuotaOptions
	// DroppedLogLines, if it is set, counts the lines that a blocked log has lost.
	DroppedLogLines func() uint64
}

// Daemon is one Tidemark process that keeps running.
type Daemon struct {
	options   Options
	log       *slog.Logger
	configs   *configs
	connector *setup.Connector
	election  *election
	control   *state.Control
	fleet     fleet.Fleet
	quotas    *quotas
	members   registry[*member]
	runners   registry[setup.Runner]
	logged    logonce.States

	history       *ttl.History
	notifications alertmanager.Counters
	recorder      *archive.Recorder
	// pruneProblem is why the archive could not be pruned the last time.
	pruneProblem latest[string]
}

// New loads the config. It contacts no cluster.
func New(options Options, log *slog.Logger) (d *Daemon, err error) {
	d = &Daemon{options: options, log: log, control: state.NewControl(options.Commands(), log), history: ttl.NewHistory(time.Now())}
	d.election = &election{elected: d.control.BeginTerm}
	if d.configs, err = loadConfigs(options.Options, d.control, log); err != nil {
		return nil, err
	}
	d.recorder = archive.NewRecorder(func() *config.Archive { return d.configs.current().Archive })
	d.connector = setup.NewConnector(options.Options, d.election.fence, log)
	if err = d.election.prepare(options, d.connector, log); err != nil {
		return nil, err
	}
	section := d.configs.current().Clusters
	if d.fleet, err = d.connector.Fleet(section); err != nil {
		return nil, err
	}
	d.quotas, err = newQuotas(options, section, d.connector.Home, log)
	return d, err
}

// Run works until ctx ends. It then stops deleting at once, and admits on for as long as the webhook drains.
func (d *Daemon) Run(ctx context.Context, reload <-chan os.Signal) error {
	routes := web.Routes{Metrics: d.metrics(), Healthy: d.healthy, Ready: d.quotas.ready, State: d.state, Upcoming: d.upcoming}
	server, err := web.Listen(d.options.Web, routes, d.log)
	if err != nil {
		return err
	}
	defer server.Close()
	d.options.LogSkipped(d.configs.current(), d.log)
	defer d.connector.FollowState(d.control)()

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
	if !d.options.DryRun && d.options.Node == "" {
		work.Go(func() error { d.election.whileLeading(ctx, d.control.Record); return nil })
	}
	work.Go(func() error { d.election.whileLeading(ctx, d.prune); return nil })
	work.Go(func() error { d.warnOfStranded(ctx); return nil })
	work.Go(func() error { return d.quotas.run(ctx) })
	return work.Wait()
}
