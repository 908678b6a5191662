package informer

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

// gatherTime lets requests that arrive together share a list.
const gatherTime = 25 * time.Millisecond

// reflector is a cache.Reflector's list, watch and store for the subscribers of one source.
type reflector struct {
	source
	// users is guarded by the lock of the Informers.
	users int
	stop  func()
	// wake says that a subscriber has a request.
	wake shared.Signal
	// retry belongs to the Reflector's list and watch, which take turns.
	retry retry

	// mu is held while handlers run, so that each hears one order.
	mu          sync.Mutex
	subscribers []*subscriber
	// version is where the watch is to go on from.
	version string
	session *session
	recent  []revision
	// fault is why the watch is down, if it is.
	fault error
}

// subscriber is a Subscription's place in the watch.
type subscriber struct {
	*Subscription
	// left is set once it has closed, and synced from the end of its list to the start of the next.
	left, synced bool
	broken       bool
	// ahead is a resourceVersion that it has reached before the watch, if any.
	ahead string
	// watched has the objects that the watch has brought during a reread, and is nil outside one.
	watched map[kube.Key]bool
}

// session is a run of requests that all ask for content, or all do not. Once it has ended, nothing that they bring is delivered.
type session struct {
	context.Context
	end     context.CancelFunc
	content bool
	// lost says that it ended because the watch cannot go on without a list for all.
	lost bool
}

// delivery is an event of the watch on its way through the Reflector.
type delivery struct {
	Event
	session *session
}

func (r *reflector) run(ctx context.Context) {
	reflector := cache.NewReflectorWithOptions(newListWatch(r.listForAll, r.follow), &item[delivery]{}, store{r},
		cache.ReflectorOptions{Name: r.resource.String()})
	// Its own Run would pause for up to 30 s between lists, and knows no Retry-After.
	for kube.Sleep(ctx, gatherTime) {
		_ = reflector.ListAndWatchWithContext(quiet(ctx)) // The subscribers have been told of any error.
	}
}

func (r *reflector) join(s *Subscription) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers = append(r.subscribers, &subscriber{Subscription: s})
	if s.wants().Content {
		r.needContent()
	}
	s.Relist()
}

func (r *reflector) leave(s *Subscription) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers = slices.DeleteFunc(r.subscribers, func(other *subscriber) bool {
		other.left = other.Subscription == s
		return other.left
	})
}

// needContent ends a session that brings only metadata. The caller holds the lock.
func (r *reflector) needContent() {
	if r.session != nil && !r.session.content {
		r.session.end()
	}
}

// begin starts a session for what the subscribers now want, and returns where its watch goes on from.
func (r *reflector) begin(ctx context.Context) (_ *session, version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = &session{content: slices.ContainsFunc(r.subscribers, func(s *subscriber) bool { return s.wants().Content })}
	r.session.Context, r.session.end = context.WithCancel(ctx)
	return r.session, r.version
}

// during calls deliver under the lock, and reports true, unless the session has ended.
func (r *reflector) during(s *session, deliver func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.Err() != nil {
		return false
	}
	deliver()
	return true
}

// listForAll is the Reflector's list. The objects stream to the subscribers, so it returns none.
func (r *reflector) listForAll(ctx context.Context) (*itemList, error) {
	s, _ := r.begin(ctx)
	defer s.end()
	version, err := r.listFor(s, true)
	if err != nil && s.Err() == nil {
		r.retry.wait(ctx, err)
	}
	return &itemList{ListMeta: metav1.ListMeta{ResourceVersion: version}}, err
}

// follow is the Reflector's watch. Beside it, subscribers get the lists that they ask for.
func (r *reflector) follow(ctx context.Context, send func(watch.EventType, runtime.Object)) {
	for lost := false; !lost && ctx.Err() == nil; {
		s, version := r.begin(ctx)
		stopServing := shared.Start(ctx, func(context.Context) { r.serveRequests(s) })
		emit := func(event Event) {
			send(watch.Modified, &item[delivery]{ObjectMeta: metav1.ObjectMeta{ResourceVersion: event.ResourceVersion}, value: delivery{event, s}})
		}
		r.watch(s, s.content, version, &r.retry, emit)
		// Once the Reflector takes this, it has delivered all before it.
		emit(Event{Type: Progress})
		r.during(s, func() { s.lost = true })
		s.end()
		stopServing()
		lost = s.lost
	}
}

// forward hands an event of the watch to each subscriber that it is news to. The caller holds the lock.
func (r *reflector) forward(event Event) {
	if event.ResourceVersion != "" {
		r.version = event.ResourceVersion
	}
	if event.Object != nil {
		r.recent = append(r.recent[max(0, len(r.recent)+1-maxRecent):], revision{event.Object.Key, event.ResourceVersion})
	}
	if event.Type == Broken || event.Type == Resumed {
		r.fault = event.Err
	}
	for _, s := range r.subscribers {
		switch {
		case event.Type == Broken:
			s.broken = true
			r.tell(s, event)
		case event.Type == Resumed:
			r.resume(s)
		case !s.synced || s.ahead != "" && !kube.Older(s.ahead, event.ResourceVersion):
			if event.Type == Deleted {
				r.tell(s, Event{Type: Missed, Object: event.Object})
			}
		case event.ResourceVersion != "":
			if s.ahead = ""; s.watched != nil && event.Object != nil {
				s.watched[event.Object.Key] = true
			}
			r.tell(s, event)
		}
	}
}

func (r *reflector) resume(s *subscriber) {
	switch {
	case !s.broken || !s.synced:
	case s.wants().Fresh:
		s.synced = false
		s.Relist()
	default:
		s.broken = false
		r.tell(s, Event{Type: Resumed})
	}
}

func (r *reflector) tell(s *subscriber, event Event) {
	if event.Resource = r.resource; !s.left {
		s.handle(event)
	}
}

// store is a cache.ReflectorStore that keeps nothing. Every event of the watch comes as an update.
type store struct{ *reflector }

func (s store) Update(object any) error {
	d := object.(*item[delivery]).value
	s.during(d.session, func() { s.forward(d.Event) })
	return nil
}

func (store) Add(any) error               { return nil }
func (store) Delete(any) error            { return nil }
func (store) Replace([]any, string) error { return nil }
func (store) Resync() error               { return nil }
