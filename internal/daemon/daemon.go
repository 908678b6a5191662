// Package daemon wires Tidemark's areas of work (TTL, sweeps, externals, quotas) to its clusters.
package daemon

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/web"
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
	Page        PageOptions
	Fleet       FleetOptions
	Quota       QuotaOptions
}

// area is one kind of work. It embeds idle for the parts that it does not need.
type area interface {
	// run is the area's work apart from any cluster. Clusters are served until it has returned.
	run(ctx context.Context) error
	// serve is every replica's work on a site, and lead is the leader's. Both last until ctx ends.
	serve(ctx context.Context, s *site)
	lead(ctx context.Context, s *site)
	ready() bool

	collectors() []prometheus.Collector
	// report returns the area's key in /api/v1/report, and a value to encode as JSON.
	report() (string, any)

	// plan and once go through a site one time. Items are welcome even with an error.
	plan(ctx context.Context, s *site, options PlanOptions) ([]plan.Item, error)
	once(ctx context.Context, s *site, options OnceOptions) error
}

type idle struct{}

func (idle) run(context.Context) error                                     { return nil }
func (idle) serve(context.Context, *site)                                  {}
func (idle) lead(context.Context, *site)                                   {}
func (idle) ready() bool                                                   { return true }
func (idle) collectors() []prometheus.Collector                            { return nil }
func (idle) report() (string, any)                                         { return "", nil }
func (idle) plan(context.Context, *site, PlanOptions) ([]plan.Item, error) { return nil, nil }
func (idle) once(context.Context, *site, OnceOptions) error                { return nil }

// Daemon is one Tidemark process. Use it for one of Run, Plan, Explain and Once.
type Daemon struct {
	options Options
	log     *slog.Logger

	config latest[*config.Config]
	// loaded is the file as it was last tried, whether or not it was good.
	loaded       configFile
	reloadFailed atomic.Bool
	// home is the cluster of --kubeconfig, which holds the Lease and the certificates.
	home  func() (*kube.Endpoint, error)
	terms latest[*term]
	sites members[*site]

	election  *election
	clusters  *clusters
	ttl       *expiry
	sweeps    *sweeps
	externals *externals
	quotas    *quotas
	areas     []area
}

// New loads the config. It contacts no cluster.
func New(options Options, log *slog.Logger) (*Daemon, error) {
	d := &Daemon{options: options, log: log, loaded: readConfig(options.ConfigFile)}
	loaded, err := d.loaded.parse()
	if err != nil {
		return nil, err
	}
	d.use(loaded)
	d.home = sync.OnceValues(d.connectHome)
	if d.election, err = newElection(d); err != nil {
		return nil, err
	}
	if d.clusters, err = newClusters(d); err != nil {
		return nil, err
	}
	if d.quotas, err = newQuotas(d); err != nil {
		return nil, err
	}
	d.ttl, d.sweeps, d.externals = newExpiry(d), newSweeps(d), newExternals(d)
	d.areas = []area{d.clusters, d.ttl, d.sweeps, d.externals, d.quotas}
	return d, nil
}

// Run works until ctx ends. It then stops deleting at once, and admits on for as long as the webhook drains.
func (d *Daemon) Run(ctx context.Context, reload <-chan os.Signal) error {
	server, err := web.Listen(d.options.Web, web.Routes{
		Metrics: d.registry(), Ready: d.ready, Report: d.report, Page: http.HandlerFunc(d.page),
	}, d.log)
	if err != nil {
		return err
	}
	defer server.Close()
	d.logRules(d.config.current())

	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stopServing()
	background.Go(func() { d.clusters.serveAll(serving) })

	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case err := <-server.Failed():
			return err
		}
	})
	work.Go(func() error { d.followConfig(ctx, reload); return nil })
	work.Go(func() error { d.election.run(ctx, d.lead); return nil })
	for _, a := range d.areas {
		work.Go(func() error { return a.run(ctx) })
	}
	return work.Wait()
}

func (d *Daemon) ready() bool {
	for _, a := range d.areas {
		if !a.ready() {
			return false
		}
	}
	return true
}
