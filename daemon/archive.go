package daemon

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/setup"
)

// prune removes old records from whichever archive the config has, until ctx ends.
func (d *Daemon) prune(ctx context.Context) {
	pruner := &setup.Pruner{Options: d.options.Options, Control: d.control, Fence: d.election.fence, Log: d.log}
	changed := make(chan struct{}, 1)
	defer pruner.Close()
	defer d.pruneProblem.set("")
	defer d.control.Notify(changed)()
	var next <-chan time.Time
	for configs := d.configs.follow(ctx); ; {
		select {
		case <-ctx.Done():
			return
		case <-configs:
		case <-next:
		case <-changed:
			if !pruner.Reopened() {
				continue
			}
		}
		again, err := pruner.Prune(ctx, d.configs.current())
		if again > 0 {
			next = time.After(again)
		}
		// A halt has its own line.
		if d.pruneProblem.set(errorText(err)); d.logged.Began("prune", err != nil && deletion.HoldIn(err) == nil) && ctx.Err() == nil {
			d.log.Error("Cannot remove old records from the archive, which keeps growing. Tidemark must be allowed to list and delete there", "err", err)
		}
	}
}
