// Package deletion is the one path by which anything is deleted:
//
//	gate → rate → fence, gate, still due → checks → safeguards → checks that may have lapsed → fence, gate, still due → send → record
package deletion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// shutdownGrace is how long a request that is already sent may go on after its context has ended, so
// that a deletion which lands during shutdown is still logged and counted.
const shutdownGrace = 2 * time.Second

// ErrWithdrawn means that a deletion was no longer wanted, or its rule was held, when its turn came.
var ErrWithdrawn = errors.New("the deletion was withdrawn")

// Fence admits a deletion only while this replica may act, and ends the returned context when that right runs out.
type Fence func(context.Context) (context.Context, context.CancelFunc, error)

type Request struct {
	Target Target
	// DryRun is the rule's own setting.
	DryRun bool
	// Gate says whether the rule may delete now. It is required, and must do no I/O.
	Gate func() *Hold
	// StillDue, if set, is asked after each wait.
	StillDue   func() bool
	Checks     []Check
	Safeguards []Safeguard
}

// Check says whether this very object is safe to delete. It only reads.
type Check struct {
	Run func(context.Context) *Hold
	// Lapses has it run again after the safeguards, which can take a while.
	Lapses bool
}

// Safeguard makes a deletion reversible. It serves one attempt.
type Safeguard interface {
	// Prepare keeps the object by failing.
	Prepare(context.Context) error
	// Finish is told how an attempt ended for which Prepare was called: nil if the object was deleted.
	Finish(context.Context, error)
}

// Stayed reports whether an error of Delete proves that nothing was deleted.
func Stayed(err error) bool {
	return errors.Is(err, ErrWithdrawn) || HoldIn(err) != nil || apierrors.IsConflict(err) || kube.IsRefused(err) || kube.IsStoppedByWebhook(err)
}

type Options struct {
	// Rate is in deletions a second; 0 is unlimited.
	Rate float64
	// Fence is nil when there is no election.
	Fence Fence
	// DryRun makes every request one.
	DryRun bool
}

type Deleter struct {
	client  *kube.Client
	options Options
	limiter *rate.Limiter
	deleted atomic.Uint64
	// throttles has one for each API group, since an aggregated API is a server of its own.
	throttles sync.Map
}

// New takes a nil client if all targets are Outside.
func New(client *kube.Client, options Options) *Deleter {
	if options.Fence == nil {
		options.Fence = func(ctx context.Context) (context.Context, context.CancelFunc, error) { return ctx, func() {}, nil }
	}
	limiter := rate.NewLimiter(cmp.Or(rate.Limit(max(options.Rate, 0)), rate.Inf), int(min(math.Ceil(options.Rate), math.MaxInt32)))
	return &Deleter{client: client, options: options, limiter: limiter}
}

// Preview returns what would keep the target if it were due now, or nil. It changes nothing.
func (d *Deleter) Preview(ctx context.Context, r Request) *Hold {
	if hold := r.Gate(); hold != nil && !r.DryRun {
		return hold
	}
	return r.check(ctx, false)
}

// Delete reports whether the target was deleted: false with no error is a dry run, which only runs the checks.
// A check's Hold is returned as it is, and the gate's together with ErrWithdrawn.
func (d *Deleter) Delete(ctx context.Context, r Request) (done bool, err error) {
	group, key, err := r.Target.place()
	if err != nil {
		return false, err
	}
	if r.DryRun || d.options.DryRun {
		return false, r.check(ctx, false).Err()
	}
	if err := r.passGate(); err != nil {
		return false, err
	}
	if err := d.limiter.Wait(ctx); err != nil {
		return false, err
	}
	if _, outside := r.Target.(Outside); outside {
		err = d.attempt(ctx, r, 0)
	} else {
		err = d.throttleOf(group).do(ctx, key, func() error { return d.attempt(ctx, r, shutdownGrace) })
	}
	return err == nil, err
}

// Discard removes an object of Tidemark's own that is no longer needed. It is fenced, and passes no gate.
func (d *Deleter) Discard(ctx context.Context, o Object) error {
	_, err := d.Delete(ctx, Request{Target: o, Gate: func() *Hold { return nil }})
	return err
}

// Deleted counts the objects, and the items of outside data, that have been deleted.
func (d *Deleter) Deleted() uint64 { return d.deleted.Load() }

// attempt is all that follows the wait for a turn.
func (d *Deleter) attempt(ctx context.Context, r Request, grace time.Duration) (err error) {
	acting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	ctx, release, err := d.admit(acting, r)
	if err != nil {
		return err
	}
	defer release()
	if hold := r.check(ctx, false); hold != nil {
		return hold
	}
	for _, safeguard := range r.Safeguards {
		defer func() { safeguard.Finish(ctx, err) }()
		if err := safeguard.Prepare(ctx); err != nil {
			return err
		}
	}
	if len(r.Safeguards) > 0 {
		if hold := r.check(ctx, true); hold != nil {
			return hold
		}
	}
	if len(r.Checks)+len(r.Safeguards) > 0 {
		// A process that was suspended meanwhile may run on before its context has ended.
		_, releaseAgain, err := d.admit(ctx, r)
		if err != nil {
			return err
		}
		releaseAgain()
	}
	count, err := r.Target.remove(ctx, d.client)
	d.deleted.Add(count)
	return err
}

func (d *Deleter) admit(ctx context.Context, r Request) (_ context.Context, release func(), err error) {
	if ctx, release, err = d.options.Fence(ctx); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrWithdrawn, err)
	}
	if err = r.passGate(); err == nil && r.StillDue != nil && !r.StillDue() {
		err = ErrWithdrawn
	}
	if err != nil {
		release()
	}
	return ctx, release, err
}

func (r Request) passGate() error {
	if hold := r.Gate(); hold != nil {
		return fmt.Errorf("%w: %w", ErrWithdrawn, hold)
	}
	return nil
}

func (r Request) check(ctx context.Context, onlyLapsing bool) *Hold {
	for _, check := range r.Checks {
		if onlyLapsing && !check.Lapses {
			continue
		}
		if hold := check.Run(ctx); hold != nil {
			return hold
		}
	}
	return nil
}

func (d *Deleter) throttleOf(group string) *throttle {
	t, _ := d.throttles.LoadOrStore(group, &throttle{})
	return t.(*throttle)
}

// ParentCheck keeps a finished object until the controller that would run it again has ended or gone.
// A parent that cannot be read holds.
func ParentCheck(client *kube.Client, parent kinds.Parent, child kube.Key) Check {
	const reason = "parent"
	return Check{Run: func(ctx context.Context) *Hold {
		object, err := client.Get(ctx, parent.Resource, kube.Key{Workspace: child.Workspace, Namespace: child.Namespace, Name: parent.Name})
		ended := kube.IsGone(err, parent.Resource, parent.Name)
		if err == nil {
			ended, err = parent.Ended(object)
		}
		switch {
		case ended:
			return nil
		case err == nil:
			return Holdf(reason, "its %s %s has not ended, and would run it again", parent.Of.Kind, parent.Name)
		}
		return Faultf(reason, "cannot tell whether %s %s has ended, so %s stays: %w", parent.Of.Kind, parent.Name, child, kube.WithHint(err)).
			About(kube.Key{Name: parent.Name})
	}}
}
