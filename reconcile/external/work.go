package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/times"
)

const (
	// readLifetime is how long a Gate may wait before the live read is repeated.
	readLifetime = time.Second
	// pauseCheck is how often Options.Paused is asked while a deletion waits for it.
	pauseCheck = time.Second
)

var errOvertaken = errors.New("the owner is back, the root has halted, or a pause has begun")

// nextStep says what is to be done about an owner, if anything, and when. It needs l.mu.
func (l *loop) nextStep(name ownerName) (step string, at time.Time) {
	switch a, w := l.absent[name], l.wanted[name]; {
	case l.busy[name] != nil, a == nil && w == nil:
	case a == nil:
		// Ensuring an unadopted root would fill it with items that make it look ours.
		if l.cause != foreignRoot && l.cause != unmarkedRoot && (!l.once || w.retry.err == nil) {
			return stepEnsure, times.Latest(w.since, w.retry.at)
		}
	case l.once && a.retry.err != nil:
	case !l.locateAt(a).IsZero():
		return stepList, times.Latest(l.locateAt(a), a.retry.at)
	case l.cause != running || a.announced || a.returned != nil:
	case l.opts.Paused():
		return stepDelete, time.Now().Add(pauseCheck)
	default:
		return stepDelete, times.Latest(a.since.Add(l.opts.Grace), a.retry.at)
	}
	return "", time.Time{}
}

// locateAt says when the items of a watched deletion are next looked up, if they are: at
// once, for the report, and when the grace period ends, for what was written since.
func (l *loop) locateAt(a *absence) time.Time {
	switch end := a.since.Add(l.opts.Grace); {
	case len(a.uids) == 0 || !a.locatedAt.Before(end):
		return time.Time{}
	case a.locatedAt.IsZero():
		return a.since
	default:
		return end
	}
}

type outcome struct {
	name  ownerName
	step  string
	err   error
	retry *backoff
	// apply records the result, under l.mu. It runs also after a failure.
	apply func()
}

// assign hands a worker what is due for an owner.
func (l *loop) assign(ctx context.Context, name ownerName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	step, at := l.nextStep(name)
	if step == "" || at.After(time.Now()) || step == stepList && l.finder == nil {
		return
	}
	l.busy[name] = func(error) {}
	switch a := l.absent[name]; step {
	case stepList:
		go l.find(ctx, name, a)
	case stepEnsure:
		go l.ensure(ctx, name, l.wanted[name])
	case stepDelete:
		ctx, l.busy[name] = context.WithCancelCause(ctx)
		go (&deletion{loop: l, name: name, absence: a}).run(ctx, a.items)
	}
}

func (l *loop) record(ctx context.Context, o outcome) {
	if ctx.Err() != nil {
		o.err = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.busy[o.name](nil)
	delete(l.busy, o.name)
	o.apply()
	if o.retry.note(o.err) {
		l.opts.Log.Warn("Work on one owner's outside data failed; the others go on", "owner", o.name.String(), "err", o.err)
	}
	if o.err == nil {
		return
	}
	l.status.Errors[o.step]++
	if l.once {
		l.failures = append(l.failures, o.err)
	}
}

// find asks the Finder for the items of each watched object of one name.
func (l *loop) find(ctx context.Context, name ownerName, a *absence) {
	var items []*Item
	began := time.Now()
	for _, uid := range a.uids {
		found, err := l.finder.Find(ctx, name.with(uid))
		if err != nil {
			l.outcomes <- outcome{name, stepList, fmt.Errorf("look up the items of %s: %w", name, err), &a.retry, func() {}}
			return
		}
		for _, item := range found {
			items = append(items, &item)
		}
	}
	items, _ = l.screen(items)
	l.outcomes <- outcome{name, stepList, nil, &a.retry, func() { a.located(items, name, began) }}
}

func (l *loop) ensure(ctx context.Context, name ownerName, w *want) {
	err := l.ensurer.Ensure(ctx, w.owner)
	if err != nil {
		err = fmt.Errorf("ensure %s: %w", name, err)
	}
	l.outcomes <- outcome{name, stepEnsure, err, &w.retry, func() {
		if err == nil && l.wanted[name] == w {
			delete(l.wanted, name)
			l.ensured[name] = w.owner.UID
		}
	}}
}

// deletion is one attempt at the items of one absent owner.
type deletion struct {
	*loop
	name    ownerName
	absence *absence
	readAt  time.Time
}

func (d *deletion) run(ctx context.Context, items []Item) {
	deleted, err := d.deleteAll(ctx, items)
	d.outcomes <- outcome{d.name, stepDelete, err, &d.absence.retry, func() {
		d.status.Deleted += uint64(len(deleted))
		for _, item := range deleted {
			if i, listed := slices.BinarySearch(d.listed, fingerprint(item)); listed {
				d.listed = slices.Delete(d.listed, i, i+1)
			}
		}
		if now := d.absent[d.name]; now != nil {
			now.items = slices.DeleteFunc(slices.Clone(now.items), func(item Item) bool { return slices.Contains(deleted, item) })
		}
		d.absence.announced = d.opts.DryRun && err == nil
	}}
}

func (d *deletion) deleteAll(ctx context.Context, items []Item) (deleted []Item, failures error) {
	for _, item := range items {
		if err := d.confirm(ctx); errors.Is(err, errOvertaken) || errors.Is(context.Cause(ctx), errOvertaken) {
			return deleted, failures
		} else if err != nil {
			return deleted, errors.Join(failures, err)
		}
		log := d.opts.Log.With("item", item.ID, "owner", d.name.String())
		if d.opts.DryRun {
			log.Info("Would delete outside data (dry run)")
			continue
		}
		began, removed := false, false
		err := d.opts.Gate(ctx, item, func(ctx context.Context) (err error) {
			if err = d.confirm(ctx); err == nil {
				err = d.provider.Delete(ctx, item)
				began, removed = true, err == nil
			}
			return err
		})
		switch overtaken := errors.Is(err, errOvertaken) || errors.Is(context.Cause(ctx), errOvertaken); {
		case removed:
			deleted = append(deleted, item)
			log.Info("Deleted outside data")
		case overtaken && began:
			log.Warn("Stopped a deletion, since the owner is back; a part of the item may be gone")
			return deleted, failures
		case overtaken || !began && d.opts.Paused():
			return deleted, failures
		case err == nil:
			failures = errors.Join(failures, fmt.Errorf("delete %s: the gate neither ran the deletion nor said why", item.ID))
		default:
			failures = errors.Join(failures, fmt.Errorf("delete %s: %w", item.ID, err))
		}
	}
	return deleted, failures
}

// confirm returns nil only if a fresh live read, and the watch since, both say that the owner is gone.
func (d *deletion) confirm(ctx context.Context) error {
	var found *Owner
	if time.Since(d.readAt) > readLifetime {
		owner, exists, err := d.cluster.Get(ctx, d.name.namespace, d.name.name)
		if err != nil {
			return fmt.Errorf("confirm that %s is gone: %w", d.name, err)
		} else if exists {
			found = new(d.name.with(owner.UID))
		}
		d.readAt = time.Now()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.absence.returned = cmp.Or(found, d.absence.returned)
	if d.absent[d.name] != d.absence || d.absence.returned != nil || d.cause != running || d.opts.Paused() {
		return errOvertaken
	}
	return ctx.Err()
}
