// Package usage keeps the leader's count of the objects of one cluster. It holds facts, not objects,
// and moves its totals by increments.
package usage

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Listener hears of changes, with no lock held.
type Listener interface {
	ObjectChanged(ObjectChange)
	// NamespaceChanged is called with the labels that a namespace had, and with those that it has.
	NamespaceChanged(key kube.Key, labels map[string]string)
	// ViewsChanged says that the view of some quotas may have come, gone or jumped.
	ViewsChanged(concerns func(*spec.Quota) bool)
}

type ObjectChange struct {
	Kind schema.GroupVersionKind
	Key  kube.Key
	// NamespaceLabels are those of its namespace, if any quota selects by them.
	NamespaceLabels map[string]string
	before, after   record
}

func (c *ObjectChange) Moves(meter *spec.Meter) bool {
	before, after := c.before.charge(meter), c.after.charge(meter)
	return (before.meter != nil || after.meter != nil) &&
		(c.before.uid != c.after.uid || before.fault != after.fault || amount.Compare(before.amount, after.amount) != 0)
}

// Counter counts what a set of quotas needs, with one watch for each kind.
type Counter struct {
	informers *informer.Informers
	listener  Listener
	// stopNamespaces is nil unless a quota selects by them. It belongs to the caller of Count.
	stopNamespaces func()

	mu         sync.RWMutex
	kinds      map[schema.GroupVersionKind]*kind
	namespaces stream
	// groups is by label.
	groups map[string]*groupIndex
}

func New(informers *informer.Informers, listener Listener) *Counter {
	return &Counter{
		informers: informers, listener: listener, kinds: map[schema.GroupVersionKind]*kind{},
		namespaces: stream{resource: kube.Namespaces, stale: ErrCounting, askForList: informers.Namespaces.Relist},
	}
}

// Count states the quotas to count. None stops all watches. Calls must not overlap.
func (c *Counter) Count(quotas []*spec.Quota) {
	c.watchNamespaces(slices.ContainsFunc(quotas, (*spec.Quota).SelectsNamespaces))
	c.indexGroups(quotas)
	byKind := map[schema.GroupVersionKind][]*spec.Quota{}
	for _, q := range quotas {
		for _, meter := range q.Meters {
			byKind[meter.Kind] = append(byKind[meter.Kind], q)
		}
	}
	// Only this goroutine changes which kinds there are, and their quotas.
	for gvk, k := range c.kinds {
		if byKind[gvk] == nil {
			k.subscription.Close()
			c.mu.Lock()
			delete(c.kinds, gvk)
			c.mu.Unlock()
		}
	}
	for gvk, quotas := range byKind {
		if k := c.kinds[gvk]; k == nil {
			c.start(gvk, quotas)
		} else if len(quotas) != len(k.plan.quotas) || slices.ContainsFunc(quotas, func(q *spec.Quota) bool { return !k.plan.quotas[q] }) {
			c.replan(k, quotas)
		}
	}
}

func (c *Counter) start(gvk schema.GroupVersionKind, quotas []*spec.Quota) {
	// Without the namespaces no meter would apply yet, and every object would have to be read again.
	if !slices.ContainsFunc(quotas, func(q *spec.Quota) bool { return !q.SelectsNamespaces() }) &&
		errors.Is(c.informers.Namespaces.Stale(), kube.ErrStarting) {
		return
	}
	k := &kind{stream: stream{stale: ErrCounting}, plan: newPlan(gvk, quotas), table: newTable()}
	c.mu.Lock()
	defer c.mu.Unlock()
	k.subscription = c.informers.Follow(gvk.GroupVersion().String(), gvk.Kind, informer.Want{Content: k.plan.content},
		func(event informer.Event) { c.handle(k, event) })
	k.askForList, c.kinds[gvk] = k.subscription.Relist, k
}

// replan reads again the namespaces in which a meter is new. All other counts go on meanwhile.
func (c *Counter) replan(k *kind, quotas []*spec.Quota) {
	p := newPlan(k.plan.kind, quotas)
	k.subscription.SetWant(informer.Want{Content: p.content || k.plan.content})
	defer k.subscription.SetWant(informer.Want{Content: p.content})
	c.mu.Lock()
	defer c.mu.Unlock()
	k.plan = p // Only Count changes it, and so may read it without the lock.
	c.apply(k, k.table.buckets)
}

// apply brings buckets in line with the plan and with the labels of their namespaces. The caller holds the lock.
func (c *Counter) apply(k *kind, buckets map[place]*bucket) {
	k.revision++
	var reread []string
	for at, b := range buckets {
		had := b.meters
		c.locate(b, at, k.plan)
		missing := slices.DeleteFunc(slices.Clone(b.meters), func(m *spec.Meter) bool { return hasMeter(had, m) })
		if len(missing) > 0 && len(b.objects) > 0 {
			b.missing, b.epoch, b.unmeasured = slices.Concat(b.missing, missing), b.epoch+1, len(b.objects)
			k.table.outdated[at] = b
			reread = append(reread, at.namespace)
		}
	}
	k.subscription.Reread(informer.In(reread...))
}

// Resource returns what discovery found for a kind, which is zero if nothing yet, and whether it was asked.
func (c *Counter) Resource(gvk schema.GroupVersionKind) (resource kube.Resource, asked bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	k := c.kinds[gvk]
	if k == nil {
		return kube.Resource{}, false
	}
	return k.resource, k.resource.Name != "" || !errors.Is(k.stale, ErrCounting)
}

// Relist sees to it that all that a quota reads is listed after the given moment, which has passed.
func (c *Counter) Relist(q *spec.Quota, after time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.streams(q) {
		if s != nil && s.listedAt.Before(after) {
			s.relist(time.Now())
		}
	}
}

func (c *Counter) streams(q *spec.Quota) []*stream {
	streams := make([]*stream, len(q.Meters), len(q.Meters)+1)
	for i, meter := range q.Meters {
		if k := c.kinds[meter.Kind]; k != nil {
			streams[i] = &k.stream
		}
	}
	if q.SelectsNamespaces() {
		return append(streams, &c.namespaces)
	}
	return streams
}

func (c *Counter) watchNamespaces(wanted bool) {
	switch {
	case wanted && c.stopNamespaces == nil:
		c.stopNamespaces = c.informers.Namespaces.Watch(c.namespacesChanged)
	case !wanted && c.stopNamespaces != nil:
		c.stopNamespaces()
		c.stopNamespaces = nil
		c.mu.Lock()
		defer c.mu.Unlock()
		c.namespaces.stale = ErrCounting
	}
}

func (c *Counter) namespacesChanged(change informer.Change[informer.Namespace]) {
	c.mu.Lock()
	c.namespaces.version = ledger.ParseVersion(change.ResourceVersion)
	switch at := (place{change.Key.Workspace, change.Key.Name}); {
	case change.All == nil:
		namespace, _ := c.informers.Namespaces.Get(change.Key)
		for label, x := range c.groups {
			x.file(at, namespace.Labels[label])
		}
		for _, k := range c.kinds {
			if b := k.table.buckets[at]; b != nil {
				c.apply(k, map[place]*bucket{at: b})
			}
		}
	case change.Stale == nil:
		c.namespaces.listed(change.ListedAt, time.Now())
		for label := range c.groups {
			c.groups[label] = c.newGroupIndex(label)
		}
		for _, k := range c.kinds {
			c.apply(k, k.table.buckets)
		}
	case errors.Is(change.Stale, kube.ErrStarting):
		c.namespaces.stale = ErrCounting
	default:
		c.namespaces.stale = change.Stale
	}
	c.mu.Unlock()

	if change.All != nil {
		c.listener.ViewsChanged((*spec.Quota).SelectsNamespaces)
	}
	for _, namespace := range []*informer.Namespace{change.Old, change.New} {
		if namespace != nil {
			c.listener.NamespaceChanged(change.Key, namespace.Labels)
		}
	}
}

// plan says which meters apply to one kind, and where: only where a quota counts by them. It never changes.
type plan struct {
	kind   schema.GroupVersionKind
	quotas map[*spec.Quota]bool
	// distinct leaves out a quota of all namespaces if another has the same meter.
	distinct *spec.Set
	content  bool
}

func newPlan(kind schema.GroupVersionKind, quotas []*spec.Quota) *plan {
	p, distinct := &plan{kind: kind, quotas: map[*spec.Quota]bool{}}, map[string]*spec.Quota{}
	for _, q := range quotas {
		meter, key := q.Meter(kind), q.Key.String()
		if q.Global() && !q.SelectsNamespaces() {
			key = "//" + meter.ID
		}
		p.quotas[q], p.content, distinct[key] = true, p.content || meter.ReadsContent, q
	}
	p.distinct = spec.NewSet(slices.Collect(maps.Values(distinct)))
	return p
}

func (p *plan) counts(q *spec.Quota) bool { return q.Meter(p.kind) != nil }

// locate gives a bucket its namespace's labels, and the meters that follow from them.
func (c *Counter) locate(b *bucket, at place, p *plan) {
	namespace, known := c.informers.Namespaces.Get(kube.Key{Workspace: at.workspace, Name: at.namespace})
	b.labels, b.known, b.meters = namespace.Labels, known, nil
	for q := range p.distinct.Covering(at.namespace, b.labels) {
		if meter := q.Meter(p.kind); (known || !q.SelectsNamespaces()) && !hasMeter(b.meters, meter) {
			b.meters = append(b.meters, meter)
		}
	}
}

func hasMeter(meters []*spec.Meter, wanted *spec.Meter) bool {
	return slices.ContainsFunc(meters, func(m *spec.Meter) bool { return m.ID == wanted.ID })
}
