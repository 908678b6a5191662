package kube

import (
	"context"
	"sync"
)

// EventType says what an informer has to tell.
type EventType int

// A subscriber first gets Listing, a Changed for each object, and Synced; then what the watch brings.
// Listing can come again at any time, also before Synced. Broken can come at any time, also first.
const (
	// Listing starts a full list. The view is incomplete until Synced.
	Listing EventType = iota
	// Changed carries an object that was listed, created or updated. Its UID may be a new one.
	Changed
	// Deleted carries the last state of an object that is gone.
	Deleted
	// Synced ends a list: whatever was not Changed since Listing is gone.
	Synced
	// Progress says that the view is current up to a resourceVersion.
	Progress
	// Broken says that the view is stale until the next Resumed or Synced.
	Broken
	// Resumed says that the watch goes on from where it broke. What it missed is still to come.
	Resumed
)

// Event is one step of an informer's view.
type Event struct {
	Type     EventType
	Resource Resource
	// Object is set for Changed and Deleted.
	Object *Object
	// ResourceVersion is what the view has reached with this event. It is empty within a list.
	ResourceVersion string
	// Err is set for Broken.
	Err error
}

// Want says what a subscriber needs to see.
type Want struct {
	// Content asks for whole objects. A subscriber that does not ask may get them all the same.
	Content bool
	// FieldSelector narrows the objects. Only subscribers with the same one share an informer.
	FieldSelector string
	// Fresh asks for a new list in place of Resumed. It is for a subscriber that acts on one object
	// because of another, which no precondition covers.
	Fresh bool
}

// Informers runs one list and watch for each resource, shared by its subscribers. It stores no
// objects: each subscriber reduces them to the facts it needs, and asks for a new list when it needs others.
type Informers struct {
	client *Client

	mu      sync.Mutex
	running map[informerKey]*informer
}

type informerKey struct {
	resource      Resource
	fieldSelector string
}

// Subscription is one subscriber's share of an informer.
type Subscription struct {
	informers *Informers
	informer  *informer
	want      Want

	mu     sync.Mutex // Held during a call, so that Close can wait for it.
	handle func(Event)
}

// Subscribe calls handle with the events of resource, one at a time, until the subscription is
// closed. A slow handler delays the others of that resource. Joining makes the informer list again.
func (i *Informers) Subscribe(resource Resource, want Want, handle func(Event)) *Subscription {
	i.mu.Lock()
	defer i.mu.Unlock()
	key := informerKey{resource, want.FieldSelector}
	shared, exists := i.running[key]
	if !exists {
		shared = &informer{informerKey: key, client: i.client, done: make(chan struct{})}
		i.running[key] = shared
	}
	subscription := &Subscription{informers: i, informer: shared, want: want, handle: handle}
	shared.join(subscription)
	if !exists {
		var ctx context.Context
		ctx, shared.stop = context.WithCancel(context.Background())
		go shared.run(ctx)
	}
	return subscription
}

// Relist asks for a new list soon. Requests close together share one. A handler may call it.
func (s *Subscription) Relist() { s.informer.relist() }

// Close ends the subscription, and the informer with its last one. No call is under way once it has
// returned, so it must not be called from the handler, or under a lock that the handler takes.
func (s *Subscription) Close() {
	s.mu.Lock()
	closed := s.handle == nil
	s.handle = nil
	s.mu.Unlock()
	if closed {
		return
	}

	s.informers.mu.Lock()
	last := s.informer.leave(s)
	if last {
		delete(s.informers.running, s.informer.informerKey)
	}
	s.informers.mu.Unlock()
	if last {
		s.informer.stop()
		<-s.informer.done
	}
}

func (s *Subscription) deliver(event Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handle != nil {
		s.handle(event)
	}
}
