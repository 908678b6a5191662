package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/lease"
)

// election decides when this process does the leader's work.
type election struct {
	// elector is nil for a process that always leads.
	elector *lease.Elector
}

func newElection(d *Daemon) (*election, error) {
	switch options := d.options; {
	case !options.Fleet.LeaderElect:
		return &election{}, nil
	case options.Node != "":
		return nil, errors.New("--leader-elect cannot go with --node, since every node does its own work; remove it")
	case options.DryRun:
		d.log.Info("A dry run takes no Lease, and shows what a leader would do")
		return &election{}, nil
	}
	home, err := d.home()
	if err != nil {
		return nil, fmt.Errorf("--leader-elect needs a cluster for its Lease: %w", err)
	}
	return &election{lease.New(home, d.options.Namespace, lease.Name(d.options.Fleet.Shard))}, nil
}

// run calls lead for each term, until ctx ends.
func (e *election) run(ctx context.Context, lead func(context.Context)) {
	if e.elector == nil {
		lead(ctx)
		return
	}
	e.elector.Run(ctx, lead)
}

// fence is the kube.Fence of every endpoint.
func (e *election) fence(ctx context.Context) (context.Context, context.CancelFunc, error) {
	if e.elector == nil {
		return ctx, func() {}, nil
	}
	return e.elector.Fence(ctx)
}
