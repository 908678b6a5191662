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

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/reconcile/quota/internal/admit"
	"github.com/tidemark/tidemark/reconcile/quota/internal/catalog"
	"github.com/tidemark/tidemark/reconcile/quota/internal/leader"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledgers"
	"github.com/tidemark/tidemark/reconcile/quota/internal/members"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spelling"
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
}

type (
	// Deadlines tells when TTL rules will delete objects.
	Deadlines = members.Deadlines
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
func New(home *cluster.Cluster, options Options) *Service {
	return &Service{options: options, handler: &admit.Handler{
		Home: home, Catalog: catalog.New(home), Ledgers: ledgers.New(home), Members: &members.Members{},
		Spelling: &spelling.Checker{Client: home.Client}, Namespace: options.Namespace, FailOpen: options.FailOpen,
	}}
}

// Handler answers admission reviews. It expects the webhook's name as the path value "hook".
func (s *Service) Handler() http.Handler { return s.handler }

// TurnAway returns the answer to a review that reaches no Service.
func TurnAway(failOpen bool) func(http.ResponseWriter, *http.Request, error) {
	return func(w http.ResponseWriter, r *http.Request, cause error) { admit.TurnAway(w, r, failOpen, cause) }
}

// Listed reports whether the quotas have been listed. Until then no review can be decided.
func (s *Service) Listed() bool { return s.handler.Catalog.Listed() }

// SetExempt gives globs of the namespaces in which no quota applies.
func (s *Service) SetExempt(globs []string) { s.handler.Catalog.SetExempt(globs) }

// Attach has the objects of a cluster counted until ctx ends. Deadlines may be nil.
func (s *Service) Attach(ctx context.Context, member *cluster.Cluster, deadlines Deadlines) {
	s.handler.Members.Add(ctx, member, deadlines)
}

// Run does what every replica needs in order to admit, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.handler.Catalog.Run(ctx) })
	s.handler.Ledgers.Run(ctx)
	wg.Wait()
}

// Lead counts, settles, registers the webhooks and writes status, until ctx ends.
func (s *Service) Lead(ctx context.Context, registrar Registrar) {
	h := s.handler
	term := leader.New(ctx, leader.Config{
		Home: h.Home, Catalog: h.Catalog, Ledgers: h.Ledgers, Members: h.Members, Spelling: h.Spelling, Registrar: registrar,
		Namespace: s.options.Namespace, ReservationTTL: s.options.ReservationTTL, FailOpen: s.options.FailOpen,
	})
	s.leader.Store(term)
	defer s.leader.Store(nil)
	term.Run()
}
