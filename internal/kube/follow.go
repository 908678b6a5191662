package kube

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ResolveInterval is how often a kind that cannot be found is looked for again.
const ResolveInterval = 2 * time.Second

// Following is a subscription to a kind that may come and go.
type Following struct {
	cancel context.CancelFunc
	done   chan struct{}

	mu           sync.Mutex
	subscription *Subscription
}

// Follow is Subscribe by apiVersion and kind. While the kind is absent or its group does not answer,
// handle gets Broken (see IsKindMissing) and no informer runs. It ends with ctx, or on Close.
func (e *Endpoint) Follow(ctx context.Context, apiVersion, kind string, want Want, handle func(Event)) *Following {
	ctx, cancel := context.WithCancel(ctx)
	f := &Following{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		for {
			resource, err := e.Discovery.Resolve(ctx, apiVersion, kind)
			if err == nil {
				f.whileServed(ctx, e.Informers, resource, want, handle)
			} else if ctx.Err() == nil {
				handle(Event{Type: Broken, Err: err})
			}
			if !Sleep(ctx, ResolveInterval) {
				return
			}
		}
	}()
	return f
}

func (f *Following) whileServed(ctx context.Context, informers *Informers, resource Resource, want Want, handle func(Event)) {
	ctx, removed := context.WithCancel(ctx)
	defer removed()
	f.mu.Lock()
	subscription := informers.Subscribe(resource, want, func(event Event) {
		handle(event)
		if apierrors.IsNotFound(event.Err) {
			removed()
		}
	})
	f.subscription = subscription
	f.mu.Unlock()
	<-ctx.Done()
	subscription.Close()
}

// Relist asks for a new list soon. A handler may call it.
func (f *Following) Relist() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscription != nil {
		f.subscription.Relist()
	}
}

// Close stops following, under the same terms as Subscription.Close.
func (f *Following) Close() {
	f.cancel()
	<-f.done
}
