package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
)

// Control follows the stored State for one process, and says which rules may delete.
//
// While the state cannot be read, or is damaged, none may: it could hold a pause or a halt. A process that
// is refused the right to it does without, and keeps its halts in memory.
type Control struct {
	Commands
	log   *slog.Logger
	store Store
	cache *informer.Cache[stored]
	// reported wakes Record.
	reported chan struct{}

	view   atomic.Pointer[view]
	logged logonce.States

	mu        sync.Mutex
	listeners map[chan<- struct{}]bool
	// wanted is when a list was last asked for, and listed when the last one began.
	wanted, listed time.Time
	pauseEnds      *time.Timer
	brakes         map[*Brake]bool
	tenancies      Tenancies
	// recording is true while this process writes the state, and unwritten says why that last failed.
	recording bool
	unwritten error
}

// stored is the ConfigMap as it was read.
type stored struct {
	state   *State
	damaged error
}

// view is what is known of the state. It is replaced, never changed.
type view struct {
	// State is the last good one, also after its ConfigMap is gone: deleting that ends no pause and no halt.
	*State
	exists bool
	// unknown says why the State cannot be relied on, and withheld why the process does without.
	unknown, withheld error
	// wasDamaged means that halts may have been lost.
	wasDamaged bool
	// first is the State that this term of leadership began with. What has since passed on one cluster says nothing of another.
	first *State
}

// NewControl returns a Control without a store. Nothing pauses it, and its halts end with the process.
func NewControl(commands Commands, log *slog.Logger) *Control {
	c := &Control{Commands: commands, log: log, reported: make(chan struct{}, 1), listeners: map[chan<- struct{}]bool{}, brakes: map[*Brake]bool{}}
	c.view.Store(&view{State: &State{}, withheld: errors.New("there is no cluster to hold the state; give --kubeconfig")})
	return c
}

// Follow keeps up with a store until stop is called. Call it before the Control is used.
func (c *Control) Follow(store Store, informers *informer.Informers) (stop func()) {
	query := kube.Query{Namespace: store.Namespace, FieldSelector: "metadata.name=" + store.key().Name, Content: true}
	c.store = store
	c.cache = informer.NewCache(informers, ConfigMaps, query, func(o *kube.Object) stored {
		_, state, err := store.parse(o)
		return stored{state, err}
	})
	c.view.Store(&view{State: &State{}, unknown: kube.ErrStarting})
	stopWatching := c.cache.Watch(func(change informer.Change[stored]) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if change.All != nil {
			c.listed = change.ListedAt
		}
		c.look()
	})
	ctx, cancel := context.WithCancel(context.Background())
	var confirming sync.WaitGroup
	confirming.Go(func() { c.confirmRefusals(ctx, query) })
	return func() {
		cancel()
		confirming.Wait()
		stopWatching()
	}
}

// Refresh stops all deletion until the state has been read again. A new leader needs the last one's halts,
// and its watch may lag.
func (c *Control) Refresh() {
	if c.cache == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	v := *c.view.Load()
	v.first, c.wanted = nil, time.Now()
	c.view.Store(&v)
	c.cache.Relist()
	c.look()
}

// look makes a new view of the cache. The caller holds the lock.
func (c *Control) look() {
	v := *c.view.Load()
	stale := c.cache.Stale()
	if stale == nil && c.listed.Before(c.wanted) {
		stale = kube.ErrStarting
	}
	switch found, exists := c.cache.Get(c.store.key()); {
	case stale != nil && v.withheld != nil: // A fault of the server is no news of the right.
	case apierrors.IsForbidden(stale):
		v.unknown = kube.ErrStarting // See confirmRefusals.
	case stale != nil:
		v.unknown = fmt.Errorf("the state in ConfigMap %s is not known, so nothing is deleted: %w", c.store, stale)
	default:
		v.exists, v.unknown, v.withheld = exists, found.damaged, nil
		v.wasDamaged = v.wasDamaged || found.damaged != nil
		if found.state != nil {
			v.State = found.state
		}
		if v.first == nil && v.unknown == nil {
			v.first = v.State
		}
	}
	c.view.Store(&v)
	c.logAccess(&v)
	c.followPauses()
}

func (c *Control) logAccess(v *view) {
	if c.logged.Began("withheld", v.withheld != nil) {
		c.log.Warn("Working without the state: no pause reaches this process, and a restart ends its halts", "err", v.withheld)
	}
	// An unreachable cluster has its own line.
	if !errors.Is(v.unknown, kube.ErrStarting) && !kube.IsUnreachable(v.unknown) {
		c.logged.Report(c.log, v.unknown, "Deleting nothing until the state can be read", "The state can be read again")
	}
}

// followPauses tells everyone of the pauses as they now are, and again when one runs out. The caller holds the lock.
func (c *Control) followPauses() {
	if c.pauseEnds != nil {
		c.pauseEnds.Stop()
	}
	pauses, next := c.view.Load().PausesAt(time.Now()), time.Time{}
	for _, p := range pauses {
		if !p.Until.IsZero() && (next.IsZero() || p.Until.Before(next)) {
			next = p.Until
		}
	}
	if !next.IsZero() {
		c.pauseEnds = time.AfterFunc(time.Until(next), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.followPauses()
		})
	}
	if len(pauses) == 0 && c.logged.Changed("pauses", "") {
		c.log.Info("Resumed; no rule is paused")
	} else if len(pauses) > 0 && c.logged.Changed("pauses", fmt.Sprint(pauses)) {
		for _, p := range pauses {
			c.log.Warn("Paused; to go on, run `"+c.Resume(p)+"`", "pause", p.String())
		}
	}
	for listener := range c.listeners {
		wake(listener)
	}
}

// Notify sends to a channel with room for one value whenever an answer of the Control may have changed.
func (c *Control) Notify(listener chan<- struct{}) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners[listener] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, listener)
	}
}

func wake(listener chan<- struct{}) {
	select {
	case listener <- struct{}{}:
	default:
	}
}

// Await returns when the state has been read, or that has failed, or ctx has ended.
func (c *Control) Await(ctx context.Context) {
	changed := make(chan struct{}, 1)
	defer c.Notify(changed)()
	for errors.Is(c.Unknown(), kube.ErrStarting) && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// Unknown says why the state cannot be relied on just now, or is nil.
func (c *Control) Unknown() error { return c.view.Load().unknown }

// Paused reports whether a rule must not delete now. It takes no lock.
func (c *Control) Paused(rule string) bool {
	v := c.view.Load()
	_, paused := v.pauseOf(rule)
	return paused || v.unknown != nil
}

// WhyPaused says why Paused is true and what to do about it, or is nil.
func (c *Control) WhyPaused(rule string) error {
	v := c.view.Load()
	if p, paused := v.pauseOf(rule); paused {
		return fmt.Errorf("%s; to go on, run `%s`", p, c.Resume(p))
	}
	return v.unknown
}

func (v *view) pauseOf(rule string) (Pause, bool) {
	for _, p := range v.Pauses {
		if (p.Rule == "" || p.Rule == rule) && p.holds(time.Now()) {
			return p, true
		}
	}
	return Pause{}, false
}
