package daemon

import "context"

// election decides when this process does the leader's work.
type election struct{}

func newElection(*Daemon) (*election, error) { return &election{}, nil }

// run calls lead for each term, until ctx ends.
func (e *election) run(ctx context.Context, lead func(context.Context)) { lead(ctx) }

// fence is the kube.Fence of every endpoint.
func (e *election) fence(ctx context.Context) (context.Context, context.CancelFunc, error) {
	return ctx, func() {}, nil
}
