// Package quota enforces CustomQuotas and GlobalCustomQuotas.
//
// It is part of the daemon, not an API for other programs.
package quota

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/reconcile/quota/internal/admit"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/leader"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
)

// DefaultReservationTTL is twice an API server's default timeout for a request.
const DefaultReservationTTL = 2 * time.Minute

type (
	Options    = replica.Options
	Deadlines  = replica.Deadlines
	Status     = leader.Status
	Rejection  = leader.Rejection
	Admissions = admit.Admissions
)

// Service is one replica's work on the quotas of one cluster.
type Service struct {
	// Handler answers admission reviews. It expects the webhook's name as the path value "hook".
	*admit.Handler
	leader atomic.Pointer[leader.Leader]
}

// New returns the service for the quotas that are stored at home.
func New(home *cluster.Cluster, options Options) *Service {
	return &Service{Handler: admit.New(replica.New(home, options))}
}

// TurnAway returns the answer to a review that reaches no Service.
func TurnAway(failOpen bool) func(http.ResponseWriter, *http.Request, error) {
	return func(w http.ResponseWriter, r *http.Request, cause error) { admit.TurnAway(w, r, failOpen, cause) }
}

// Lead counts, settles, registers the webhooks and writes status, until ctx ends.
func (s *Service) Lead(ctx context.Context, registrar leader.Registrar) {
	term := leader.New(ctx, s.Replica, registrar)
	s.leader.Store(term)
	defer s.leader.Store(nil)
	term.Run()
}

type Snapshot struct {
	Cluster string
	// Quotas is empty unless this replica leads.
	Quotas     []Status
	Admissions []Admissions
	// Durations and LedgerWrites are by result.
	Durations    map[string]histogram.Counts
	LedgerWrites map[string]uint64
	// Problem says why this replica does not know the quotas as they are now.
	Problem string
	// FailedAt is when a review last could not be decided.
	FailedAt time.Time
}

// Snapshot calls no API.
func (s *Service) Snapshot() Snapshot {
	snapshot := Snapshot{Cluster: s.Home.Name, Admissions: s.Admissions(), LedgerWrites: map[string]uint64{
		"success": s.Ledgers.Succeeded.Load(), "conflict": s.Ledgers.Conflicted.Load(), "error": s.Ledgers.Failed.Load(),
	}}
	snapshot.Durations, snapshot.FailedAt = s.Reviews()
	if err := s.Catalog.Stale(); err != nil {
		snapshot.Problem = err.Error()
	}
	if term := s.leader.Load(); term != nil {
		snapshot.Quotas = term.Statuses()
	}
	return snapshot
}

func Float(quantity amount.Amount) float64 { return amount.Float(quantity) }
