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

// Report is the body of /api/v1/report.
type Report struct {
	DryRun    bool                `json:"dryRun"`
	Externals []controller.Status `json:"externals"`
	Fleet     fleet.Snapshot      `json:"fleet"`
	Leader    bool                `json:"leader"`
	Quotas    []quota.Status      `json:"quotas"`
	Rules     []health.Status     `json:"rules"`
	Stops     state.Stops         `json:"stops"`
	Storage   []storage.Status    `json:"storage,omitempty"`
	Sweeps    []sweep.Status      `json:"sweeps"`
	History   ttl.Report          `json:"ttl"`
	Undo      []undo.Status       `json:"undo,omitempty"`
}

// State is all that a process knows at one moment. The metrics, the report and the status page show the same one.
type State struct {
	Report
	Now     time.Time
	Version string
	// Node is --node. Lease is the NAMESPACE/NAME that a leader holds, and LeaderName who that is, as a standby last saw it.
	Node, Lease, LeaderName string
	// These say why the config file was refused, the Lease cannot be used, the webhook is not ready, and old records stay.
	ConfigProblem, LeaseProblem, WebhookProblem, PruneProblem string
	// Interim is true while etcd is full, and this replica goes on with TTL rules although it cannot lead.
	Interim bool
	// Stranded says why externals have no cluster.
	Stranded        []string
	DroppedLogLines uint64
	// Skew is by cluster.
	Skew map[string]time.Duration

	TTL     ttl.Snapshot
	Archive map[state.ID]archive.Writes
	// Notifications counts what was sent to Alertmanager, and NotificationFailedAt is when an alert last was not.
	Notifications        alertmanager.Counts
	NotificationFailedAt time.Time
	// Webhooks has this replica's admissions, by the cluster that stores the quotas.
	Webhooks []quota.Snapshot
	// Certificate is when the webhook's certificate expires, or zero if there is none.
	Certificate time.Time
}
