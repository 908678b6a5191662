package web

import (
	"github.com/tidemark/tidemark/collector"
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

// report is the body of /api/v1/report.
type report struct {
	DryRun    bool                `json:"dryRun"`
	Externals []controller.Status `json:"externals"`
	Fleet     fleet.Snapshot      `json:"fleet"`
	Leader    bool                `json:"leader"`
	Quotas    []quota.Status      `json:"quotas"`
	Rules     []health.Status     `json:"rules"`
	Stops     state.Stops         `json:"stops"`
	Storage   []storage.Status    `json:"storage,omitempty"`
	Sweeps    []sweep.Status      `json:"sweeps"`
	TTL       ttl.Report          `json:"ttl"`
	Undo      []undo.Status       `json:"undo,omitempty"`
}

func newReport(s collector.State) report {
	return report{
		DryRun: s.DryRun, Externals: s.Externals, Fleet: s.Fleet, Leader: s.Leader,
		Quotas: s.Quotas(), Rules: s.Rules, Stops: s.Stops, Storage: s.Storage, Sweeps: s.Sweeps, TTL: s.History, Undo: s.Undo,
	}
}
