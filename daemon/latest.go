package daemon

import (
	"context"
	"slices"
	"sync"
)

type latest[T any] struct {
	mu        sync.Mutex
	value     T
	followers []chan T
}

func (l *latest[T]) current() T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = value
	for _, follower := range l.followers {
		select {
		case <-follower:
		default:
		}
		follower <- value
	}
}

// follow gives the current value and then each new one, skipping those that a slow reader missed.
// The channel is closed when ctx ends.
func (l *latest[T]) follow(ctx context.Context) <-chan T {
	l.mu.Lock()
	defer l.mu.Unlock()
	follower := make(chan T, 1)
	follower <- l.value
	l.followers = append(l.followers, follower)
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.followers = slices.DeleteFunc(l.followers, func(other chan T) bool { return other == follower })
		close(follower)
	})
	return follower
}
