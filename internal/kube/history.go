package kube

import (
	"context"
	"sync"
	"time"
)

// sameRestore is how long further signs of a restore are put down to the last one.
const sameRestore = 30 * time.Second

// History is a server's run of rising resourceVersions, which a restore of its etcd ends. The zero value is ready for use.
type History struct {
	mu         sync.Mutex
	current    context.Context
	end        context.CancelFunc
	restoredAt time.Time
}

// Current returns a context that ends at the next restore. What was learnt under it may then be untrue.
func (h *History) Current() context.Context {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current == nil {
		h.current, h.end = context.WithCancel(context.Background())
	}
	return h.current
}

// OnRestore calls react after each restore, until ctx ends.
func (h *History) OnRestore(ctx context.Context, react func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.Current().Done():
			react()
		}
	}
}

// Restored is called by whoever sees a resourceVersion go backwards. It does not block.
func (h *History) Restored() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current != nil && time.Since(h.restoredAt) > sameRestore {
		h.end()
		h.current, h.restoredAt = nil, time.Now()
	}
}
