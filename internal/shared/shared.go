// Package shared has the few ways in which Tidemark's goroutines start, wake and share work.
package shared

import (
	"context"
	"sync"
	"time"
)

// Start runs each work in the background, until ctx ends or stop is called. Stop waits for all to return.
func Start(ctx context.Context, work ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, one := range work {
		running.Go(func() { one(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Map returns the result of do for each item, in order. At most limit calls run at once.
func Map[In, Out any](items []In, limit int, do func(In) Out) []Out {
	var calls sync.WaitGroup
	results, places := make([]Out, len(items)), make(chan struct{}, limit)
	for i, item := range items {
		places <- struct{}{}
		calls.Go(func() {
			results[i] = do(item)
			<-places
		})
	}
	calls.Wait()
	return results
}

// Each is Map for work without a result.
func Each[T any](items []T, limit int, do func(T)) {
	Map(items, limit, func(item T) bool { do(item); return true })
}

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
