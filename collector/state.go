package collector

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// State is all that a process knows at one moment. The metrics, the report and the status page show the same one.
type State struct {
	DaemonSnapshot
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

	// Stops has the pauses and the halts of TTL rules and sweeps, each with a command that ends it.
	Stops state.Stops

	Fleet     fleet.Snapshot
	TTL       ttl.Snapshot
	History   ttl.Report
	Recent    []ttl.Deleted
	Archive   map[archive.Source]archive.Writes
	Sweeps    []sweep.Status
	Externals []controller.Status
	Quota     []quota.Snapshot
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

// CertificateExpiry implements Certificate.
func (s *State) CertificateExpiry() (time.Time, bool) { return s.Certificate, !s.Certificate.IsZero() }

type all struct {
	read  func() State
	areas []prometheus.Collector

	// mu is held for a scrape, whose state the areas read.
	mu    sync.Mutex
	state State
}

// New returns the collector of all of Tidemark's metrics. It calls read once for each scrape.
func New(clustered bool, read func() State) prometheus.Collector {
	c := &all{read: read}
	s := &c.state
	c.areas = []prometheus.Collector{
		NewDaemon(clustered, func() DaemonSnapshot { return s.DaemonSnapshot }),
		// Standbys and the Pods of a DaemonSet would count the leader's clusters again.
		NewFleet(clustered, func() (fleet.Snapshot, bool) { return s.Fleet, s.Leader && !s.OnNode }),
		NewTTL(clustered, func() ttl.Snapshot { return s.TTL }),
		NewSweep(clustered, func() []sweep.Status { return s.Sweeps }),
		NewExternal(clustered, func() []controller.Status { return s.Externals }),
		NewQuota(clustered, func() []quota.Snapshot { return s.Quota }),
		NewWebhook(s),
		newWebhookReady(clustered, s),
		newNotifications(s),
		newStops(clustered, s),
		newArchive(clustered, func() map[archive.Source]archive.Writes { return s.Archive }),
	}
	return c
}

func (c *all) Describe(ch chan<- *prometheus.Desc) {
	for _, area := range c.areas {
		area.Describe(ch)
	}
}

func (c *all) Collect(ch chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = c.read()
	for _, area := range c.areas {
		area.Collect(ch)
	}
	c.state = State{}
}
