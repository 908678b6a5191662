package shared

import "sync"

// Runs let the callers that arrive during one run of some work share the next. Runs of one key never overlap.
// The zero value is ready for use.
type Runs[K comparable, V any] struct {
	mu sync.Mutex
	// last is the run that is waiting, or else under way.
	last map[K]*run[V]
}

type run[V any] struct {
	begun  bool
	done   chan struct{}
	result V
}

// Next returns the result of a run that began after the call.
func (r *Runs[K, V]) Next(key K, work func() V) V {
	r.mu.Lock()
	previous := r.last[key]
	if previous != nil && !previous.begun {
		r.mu.Unlock()
		<-previous.done
		return previous.result
	}
	own := &run[V]{done: make(chan struct{})}
	if r.last == nil {
		r.last = map[K]*run[V]{}
	}
	r.last[key] = own
	if previous != nil {
		r.mu.Unlock()
		<-previous.done
		r.mu.Lock()
	}
	own.begun = true
	r.mu.Unlock()

	own.result = work()
	r.mu.Lock()
	defer r.mu.Unlock()
	if close(own.done); r.last[key] == own {
		delete(r.last, key)
	}
	return own.result
}
