package setup

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

// Pruner removes the records that are older than archive.keep.
type Pruner struct {
	Options
	Control *state.Control
	Fence   deletion.Fence
	Force   bool
	Log     *slog.Logger

	guard *state.Guard
	held  bool
}

// Prune returns when to prune again, or 0 if there is nothing for this process to prune. A Hold is among its errors only
// if that is a halt which keeps records.
func (p *Pruner) Prune(ctx context.Context, c *config.Config) (again time.Duration, err error) {
	// A bucket is left to the Deployment, if there is one, so that not every node lists it.
	deployed := slices.ContainsFunc(c.Rules(), func(r *config.Rule) bool { return r.RunsOn("") })
	if c.Archive == nil || p.DryRun || c.Archive.S3 != nil && p.Node != "" && deployed {
		p.Close()
		return 0, nil
	}
	a, err := archive.Open(c.Archive)
	if err != nil {
		return time.Minute, err
	}
	if (times.Calendar{Freezes: c.Frozen()}).Frozen(time.Now()) {
		return a.PruneInterval(), nil
	}
	if rule := c.ArchiveBrake(); p.guard == nil || !p.guard.IsFor(rule) {
		p.Close()
		p.guard = p.Control.Guard(state.ID{Rule: config.ArchiveRule}, rule, state.ModeOf(false, p.Force), p.Log)
	}
	removed, err := a.Prune(ctx, deletion.New(nil, deletion.Options{Fence: p.Fence}), p.guard, time.Now())
	if removed > 0 {
		p.Log.Info("Removed old records from the archive", "records", removed, "keep", c.Archive.Keep.String())
	}
	hold := deletion.HoldIn(err)
	if p.held = hold != nil; p.held && (hold.Reason != deletion.Halted || !p.guard.Status(time.Now()).Halted()) {
		err = nil
	}
	return a.PruneInterval(), err
}

// Reopened reports whether the gate, which kept the last call of Prune from its work, has opened.
func (p *Pruner) Reopened() bool {
	return p.held && p.guard != nil && p.guard.Hold(brake.ByRule) == nil
}

// Close leaves a halt to whoever prunes next.
func (p *Pruner) Close() {
	if p.guard != nil {
		p.guard.Close()
		p.guard = nil
	}
}
