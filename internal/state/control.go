package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/times"
)

// Control follows the stored State for one process, and keeps each Guard in line with it.
// While the state cannot be read, or is damaged, no rule may delete: it could hold a pause or a halt.
type Control struct {
	Commands
	log    *slog.Logger
	store  Store
	cache  *informer.Cache[stored]
	logged logonce.States

	mu        sync.Mutex
	installed Installed
	// read is the last good State, also after its ConfigMap is gone: deleting that ends no pause and no halt.
	// view is that State under the installed config.
	read, view *State
	exists     bool
	// unknown says why the State cannot be relied on.
	unknown error
	// first is the State that this term of leadership began with. What has since passed on one cluster says nothing of another.
	first *State
	// wanted is when a list was last asked for, and listed when the last one began.
	wanted, listed time.Time
	pauseEnds      *time.Timer
	listeners      informer.Listeners[struct{}]
	guards         map[*Guard]bool
	// left are the halts of guards that were closed, for their successors, and closed is how far those had got.
	left    []Halt
	closed  report
	tenants map[string]Tenants
	edits   editTimes
	// recording is true while this process writes the state, and unwritten says why that last failed.
	recording bool
	unwritten error
}

type stored struct {
	state   *State
	damaged error
}

// NewControl returns a Control without a store. Nothing pauses it, and its halts end with the process.
func NewControl(commands Commands, log *slog.Logger) *Control {
	return &Control{
		Commands: commands, log: log, read: &State{}, view: &State{}, first: &State{}, closed: newReport(),
		guards: map[*Guard]bool{}, tenants: map[string]Tenants{}, edits: editTimes{},
	}
}

// Install names the config in force. Call it before a rule of that config gets its Guard.
func (c *Control) Install(in Installed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.installed, c.left = in, in.follow(c.left)
	c.refresh()
}

// Load reads a store once, for a process that only reports. A state that is damaged holds every rule, as it does for the daemon.
func (c *Control) Load(ctx context.Context, store Store) error {
	read, err := store.Read(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.read, c.first = read, read.clone().upgrade(c.installed)
	} else if errors.Is(err, errDamaged) {
		c.unknown = err
	}
	c.refresh()
	return err
}

// Follow keeps up with a store until stop is called. Call it before any rule gets its Guard.
func (c *Control) Follow(store Store, informers *informer.Informers) (stop func()) {
	query := kube.Query{Namespace: store.Namespace, FieldSelector: "metadata.name=" + store.key().Name, Content: true}
	c.mu.Lock()
	c.store, c.unknown, c.first = store, kube.ErrStarting, nil
	c.cache = informer.NewCache(informers, kinds.ConfigMaps, query, func(o *kube.Object) stored {
		_, state, err := store.parse(o)
		return stored{state, err}
	})
	c.mu.Unlock()
	return c.cache.Watch(func(change informer.Change[stored]) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if change.All != nil {
			c.listed = change.ListedAt
		}
		c.look()
	})
}

// BeginTerm stops all deletion until the state has been read again. A new leader needs the last one's halts,
// and its watch may lag.
func (c *Control) BeginTerm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cache != nil {
		c.first, c.left, c.wanted = nil, nil, time.Now()
		c.cache.Relist()
		c.look()
	}
}

// look takes in the cache. The caller holds the lock.
func (c *Control) look() {
	stale := c.cache.Stale()
	if stale == nil && c.listed.Before(c.wanted) {
		stale = kube.ErrStarting
	}
	if stale != nil {
		c.unknown = fmt.Errorf("the state in ConfigMap %s is not known, so nothing is deleted: %w", c.store, stale)
	} else {
		found, exists := c.cache.Get(c.store.key())
		c.read, c.exists, c.unknown = cmp.Or(found.state, c.read), exists, found.damaged
	}
	if c.first == nil && c.unknown == nil {
		c.first = c.read.clone().upgrade(c.installed)
	}
	// An unreachable cluster has its own line.
	if !errors.Is(c.unknown, kube.ErrStarting) && !kube.IsUnreachable(c.unknown) {
		c.logged.Report(c.log, c.unknown, "Deleting nothing until the state can be read", "The state can be read again")
	}
	c.refresh()
}

// refresh works out all that follows from the state, and tells everyone. The caller holds the lock.
func (c *Control) refresh() {
	c.view = c.read.clone().install(c.installed)
	c.followPauses()
	for g := range c.guards {
		g.followState()
	}
	c.notify()
}

func (c *Control) notify() { c.listeners.Tell(struct{}{}) }

// followPauses logs the pauses as they now are, and sees to a refresh when one runs out.
func (c *Control) followPauses() {
	if c.pauseEnds != nil {
		c.pauseEnds.Stop()
	}
	pauses, next := c.view.PausesAt(time.Now()), time.Time{}
	for _, p := range pauses {
		next = times.Earliest(next, p.Until)
	}
	if !next.IsZero() {
		c.pauseEnds = time.AfterFunc(time.Until(next), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.refresh()
		})
	}
	if len(pauses) == 0 && c.logged.Changed("pauses", "") {
		c.log.Info("Resumed; no rule is paused")
	} else if len(pauses) > 0 && c.cache != nil && c.logged.Changed("pauses", fmt.Sprint(pauses)) {
		for _, p := range pauses {
			c.log.Warn("Paused; to go on, run `"+c.Resume(p)+"`", "pause", p.String())
		}
	}
}

// Notify raises a signal whenever an answer of the Control may have changed.
func (c *Control) Notify(listener shared.Signal) (stop func()) {
	return c.listeners.Add(func(struct{}) { listener.Raise() })
}

// Await returns when the state has been read, or that has failed, or ctx has ended.
func (c *Control) Await(ctx context.Context) {
	changed := shared.NewSignal()
	defer c.Notify(changed)()
	for errors.Is(c.Unknown(), kube.ErrStarting) && ctx.Err() == nil {
		changed.Wait(ctx, nil)
	}
}

// Unknown says why the state cannot be relied on just now, or is nil.
func (c *Control) Unknown() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unknown
}

// Unattended reports whether there is a state, and no daemon has put its rules there.
func (c *Control) Unattended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cache != nil && c.unknown == nil && len(c.read.Names) == 0
}

// Hold says why a rule may not delete, apart from its brake, or is nil.
func (c *Control) Hold(rule string) *deletion.Hold {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hold(rule)
}

// hold gives the pause that lasts longest.
func (c *Control) hold(rule string) (hold *deletion.Hold) {
	for _, p := range c.view.PausesAt(time.Now()) {
		if (p.Rule == "" || p.Rule == rule) && (hold == nil || !hold.Until.IsZero() && p.holds(hold.Until)) {
			hold = &deletion.Hold{Reason: deletion.Paused, Message: p.String(), Fix: c.Resume(p), Until: p.Until}
		}
	}
	if c.unknown != nil && (hold == nil || !hold.Until.IsZero()) {
		return deletion.Faultf(deletion.Unknown, "%w", c.unknown)
	}
	return hold
}
