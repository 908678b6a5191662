// Package shared has the few generic tools that many packages use, most of them to start, wake and share work.
package shared

import (
	"context"
	"slices"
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

// Partition returns the items that pass a test, and the others.
func Partition[T any](items []T, test func(T) bool) (passed, rest []T) {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) }), slices.DeleteFunc(slices.Clone(items), test)
}

// Rest is how long to wait before a pass over many objects is repeated, so that it takes a fiftieth of the time.
// It is bounded, since the process may only have stood still.
func Rest(took time.Duration) time.Duration { return min(50*took, 30*time.Second) }

// Ranked adds an item to a sorted list of at most keep items, if it belongs there.
func Ranked[T any](list []T, item T, keep int, compare func(a, b T) int) []T {
	if len(list) == keep && compare(item, list[keep-1]) >= 0 {
		return list
	}
	i, _ := slices.BinarySearchFunc(list, item, compare)
	return slices.Insert(list[:min(len(list), keep-1)], i, item)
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
