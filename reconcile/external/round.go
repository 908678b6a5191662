package external

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.status.Rounds, l.status.LastRound = l.status.Rounds+1, time.Now()
	} else if ctx.Err() == nil {
		l.status.FailedRounds++
	}
	return cmp.Or(ctx.Err(), err)
}

// review judges the root. Outside a round it takes on no new orphans.
func (l *loop) review(ctx context.Context, round bool) error {
	c, err := l.readClaim(ctx)
	if err != nil {
		return l.report(ctx, stepMarker, err)
	}
	s, err := l.survey(ctx, c)
	if l.report(ctx, stepList, err) != nil {
		return err
	}
	brake := Brake{Percent: 100} // without rounds, only watched owners' items are ever deleted
	if l.haltUnstored {
		brake = Brake{} // as a stored halt would, it holds while any item is ownerless
	} else if l.once || l.opts.Every > 0 {
		brake = l.limit(ctx, s)
	}
	force := l.takeApproval(s) && c.unmarked() || l.force
	d := l.decide(s, brake, force)
	if d.cause == braked && d.marker != c.marker && !l.once {
		select {
		case <-time.After(watchLag):
			d = l.decide(s, brake, force)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	err = l.writeMarker(ctx, &c, d.marker)
	l.haltUnstored = d.cause == braked && d.marker != c.marker
	if err == nil || d.cause != running {
		l.setHalt(d)
	}
	if l.report(ctx, stepMarker, err) != nil {
		return err
	}
	l.meet(c.identity)
	l.judged, l.judgedAt, l.claiming = c, time.Now(), backoff{}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed = s.listed
	l.recordKept(s)
	// The watch may have missed that an owner is back.
	for _, owner := range s.back {
		if a := l.absent[nameOf(owner)]; a != nil && a.since.Before(s.ownersAt) {
			a.returned = &owner
			l.overtake(nameOf(owner))
		}
	}
	if round {
		l.recordOrphans(s)
		l.recordOwners(s)
	}
	return nil
}

// takeApproval has the orphans of a survey pass the brake, if Approve has been called, and reports that.
func (l *loop) takeApproval(s *survey) bool {
	approving, approved := l.approving.Swap(false), map[Item]bool{}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, item := range s.orphans {
		if approving || l.approved[item] {
			approved[item] = true
		}
	}
	l.approved = approved
	return approving
}

// checkClaim confirms, just before work, that the root is still this
// cluster's: a volume can be swapped, and a kubeconfig pointed elsewhere.
func (l *loop) checkClaim(ctx context.Context) error {
	c, err := l.readClaim(ctx)
	if err != nil {
		return l.report(ctx, stepMarker, err)
	}
	plain := c.marker == c.ours() && l.cause == running
	overdue := l.opts.Every == 0 && !l.once && l.unsettled() && time.Since(l.judgedAt) >= reviewPause
	if overdue || !plain && c != l.judged {
		if err := l.review(ctx, false); err != nil {
			return err
		}
	}
	l.meet(c.identity)
	l.claimedAt = time.Now()
	return l.report(ctx, stepMarker, nil)
}

// meet notes which cluster has just answered.
func (l *loop) meet(identity string) {
	if l.identity != "" && l.identity != identity {
		l.Reset() // what is known of absent owners was true of another cluster
	}
	l.identity, l.recheckAt = identity, time.Now().Add(markerRecheck)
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

func (l *loop) recordOrphans(s *survey) {
	now := time.Now()
	for name, a := range l.absent {
		// A watched deletion ends by itself, when its items are looked up.
		if _, items := itemsOf(s.orphans, name); len(items) == 0 && len(a.uids) == 0 && l.busy[name] == nil {
			delete(l.absent, name)
		}
	}
	for rest := s.orphans; len(rest) > 0; {
		name := rest[0].owner()
		_, items := itemsOf(rest, name)
		rest = rest[len(items):]
		if l.busy[name] != nil {
			continue // the listing may be older than the deletion
		}
		a := cmp.Or(l.absent[name], &absence{})
		l.absent[name] = a
		// Each item gets the whole grace period, also one that joins late.
		if slices.ContainsFunc(items, func(item Item) bool { return !a.watched(item) && !slices.Contains(a.items, item) }) {
			a.since, a.announced = now, false
		}
		a.items = slices.Clone(items)
	}
}

func (l *loop) recordOwners(s *survey) {
	maps.DeleteFunc(l.ensured, func(name ownerName, _ string) bool { return !s.owners[name].live })
	maps.DeleteFunc(l.wanted, func(name ownerName, w *want) bool { return !s.owners[name].live && w.since.Before(s.ownersAt) })
	for name, o := range s.owners {
		if a := l.absent[name]; l.busy[name] != nil || a != nil && a.returned == nil && !a.since.Before(s.ownersAt) {
			continue
		}
		if uid, done := l.ensured[name]; !done || uid != o.uid || !o.hasItem {
			l.want(name.with(o.uid))
		}
	}
}
