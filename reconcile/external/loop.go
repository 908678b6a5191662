package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/times"
)

const (
	// workers is how many owners are worked on at once, so that a slow one holds up no other.
	workers = 8
	// listPause is the least time between two Lists made for watched deletions.
	listPause = time.Second
)

// loop is the state of one call to Run, Once or Force. One goroutine owns it:
// that goroutine lists, judges and schedules, and hands single owners to workers.
type loop struct {
	*Runner
	once, force bool

	identity  string    // the cluster at the last check of the claim
	claimedAt time.Time // of that check
	claiming  backoff
	recheckAt time.Time // of an unsettled root's claim
	judged    claim     // the claim as the last review left it
	judgedAt  time.Time
	listing   backoff // for watched deletions
	// haltUnstored is set while the brake has tripped and the marker does not say so.
	haltUnstored bool

	queue    []ownerName
	outcomes chan outcome

	// What went wrong in a single pass.
	unfit    error
	failures []error
}

func (r *Runner) drive(ctx context.Context, once, force bool) error {
	if r.active.Swap(true) {
		return errors.New("the runner is already running")
	}
	defer r.active.Store(false)
	l := &loop{Runner: r, once: once, force: force, outcomes: make(chan outcome, workers)}
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		for cancel(); len(l.busy) > 0; {
			l.record(ctx, <-l.outcomes)
		}
	}()
	if once {
		return l.runOnce(ctx)
	}
	return l.run(ctx)
}

func (l *loop) run(ctx context.Context) error {
	var roundAt time.Time
	if l.opts.Every > 0 {
		roundAt = time.Now().Add(l.opts.StartupDelay)
	}
	var rounds backoff
	for ctx.Err() == nil {
		if l.approving.Load() {
			_ = l.review(ctx, l.opts.Every > 0) // A failure shows in the status, and the approval waits for the next turn.
		}
		if !roundAt.IsZero() && !time.Now().Before(roundAt) {
			rounds.note(l.round(ctx))
			roundAt = times.Earliest(time.Now().Add(l.opts.Every), rounds.at)
		}
		l.wait(ctx, times.Earliest(roundAt, l.advance(ctx)))
	}
	return ctx.Err()
}

func (l *loop) runOnce(ctx context.Context) error {
	if err := l.round(ctx); err != nil {
		return err
	}
	if s := l.Status(); s.Orphans == 0 && s.Halted == "" {
		l.opts.Log.Info("Found no orphans", "items", s.Items)
	} else if s.Halted == "" {
		l.opts.Log.Info("Waiting out the grace period", "items", s.Items, "orphans", s.Orphans, "grace", l.opts.Grace)
	}
	for {
		next := l.advance(ctx)
		if err := errors.Join(ctx.Err(), l.claiming.err, l.listing.err); err != nil {
			return err
		}
		if reason := l.Status().Halted; reason != "" {
			return fmt.Errorf("%w: %s", ErrHalted, reason)
		}
		if next.IsZero() && len(l.busy) == 0 {
			break
		}
		if len(l.busy) == 0 && l.opts.Paused() {
			return ErrPaused
		}
		l.wait(ctx, next)
	}
	if more := len(l.failures) - maxProblems; more > 0 {
		l.failures = append(l.failures[:maxProblems], fmt.Errorf("and %d more", more))
	}
	if l.force { // The stored halt has had its answer.
		c, err := l.readClaim(ctx)
		if err == nil && c.marker.Cluster == c.identity {
			err = l.writeMarker(ctx, &c, c.ours())
		}
		l.failures = append(l.failures, err)
	}
	return errors.Join(l.unfit, errors.Join(l.failures...))
}

// wait returns when there may be something to do.
func (l *loop) wait(ctx context.Context, until time.Time) {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-l.wake:
	case <-timeout:
	case o := <-l.outcomes:
		l.record(ctx, o)
	}
}

// advance starts the work that is due, and returns when more will be: the zero
// time if only an outcome or a watch can bring any.
func (l *loop) advance(ctx context.Context) (next time.Time) {
	now := time.Now()
	if len(l.queue) == 0 {
		var listAt time.Time
		if next, listAt = l.schedule(now); !listAt.IsZero() {
			if listAt = times.Latest(listAt, l.listing.at); !listAt.After(now) {
				l.locate(ctx)
			}
			next = times.Earliest(next, listAt)
		} else if l.listing.err != nil {
			l.listing.note(l.report(ctx, stepList, nil)) // nothing waits for that list any more
		}
	}

	if halted := l.cause != running; l.claimIsStale() {
		if !now.Before(l.claiming.at) {
			l.claiming.note(l.checkClaim(ctx))
		}
		if l.claiming.err != nil || halted != (l.cause != running) {
			l.queue = nil
			return times.Latest(now, l.claiming.at)
		}
	}
	if !l.once && l.unsettled() {
		next = times.Earliest(next, l.recheckAt)
	}

	for len(l.queue) > 0 && len(l.busy) < workers {
		l.assign(ctx, l.queue[0])
		if l.queue = l.queue[1:]; len(l.queue) == 0 {
			next = now // to schedule again
		}
	}
	return next
}

// unsettled reports whether the root waits for a person, whose work has to be noticed.
func (l *loop) unsettled() bool { return l.cause != running || len(l.held) > 0 }

func (l *loop) claimIsStale() bool {
	if recheck := l.unsettled() && !time.Now().Before(l.recheckAt); recheck || l.cause != running {
		return recheck
	}
	aboutToWork := len(l.queue) > 0 && len(l.busy) < workers
	return l.identity == "" || l.claiming.err != nil || aboutToWork && time.Since(l.claimedAt) > claimLifetime
}

// schedule queues the owners that are due. It returns when the next one will
// be, and when the provider next has to be listed.
func (l *loop) schedule(now time.Time) (next, listAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	consider := func(name ownerName) {
		switch step, at := l.nextStep(name); {
		case step == "":
		case step == stepList && l.finder == nil:
			listAt = times.Earliest(listAt, at)
		case at.After(now):
			next = times.Earliest(next, at)
		default:
			l.queue = append(l.queue, name)
		}
	}
	for name, a := range l.absent {
		switch {
		case l.busy[name] != nil:
		case a.returned != nil && (len(a.uids) == 0 || !a.locatedAt.IsZero()):
			for _, item := range a.items {
				if !belongs(item, a.returned.UID) {
					l.hold(item, l.held)
				}
			}
			delete(l.absent, name)
		case len(a.items) == 0 && l.locateAt(a).IsZero():
			delete(l.absent, name)
		default:
			consider(name)
		}
	}
	for name := range l.wanted {
		if l.absent[name] == nil {
			consider(name)
		}
	}
	return next, listAt
}

// locate lists a provider that is no Finder once for all watched deletions that need it.
func (l *loop) locate(ctx context.Context) {
	began := time.Now()
	items, _, err := l.listItems(ctx)
	if l.listing.note(l.report(ctx, stepList, err)); err != nil {
		return
	}
	// Under steady churn, listing takes at most a tenth of the time.
	l.listing.at = time.Now().Add(max(listPause, 9*time.Since(began)))
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, a := range l.absent {
		if at := l.locateAt(a); !at.IsZero() && !at.After(began) && l.busy[name] == nil {
			a.located(items, name, began)
		}
	}
}
