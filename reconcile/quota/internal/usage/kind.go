package usage

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

type kind struct {
	stream
	subscription *informer.Subscription
	plan         *plan
	// revision changes whenever the meters of a namespace may have.
	revision uint64

	table *table
	// previous is nil except during a list, which began at listingAt. It is then the last complete table, or an empty one.
	previous   *table
	listingAt  time.Time
	tombstones tombstones
	rereadErr  error
}

// news is what an event means for the listener.
type news struct {
	object *ObjectChange
	views  func(*spec.Quota) bool
}

func (c *Counter) handle(k *kind, event informer.Event) {
	handle := c.advance
	if event.Type == informer.Changed || event.Type == informer.Reread {
		handle = c.count
	}
	c.mu.Lock()
	n := handle(k, event)
	c.mu.Unlock()
	if n.object != nil {
		c.listener.ObjectChanged(*n.object)
	}
	if n.views != nil {
		c.listener.ViewsChanged(n.views)
	}
}

// count measures an object and stores its record. It lets go of the caller's lock while expressions run, so the meters may change meanwhile.
func (c *Counter) count(k *kind, event informer.Event) news {
	object, at := event.Object, placeOf(event.Object.Key)
	for {
		// A reread only adds facts to what the watch has shown. It brings whatever has changed since.
		if known, _ := k.table.find(object.Key); event.Type == informer.Reread &&
			(known.uid != object.UID || known.version != ledger.ParseVersion(object.ResourceVersion)) {
			return news{}
		}
		b := k.table.buckets[at]
		if b == nil {
			// The empty bucket is in the table, so that a change of its namespace reaches it.
			b = &bucket{objects: map[string]record{}}
			c.locate(b, at, k.plan)
			k.table.buckets[at] = b
		}
		revision, meters := k.revision, b.meters
		c.mu.Unlock()
		reading := spec.Read(object)
		measured, until := measure(object, reading, meters)
		c.mu.Lock()
		if k.revision != revision {
			continue
		}
		k.reach(event)
		if !until.IsZero() {
			c.measureAgain(k, object.Key, measured.version, until)
		}
		missing := b.missing
		n := k.changed(b, missing, object.Key, k.table.put(object.Key, b, measured), measured)
		if k.table.notePaths(reading) && k.previous == nil {
			n.views = k.plan.counts
		}
		return n
	}
}

// measureAgain has an object read again when its usage lapses, unless it has changed or gone by then, as nearly all have.
func (c *Counter) measureAgain(k *kind, key kube.Key, version ledger.Version, at time.Time) {
	time.AfterFunc(time.Until(at), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if r, found := k.table.find(key); found && r.version == version {
			k.subscription.Reread(informer.In(key.Namespace))
		}
	})
}

// changed says whom the change of one object concerns, in a bucket that was missing some meters before it.
func (k *kind) changed(b *bucket, missing []*spec.Meter, key kube.Key, before, after record) (n news) {
	if k.previous != nil {
		return n
	}
	n.object = &ObjectChange{Kind: k.plan.kind, Key: key, NamespaceLabels: b.labels, before: before, after: after}
	if kind := k.plan.kind; missing != nil && b.missing == nil {
		n.views = func(q *spec.Quota) bool { return q.Meter(kind) != nil && hasMeter(missing, q.Meter(kind)) }
	}
	return n
}

func (k *kind) reach(event informer.Event) {
	if event.Resource.Name != "" {
		k.resource = event.Resource
	}
	if event.ResourceVersion != "" {
		k.version = ledger.ParseVersion(event.ResourceVersion)
	}
}

// advance applies an event that needs no measuring. The caller holds the lock.
func (c *Counter) advance(k *kind, event informer.Event) (n news) {
	k.reach(event)
	changed := false
	switch event.Type {
	case informer.Deleted, informer.Missed:
		key := event.Object.Key
		k.tombstones.add(event.Object.UID)
		b := k.table.buckets[placeOf(key)]
		if b == nil {
			b = &bucket{}
			c.locate(b, placeOf(key), k.plan)
		}
		missing, before := b.missing, record{}
		if event.Type == informer.Deleted {
			before = k.table.remove(key)
		}
		return k.changed(b, missing, key, before, record{})
	case informer.Listing:
		k.previous = cmp.Or(k.previous, k.table)
		k.table, k.listingAt, k.stale = newTable(), time.Now(), cmp.Or(k.stale, ErrCounting)
	case informer.Synced:
		k.tombstones.addVanished(k.previous, k.table)
		k.previous, k.rereadErr, changed = nil, nil, true
		k.listed(k.listingAt, time.Now())
	case informer.Broken, informer.Resumed:
		changed, k.stale = fmt.Sprint(event.Err) != fmt.Sprint(k.stale), event.Err
	case informer.RereadEnded:
		changed, k.rereadErr = fmt.Sprint(event.Err) != fmt.Sprint(k.rereadErr), event.Err
	}
	if changed {
		n.views = k.plan.counts
	}
	return n
}

// ErrCounting means that a list is under way or about to be.
var ErrCounting = errors.New("the objects are being counted")

// minRelistPause spaces the lists that settlement asks for.
const minRelistPause = 500 * time.Millisecond

// stream is how far one list and watch has come. The Counter's lock guards it.
type stream struct {
	resource kube.Resource
	version  ledger.Version
	// stale is why it cannot be relied on just now, if there is a reason.
	stale error
	// listedAt is when the last complete list began.
	listedAt time.Time

	askForList func()
	// asked is when a list was last asked for, and nextRelist the soonest that it may be again.
	asked, nextRelist time.Time
}

func (s *stream) listed(began, now time.Time) {
	s.stale, s.listedAt = nil, began
	// Nothing settles during a list, so lists must not take up most of the time.
	s.nextRelist = now.Add(max(minRelistPause, 2*now.Sub(began)))
}

func (s *stream) problem() error {
	if s.stale == nil && s.version == 0 {
		return fmt.Errorf("%s has resourceVersions that cannot be ordered, so it cannot be counted exactly", s.resource)
	}
	return s.stale
}

// relist asks for a list that begins after now, unless one that was asked for has yet to end.
func (s *stream) relist(now time.Time) {
	if !s.listedAt.IsZero() && !s.listedAt.Before(s.asked) {
		s.asked = now
		time.AfterFunc(s.nextRelist.Sub(now), s.askForList)
	}
}
