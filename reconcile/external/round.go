package external

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// watchLag is the time that a watch gets to deliver deletions which a list
	// has already shown, before they trip the brake.
	watchLag = 2 * time.Second
	// claimLifetime is how long one check of the marker and the cluster's identity is trusted.
	claimLifetime = time.Second
	// markerRecheck is how often the marker of an unsettled root is read between rounds.
	markerRecheck = time.Minute
	// reviewPause is how often an unsettled root is surveyed when there are no rounds.
	reviewPause = 10 * time.Minute
)

// round surveys the root, judges it, and starts the grace period of new orphans.
func (l *loop) round(ctx context.Context) error {
	err := l.review(ctx, true)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.status.FailedRounds++
		return err
	}
	l.status.Rounds++
	l.status.LastRound = time.Now()
	return nil
}

// review judges the root. Outside a round it takes on no new orphans.
func (l *loop) review(ctx context.Context, round bool) error {
	s, step, err := l.survey(ctx)
	if err != nil {
		return l.failed(ctx, step, err)
	}
	l.heal(stepList)
	brake := Brake{Percent: 100}
	if l.once || l.opts.Every > 0 {
		brake = l.limit(ctx, s) // without rounds, only watched owners' items are ever deleted
	}
	if l.haltUnstored {
		brake = Brake{} // as a stored halt would, it holds while any item is ownerless
	}
	force := l.takeApproval(s) && s.claim.marker == nil || l.force
	t := l.tally(s)
	v := judge(s.claim, t, brake, force, time.Now())
	if v.cause == braked && v.write && !l.once {
		select {
		case <-time.After(watchLag):
		case <-ctx.Done():
			return ctx.Err()
		}
		t = l.tally(s)
		v = judge(s.claim, t, brake, force, time.Now())
	}
	if v.write {
		err = l.writeMarker(ctx, v.marker)
	}
	l.haltUnstored = v.cause == braked && v.write && (err != nil || l.opts.DryRun)
	if err == nil || v.cause != running {
		l.setHalt(v, l.explain(v, s.claim, t))
	}
	if err != nil {
		return l.failed(ctx, stepMarker, err)
	}
	l.heal(stepMarker)
	if v.write && s.claim.marker == nil && !l.opts.DryRun {
		l.opts.Log.Info("Adopted the root", "marker", l.markers.MarkerLocation(), "items", t.items())
	}
	l.meet(s.claim.identity)
	judged := s.claim
	if v.write && !l.opts.DryRun {
		judged.marker = &v.marker
	}
	l.judged, l.judgedAt, l.claiming = judged.String(), time.Now(), backoff{}
	l.recheckAt = l.judgedAt.Add(markerRecheck)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.status.Items = t.items()
	l.recordKept(s)
	l.recordReturns(s)
	if round {
		l.recordOrphans(s)
		l.recordOwners(s)
	}
	return nil
}

// limit is the brake for what a survey has found.
func (r *Runner) limit(ctx context.Context, s *survey) Brake {
	if r.opts.Final != nil && r.tally(s).ownerless > 0 && r.opts.Final(ctx) {
		return Brake{}
	}
	return *r.opts.Brake
}

// takeApproval has the orphans of a survey pass the brake, if Approve has been called, and reports that.
func (l *loop) takeApproval(s *survey) (approving bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	approved := map[Item]bool{}
	for _, item := range s.orphans {
		if l.approving || l.approved[item] {
			approved[item] = true
		}
	}
	approving, l.approving, l.approved = l.approving, false, approved
	return approving
}

// checkClaim confirms, just before work, that the root is still this
// cluster's: a volume can be swapped, and a kubeconfig pointed elsewhere.
func (l *loop) checkClaim(ctx context.Context) error {
	c, err := l.readClaim(ctx)
	if err != nil {
		return l.failed(ctx, stepMarker, err)
	}
	plain := c.marker != nil && c.marker.Cluster == c.identity && c.marker.Halted == nil && !l.halted()
	overdue := l.opts.Every == 0 && !l.once && l.unsettled() && time.Since(l.judgedAt) >= reviewPause
	if overdue || !plain && c.String() != l.judged {
		if err := l.review(ctx, false); err != nil {
			return err
		}
	}
	l.heal(stepMarker)
	l.meet(c.identity)
	l.claimedAt = time.Now()
	l.recheckAt = l.claimedAt.Add(markerRecheck)
	return nil
}

// unsettled reports whether the root waits for a person, whose work has to be noticed.
func (l *loop) unsettled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause != running || len(l.held) > 0
}

// meet notes which cluster answered.
func (l *loop) meet(identity string) {
	if l.identity != "" && l.identity != identity {
		l.Reset() // what is known of absent owners was true of another cluster
	}
	l.identity = identity
}

// liftHalt ends a forced pass.
func (l *loop) liftHalt(ctx context.Context) error {
	c, err := l.readClaim(ctx)
	if err != nil || c.marker == nil || c.marker.Cluster != c.identity || c.marker.Halted == nil {
		return err
	}
	c.marker.Halted = nil
	return l.writeMarker(ctx, *c.marker)
}

func (l *loop) failed(ctx context.Context, step step, err error) error {
	if ctx.Err() == nil {
		l.fault(step, err)
	}
	return err
}

func (l *loop) recordKept(s *survey) {
	known := l.held
	l.held = make(map[string]Item, len(s.held))
	for _, item := range s.held {
		l.hold(item, known)
	}
	if len(s.refused) > 0 {
		first := s.refused[0]
		l.unfit = fmt.Errorf("%d listed items are unfit to delete; the first, %q, is %s", len(s.refused), first.Item.ID, first.Reason)
		if !slices.Equal(s.refused, l.refused) {
			l.opts.Log.Warn("Leaving items alone; correct the listing", "err", l.unfit)
		}
	}
	l.refused = s.refused
}

// recordReturns ends the grace period of owners whose return the watch has missed.
func (l *loop) recordReturns(s *survey) {
	for _, owner := range s.back {
		if a := l.absent[nameOf(owner)]; a != nil && a.since.Before(s.ownersAt) {
			a.returned = &owner
			l.overtake(nameOf(owner))
		}
	}
}

func (l *loop) recordOrphans(s *survey) {
	now := time.Now()
	for name, a := range l.absent {
		// A watched deletion ends by itself, when its items are looked up.
		if _, items := itemsOf(s.orphans, name); len(items) == 0 && len(a.uids) == 0 && !l.busy[name] {
			delete(l.absent, name)
		}
	}
	for rest := s.orphans; len(rest) > 0; {
		name := nameOf(rest[0].Owner)
		_, items := itemsOf(rest, name)
		rest = rest[len(items):]
		if l.busy[name] {
			continue // the listing may be older than the deletion
		}
		a := l.absent[name]
		if a == nil {
			a = &absence{}
			l.absent[name] = a
		}
		// Each item gets the whole grace period, also one that joins late.
		if slices.ContainsFunc(items, func(item Item) bool { return !a.watched(item) && !slices.Contains(a.items, item) }) {
			a.since, a.announced = now, false
		}
		a.items = slices.Clone(items)
	}
}

func (l *loop) recordOwners(s *survey) {
	for name := range l.ensured {
		if _, live := s.owners[name]; !live {
			delete(l.ensured, name)
		}
	}
	for name, w := range l.wanted {
		if _, live := s.owners[name]; !live && w.since.Before(s.ownersAt) {
			delete(l.wanted, name)
		}
	}
	for name, o := range s.owners {
		if a := l.absent[name]; l.busy[name] || a != nil && a.returned == nil && !a.since.Before(s.ownersAt) {
			continue
		}
		if uid, done := l.ensured[name]; !done || uid != o.uid || !o.hasItem {
			l.want(Owner{name.namespace, name.name, o.uid})
		}
	}
}
