package daemon

import (
	"context"
	"slices"
	"sync"
)

// latest is a value that is replaced from time to time.
type latest[T comparable] struct {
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

// registry is what is running now, for snapshots to go through.
type registry[T comparable] struct {
	mu   sync.Mutex
	list []T
}

func (r *registry[T]) add(member T) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list = append(r.list, member)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.list = slices.DeleteFunc(r.list, func(other T) bool { return other == member })
	}
}

func (r *registry[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.list)
}
