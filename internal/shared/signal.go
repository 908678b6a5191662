package shared

import (
	"context"
	"time"
)

// Signal wakes a loop. Raising it twice is the same as once.
type Signal chan struct{}

func NewSignal() Signal { return make(Signal, 1) }

func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when the signal is raised, timeout fires or ctx ends.
func (s Signal) Wait(ctx context.Context, timeout <-chan time.Time) {
	select {
	case <-s:
	case <-timeout:
	case <-ctx.Done():
	}
}
