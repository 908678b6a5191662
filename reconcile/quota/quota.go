// Package quota enforces CustomQuotas and GlobalCustomQuotas.
//
// It is part of the daemon, not an API for other programs.
package quota

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/admit"
	"github.com/tidemark/tidemark/reconcile/quota/internal/book"
	"github.com/tidemark/tidemark/reconcile/quota/internal/catalog"
	"github.com/tidemark/tidemark/reconcile/quota/internal/leader"
	"github.com/tidemark/tidemark/reconcile/quota/internal/site"
)

// DefaultReservationTTL is twice an API server's default timeout for a request.
const DefaultReservationTTL = 2 * time.Minute

// Options are the settings of a Service.
type Options struct {
	// Namespace holds the ledgers of global quotas.
	Namespace string
	// ReservationTTL is the time within which an admitted request has been stored or has failed.
	ReservationTTL time.Duration
	// FailOpen allows requests that cannot be decided.
	FailOpen bool
	// KCP says that the quotas are in a kcp provider's workspace, and the objects elsewhere.
	KCP bool
}

type (
	// Deadlines tells when TTL rules will delete objects.
	Deadlines = site.Deadlines
	// Registrar keeps a cluster's webhook configuration.
	Registrar = leader.Registrar
)

// Service is one replica's work on the quotas of one cluster.
type Service struct {
	options Options
	handler *admit.Handler
	leader  atomic.Pointer[leader.Leader]
}

// New returns the service for the quotas that are stored at home.
func New(home *kube.Endpoint, options Options) *Service {
	return &Service{options: options, handler: &admit.Handler{
		Home: home, Catalog: catalog.New(home, options.KCP), Shelf: book.NewShelf(home), Sites: &site.Sites{},
		Namespace: options.Namespace, FailOpen: options.FailOpen,
	}}
}

// Handler answers admission reviews. It expects the webhook's name as the path value "hook".
func (s *Service) Handler() http.Handler { return s.handler }

// SetExempt gives globs of the namespaces in which no quota applies.
func (s *Service) SetExempt(globs []string) { s.handler.Catalog.SetExempt(globs) }

// Attach has the objects of an endpoint counted until ctx ends. Deadlines may be nil.
func (s *Service) Attach(ctx context.Context, endpoint *kube.Endpoint, deadlines Deadlines) {
	s.handler.Sites.Add(ctx, endpoint, deadlines)
}

// Run does what every replica needs in order to admit, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.handler.Catalog.Run(ctx) })
	s.handler.Shelf.Run(ctx)
	wg.Wait()
}

// Lead counts, settles, registers the webhooks and writes status, until ctx ends.
func (s *Service) Lead(ctx context.Context, registrar Registrar) {
	h := s.handler
	term := leader.New(ctx, leader.Config{
		Home: h.Home, Catalog: h.Catalog, Shelf: h.Shelf, Sites: h.Sites, Registrar: registrar,
		Namespace: s.options.Namespace, ReservationTTL: s.options.ReservationTTL, FailOpen: s.options.FailOpen,
	})
	s.leader.Store(term)
	defer s.leader.Store(nil)
	term.Run()
}
