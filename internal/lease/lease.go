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
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

// ErrNotLeader is Fence's answer outside a term.
var ErrNotLeader = errors.New("this replica does not hold the Lease")

const (
	leaseDuration = 15 * time.Second // a standby waits this long for a silent holder
	validity      = 10 * time.Second // a holder acts this long on one renewal; the rest lets its last requests land
	renewInterval = 2 * time.Second
	pollInterval  = time.Second
)

// Name returns the name of a shard's Lease. It leaves out the number of shards,
// so that old and new replicas of a shard exclude each other while that changes.
func Name(shard int) string {
	if shard == 0 {
		return "tidemark"
	}
	return fmt.Sprintf("tidemark-shard-%d", shard)
}

type Elector struct {
	// Interim, if set before Run, takes the place of lead while etcd is full and the Lease still names this replica.
	Interim func(context.Context)
	// Leave and Inherit, if set before Run, pass a note from a leader that stops to the next. After a crash it is empty.
	Leave   func() string
	Inherit func(note string)

	record *record
	log    *slog.Logger
	term   atomic.Pointer[term]
	// failed is why the last attempt to take the Lease failed, and nil after one that did not.
	failed atomic.Pointer[error]
}

// Standby says who holds the Lease in this replica's place, or else why it cannot compete. A leader gets neither.
func (e *Elector) Standby() (leader string, problem error) {
	if failed := e.failed.Load(); failed != nil {
		problem = *failed
	}
	if held, ok := errors.AsType[heldError](problem); ok {
		return held.holder, nil
	}
	return "", problem
}

func New(client *kube.Client, namespace, name string, log *slog.Logger) *Elector {
	return newElector(apiStore{client}, kube.Key{Namespace: namespace, Name: name}, log)
}

func newElector(store store, key kube.Key, log *slog.Logger) *Elector {
	// The host name only helps people; the suffix is what tells a process from its predecessor.
	host, _ := os.Hostname()
	identity := host + "_" + strings.ToLower(rand.Text()[:10])
	return &Elector{
		record:  &record{store: store, key: key, identity: identity},
		Leave:   func() string { return "" },
		Inherit: func(string) {},
		log:     log.With("lease", key.Namespace+"/"+key.Name),
	}
}

// Fence returns a context for one action that only the leader may take. It lasts for as long as
// the Lease is renewed, and ends before another replica can lead. Fence reads the clock itself,
// so it also refuses in a process that was frozen and whose timers have yet to fire.
func (e *Elector) Fence(ctx context.Context) (context.Context, context.CancelFunc, error) {
	term := e.term.Load()
	if term.remaining() <= 0 {
		return nil, nil, ErrNotLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(term.held, cancel)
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
		e.Inherit(e.record.handed)
		e.record.handed = ""
		term := newTerm(ctx, acquiredAt.Add(validity))
		e.term.Store(term)
		var work sync.WaitGroup
		work.Go(func() { lead(term.working) })
		err := e.hold(term)
		if ctx.Err() != nil {
			work.Wait()
			term.end()
			return
		}
		term.end()
		e.log.Warn("Lost the Lease; stopping work and standing by", "err", err)
		work.Wait()
	}
}

// acquire stands by until the Lease is won, and returns when the winning attempt began.
func (e *Elector) acquire(ctx context.Context) (time.Time, bool) {
	var reported string
	var interim interim
	defer interim.end()
	for {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, validity/2)
		err := e.record.claim(attempt)
		cancel()
		if ctx.Err() != nil {
			return time.Time{}, false
		}
		e.failed.Store(&err)
		if interim.follow(ctx, e, began, err); err == nil {
			return began, true
		}
		switch held, standby := errors.AsType[heldError](err); {
		case err.Error() == reported:
		case standby:
			e.log.Info("Standing by", "leader", held.holder)
		case kube.IsStorageFull(err):
			e.log.Error("etcd is full, so the Lease can be neither renewed nor taken. Delete what is not needed, "+
				"then compact and defragment etcd, and disarm its NOSPACE alarm", "holder", e.record.holder(), "err", err)
		default:
			e.log.Error("Cannot compete for the Lease, so this replica deletes nothing. The namespace must exist and allow get, create and update on leases", "err", err)
		}
		reported = err.Error()
		if !kube.Sleep(ctx, pollInterval) {
			return time.Time{}, false
		}
	}
}

// hold renews the Lease until the term ends, and says why it was lost, if it was.
func (e *Elector) hold(t *term) error {
	lapse := errors.New("it was not renewed in time")
	cause, wait := lapse, renewInterval
	for kube.Sleep(t.working, wait) && t.remaining() > 0 {
		began := time.Now()
		// One request that hangs must leave time for another.
		attempt, cancel := context.WithTimeout(t.working, validity/2)
		err := e.record.renew(attempt)
		cancel()
		switch _, taken := errors.AsType[heldError](err); {
		case taken:
			return err
		case err == nil:
			t.extend(began.Add(validity))
			cause, wait = lapse, renewInterval
		case t.working.Err() == nil:
			cause, wait = fmt.Errorf("%w: %w", lapse, err), pollInterval/2
		}
	}
	return cause
}

func (e *Elector) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), validity/2)
	defer cancel()
	if err := e.record.release(ctx, e.Leave()); err != nil {
		e.log.Warn("Cannot release the Lease; a standby takes over when it runs out", "err", err)
	}
}
