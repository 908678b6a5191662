package lease

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

type term struct {
	// held ends when the right to act does. It outlasts a request to stop, so that what was sent may finish.
	held context.Context
	// working ends with held, or when the replica is asked to stop.
	working context.Context
	end     func()

	until atomic.Pointer[time.Time]
	lapse *time.Timer
}

// newTerm begins a term that lasts until a moment, unless it is extended. Its work also ends with ctx.
func newTerm(ctx context.Context, until time.Time) *term {
	held, lose := context.WithCancel(context.WithoutCancel(ctx))
	working, stop := context.WithCancel(ctx)
	t := &term{held: held, working: working, end: func() { stop(); lose() }}
	t.until.Store(&until)
	t.lapse = time.AfterFunc(time.Until(until), t.end)
	return t
}

// extend moves the end of a term. One that has ended stays so.
func (t *term) extend(until time.Time) {
	t.until.Store(&until)
	t.lapse.Reset(time.Until(until))
}

// remaining is how long new work may begin. It takes the lesser of two clocks: the wall
// clock can be set back, and the monotonic one stands still while a machine is suspended.
func (t *term) remaining() time.Duration {
	if t == nil || t.working.Err() != nil {
		return 0
	}
	until := *t.until.Load()
	return min(time.Until(until), time.Until(until.Round(0)))
}

// interim is a term that rests on reads. While etcd is full the Lease cannot be renewed, but nobody
// can take it either, and deletions still work. Once there is room a standby may win the Lease a moment
// before its holder notices, so only work that is safe to do twice may run in such a term.
type interim struct {
	term *term
	work sync.WaitGroup
}

// follow starts, extends or ends the interim, by the outcome of a claim that began at some time.
func (i *interim) follow(ctx context.Context, e *Elector, began time.Time, err error) {
	switch ours := e.record.holder() == e.record.identity; {
	case err == nil || !ours || i.term.remaining() <= 0:
		if i.end(); ours && kube.IsStorageFull(err) && e.Interim != nil {
			e.log.Warn("Going on with TTL deletions alone, for as long as etcd is full and the Lease still names this replica")
			t := newTerm(ctx, began.Add(validity))
			i.term = t
			e.term.Store(t)
			i.work.Go(func() { e.Interim(t.working) })
		}
	case kube.IsStorageFull(err):
		i.term.extend(began.Add(validity))
	}
}

// end returns once the interim's work has stopped.
func (i *interim) end() {
	if i.term != nil {
		i.term.end()
		i.work.Wait()
		i.term = nil
	}
}
