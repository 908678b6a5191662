package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/times"
)

// workers is how many owners are worked on at once, so that a slow one holds up no other.
const workers = 8

// loop is the state of one call to Run, Once or Force. One goroutine owns it:
// that goroutine lists, judges and schedules, and hands single owners to workers.
type loop struct {
	*Runner
	once, force bool

	identity  string    // the cluster at the last check of the claim
	claimedAt time.Time // of that check
	claiming  backoff
	recheckAt time.Time // of an unsettled root's claim
	judged    string    // the claim as the last review left it
	judgedAt  time.Time
	listing   backoff // for watched deletions
	// haltUnstored is set while the brake has tripped and the marker does not say so.
	haltUnstored bool

	queue []ownerName
	// busy has the owners whose outcome is not yet recorded.
	busy     map[ownerName]bool
	outcomes chan outcome

	// What went wrong in a single pass.
	unfit        error
	failures     error
	failedOwners int
}

func (r *Runner) drive(ctx context.Context, l *loop) error {
	r.mu.Lock()
	if r.active {
		r.mu.Unlock()
		return errors.New("the runner is already running")
	}
	r.active = true
	r.mu.Unlock()

	l.busy, l.outcomes = map[ownerName]bool{}, make(chan outcome, workers)
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for len(l.busy) > 0 {
			l.record(ctx, <-l.outcomes)
		}
		r.mu.Lock()
		r.active = false
		r.mu.Unlock()
	}()
	if l.once {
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
		l.mu.Lock()
		approving := l.approving
		l.mu.Unlock()
		if approving {
			_ = l.review(ctx, l.opts.Every > 0) // A failure shows in the status, and the approval waits for the next turn.
		}
		if !roundAt.IsZero() && !time.Now().Before(roundAt) {
			err := l.round(ctx)
			roundAt = time.Now().Add(l.opts.Every)
			if err == nil {
				rounds = backoff{}
			} else {
				rounds.fail(err)
				roundAt = times.Earliest(roundAt, rounds.at)
			}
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
	if l.failedOwners > maxProblems {
		l.failures = errors.Join(l.failures, fmt.Errorf("and %d more", l.failedOwners-maxProblems))
	}
	if l.force {
		return errors.Join(l.unfit, l.failures, l.liftHalt(ctx))
	}
	return errors.Join(l.unfit, l.failures)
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
func (l *loop) advance(ctx context.Context) time.Time {
	now := time.Now()
	var next time.Time
	if len(l.queue) == 0 {
		var listAt time.Time
		if next, listAt = l.schedule(now); !listAt.IsZero() {
			if listAt = times.Latest(listAt, l.listing.at); !listAt.After(now) {
				l.locate(ctx)
				listAt = now
			}
			next = times.Earliest(next, listAt)
		} else if l.listing.err != nil {
			l.listing = backoff{} // nothing waits for that list any more
			l.heal(stepList)
		}
	}

	halted := l.halted()
	if l.claimIsStale(halted) {
		if !now.Before(l.claiming.at) {
			if err := l.checkClaim(ctx); err != nil {
				l.claiming.fail(err)
			} else {
				l.claiming = backoff{}
			}
		}
		if l.claiming.err != nil || l.halted() != halted {
			l.queue = nil
			return times.Latest(now, l.claiming.at)
		}
	}
	if !l.once && l.unsettled() {
		next = times.Earliest(next, l.recheckAt)
	}

	for len(l.queue) > 0 && len(l.busy) < workers {
		name := l.queue[0]
		if l.queue = l.queue[1:]; len(l.queue) == 0 {
			next = now // to schedule again
		}
		if work := l.assign(name); work != nil {
			l.busy[name] = true
			go func() { l.outcomes <- work(ctx) }()
		}
	}
	return next
}

func (l *loop) claimIsStale(halted bool) bool {
	if recheck := l.unsettled() && !time.Now().Before(l.recheckAt); recheck || halted {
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
	l.queue = nil
	consider := func(name ownerName) {
		switch task, at := l.nextTask(name); {
		case task == noTask:
		case task == listTask:
			listAt = times.Earliest(listAt, at)
		case at.After(now):
			next = times.Earliest(next, at)
		default:
			l.queue = append(l.queue, name)
		}
	}
	for name, a := range l.absent {
		_, toLocate := l.locateAt(a)
		switch {
		case l.busy[name]:
		case a.returned != nil && (len(a.uids) == 0 || !a.locatedAt.IsZero()):
			l.ownerReturned(a, *a.returned)
		case len(a.items) == 0 && !toLocate:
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

func (l *loop) halted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause != running
}
