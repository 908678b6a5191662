package tally

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// place is a namespace of a workspace.
type place struct{ workspace, namespace string }

// table holds the facts about all objects of one kind, from one list and the watch after it.
type table struct {
	plan plan
	// buckets is by workspace and then namespace.
	buckets map[string]map[string]*bucket
}

// bucket holds the objects of one namespace, and their totals by meter ID.
type bucket struct {
	objects map[string]record
	totals  map[string]amount.Amount
}

// record is kept for every object, counted or not: settling an update needs its version.
type record struct {
	uid     types.UID
	version ledger.Version
	charges []charge
}

type charge struct {
	meter  *spec.Meter
	amount amount.Amount
	// fault is the first thing that could not be read, if any.
	fault string
}

func (r record) charge(meter *spec.Meter) charge {
	for _, c := range r.charges {
		if c.meter.ID == meter.ID {
			return c
		}
	}
	return charge{}
}

// measure reduces an object to its record.
func (p plan) measure(object *kube.Object) record {
	r := record{uid: object.UID, version: ledger.ParseVersion(object.ResourceVersion)}
	reading := spec.NewReading(object.Labels, object.Content)
	for _, namespace := range [...]string{everywhere, object.Namespace} {
		for _, meter := range p[namespace] {
			usage := reading.Measure(meter)
			c := charge{meter: meter, amount: usage.Amount}
			if len(usage.Faults) > 0 {
				c.fault = usage.Faults[0].Message
			}
			if c.fault != "" || !c.amount.IsZero() {
				r.charges = append(r.charges, c)
			}
		}
	}
	return r
}

func (t *table) find(key kube.Key) (record, bool) {
	b := t.buckets[key.Workspace][key.Namespace]
	if b == nil {
		return record{}, false
	}
	r, found := b.objects[key.Name]
	return r, found
}

func (t *table) put(key kube.Key, r record) {
	if t.buckets[key.Workspace] == nil {
		t.buckets[key.Workspace] = map[string]*bucket{}
	}
	b := t.buckets[key.Workspace][key.Namespace]
	if b == nil {
		b = &bucket{objects: map[string]record{}, totals: map[string]amount.Amount{}}
		t.buckets[key.Workspace][key.Namespace] = b
	}
	b.apply(b.objects[key.Name], amount.Sub)
	b.apply(r, amount.Add)
	b.objects[key.Name] = r
}

func (t *table) remove(key kube.Key) {
	b := t.buckets[key.Workspace][key.Namespace]
	if b == nil {
		return
	}
	b.apply(b.objects[key.Name], amount.Sub)
	delete(b.objects, key.Name)
	if len(b.objects) == 0 {
		delete(t.buckets[key.Workspace], key.Namespace)
	}
	if len(t.buckets[key.Workspace]) == 0 {
		delete(t.buckets, key.Workspace)
	}
}

func (b *bucket) apply(r record, operation func(a, b amount.Amount) amount.Amount) {
	for _, c := range r.charges {
		b.totals[c.meter.ID] = operation(b.totals[c.meter.ID], c.amount)
	}
}

// maxTombstones is how many deletions are sure to be remembered. One that is forgotten costs
// its reservation a wait for expiry.
const maxTombstones = 8192

type tombstones struct{ recent, older map[types.UID]bool }

func (t *tombstones) add(uid types.UID) {
	if t.recent == nil || len(t.recent) >= maxTombstones {
		t.recent, t.older = map[types.UID]bool{}, t.recent
	}
	t.recent[uid] = true
}

func (t *tombstones) has(uid types.UID) bool { return t.recent[uid] || t.older[uid] }

// addVanished remembers the objects that a new list no longer has.
func (t *tombstones) addVanished(before, after *table) {
	for workspace, buckets := range before.buckets {
		for namespace, b := range buckets {
			for name, r := range b.objects {
				if now, _ := after.find(kube.Key{Workspace: workspace, Namespace: namespace, Name: name}); now.uid != r.uid {
					t.add(r.uid)
				}
			}
		}
	}
}
