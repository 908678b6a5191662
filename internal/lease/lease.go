// Package lease elects one leader among replicas, and fences its work.
//
// The leader counts its right to act from the moment it sent its last accepted
// renewal. A standby counts the Lease's longer duration from the moment it saw
// that renewal. So the first ends before the second, and no two clocks need agree.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

// ErrNotLeader is Fence's answer outside a term.
var ErrNotLeader = errors.New("this replica does not hold the Lease")

type timing struct {
	duration time.Duration // a standby waits this long for a silent holder
	validity time.Duration // a holder acts this long on one renewal; the rest lets its last requests land
	renew    time.Duration
	poll     time.Duration
}

var defaultTiming = timing{duration: 15 * time.Second, validity: 10 * time.Second, renew: 2 * time.Second, poll: time.Second}

// Name returns the name of a shard's Lease. It leaves out the number of shards,
// so that old and new replicas of a shard exclude each other while that changes.
func Name(shard int) string {
	if shard == 0 {
		return "tidemark"
	}
	return fmt.Sprintf("tidemark-shard-%d", shard)
}

// Elector competes for one Lease.
type Elector struct {
	record *record
	timing timing
	log    *slog.Logger
	term   atomic.Pointer[term]
}

// term is a spell of leadership, as of its last renewal.
type term struct {
	ctx   context.Context
	until time.Time
}

// remaining takes the lesser of two clocks: the wall clock can be set back,
// and the monotonic one stands still while a machine is suspended.
func (t *term) remaining() time.Duration {
	if t == nil || t.ctx.Err() != nil {
		return 0
	}
	return min(time.Until(t.until), time.Until(t.until.Round(0)))
}

// New returns an elector for the named Lease in the endpoint's cluster.
func New(home *kube.Endpoint, namespace, name string) *Elector {
	return newElector(apiStore{home.Client}, kube.Key{Namespace: namespace, Name: name}, home.Log)
}

func newElector(store store, key kube.Key, log *slog.Logger) *Elector {
	// The host name only helps people; the suffix is what tells a process from its predecessor.
	host, _ := os.Hostname()
	identity := host + "_" + strings.ToLower(rand.Text()[:10])
	return &Elector{
		record: &record{store: store, key: key, identity: identity, duration: defaultTiming.duration},
		timing: defaultTiming,
		log:    log.With("lease", key.Namespace+"/"+key.Name),
	}
}

// Leading reports whether this replica may act now.
func (e *Elector) Leading() bool { return e.term.Load().remaining() > 0 }

// Fence returns a context for one request that only the leader may make. It
// ends before another replica can lead. Fence reads the clock itself, so it
// also refuses in a process that was frozen and whose timers have yet to fire.
func (e *Elector) Fence(ctx context.Context) (context.Context, context.CancelFunc, error) {
	term := e.term.Load()
	remaining := term.remaining()
	if remaining <= 0 {
		return nil, nil, ErrNotLeader
	}
	ctx, cancel := context.WithTimeout(ctx, remaining)
	detach := context.AfterFunc(term.ctx, cancel)
	return ctx, func() { detach(); cancel() }, nil
}

// Run calls lead for each term that this replica wins, until ctx ends.
// When lead's context ends, it must stop its work and return; only then is the Lease released.
func (e *Elector) Run(ctx context.Context, lead func(context.Context)) {
	defer e.release(ctx)
	for {
		acquiredAt, ok := e.acquire(ctx)
		if !ok {
			return
		}
		e.log.Info("Leading", "identity", e.record.identity)
		termCtx, end := context.WithCancel(ctx)
		e.term.Store(&term{termCtx, acquiredAt.Add(e.timing.validity)})
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			lead(termCtx)
		}()
		err := e.hold(termCtx)
		end()
		<-stopped
		if ctx.Err() != nil {
			return
		}
		e.log.Warn("Lost the Lease and stopped work; standing by", "err", err)
	}
}

// acquire stands by until the Lease is won, and returns when the winning attempt began.
func (e *Elector) acquire(ctx context.Context) (time.Time, bool) {
	var reported string
	for {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, e.timing.validity/2)
		err := e.record.claim(attempt)
		cancel()
		if ctx.Err() != nil {
			return time.Time{}, false
		}
		if err == nil {
			return began, true
		}
		if held, ok := errors.AsType[heldError](err); ok && err.Error() != reported {
			e.log.Info("Standing by", "leader", held.holder)
		} else if err.Error() != reported {
			e.log.Error("Cannot compete for the Lease, so this replica deletes nothing. The namespace must exist and allow get, create and update on leases", "err", err)
		}
		reported = err.Error()
		if !kube.Sleep(ctx, e.timing.poll) {
			return time.Time{}, false
		}
	}
}

// hold renews the Lease until the term ends, and says why it did.
func (e *Elector) hold(ctx context.Context) error {
	lapse := errors.New("it was not renewed in time")
	cause, wait := lapse, e.timing.renew
	for kube.Sleep(ctx, min(wait, e.term.Load().remaining())) {
		remaining := e.term.Load().remaining()
		if remaining <= 0 {
			return cause
		}
		began := time.Now()
		// One request that hangs must leave time for another.
		attempt, cancel := context.WithTimeout(ctx, min(remaining, e.timing.validity/2))
		err := e.record.renew(attempt)
		cancel()
		if _, taken := errors.AsType[heldError](err); taken {
			return err
		}
		if err != nil {
			cause, wait = fmt.Errorf("%w: %w", lapse, err), e.timing.poll/2
			continue
		}
		e.term.Store(&term{ctx, began.Add(e.timing.validity)})
		cause, wait = lapse, e.timing.renew
	}
	return ctx.Err()
}

func (e *Elector) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.timing.validity/2)
	defer cancel()
	if err := e.record.release(ctx); err != nil {
		e.log.Warn("Cannot release the Lease; a standby takes over when it runs out", "err", err)
	}
}
