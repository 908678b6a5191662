package collector

import (
	"time"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/storage"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// State is all that a process knows at one moment. The metrics, the report and the status page show the same one.
type State struct {
	Leader          bool
	DroppedLogLines uint64
	Rules           []health.Status
	// Skew is by cluster.
	Skew map[string]time.Duration

	Now     time.Time
	Version string
	DryRun  bool
	// Node is --node, and Lease is the NAMESPACE/NAME that a leader holds.
	Node, Lease string
	// LeaderName is who holds the Lease, as a standby last saw it.
	LeaderName string
	// These say why the config file was refused, the Lease cannot be used, and the webhook is not ready.
	ConfigProblem, LeaseProblem, WebhookProblem string
	// Interim is true while etcd is full, and this replica goes on with TTL rules although it cannot lead.
	Interim bool
	// PruneProblem says why old records stay in the archive, and Stranded why externals have no cluster.
	PruneProblem string
	Stranded     []string

	// Stops has the pauses and the halts, each with a command that ends it.
	Stops state.Stops

	Fleet     fleet.Snapshot
	TTL       ttl.Snapshot
	History   ttl.Report
	Recent    []ttl.Deleted
	Archive   map[archive.Source]archive.Writes
	Undo      []undo.Status
	Sweeps    []sweep.Status
	Externals []controller.Status
	Quota     []quota.Snapshot
	Storage   []storage.Status
	// Notifications counts what was sent to Alertmanager, and NotificationFailedAt is when an alert last was not.
	Notifications        alertmanager.Counts
	NotificationFailedAt time.Time
	// Certificate is when the webhook's certificate expires, or zero if there is none.
	Certificate time.Time
}

// Quotas returns every quota that the replica leads, by cluster, namespace and name.
func (s *State) Quotas() []quota.Status {
	statuses := []quota.Status{}
	for _, snapshot := range s.Quota {
		statuses = append(statuses, snapshot.Quotas...)
	}
	return statuses
}
