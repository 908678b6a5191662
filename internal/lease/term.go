package lease

import (
	"context"
	"sync/atomic"
	"time"
)

// term is a spell of leadership.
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
