package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// Options configure a Runner.
type Options struct {
	// Grace is how long an owner must be absent before its items go. It must be positive.
	Grace time.Duration
	// Every is the pause between rounds. With 0 there are none, and only
	// deletions passed to [Runner.OwnerDeleted] are followed.
	Every time.Duration
	// StartupDelay comes before the first round.
	StartupDelay time.Duration
	// Brake is 50 percent and 10 items when nil.
	Brake *Brake
	// Final, if set, says whether a deleted item would be gone for good. The brake then trips at the first
	// item whose owner's deletion was not watched.
	Final func(context.Context) bool
	// DryRun logs what would be deleted, and never calls Delete, Ensure or WriteMarker.
	DryRun bool
	// Ignore, if set, picks owners whose items are neither counted, ensured nor deleted.
	Ignore func(Owner) bool
	// Gate, if set, wraps each deletion. It may wait before it calls remove, as
	// a rate limit does, or return an error in its place.
	Gate func(ctx context.Context, item Item, remove func(context.Context) error) error
	// Paused, if set, is asked before each deletion, and again each second while it is true.
	// No deletion starts meanwhile; all other work goes on, and a single pass fails.
	Paused func() bool
	// ForceHint tells a person how to have [Runner.Force] called. It goes into
	// the explanation of a halt.
	ForceHint string
	// Log is slog.Default() when nil.
	Log *slog.Logger
}

// Brake halts a Runner when so many items look ownerless that the likelier
// cause is a wrong cluster, a wrong kind or a restore under way. It trips when
// both limits are exceeded. Owners whose deletion was watched do not count.
type Brake struct {
	// Percent is a share of the items that are not held, from 0 to 100. 100 never trips.
	Percent int
	// Items is a number of items.
	Items int
}

func (o Options) withDefaults() (Options, error) {
	if o.Grace <= 0 {
		return o, errors.New("the grace period must be positive: it is what protects an owner that is being replaced")
	}
	if o.Every < 0 || o.StartupDelay < 0 {
		return o, errors.New("the time between rounds and the startup delay must not be negative")
	}
	o.Brake = new(*cmp.Or(o.Brake, &Brake{Percent: 50, Items: 10}))
	if b := o.Brake; b.Percent < 0 || b.Percent > 100 || b.Items < 0 {
		return o, fmt.Errorf("a brake needs a percentage from 0 to 100 and a count from 0, not %d%% and %d", b.Percent, b.Items)
	}
	o.Log = cmp.Or(o.Log, slog.Default())
	o.ForceHint = cmp.Or(o.ForceHint, "force one pass")
	if o.Ignore == nil {
		o.Ignore = func(Owner) bool { return false }
	}
	if o.Paused == nil || o.DryRun {
		o.Paused = func() bool { return false }
	}
	if o.Gate == nil {
		o.Gate = func(ctx context.Context, _ Item, remove func(context.Context) error) error { return remove(ctx) }
	}
	return o, nil
}
