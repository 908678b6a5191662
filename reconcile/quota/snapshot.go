package quota

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/reconcile/quota/internal/admit"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/leader"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Snapshot is the state of one Service.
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

type (
	// Status is one quota in one cluster or workspace, or one group of it.
	Status = leader.Status
	// Rejection is the latest request for which a quota had no room.
	Rejection = leader.Rejection
)

// Admissions counts one replica's decisions on growth under one quota, or one group of it.
// Under a quota with groups, the one without a Group has what groups that are gone had, other than denials.
type Admissions struct {
	Cluster, Namespace, Name string
	Group                    string
	ByResult                 map[string]uint64
}

// Float returns a quantity as a metric's value.
func Float(quantity amount.Amount) float64 { return amount.Float(quantity) }

// Snapshot returns the present state. It calls no API.
func (s *Service) Snapshot() Snapshot {
	writes := s.handler.Ledgers.Writes()
	snapshot := Snapshot{
		Cluster:      s.handler.Home.Name,
		LedgerWrites: map[string]uint64{"success": writes.Succeeded, "conflict": writes.Conflicted, "error": writes.Failed},
		FailedAt:     s.handler.Counters.FailedAt(),
	}
	if err := s.handler.Catalog.Stale(); err != nil {
		snapshot.Problem = err.Error()
	}
	if term := s.leader.Load(); term != nil {
		snapshot.Quotas = term.Statuses()
	}
	snapshot.Admissions, snapshot.Durations = s.admissions()
	return snapshot
}

func (s *Service) admissions() ([]Admissions, map[string]histogram.Counts) {
	h := s.handler
	workspaces := h.Home.Workspaces.All()
	accounts := map[admit.Account]Admissions{}
	add := func(q *spec.Quota, part spec.Partition) {
		if cluster, known := workspaces[part.Workspace]; known && len(q.Meters) > 0 && q.CoversWorkspace(cluster) {
			accounts[admit.Account{Quota: q.UID, Partition: part}] = Admissions{cluster, q.Namespace, q.Name, part.Group, map[string]uint64{}}
		}
	}
	grouped := map[types.UID]*spec.Quota{}
	for _, q := range h.Catalog.Set().All() {
		if q.Per != "" {
			grouped[q.UID] = q
		}
		for workspace := range workspaces {
			add(q, spec.Partition{Workspace: workspace})
		}
	}
	// Only the leader works out the groups. The others learn of them from their ledgers.
	for _, client := range h.Ledgers.Clients() {
		if l, _ := client.State(); l != nil && l.Spec.Group != "" && len(l.OwnerReferences) > 0 && grouped[l.OwnerReferences[0].UID] != nil {
			add(grouped[l.OwnerReferences[0].UID], spec.Partition{Workspace: l.Spec.Workspace, Group: l.Spec.Group})
		}
	}
	decisions := h.Counters.Read(func(account admit.Account) bool { return accounts[account].Name != "" })

	admissions, histograms := make([]Admissions, 0, len(accounts)), map[string]histogram.Counts{}
	for account, counts := range accounts {
		for result := range admit.Results {
			counts.ByResult[result.String()] = decisions[account][result]
		}
		admissions = append(admissions, counts)
	}
	for result := range admit.Results {
		counts := histogram.Empty(nil)
		h.Counters.Durations(result).AddTo(&counts)
		histograms[result.String()] = counts
	}
	return admissions, histograms
}
