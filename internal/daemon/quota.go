package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota"
)

// QuotaOptions are the settings of the webhook and the ledgers.
type QuotaOptions struct {
	Webhook        webhook.Options
	Exempt         []string
	FailOpen       bool
	ReservationTTL time.Duration
}

type quotas struct {
	idle
	daemon  *Daemon
	enabled bool
	listen  func() (*webhook.Server, error)
	server  atomic.Pointer[webhook.Server]

	mu sync.Mutex
	// services is by the endpoint that stores the quotas.
	services map[*kube.Endpoint]*sharedService
}

// sharedService lasts while any work on its cluster, or on kcp any virtual workspace, uses it.
type sharedService struct {
	*quota.Service
	users int
}

func newQuotas(d *Daemon) (*quotas, error) {
	q := &quotas{daemon: d, services: map[*kube.Endpoint]*sharedService{}}
	d.options.Quota.Webhook.Namespace = d.options.Namespace
	if err := q.check(); err != nil {
		return nil, err
	}
	q.enabled = d.options.Quota.Webhook.ListenAddress != "" && !d.options.DryRun
	q.listen = sync.OnceValues(q.startServer)
	return q, nil
}

func (q *quotas) check() error {
	options := q.daemon.options
	for _, name := range options.Quota.Exempt {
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
	case q.onKCP() && options.Fleet.TotalShards > 1:
		return errors.New("--total-shards cannot divide quotas on kcp, where one webhook serves all workspaces; use --leader-elect")
	}
	return nil
}

func (q *quotas) onKCP() bool {
	section := q.daemon.config.current().Clusters
	return section != nil && section.KCP != nil
}

func (q *quotas) startServer() (*webhook.Server, error) {
	options := q.daemon.options.Quota.Webhook
	var home *kube.Endpoint
	if options.CertDir == "" {
		var err error
		if home, err = q.daemon.home(); err != nil {
			return nil, fmt.Errorf("the webhook needs a cluster for its certificates, or --webhook.cert-dir: %w", err)
		}
	}
	server, err := webhook.Listen(options, home, q.daemon.log)
	q.server.Store(server)
	return server, err
}

func (q *quotas) run(ctx context.Context) error {
	options, log := q.daemon.options.Quota, q.daemon.log
	if !q.enabled {
		if options.Webhook.ListenAddress != "" {
			log.Info("A dry run serves no webhook and enforces no quota")
		}
		return nil
	}
	if options.ReservationTTL <= time.Minute {
		log.Warn("--quota.reservation-ttl is within an API server's default request timeout, so a slow request could pass a limit")
	}
	server, err := q.listen()
	if err != nil {
		return err
	}
	return server.Run(ctx)
}

func (q *quotas) ready() bool {
	server := q.server.Load()
	return !q.enabled || (server != nil && server.Ready())
}

// acquire returns the service for a site's quotas, or nil if quotas are off or run is about to fail.
func (q *quotas) acquire(s *site) (_ *quota.Service, release func()) {
	if !q.enabled {
		return nil, nil
	}
	if _, err := q.listen(); err != nil {
		return nil, nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	home, options := cmp.Or(s.Provider, s.Endpoint), q.daemon.options
	shared := q.services[home]
	if shared == nil {
		shared = &sharedService{Service: quota.New(home, quota.Options{
			Namespace: options.Namespace, ReservationTTL: options.Quota.ReservationTTL, FailOpen: options.Quota.FailOpen, KCP: q.onKCP(),
		})}
		shared.SetExempt(q.exempt(s.configs.current()))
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

func (q *quotas) exempt(c *config.Config) []string {
	globs := slices.Clone(q.daemon.options.Quota.Exempt)
	if q.onKCP() {
		return globs // A tenant could make a namespace of any protected name in its own workspace.
	}
	for _, glob := range c.ProtectedNamespaces {
		globs = append(globs, string(glob))
	}
	return globs
}

func (q *quotas) serve(ctx context.Context, s *site) {
	service, release := q.acquire(s)
	if service == nil {
		return
	}
	defer release()
	if !s.isProvider() {
		service.Attach(ctx, s.Endpoint, q.daemon.ttl.deadlines(s))
	}
	if s.Provider != nil {
		<-ctx.Done()
		return
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { service.Run(ctx) })
	defer q.server.Load().Mount(s.Endpoint, service.Handler())()
	for c := range s.configs.follow(ctx) {
		service.SetExempt(q.exempt(c))
	}
}

func (q *quotas) lead(ctx context.Context, s *site) {
	if s.Provider != nil {
		return
	}
	service, release := q.acquire(s)
	if service == nil {
		return
	}
	defer release()
	registrar := q.server.Load().Registrar(s.Endpoint)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { registrar.Run(ctx) })
	service.Lead(ctx, registrar)
}

func (q *quotas) snapshots() []quota.Snapshot {
	q.mu.Lock()
	defer q.mu.Unlock()
	var snapshots []quota.Snapshot
	for _, service := range q.services {
		snapshots = append(snapshots, service.Snapshot())
	}
	slices.SortFunc(snapshots, func(a, b quota.Snapshot) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return snapshots
}

// statuses returns every quota that this replica leads, by cluster, namespace and name.
func (q *quotas) statuses() []quota.Status {
	statuses := []quota.Status{}
	for _, snapshot := range q.snapshots() {
		statuses = append(statuses, snapshot.Quotas...)
	}
	return statuses
}

func (q *quotas) report() (string, any) { return "quotas", q.statuses() }

func (q *quotas) collectors() []prometheus.Collector {
	return []prometheus.Collector{collector.NewQuota(q.daemon.clustered(), q.snapshots), collector.NewWebhook(q)}
}

// CertificateExpiry implements collector.Certificate.
func (q *quotas) CertificateExpiry() (time.Time, bool) {
	if server := q.server.Load(); server != nil {
		return server.CertificateExpiry()
	}
	return time.Time{}, false
}

// explain returns a line for each quota that the object counts against.
func (q *quotas) explain(ctx context.Context, s *site, resource kube.Resource, object *kube.Object) ([]string, error) {
	charges, err := quota.Charges(ctx, s.Endpoint, resource, object.Key, q.exempt(s.configs.current()))
	var lines []string
	for _, charge := range charges {
		lines = append(lines, charge.String())
	}
	return lines, err
}
