package informer

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

type Want struct {
	// Content asks for whole objects. A subscriber that does not ask may get them all the same.
	Content bool
	// FieldSelector narrows the objects. Only subscribers with the same one share a Reflector.
	FieldSelector string
	// Fresh asks for a new list in place of Resumed. It is for a subscriber that acts on one object
	// because of another, which no precondition covers.
	Fresh bool
}

// Subscription is one subscriber's share of a Reflector. A list that it needs is its own: the others
// go on hearing the watch meanwhile.
type Subscription struct {
	// Close ends the subscription. No call is under way once it has returned, so it must not be
	// called from a handler, or under a lock that one takes.
	Close  func()
	handle func(Event)

	mu        sync.Mutex
	want      Want
	reflector *reflector
	// wantsList and wantsReread are the requests that have not been taken up.
	wantsList   bool
	wantsReread Scope
}

// Subscribe calls handle with the events of a resource, one at a time, until the subscription is
// closed. A slow handler delays the others of that resource.
func (i *Informers) Subscribe(resource kube.Resource, want Want, handle func(Event)) *Subscription {
	s := &Subscription{handle: handle, want: want}
	s.Close = sync.OnceFunc(i.attach(s, resource))
	return s
}

// Follow is Subscribe for a kind that may come and go. While it is absent or its group does not answer,
// handle gets Broken (see kube.IsKindMissing) and no Reflector runs.
func (i *Informers) Follow(apiVersion, kind string, want Want, handle func(Event)) *Subscription {
	var removed context.CancelFunc
	s := &Subscription{want: want, handle: func(event Event) {
		if handle(event); apierrors.IsNotFound(event.Err) {
			removed()
		}
	}}
	s.Close = shared.Start(context.Background(), func(ctx context.Context) {
		for ; ctx.Err() == nil; kube.Sleep(ctx, kube.ResolveInterval) {
			resource, err := i.discovery.Resolve(ctx, apiVersion, kind)
			if err != nil {
				if ctx.Err() == nil {
					handle(Event{Type: Broken, Err: err})
				}
				continue
			}
			served, cancel := context.WithCancel(ctx)
			removed = cancel
			detach := i.attach(s, resource)
			<-served.Done()
			detach()
		}
	})
	return s
}

func (i *Informers) attach(s *Subscription, resource kube.Resource) (detach func()) {
	r, release := i.acquire(source{i.client, resource, kube.Query{FieldSelector: s.wants().FieldSelector}, true})
	s.update(func() { s.reflector = r })
	r.join(s)
	return func() {
		r.leave(s)
		release()
	}
}

// Relist asks for a full list, during which this subscriber hears nothing of the watch. A handler may call it.
func (s *Subscription) Relist() { s.update(func() { s.wantsList = true }) }

// Reread asks to be shown the objects of a scope again, while the watch goes on. It is for a subscriber
// that needs other facts about them. A Listing that comes first stands in for it. A handler may call it.
func (s *Subscription) Reread(scope Scope) {
	s.update(func() { s.wantsReread = s.wantsReread.With(scope) })
}

// SetWant changes Content and Fresh. Every event after it has returned is as wanted.
// It must not be called from a handler, or under a lock that one takes.
func (s *Subscription) SetWant(want Want) {
	if r := s.update(func() { s.want.Content, s.want.Fresh = want.Content, want.Fresh }); r != nil && want.Content {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.needContent()
	}
}

// update changes the requests, and tells the reflector, which it returns if there is one.
func (s *Subscription) update(change func()) *reflector {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(); s.reflector != nil {
		s.reflector.wake.Raise()
	}
	return s.reflector
}

func (s *Subscription) wants() Want {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.want
}

// takeList reports whether a list is wanted or forced. It then stands in for all requests so far.
func (s *Subscription) takeList(forced bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !forced && !s.wantsList {
		return false
	}
	s.wantsList, s.wantsReread = false, Scope{}
	return true
}

func (s *Subscription) takeReread() (scope Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	scope, s.wantsReread = s.wantsReread, Scope{}
	return scope
}
