package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// gatherTime lets subscribers that arrive together share a list.
	gatherTime = 25 * time.Millisecond
	// maxWatchBackoff bounds how long a mended fault goes unnoticed.
	maxWatchBackoff = 3 * time.Second
	// steadyWatch is how long a watch must last to count as working.
	steadyWatch = time.Second
)

// informer is the list and watch loop of one resource.
type informer struct {
	informerKey
	client *Client
	stop   context.CancelFunc
	done   chan struct{}

	mu          sync.Mutex
	subscribers []*Subscription
	// interrupt ends the current watch; wanted says that a new list was asked for since the last began.
	interrupt context.CancelFunc
	wanted    bool

	// Only run's goroutine touches these.
	audience []*Subscription
	failures int
}

func (i *informer) join(s *Subscription) {
	i.mu.Lock()
	i.subscribers = append(i.subscribers, s)
	i.mu.Unlock()
	i.relist()
}

func (i *informer) leave(s *Subscription) (last bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.subscribers = slices.DeleteFunc(i.subscribers, func(other *Subscription) bool { return other == s })
	return len(i.subscribers) == 0
}

// relist lets a list that is under way finish, so that a stream of requests cannot starve everyone.
func (i *informer) relist() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.wanted = true
	if i.interrupt != nil {
		i.interrupt()
	}
}

func (i *informer) run(ctx context.Context) {
	defer close(i.done)
	for Sleep(ctx, gatherTime) {
		query := i.gather()
		i.emit(Event{Type: Listing})
		resourceVersion, err := i.client.List(ctx, i.resource, query, func(object *Object) error {
			i.emit(Event{Type: Changed, Object: object})
			return nil
		})
		if err != nil {
			i.fail(ctx, "list", err)
			continue
		}
		i.emit(Event{Type: Synced, ResourceVersion: resourceVersion})
		i.follow(ctx, query, resourceVersion)
	}
}

// gather fixes who hears the next list and the watch after it, and what they need.
func (i *informer) gather() Query {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.wanted = false
	i.audience = slices.Clone(i.subscribers)
	return Query{
		FieldSelector: i.fieldSelector,
		Content:       slices.ContainsFunc(i.audience, func(s *Subscription) bool { return s.want.Content }),
	}
}

// follow watches until a new list is needed.
func (i *informer) follow(ctx context.Context, query Query, resourceVersion string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	i.mu.Lock()
	i.interrupt = cancel
	if i.wanted {
		cancel()
	}
	i.mu.Unlock()

	broken := false
	opened := func() {
		switch {
		case !broken:
		case slices.ContainsFunc(i.audience, func(s *Subscription) bool { return s.want.Fresh }):
			cancel()
		default:
			broken = false
			i.emit(Event{Type: Resumed, ResourceVersion: resourceVersion})
		}
	}
	for ctx.Err() == nil {
		started := time.Now()
		err := i.client.watch(ctx, i.resource, query, resourceVersion, opened, func(event Event) {
			resourceVersion = event.ResourceVersion
			i.emit(event)
		})
		steady := time.Since(started) >= steadyWatch
		if steady {
			i.failures = 0
		}
		switch {
		case err == nil && steady:
		case err == nil:
			i.pause(ctx, nil)
		case historyLost(err):
			if i.failures > 0 {
				i.fail(ctx, "watch", err)
			} else {
				i.failures++
			}
			return
		default:
			broken = true
			i.fail(ctx, "watch", err)
			if apierrors.IsNotFound(err) {
				return
			}
		}
	}
}

// historyLost reports whether the server cannot continue from the resourceVersion it was given.
func historyLost(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

func (i *informer) fail(ctx context.Context, verb string, err error) {
	if ctx.Err() != nil {
		return
	}
	i.emit(Event{Type: Broken, Err: fmt.Errorf("cannot %s %s: %w", verb, i.resource, WithCure(err))})
	i.pause(ctx, err)
}

func (i *informer) pause(ctx context.Context, err error) {
	i.failures++
	Sleep(ctx, Backoff(i.failures, maxWatchBackoff, err))
}

func (i *informer) emit(event Event) {
	event.Resource = i.resource
	for _, subscriber := range i.audience {
		subscriber.deliver(event)
	}
}
