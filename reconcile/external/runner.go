package external

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/shared"
)

// Runner deletes the items of one Provider whose owners have left one Cluster.
// Only one of Run, Once and Force may be under way; the other methods may be
// called at any time, from any goroutine.
type Runner struct {
	provider Provider
	markers  Marker
	finder   Finder  // nil when the provider is none
	ensurer  Ensurer // nil when there is nothing to ensure
	cluster  Cluster
	opts     Options
	wake     shared.Signal
	// approving is set from a call of Approve to the review that it brings.
	active, approving atomic.Bool

	mu      sync.Mutex
	absent  map[ownerName]*absence
	wanted  map[ownerName]*want
	ensured map[ownerName]string // the UID
	// Only the loop writes the rest, so it alone may read that without the lock.

	held     map[string]Item // by ID
	approved map[Item]bool
	refused  []Problem
	// listed are the fingerprints of the last survey, less what was deleted since.
	listed []uint64
	// busy has the owners whose outcome is not yet recorded, each with a way to stop its deletion.
	busy  map[ownerName]context.CancelCauseFunc
	cause haltCause
	// faults are those of stepList and stepMarker, which stop the whole root.
	faults map[string]error
	status Status
}

// absence is an owner's name that no object has.
type absence struct {
	since time.Time // when the grace period began
	items []Item
	// uids are the objects of this name whose deletion was watched.
	uids []string
	// locatedAt is when items was last brought up to date.
	locatedAt time.Time
	// returned is an object that has taken the name since.
	returned *Owner
	// announced is set once a dry run has logged the items.
	announced bool
	retry     backoff
}

func (a *absence) watched(item Item) bool {
	return slices.ContainsFunc(a.uids, func(uid string) bool { return belongs(item, uid) })
}

// located takes the watched objects' items from a listing. Those of other objects of that
// name are the business of the rounds, where the brake counts them.
func (a *absence) located(listing []*Item, name ownerName, at time.Time) {
	a.items, a.locatedAt = slices.DeleteFunc(slices.Clone(a.items), a.watched), at
	_, found := itemsOf(listing, name)
	for _, item := range found {
		if a.watched(*item) {
			a.items = append(a.items, *item)
		}
	}
}

type want struct {
	owner Owner
	since time.Time
	retry backoff
}

// NewRunner returns a Runner that has not yet called provider or cluster.
func NewRunner(provider Provider, cluster Cluster, opts Options) (*Runner, error) {
	if provider == nil || cluster == nil {
		return nil, errors.New("a runner needs a provider and a cluster")
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	r := &Runner{
		provider: provider, markers: &memoryMarker{}, cluster: cluster, opts: opts, wake: shared.NewSignal(),
		absent: map[ownerName]*absence{}, wanted: map[ownerName]*want{}, ensured: map[ownerName]string{}, held: map[string]Item{},
		busy: map[ownerName]context.CancelCauseFunc{}, faults: map[string]error{}, status: Status{Errors: map[string]uint64{}},
	}
	r.finder, _ = provider.(Finder)
	if m, ok := provider.(Marker); ok {
		r.markers = m
	}
	if e, ok := provider.(Ensurer); ok && !opts.DryRun {
		r.ensurer = e
	}
	return r, nil
}

// Run works until ctx ends, and returns its error. Failures are retried, and
// show in [Runner.Status].
func (r *Runner) Run(ctx context.Context) error { return r.drive(ctx, false, false) }

// Once makes one round, waits out the grace period if it found orphans, and
// tries each of them once. A halt is an error that wraps [ErrHalted].
func (r *Runner) Once(ctx context.Context) error { return r.drive(ctx, true, false) }

// Force is Once on a person's word that the orphans are real. It passes the
// brake, lifts a stored halt and adopts an unmarked root. The grace period and
// the live reads still apply, and another cluster's marker still halts.
func (r *Runner) Force(ctx context.Context) error { return r.drive(ctx, true, true) }

// Approve tells a running Runner that a person has found the present orphans real. It ends a halt of
// the brake and adopts an unmarked root, as Force does for a single pass. It does not block.
func (r *Runner) Approve() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.approving.Store(r.cause == braked || r.cause == unmarkedRoot)
	r.wake.Raise()
}

// ErrHalted is wrapped by the error of a pass that a guard on the root stopped.
var ErrHalted = errors.New("halted")

// ErrPaused is the error of a pass that [Options.Paused] stopped.
var ErrPaused = errors.New("paused before everything that is due was deleted")

// OwnerSeen tells the Runner that a watch delivered a live owner. It ends the
// context of a Delete that is under way for that name. It does not block.
func (r *Runner) OwnerSeen(owner Owner) {
	if r.opts.Ignore(owner) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	name := nameOf(owner)
	r.overtake(name)
	if a := r.absent[name]; a != nil {
		a.returned = &owner
		r.wake.Raise()
	}
	if uid, done := r.ensured[name]; r.ensurer != nil && (!done || uid != owner.UID) {
		r.want(owner)
		r.wake.Raise()
	}
}

// OwnerDeleted tells the Runner that a watch delivered an owner's deletion,
// which starts its grace period. It does not block. Do not call it for an owner
// that is merely missing from a new list: such owners must count toward the brake.
func (r *Runner) OwnerDeleted(owner Owner) {
	if r.opts.Ignore(owner) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	name := nameOf(owner)
	r.overtake(name)
	// A new absence, so that work begun on the old one can tell.
	a := &absence{since: time.Now(), uids: []string{owner.UID}}
	if old := r.absent[name]; old != nil {
		a.items = old.items
		a.uids = append(a.uids, old.uids[:min(len(old.uids), maxWatchedUIDs-1)]...)
	}
	r.absent[name] = a
	delete(r.wanted, name)
	delete(r.ensured, name)
	r.wake.Raise()
}

// maxWatchedUIDs bounds what is kept of a name that is reused without pause.
// The items of older objects are left to the rounds.
const maxWatchedUIDs = 64

// Reset forgets every watched deletion and running grace period. Call it when
// the owners' kind disappears: removing a CRD deletes all its objects, and
// should not count as a wish to delete their data.
func (r *Runner) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.absent = map[ownerName]*absence{}
}

// overtake stops a deletion that has begun. A large item takes minutes, in which
// it would also take what a new owner of that name writes. It needs r.mu.
func (r *Runner) overtake(name ownerName) {
	if stop := r.busy[name]; stop != nil {
		stop(errOvertaken)
	}
}

// want needs r.mu.
func (r *Runner) want(owner Owner) {
	if w := r.wanted[nameOf(owner)]; w == nil || w.owner != owner {
		r.wanted[nameOf(owner)] = &want{owner: owner, since: time.Now()}
	}
}

// backoff spaces the attempts at one thing: 1 s, 2 s, 4 s, up to 5 minutes.
type backoff struct {
	failures int
	at       time.Time // of the next attempt
	err      error
}

// note takes the result of an attempt, and reports whether that is a new failure.
func (b *backoff) note(err error) (news bool) {
	if err == nil {
		*b = backoff{}
		return false
	}
	news = b.err == nil || b.err.Error() != err.Error()
	*b = backoff{b.failures + 1, time.Now().Add(min(time.Second<<min(b.failures, 9), 5*time.Minute)), err}
	return news
}
