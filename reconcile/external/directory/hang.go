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
	// paths are those whose work was given up and has yet to return.
	paths sync.Map
	count atomic.Int32
}

type progressKey struct{}

// advance reports progress to run, and returns an error if the work is to stop.
func advance(ctx context.Context) error {
	if progressed, ok := ctx.Value(progressKey{}).(*atomic.Bool); ok {
		progressed.Store(true)
	}
	return ctx.Err()
}

// run does work on a path, for as long as that makes progress. Work that it gives up finds its context ended,
// and may still write its results: so read those only after a success.
func (h *hangs) run(ctx context.Context, path string, work func(context.Context) error) error {
	if _, hung := h.paths.Load(path); hung || h.count.Load() >= maxHung {
		return fmt.Errorf("%s: %w", path, errHung)
	}
	var progressed atomic.Bool
	ctx, cancel := context.WithCancel(context.WithValue(ctx, progressKey{}, &progressed))
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	for stopping, wait := ctx.Done(), stallTimeout; ; {
		select {
		case err := <-done:
			return err
		case <-stopping:
			stopping, wait = nil, stopTimeout
		case <-time.After(wait):
			if progressed.Swap(false) {
				continue
			}
			h.paths.Store(path, true)
			h.count.Add(1)
			go func() {
				<-done
				h.paths.Delete(path)
				h.count.Add(-1)
			}()
			return fmt.Errorf("%s: %w", path, errHung)
		}
	}
}
