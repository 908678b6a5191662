package directory

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stallTimeout is how long a file system may take over one entry.
	stallTimeout = time.Minute
	// stopTimeout is how long work may take to return once its context has ended.
	stopTimeout = 2 * time.Second
	// maxHung bounds the threads that a dead mount can hold.
	maxHung = 8
)

var errHung = errors.New("the file system does not answer; check its mount")

// hangs lets a caller go on when the file system hangs, which nothing can interrupt. The zero value is ready for use.
type hangs struct {
	mu sync.Mutex
	// hung are the paths whose work was given up and has yet to return.
	hung map[string]bool
}

type progressKey struct{}

// advance reports progress to bounded, and returns an error if the work is to stop.
func advance(ctx context.Context) error {
	if progressed, ok := ctx.Value(progressKey{}).(*atomic.Bool); ok {
		progressed.Store(true)
	}
	return ctx.Err()
}

// bounded does work on a path, for as long as that makes progress. Work that it gives up finds its context ended.
func bounded[T any](ctx context.Context, h *hangs, path string, work func(context.Context) (T, error)) (none T, _ error) {
	if h.blocks(path) {
		return none, fmt.Errorf("%s: %w", path, errHung)
	}
	var (
		progressed atomic.Bool
		result     T
		err        error
	)
	ctx, cancel := context.WithCancel(context.WithValue(ctx, progressKey{}, &progressed))
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work(ctx)
	}()
	for stopping, wait := ctx.Done(), stallTimeout; ; {
		select {
		case <-done:
			return result, err
		case <-stopping:
			stopping, wait = nil, stopTimeout
		case <-time.After(wait):
			if !progressed.Swap(false) {
				h.until(done, path)
				return none, fmt.Errorf("%s: %w", path, errHung)
			}
		}
	}
}

func (h *hangs) blocks(path string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.hung[path] || len(h.hung) >= maxHung
}

// until counts a path as hung until done is closed.
func (h *hangs) until(done <-chan struct{}, path string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.hung == nil {
		h.hung = map[string]bool{}
	}
	h.hung[path] = true
	go func() {
		<-done
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.hung, path)
	}()
}

// run is bounded for work that has no result.
func (h *hangs) run(ctx context.Context, path string, work func(context.Context) error) error {
	_, err := bounded(ctx, h, path, func(ctx context.Context) (struct{}, error) { return struct{}{}, work(ctx) })
	return err
}
