package external

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// listPause is the least time between two Lists made for watched deletions.
const listPause = time.Second

// locateAt says when the items of a watched deletion are next looked up: at
// once, for the report, and when the grace period ends, for what was written since.
func (l *loop) locateAt(a *absence) (time.Time, bool) {
	end := a.since.Add(l.opts.Grace)
	switch {
	case len(a.uids) == 0 || !a.locatedAt.Before(end):
		return time.Time{}, false
	case a.locatedAt.IsZero():
		return a.since, true
	default:
		return end, true
	}
}

// locate lists the provider once for all watched deletions that need it. A
// Finder is asked by the workers instead.
func (l *loop) locate(ctx context.Context) {
	began := time.Now()
	items, _, err := l.listItems(ctx)
	if err != nil {
		l.listing.fail(l.failed(ctx, stepList, err))
		return
	}
	l.heal(stepList)
	// Under steady churn, listing takes at most a tenth of the time.
	l.listing = backoff{at: time.Now().Add(max(listPause, 9*time.Since(began)))}

	l.mu.Lock()
	defer l.mu.Unlock()
	for name, a := range l.absent {
		if at, ok := l.locateAt(a); ok && !at.After(began) && !l.busy[name] {
			_, mine := itemsOf(items, name)
			a.located(mine, began)
		}
	}
}

// find asks a Finder for the items of each watched object of one name.
func (r *Runner) find(ctx context.Context, finder Finder, name ownerName, uids []string) ([]Item, error) {
	var items []Item
	for _, uid := range uids {
		found, err := finder.Find(ctx, Owner{name.namespace, name.name, uid})
		if err != nil {
			return nil, fmt.Errorf("look up the items of %s: %w", name, err)
		}
		items = append(items, found...)
	}
	items, _ = r.screen(items)
	_, mine := itemsOf(items, name)
	return mine, nil
}

// located replaces the watched objects' items. Those of other objects of that
// name are the business of the rounds, where the brake counts them.
func (a *absence) located(found []Item, at time.Time) {
	items := slices.DeleteFunc(slices.Clone(a.items), a.watched)
	for _, item := range found {
		if a.watched(item) {
			items = append(items, item)
		}
	}
	a.items, a.locatedAt = items, at
}
