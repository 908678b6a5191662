package replica

import (
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Catalog holds the quotas of one cluster, compiled, and the namespaces in which none applies.
type Catalog struct {
	// Synced is closed once every quota is known.
	Synced  chan struct{}
	replica *Replica
	caches  map[kube.Resource]*informer.Cache[*Entry]
	exempt  atomic.Pointer[spec.Globs]

	mu sync.Mutex
	// set is nil when it has to be built again.
	set    atomic.Pointer[spec.Set]
	meters map[string]*spec.Meter
	listed map[kube.Resource]bool
}

// Entry is a quota as it is stored. It never changes.
type Entry struct {
	*spec.Quota
	ResourceVersion string
	Status          v1alpha1.QuotaStatus

	// specDigest tells apart two specs of one generation, as a restore of etcd allows.
	specDigest string
}

func newCatalog(r *Replica) *Catalog {
	c := &Catalog{
		Synced: make(chan struct{}), replica: r, caches: map[kube.Resource]*informer.Cache[*Entry]{},
		meters: map[string]*spec.Meter{}, listed: map[kube.Resource]bool{},
	}
	for _, resource := range spec.Quotas {
		c.caches[resource] = informer.NewCache(r.Home.Informers, resource, kube.Query{Content: true}, c.read)
	}
	c.SetExempt(nil)
	return c
}

// Listed reports whether Synced is closed. Until then no review can be decided.
func (c *Catalog) Listed() bool {
	select {
	case <-c.Synced:
		return true
	default:
		return false
	}
}

// Stale says why an edit of a quota would go unnoticed, or is nil. A kind that is not installed has no quotas to miss.
func (c *Catalog) Stale() error {
	for _, resource := range spec.Quotas {
		if err := c.caches[resource].Stale(); err != nil && !kube.IsKindMissing(err) {
			return err
		}
	}
	return nil
}

// SetExempt gives globs of the namespaces in which no quota applies.
func (c *Catalog) SetExempt(globs []string) {
	c.exempt.Store(new(spec.Globs(slices.Compact(slices.Sorted(slices.Values(globs))))))
	c.replica.Rearrange.Raise()
}

func (c *Catalog) Exempt() spec.Globs { return *c.exempt.Load() }

func (c *Catalog) Set() *spec.Set {
	if set := c.set.Load(); set != nil {
		return set
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.set.Load() == nil {
		var quotas []*spec.Quota
		clear(c.meters)
		for _, cache := range c.caches {
			for _, entry := range cache.All() {
				quotas = append(quotas, entry.Quota)
				c.keepMeters(entry.Quota)
			}
		}
		c.set.Store(spec.NewSet(quotas))
	}
	return c.set.Load()
}

// Entry returns the quota of this name and UID with its status, or nil.
func (c *Catalog) Entry(key kube.Key, uid types.UID) *Entry {
	if entry, found := c.caches[spec.ResourceOf(key)].Get(key); found && entry.UID == uid {
		return entry
	}
	return nil
}

// read compiles a quota, unless this spec of it has been compiled.
func (c *Catalog) read(object *kube.Object) *Entry {
	var stored struct {
		Spec   json.RawMessage `json:"spec"`
		Status json.RawMessage `json:"status"`
	}
	_ = object.Decode(&stored) // Any JSON fits.
	entry := &Entry{ResourceVersion: object.ResourceVersion, specDigest: spec.Digest(stored.Spec)}
	if json.Unmarshal(stored.Status, &entry.Status) != nil {
		entry.Status = v1alpha1.QuotaStatus{} // The leader replaces a status that it cannot read.
	}
	if old := c.Entry(object.Key, object.UID); old != nil && old.Generation == object.Generation && old.specDigest == entry.specDigest {
		entry.Quota = old.Quota
		return entry
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	entry.Quota = spec.Compiler{KCP: c.replica.Home.KCP(), Known: c.meters}.Compile(object)
	c.keepMeters(entry.Quota)
	return entry
}

func (c *Catalog) keepMeters(q *spec.Quota) {
	for _, meter := range q.Meters {
		c.meters[meter.ID] = meter
	}
}

func (c *Catalog) follower(resource kube.Resource) func(informer.Change[*Entry]) {
	noteStale := troubleWith(resource, c.replica.Home.Log)
	return func(change informer.Change[*Entry]) {
		if change.All != nil {
			// Through a fault the quotas stay in force, unless their kind is gone.
			if noteStale(change.Stale); change.Stale != nil && !kube.IsKindMissing(change.Stale) {
				return
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if change.Old == nil || change.New == nil || (*change.Old).Quota != (*change.New).Quota {
			c.set.Store(nil)
			c.replica.Rearrange.Raise()
		}
		c.replica.Republish.Raise()
		if change.All != nil {
			c.listed[resource] = true
		}
		if len(c.listed) == len(c.caches) && !c.Listed() {
			close(c.Synced)
		}
	}
}
