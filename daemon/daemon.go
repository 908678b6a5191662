// Package daemon wires Tidemark's areas of work (TTL, sweeps, externals, quotas) to its clusters.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/setup"
	"github.com/tidemark/tidemark/web"
)

type Options struct {
	setup.Options
	LeaderElect bool
	// ByNamespace adds the metrics that grow with namespaces.
	ByNamespace bool
	Web         web.Options
	// These are for quotas.
	Webhook        webhook.Options
	FailOpen       bool
	ReservationTTL time.Duration
	// DroppedLogLines, if it is set, counts the lines that a blocked log has lost.
	DroppedLogLines func() uint64
}

type Daemon struct {
	options   Options
	log       *slog.Logger
	connector *setup.Connector
	election  election
	control   *state.Control
	fleet     fleet.Fleet
	quotas    quotas
	// joined has each *member as a key.
	joined sync.Map
	logged logonce.States
	// reading times a reading of the state for the liveness probe.
	reading watchdog

	// configs is the one in force, and tried the file as it was last loaded.
	configs                     latest[*config.Config]
	tried                       configFile
	configProblem, pruneProblem latest[string]

	history       *ttl.History
	notifications alertmanager.Counters
	recorder      *archive.Recorder
}

// New loads the config. It contacts no cluster.
func New(options Options, log *slog.Logger) (d *Daemon, err error) {
	d = &Daemon{options: options, log: log, control: state.NewControl(options.Commands(), log), history: ttl.NewHistory(time.Now())}
	if err = d.load(d.readConfig()); err != nil {
		return nil, err
	}
	d.recorder = archive.NewRecorder(func() *config.Archive { return d.configs.current().Archive })
	d.connector = setup.NewConnector(options.Options, d.election.fence, log)
	if err = d.prepareElection(); err != nil {
		return nil, err
	}
	section := d.configs.current().Clusters
	if d.fleet, err = d.connector.Fleet(section); err != nil {
		return nil, err
	}
	return d, checkQuotaFlags(options, section)
}

// Run works until ctx ends. It then stops deleting at once, and admits on for as long as the webhook drains.
func (d *Daemon) Run(ctx context.Context, reload <-chan os.Signal) error {
	if err := d.listenForReviews(); err != nil {
		return err
	}
	working, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	routes := web.Routes{Clustered: d.clustered(), Healthy: d.healthy, Ready: d.admits, State: d.state, Objects: d}
	server, err := web.Start(d.options.Web, routes, d.log, fail)
	if err != nil {
		return err
	}
	defer server.Close()
	defer d.connector.FollowState(d.control)()

	defer shared.Start(context.WithoutCancel(ctx), func(ctx context.Context) { d.fleet.Run(ctx, d.serve) })()
	var work sync.WaitGroup

	work.Go(func() { d.followConfig(working, reload) })
	work.Go(func() { d.election.run(working) })
	if !d.options.DryRun && d.options.Node == "" {
		work.Go(func() { d.election.during(working, leading, d.control.Record) })
	}
	work.Go(func() { d.election.during(working, leading, d.prune) })
	work.Go(func() { d.warnOfStranded(working) })
	if d.quotas.server != nil {
		work.Go(func() { fail(d.quotas.server.Run(working)) })
	}
	if work.Wait(); ctx.Err() != nil {
		return nil
	}
	return context.Cause(working)
}
