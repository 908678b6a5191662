// Package catalog follows a cluster's quotas.
package catalog

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Catalog holds the quotas of one endpoint, compiled, and the namespaces in which none applies.
type Catalog struct {
	home   *kube.Endpoint
	kcp    bool
	exempt atomic.Pointer[spec.Exempt]
	synced chan struct{}
	// set is nil when it has to be built again.
	set atomic.Pointer[spec.Set]

	mu      sync.Mutex
	entries map[types.UID]*Entry
	meters  map[string]*spec.Meter
	pending map[kube.Resource]bool
	listen  Listener
}

// Entry is a quota as it is stored. It never changes.
type Entry struct {
	*spec.Quota
	ResourceVersion string
	Status          v1alpha1.QuotaStatus
}

// Listener hears of changes. Its functions may be nil, and must neither block nor call the Catalog.
type Listener struct {
	// Specs is called when the Set or the exempt namespaces change.
	Specs func()
	// Stored is called whenever a quota has been written.
	Stored func(types.UID)
}

// New returns a Catalog, which is empty until it runs.
func New(home *kube.Endpoint, kcp bool) *Catalog {
	c := &Catalog{
		home: home, kcp: kcp, synced: make(chan struct{}), entries: map[types.UID]*Entry{}, meters: map[string]*spec.Meter{},
		pending: map[kube.Resource]bool{spec.CustomQuotas: true, spec.GlobalCustomQuotas: true},
	}
	c.exempt.Store(new(spec.Exempt))
	return c
}

// Run follows both kinds of quota until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	for _, resource := range []kube.Resource{spec.CustomQuotas, spec.GlobalCustomQuotas} {
		f := &follower{Catalog: c, resource: resource, trouble: Trouble{Log: c.home.Log, Resource: resource}}
		defer c.home.Follow(ctx, resource.APIVersion(), resource.Kind, kube.Want{Content: true}, f.handle).Close()
	}
	<-ctx.Done()
}

// Synced is closed once every quota is known.
func (c *Catalog) Synced() <-chan struct{} { return c.synced }

// KCP reports whether the quotas are those of a kcp provider.
func (c *Catalog) KCP() bool { return c.kcp }

// Listen replaces the one Listener.
func (c *Catalog) Listen(l Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listen = l
}

// SetExempt names the namespaces in which no quota applies.
func (c *Catalog) SetExempt(namespaces spec.Exempt) {
	c.exempt.Store(new(spec.Exempt(slices.Compact(slices.Sorted(slices.Values(namespaces))))))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.specsChanged()
}

// Exempt returns the namespaces in which no quota applies, in order.
func (c *Catalog) Exempt() spec.Exempt { return *c.exempt.Load() }

// Set returns the quotas as they are now.
func (c *Catalog) Set() *spec.Set {
	if set := c.set.Load(); set != nil {
		return set
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if set := c.set.Load(); set != nil {
		return set
	}
	quotas := make([]*spec.Quota, 0, len(c.entries))
	clear(c.meters)
	for _, entry := range c.entries {
		quotas = append(quotas, entry.Quota)
		c.keepMeters(entry.Quota)
	}
	set := spec.NewSet(quotas)
	c.set.Store(set)
	return set
}

// Entry returns a quota with its status, or nil.
func (c *Catalog) Entry(uid types.UID) *Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[uid]
}

func (c *Catalog) keepMeters(q *spec.Quota) {
	for _, meter := range q.Meters {
		c.meters[meter.ID] = meter
	}
}

func (c *Catalog) specsChanged() {
	c.set.Store(nil)
	if c.listen.Specs != nil {
		c.listen.Specs()
	}
}

// follower applies the events of one kind of quota.
type follower struct {
	*Catalog
	resource kube.Resource
	listed   map[types.UID]bool
	trouble  Trouble
}

func (f *follower) handle(event kube.Event) {
	f.trouble.Note(event)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch event.Type {
	case kube.Listing:
		f.listed = map[types.UID]bool{}
	case kube.Changed:
		f.store(event.Object)
	case kube.Deleted:
		delete(f.entries, event.Object.UID)
		f.specsChanged()
	case kube.Synced:
		f.finishList()
	case kube.Broken:
		if kube.IsKindMissing(event.Err) {
			f.listed = nil
			f.finishList()
		}
	}
}

func (f *follower) store(object *kube.Object) {
	if f.listed != nil {
		f.listed[object.UID] = true
	}
	entry := &Entry{ResourceVersion: object.ResourceVersion}
	var document struct {
		Status v1alpha1.QuotaStatus `json:"status"`
	}
	if object.Decode(&document) == nil { // The leader replaces a status that it cannot read.
		entry.Status = document.Status
	}
	old := f.entries[object.UID]
	if old == nil && f.listed != nil && !f.pending[f.resource] {
		// A list does not announce the deletion of a namesake, and two would give a metric twice.
		maps.DeleteFunc(f.entries, func(_ types.UID, other *Entry) bool { return other.Key == object.Key })
	}
	if old != nil && old.Generation == object.Generation {
		entry.Quota = old.Quota
	} else {
		entry.Quota = spec.Compiler{KCP: f.kcp, Known: func(id string) *spec.Meter { return f.meters[id] }}.Compile(object)
		f.keepMeters(entry.Quota)
		f.specsChanged()
	}
	f.entries[object.UID] = entry
	if f.listen.Stored != nil {
		f.listen.Stored(object.UID)
	}
}

func (f *follower) finishList() {
	for uid, entry := range f.entries {
		if entry.Resource() == f.resource && !f.listed[uid] {
			delete(f.entries, uid)
			f.specsChanged()
		}
	}
	f.listed = nil
	if f.pending[f.resource] {
		delete(f.pending, f.resource)
		if len(f.pending) == 0 {
			close(f.synced)
		}
	}
}

// Trouble logs one line when the watch of one of Tidemark's own kinds breaks, and one when it heals.
type Trouble struct {
	Log      *slog.Logger
	Resource kube.Resource
	logged   string
}

// Note takes an event of the watch.
func (t *Trouble) Note(event kube.Event) {
	switch {
	case event.Type == kube.Broken && !kube.IsUnreachable(event.Err) && event.Err.Error() != t.logged:
		t.logged = event.Err.Error()
		if kube.IsKindMissing(event.Err) {
			t.Log.Error("Quotas need a CRD that is not installed; run kubectl apply -f deploy/crds", "kind", t.Resource.Kind)
		} else {
			t.Log.Error("Quotas cannot follow one of their kinds; retrying", "kind", t.Resource.Kind, "err", event.Err)
		}
	case (event.Type == kube.Synced || event.Type == kube.Resumed) && t.logged != "":
		t.logged = ""
		t.Log.Info("Quotas follow their kind again", "kind", t.Resource.Kind)
	}
}
