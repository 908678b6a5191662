package informer

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

// Cache keeps a value for each object of a small kind, while anyone watches it. It keeps what it has
// through a fault, and is current again only after a new list. A kind that is not served has no objects.
type Cache[T any] struct {
	source
	discovery   *kube.Discovery
	reduce      func(*kube.Object) T
	whenMissing func(error) error

	state  atomic.Pointer[cacheState]
	relist atomic.Pointer[context.CancelFunc]

	// starting orders the first Watch and the last stop. Listeners come and go only under it.
	starting sync.Mutex
	stop     func()

	// mu is held while listeners run, so that each hears one order.
	mu        sync.Mutex
	listeners Listeners[Change[T]]
	version   string
}

// cacheState is replaced, never changed.
type cacheState struct {
	store    cache.Store
	stale    error
	listedAt time.Time
}

// Change is news of a Cache: of one object, or of all. The Cache itself may already be further on.
type Change[T any] struct {
	// Old is nil for an object that is new, and New for one that is gone.
	Key      kube.Key
	Old, New *T

	// All is set in place of those when anything may have changed: after a list, and when Stale has.
	All iter.Seq2[kube.Key, T]
	// Stale is as Cache.Stale, and ListedAt is when the last complete list began.
	Stale    error
	ListedAt time.Time

	// ResourceVersion is what the listener has reached with this change.
	ResourceVersion string
}

func NewCache[T any](i *Informers, resource kube.Resource, query kube.Query, reduce func(*kube.Object) T) *Cache[T] {
	c := &Cache[T]{source: source{client: i.client, resource: resource, query: query}, discovery: i.discovery, reduce: reduce}
	c.state.Store(emptyCache(kube.ErrStarting))
	return c
}

func emptyCache(stale error) *cacheState {
	return &cacheState{store: cache.NewStore(cache.MetaNamespaceKeyFunc), stale: stale}
}

// storeKey includes the workspace, without which keys collide on kcp.
func storeKey(key kube.Key) string { return key.Workspace + "|" + key.Namespace + "|" + key.Name }

// Get returns an object's value as last seen, however stale.
func (c *Cache[T]) Get(key kube.Key) (value T, found bool) {
	stored, found, _ := c.state.Load().store.GetByKey(storeKey(key)) // A store in memory never fails.
	if found {
		value = stored.(*item[T]).value
	}
	return value, found
}

// Current is Get, but finds nothing while the cache is stale.
func (c *Cache[T]) Current(key kube.Key) (value T, found bool) {
	if c.Stale() != nil {
		return value, false
	}
	return c.Get(key)
}

// All passes over every object's value as last seen, in no order.
func (c *Cache[T]) All() iter.Seq2[kube.Key, T] {
	return func(yield func(kube.Key, T) bool) {
		for _, stored := range c.state.Load().store.List() {
			if one := stored.(*item[T]); !yield(one.key, one.value) {
				return
			}
		}
	}
}

// Stale says why the cache cannot be relied on, or is nil. While a list is awaited it is kube.ErrStarting.
func (c *Cache[T]) Stale() error { return c.state.Load().stale }

// Watch keeps the cache running, and calls listen for each change, until stop is called. The first call
// comes at once, and has All. Listeners may read the cache, and must not call Watch or stop.
func (c *Cache[T]) Watch(listen func(Change[T])) (stop func()) {
	c.starting.Lock()
	defer c.starting.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	remove := c.listeners.Add(listen)
	if len(c.listeners.all) == 1 {
		c.stop = shared.Start(context.Background(), c.run)
	}
	listen(c.everything())
	return sync.OnceFunc(func() {
		c.starting.Lock()
		defer c.starting.Unlock()
		remove()
		if len(c.listeners.all) == 0 {
			c.stop()
			c.publish(emptyCache(kube.ErrStarting), "")
		}
	})
}

// Relist asks for a list that begins after now. The cache stays current meanwhile. A listener may call it.
func (c *Cache[T]) Relist() {
	if cancel := c.relist.Load(); cancel != nil {
		(*cancel)()
	}
}

// Load fills the cache by one list, for a command that does not watch. It returns what All would bring a listener.
func (c *Cache[T]) Load(ctx context.Context) Change[T] {
	if list, listedAt := c.fetch(ctx); list != nil {
		state := emptyCache(nil)
		for _, one := range list.Items {
			_ = state.store.Add(one) // A store in memory never fails.
		}
		state.listedAt = listedAt
		c.publish(state, list.ResourceVersion)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.everything()
}

func (c *Cache[T]) run(ctx context.Context) {
	var retry retry
	for ctx.Err() == nil {
		wanted, cancel := context.WithCancel(ctx)
		c.relist.Store(&cancel)
		if list, listedAt := c.fetch(ctx); list != nil {
			c.follow(ctx, wanted, list, listedAt, &retry)
		} else {
			retry.wait(ctx, c.Stale())
		}
		cancel()
	}
}

// fetch lists the objects, and slims each as it arrives. If it cannot, it makes the cache stale and returns nil.
func (c *Cache[T]) fetch(ctx context.Context) (_ *itemList, began time.Time) {
	list, began := &itemList{}, time.Now()
	var err error
	list.ResourceVersion, err = c.list(ctx, "", c.query.Content, func(object *kube.Object) {
		list.Items = append(list.Items, c.wrap(object))
	})
	if err == nil {
		return list, began
	}
	if apierrors.IsNotFound(err) {
		if _, missing := c.discovery.Resolve(ctx, c.resource.APIVersion(), c.resource.Kind); kube.IsKindMissing(missing) {
			if c.whenMissing != nil {
				missing = c.whenMissing(err)
			}
			c.publish(emptyCache(missing), "")
			return nil, began
		}
	}
	if ctx.Err() == nil {
		c.markStale(err)
	}
	return nil, began
}

func (c *Cache[T]) wrap(object *kube.Object) *item[T] {
	return &item[T]{
		ObjectMeta: metav1.ObjectMeta{Name: storeKey(object.Key), ResourceVersion: object.ResourceVersion},
		key:        object.Key, value: c.reduce(object),
	}
}

// follow runs an informer from a list, until wanted ends or another list is needed. Each list has its
// own informer, since one that lists again first pauses for up to 30 s, and does not say when it has caught up.
func (c *Cache[T]) follow(ctx, wanted context.Context, list *itemList, listedAt time.Time, retry *retry) {
	watching, relist := context.WithCancel(wanted)
	defer relist()
	version, published := list.ResourceVersion, make(chan struct{})
	informer := cache.NewSharedIndexInformer(newListWatch(
		func(context.Context) (*itemList, error) { return list, nil },
		func(stopped context.Context, send func(watch.EventType, runtime.Object)) {
			select {
			case <-published:
				list.Items = nil
				c.forward(watching, version, retry, send)
			case <-stopped.Done():
			}
			relist()
			<-stopped.Done()
		},
	), &item[T]{}, 0, cache.Indexers{})
	handler, _ := informer.AddEventHandler(c.handler()) // Only an informer that has stopped refuses one.
	defer shared.Start(context.Background(), func(ctx context.Context) { informer.RunWithContext(quiet(ctx)) })()
	select {
	case <-handler.HasSyncedChecker().Done():
		c.publish(&cacheState{store: informer.GetStore(), listedAt: listedAt}, version)
		close(published)
	case <-ctx.Done():
	}
	<-watching.Done()
}

// forward sends what the watch brings, until a new list is needed.
func (c *Cache[T]) forward(ctx context.Context, version string, retry *retry, send func(watch.EventType, runtime.Object)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.watch(ctx, c.query.Content, version, retry, func(event Event) {
		switch event.Type {
		case Changed:
			send(watch.Modified, c.wrap(event.Object))
		case Deleted:
			send(watch.Deleted, c.wrap(event.Object))
		case Broken:
			c.markStale(event.Err)
		case Resumed:
			// A watch does not say when it has brought all that it missed.
			if c.Stale() != nil {
				cancel()
			}
		}
	})
	if ctx.Err() == nil && c.Stale() == nil {
		c.markStale(kube.ErrStarting)
	}
}

func (c *Cache[T]) handler() cache.ResourceEventHandler {
	notify := func(last any, before, after *T) {
		one := last.(*item[T])
		c.mu.Lock()
		defer c.mu.Unlock()
		c.version = one.ResourceVersion
		c.listeners.Tell(Change[T]{Key: one.key, Old: before, New: after, ResourceVersion: c.version})
	}
	value := func(object any) *T { return &object.(*item[T]).value }
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, listed bool) {
			if !listed {
				notify(object, nil, value(object))
			}
		},
		UpdateFunc: func(before, after any) { notify(after, value(before), value(after)) },
		// The informer never lists again, so it has no deletion of unknown state.
		DeleteFunc: func(object any) { notify(object, value(object), nil) },
	}
}

func (c *Cache[T]) markStale(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := *c.state.Load()
	state.stale = err
	c.state.Store(&state)
	c.listeners.Tell(c.everything())
}

func (c *Cache[T]) publish(state *cacheState, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Store(state)
	c.version = version
	c.listeners.Tell(c.everything())
}

func (c *Cache[T]) everything() Change[T] {
	state := c.state.Load()
	return Change[T]{All: c.All(), Stale: state.stale, ListedAt: state.listedAt, ResourceVersion: c.version}
}

// Listeners hear news one at a time, and in one order. The zero value is ready for use.
type Listeners[T any] struct {
	mu  sync.Mutex
	all []*func(T)
}

// Add has listen called until remove has returned. A listener must call neither.
func (l *Listeners[T]) Add(listen func(T)) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, &listen)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.all = slices.DeleteFunc(l.all, func(other *func(T)) bool { return other == &listen })
	}
}

func (l *Listeners[T]) Tell(news T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, listen := range l.all {
		(*listen)(news)
	}
}
