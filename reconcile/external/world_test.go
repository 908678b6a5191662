package external_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/reconcile/external"
)

const (
	grace  = 10 * time.Minute
	every  = 5 * time.Minute
	delay  = 30 * time.Second
	marked = `{"version":1,"cluster":"ours"}`
)

// world is a store and a cluster in memory. Tests run in a synctest bubble, so
// its hours pass at once, and a sleep ends only when the runner is at rest.
type world struct {
	t      *testing.T
	runner *external.Runner

	mu       sync.Mutex
	identity string
	owners   map[string]string // UID by name
	items    map[string]external.Item
	marker   []byte
	calls    []string
	// hooks run, unlocked, after the call of that name has taken its answer. An error fails it.
	hooks map[string]func() error
}

// inWorld runs a test with a provider that can only list, and with one that can also find.
func inWorld(t *testing.T, test func(*testing.T, *world, external.Provider)) {
	for name, provider := range map[string]func(*world) external.Provider{
		"list": func(w *world) external.Provider { return store{w} },
		"find": func(w *world) external.Provider { return finder{store{w}} },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{
					t: t, identity: "ours", marker: []byte(marked),
					owners: map[string]string{}, items: map[string]external.Item{}, hooks: map[string]func() error{},
				}
				test(t, w, provider(w))
			})
		})
	}
}

func defaults() external.Options {
	return external.Options{Grace: grace, Every: every, StartupDelay: delay, Log: slog.New(slog.DiscardHandler)}
}

func (w *world) newRunner(p external.Provider, opts external.Options) *external.Runner {
	r, err := external.NewRunner(p, cluster{w}, opts)
	if err != nil {
		w.t.Fatal(err)
	}
	return r
}

func (w *world) start(p external.Provider, opts external.Options) (stop func()) {
	r := w.newRunner(p, opts)
	w.runner = r
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { _ = r.Run(ctx) })
	stop = func() { cancel(); wg.Wait() }
	w.t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func (w *world) change(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) hook(call string, f func() error) { w.change(func() { w.hooks[call] = f }) }

func (w *world) call(name string, effect func()) error {
	var hook func() error
	w.change(func() { w.calls, hook = append(w.calls, name), w.hooks[name] })
	if hook != nil {
		if err := hook(); err != nil {
			return err
		}
	}
	w.change(effect)
	return nil
}

func (w *world) count(prefix string) (n int) {
	w.change(func() {
		for _, call := range w.calls {
			if strings.HasPrefix(call, prefix) {
				n++
			}
		}
	})
	return n
}

func names(prefix string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("%s-%d", prefix, i))
	}
	return all
}

func owner(name, uid string) external.Owner {
	return external.Owner{Namespace: "ns", Name: name, UID: uid}
}

func (w *world) put(id string, o external.Owner) {
	w.change(func() { w.items[id] = external.Item{ID: id, Owner: o} })
}

func (w *world) orphans(names ...string) {
	for _, name := range names {
		w.put(name, owner(name, ""))
	}
}

func (w *world) owned(names ...string) {
	w.orphans(names...)
	for _, name := range names {
		w.change(func() { w.owners[name] = "uid-" + name })
	}
}

// create and remove are seen by the watch.
func (w *world) create(name, uid string) {
	w.change(func() { w.owners[name] = uid })
	w.runner.OwnerSeen(owner(name, uid))
}

func (w *world) remove(names ...string) {
	for _, name := range names {
		var uid string
		w.change(func() { uid = w.owners[name]; delete(w.owners, name) })
		w.runner.OwnerDeleted(owner(name, uid))
	}
}

func (w *world) after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) expect(want ...string) {
	w.t.Helper()
	var got []string
	w.change(func() { got = slices.Sorted(maps.Keys(w.items)) })
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		w.t.Fatalf("the store has %q, want %q; status %+v", got, want, w.status())
	}
}

func (w *world) status() external.Status {
	if w.runner == nil {
		return external.Status{}
	}
	return w.runner.Status()
}

func (w *world) expectHalt(want string) {
	w.t.Helper()
	if got := w.status().Halted; (got == "") != (want == "") || !strings.Contains(got, want) {
		w.t.Fatalf("the halt is %q, want %q", got, want)
	}
}

type store struct{ *world }

func (s store) List(_ context.Context, found func(external.Item)) error {
	var items []external.Item
	s.change(func() { items = slices.Collect(maps.Values(s.items)) })
	for _, item := range items {
		found(item)
	}
	return s.call("list items", func() {})
}

func (s store) Delete(_ context.Context, item external.Item) error {
	return s.call("delete "+item.ID, func() { delete(s.items, item.ID) })
}

func (s store) ReadMarker(context.Context) (data []byte, err error) {
	err = s.call("read marker", func() { data = s.marker })
	return data, err
}

func (s store) WriteMarker(_ context.Context, data []byte) error {
	return s.call("write marker", func() { s.marker = data })
}

func (store) MarkerLocation() string { return "the shelf" }

type finder struct{ store }

func (f finder) Find(_ context.Context, o external.Owner) (items []external.Item, err error) {
	err = f.call("find", func() {
		for _, item := range f.items {
			if item.Owner.Name == o.Name {
				items = append(items, item)
			}
		}
	})
	return items, err
}

type ensurer struct{ store }

func (e ensurer) Ensure(_ context.Context, o external.Owner) error {
	return e.call("ensure "+o.Name, func() { e.items[o.Name] = external.Item{ID: o.Name, Owner: owner(o.Name, "")} })
}

type cluster struct{ *world }

func (c cluster) Identity(context.Context) (identity string, err error) {
	err = c.call("identity", func() { identity = c.identity })
	return identity, err
}

func (c cluster) List(_ context.Context, found func(external.Owner)) error {
	var owners map[string]string
	c.change(func() { owners = maps.Clone(c.owners) })
	if err := c.call("list owners", func() {}); err != nil {
		return err
	}
	for name, uid := range owners {
		found(owner(name, uid))
	}
	return nil
}

func (c cluster) Get(_ context.Context, _, name string) (o external.Owner, exists bool, err error) {
	err = c.call("get", func() { o.UID, exists = c.owners[name] })
	return owner(name, o.UID), exists, err
}
