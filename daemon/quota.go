package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota"
)

// QuotaOptions are the settings of the webhook and the ledgers.
type QuotaOptions struct {
	Webhook        webhook.Options
	FailOpen       bool
	ReservationTTL time.Duration
}

// fleetListWithin is how long the clusters of a fleet may keep a new replica unready. One that is down must not stop the others.
const fleetListWithin = 5 * time.Second

type quotas struct {
	options QuotaOptions
	exempt  func(*config.Config) []string
	log     *slog.Logger
	enabled bool
	listen  func() (*webhook.Server, error)
	server  atomic.Pointer[webhook.Server]

	mu sync.Mutex
	// services is by the cluster that stores the quotas.
	services map[*cluster.Cluster]*sharedService
	// listed is set for good once the quotas have been listed, or at listBy if that is not zero.
	listed bool
	listBy time.Time
}

// sharedService lasts while any work on its cluster, or on kcp any virtual workspace, uses it.
type sharedService struct {
	*quota.Service
	users int
}

func newQuotas(options Options, clusters *config.Clusters, home func() (*cluster.Cluster, error), log *slog.Logger) (*quotas, error) {
	options.Quota.Webhook.Namespace, options.Quota.Webhook.TurnAway = options.Namespace, quota.TurnAway(options.Quota.FailOpen)
	if err := checkQuotaFlags(options, clusters); err != nil {
		return nil, err
	}
	q := &quotas{
		options: options.Quota, enabled: options.Quota.Webhook.ListenAddress != "" && !options.DryRun,
		exempt: options.ExemptUnder, log: log, services: map[*cluster.Cluster]*sharedService{},
	}
	if clusters != nil && clusters.KCP == nil {
		q.listBy = time.Now().Add(fleetListWithin)
	}
	q.listen = sync.OnceValues(func() (*webhook.Server, error) { return q.startServer(home) })
	return q, nil
}

func checkQuotaFlags(options Options, clusters *config.Clusters) error {
	for _, name := range options.Exempt {
		if err := new(config.Glob).UnmarshalText([]byte(name)); err != nil {
			return fmt.Errorf("--webhook.exempt-namespace %q is not a namespace's name or a glob; repeat the flag for each", name)
		}
	}
	if err := options.Quota.Webhook.Validate(); err != nil || options.Quota.Webhook.ListenAddress == "" {
		return err
	}
	switch {
	case options.Quota.ReservationTTL < time.Second:
		return errors.New("--quota.reservation-ttl must be at least 1s, and should be above the API server's --request-timeout")
	case options.Node != "":
		return errors.New("--webhook.listen-address cannot go with --node; serve quotas from a Deployment")
	case clusters != nil && clusters.KCP != nil && options.Shard.Total > 1:
		return errors.New("--total-shards cannot divide quotas on kcp, where one webhook serves all workspaces; use --leader-elect")
	}
	return nil
}

func (q *quotas) startServer(connect func() (*cluster.Cluster, error)) (*webhook.Server, error) {
	var home *kube.Client
	if q.options.Webhook.CertDir == "" {
		c, err := connect()
		if err != nil {
			return nil, fmt.Errorf("the webhook needs a cluster for its certificates, or --webhook.cert-dir: %w", err)
		}
		home = c.Client
	}
	server, err := webhook.Listen(q.options.Webhook, home, q.log)
	q.server.Store(server)
	return server, err
}

func (q *quotas) run(ctx context.Context) error {
	options, log := q.options, q.log
	if !q.enabled {
		if options.Webhook.ListenAddress != "" {
			log.Info("A dry run serves no webhook and enforces no quota")
		}
		return nil
	}
	if options.ReservationTTL <= time.Minute {
		log.Warn("--quota.reservation-ttl is within an API server's default request timeout, so a slow request could exceed a limit")
	}
	server, err := q.listen()
	if err != nil {
		return err
	}
	return server.Run(ctx)
}

func (q *quotas) ready() bool { return q.problem() == nil }

// problem says why this replica cannot admit requests.
func (q *quotas) problem() error {
	server := q.server.Load()
	switch {
	case !q.enabled:
		return nil
	case server == nil:
		return errors.New("it is starting")
	case server.Ready() && !q.hasListed():
		return errors.New("it has not listed the quotas yet; if that lasts, the log says why")
	}
	return server.Problem()
}

func (q *quotas) hasListed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	all := len(q.services) > 0
	for _, service := range q.services {
		all = all && service.Listed()
	}
	q.listed = q.listed || all || (!q.listBy.IsZero() && time.Now().After(q.listBy))
	return q.listed
}

// acquire returns the service for a member's quotas, or nil if quotas are off or run is about to fail.
func (q *quotas) acquire(m *member) (_ *quota.Service, release func()) {
	if !q.enabled {
		return nil, nil
	}
	if _, err := q.listen(); err != nil {
		return nil, nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	home := m.Home()
	shared := q.services[home]
	if shared == nil {
		shared = &sharedService{Service: quota.New(home, quota.Options{
			Namespace: q.options.Webhook.Namespace, ReservationTTL: q.options.ReservationTTL, FailOpen: q.options.FailOpen,
		})}
		shared.SetExempt(q.exempt(m.configs.current()))
		q.services[home] = shared
	}
	shared.users++
	return shared.Service, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if shared.users--; shared.users == 0 {
			delete(q.services, home)
		}
	}
}

func (q *quotas) serve(ctx context.Context, m *member) {
	service, release := q.acquire(m)
	if service == nil {
		return
	}
	defer release()
	if m.ServesObjects() {
		service.Attach(ctx, m.Cluster, m)
	}
	if m.Home() != m.Cluster {
		<-ctx.Done()
		return
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { service.Run(ctx) })
	defer q.server.Load().Mount(m.webhook(), m.storage.Route(service.Handler()))()
	for c := range m.configs.follow(ctx) {
		service.SetExempt(q.exempt(c))
	}
}

func (q *quotas) lead(ctx context.Context, m *member) {
	if m.Home() != m.Cluster {
		return
	}
	service, release := q.acquire(m)
	if service == nil {
		return
	}
	defer release()
	registrar := q.server.Load().Registrar(m.webhook())
	defer m.storage.Register(registrar.SetExtra)()
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { registrar.Run(ctx) })
	service.Lead(ctx, registrar)
}

func (m *member) webhook() webhook.Cluster {
	return webhook.Cluster{Name: m.Name, Client: m.Client, Log: m.Log}
}

func (q *quotas) describe(s *collector.State) {
	s.WebhookProblem = errorText(q.problem())
	if server := q.server.Load(); server != nil {
		s.Certificate, _ = server.CertificateExpiry()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, service := range q.services {
		s.Quota = append(s.Quota, service.Snapshot())
	}
	slices.SortFunc(s.Quota, func(a, b quota.Snapshot) int { return cmp.Compare(a.Cluster, b.Cluster) })
}
