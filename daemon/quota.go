package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota"
)

// fleetListWithin is how long the clusters of a fleet may keep a new replica unready. One that is down must not stop the others.
const fleetListWithin = 5 * time.Second

// quotas is what all clusters share of the webhook.
type quotas struct {
	// server is nil unless quotas are enforced.
	server  *webhook.Server
	started time.Time
	// listed is set for good once the quotas have been listed.
	listed atomic.Bool

	// provider makes kcp, the one service for all workspaces.
	provider sync.Once
	kcp      *quota.Service
}

func checkQuotaFlags(options Options, clusters *config.Clusters) error {
	for _, name := range options.Exempt {
		if err := new(config.Glob).UnmarshalText([]byte(name)); err != nil {
			return fmt.Errorf("--webhook.exempt-namespace %q is not a namespace's name or a glob; repeat the flag for each", name)
		}
	}
	options.Webhook.Namespace = options.Namespace // A Service is in that one by default.
	if err := options.Webhook.Validate(); err != nil || options.Webhook.ListenAddress == "" {
		return err
	}
	switch {
	case options.ReservationTTL < time.Second:
		return errors.New("--quota.reservation-ttl must be at least 1s, and should be above the API server's --request-timeout")
	case options.Node != "":
		return errors.New("--webhook.listen-address cannot go with --node; serve quotas from a Deployment")
	case clusters != nil && clusters.KCP != nil && options.Shard.Total > 1:
		return errors.New("--total-shards cannot divide quotas on kcp, where one webhook serves all workspaces; use --leader-elect")
	}
	return nil
}

// listenForReviews binds the webhook's address, if quotas are to be enforced.
func (d *Daemon) listenForReviews() (err error) {
	options := d.options
	switch {
	case options.Webhook.ListenAddress == "":
		return nil
	case options.DryRun:
		d.log.Info("A dry run serves no webhook and enforces no quota")
		return nil
	case options.ReservationTTL <= time.Minute:
		d.log.Warn("--quota.reservation-ttl is within an API server's default request timeout, so a slow request could exceed a limit")
	}
	var home *kube.Client
	if options.Webhook.CertDir == "" {
		c, err := d.connector.Home()
		if err != nil {
			return fmt.Errorf("the webhook needs a cluster for its certificates, or --webhook.cert-dir: %w", err)
		}
		home = c.Client
	}
	options.Webhook.Namespace, options.Webhook.TurnAway = options.Namespace, quota.TurnAway(options.FailOpen)
	d.quotas.started = time.Now()
	d.quotas.server, err = webhook.Listen(options.Webhook, home, d.log)
	return err
}

// admits says why this replica cannot admit requests.
func (d *Daemon) admits() error {
	q, members, fleet := &d.quotas, d.members(), d.configs.current().Clusters
	if q.server == nil {
		return nil
	}
	all := len(members) > 0 && !slices.ContainsFunc(members, func(m *member) bool { return !m.quotas.Catalog.Listed() })
	if all || fleet != nil && fleet.KCP == nil && time.Since(q.started) > fleetListWithin {
		q.listed.Store(true)
	}
	if err := q.server.Problem(); err != nil || q.listed.Load() {
		return err
	}
	return errors.New("it has not listed the quotas yet; if that lasts, the log says why")
}

// quotasOf returns the service for a cluster that joins, or nil if quotas are off.
func (d *Daemon) quotasOf(c *cluster.Cluster) *quota.Service {
	create := func() *quota.Service {
		o := d.options
		service := quota.New(c.Home(), quota.Options{Namespace: o.Namespace, ReservationTTL: o.ReservationTTL, FailOpen: o.FailOpen})
		service.Catalog.SetExempt(o.ExemptUnder(d.configs.current()))
		return service
	}
	switch {
	case d.quotas.server == nil:
		return nil
	case c.KCP():
		d.quotas.provider.Do(func() { d.quotas.kcp = create() })
		return d.quotas.kcp
	}
	return create()
}

// storesQuotas is false for a virtual workspace, whose quotas are the provider's.
func (m *member) storesQuotas() bool { return m.quotas != nil && m.Home() == m.Cluster }

func (d *Daemon) serveQuotas(ctx context.Context, m *member) {
	if m.quotas != nil && m.ServesObjects() {
		m.quotas.Members.Attach(ctx, m.Cluster, m)
	}
	if !m.storesQuotas() {
		return
	}
	defer shared.Start(ctx, m.quotas.Run)()
	defer d.quotas.server.Mount(webhook.Cluster{Name: m.Name, Client: m.Client, Log: m.Log}, m.storage.Route(m.quotas))()
	for c := range d.configs.follow(ctx) {
		m.quotas.Catalog.SetExempt(d.options.ExemptUnder(c))
	}
}

func (d *Daemon) leadQuotas(ctx context.Context, m *member) {
	if !m.storesQuotas() {
		return
	}
	registrar := d.quotas.server.Registrar(webhook.Cluster{Name: m.Name, Client: m.Client, Log: m.Log})
	defer m.storage.Register(registrar.SetExtra)()
	defer shared.Start(ctx, registrar.Run)()
	m.quotas.Lead(ctx, registrar)
}
