package usage

import (
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

type place struct{ workspace, namespace string }

func placeOf(key kube.Key) place { return place{key.Workspace, key.Namespace} }

// table holds the facts about all objects of one kind, from one list and the watch after it.
type table struct {
	buckets map[place]*bucket
	// totals has each namespace in which a meter has found usage or a fault.
	totals map[totalsKey]map[string]total
	// outdated has the buckets with objects that some meter has yet to be applied to.
	outdated map[place]*bucket
	// paths has those that were followed, and whether each has ever found anything.
	paths map[string]bool
}

type totalsKey struct{ meter, workspace string }

type total struct {
	amount  amount.Amount
	objects int64
}

type bucket struct {
	objects map[string]record
	// labels are the namespace's, if known is set.
	labels map[string]string
	known  bool
	meters []*spec.Meter

	// missing are the meters that were added last, which is when epoch was raised. They have not been
	// applied to the records of earlier epochs, of which there are unmeasured.
	missing    []*spec.Meter
	epoch      uint32
	unmeasured int
}

// record is kept for every object, counted or not: settling an update needs its version.
type record struct {
	uid     types.UID
	version ledger.Version
	charges []charge
	fate    Fate
	epoch   uint32
}

type charge struct {
	meter  *spec.Meter
	amount amount.Amount
	fault  string
}

func newTable() *table {
	return &table{map[place]*bucket{}, map[totalsKey]map[string]total{}, map[place]*bucket{}, map[string]bool{}}
}

func (r record) charge(meter *spec.Meter) charge {
	for _, c := range r.charges {
		if c.meter.ID == meter.ID {
			return c
		}
	}
	return charge{}
}

// measure reduces an object to its record, which holds until the time returned, unless that is zero.
func measure(object *kube.Object, reading *spec.Reading, meters []*spec.Meter) (r record, until time.Time) {
	r = record{uid: object.UID, version: ledger.ParseVersion(object.ResourceVersion)}
	if r.fate.Terminating, r.fate.Kept = object.Terminating, object.Kept(); len(object.Owners) == 1 {
		r.fate.Owner = ShortUID(object.Owners[0].UID)
	}
	for _, meter := range meters {
		usage := reading.Measure(meter)
		until = times.Earliest(until, usage.Until)
		if fault := usage.FirstFault(); fault != "" || !usage.Amount.IsZero() {
			r.charges = append(r.charges, charge{meter, usage.Amount, fault})
		}
	}
	return r, until
}

// notePaths reports whether a path has become fruitless, or has ceased to be.
func (t *table) notePaths(reading *spec.Reading) (news bool) {
	for path, found := range reading.Paths {
		if ever, followed := t.paths[path]; !ever {
			t.paths[path], news = found, news || found == followed
		}
	}
	return news
}

func (t *table) find(key kube.Key) (record, bool) {
	b := t.buckets[placeOf(key)]
	if b == nil {
		return record{}, false
	}
	r, found := b.objects[key.Name]
	return r, found
}

// put stores a record, measured by all the meters of its bucket, and returns the one that it replaces.
func (t *table) put(key kube.Key, b *bucket, r record) (old record) {
	at := placeOf(key)
	old = t.retire(at, b, key.Name)
	t.add(at, r, +1)
	r.epoch = b.epoch
	b.objects[key.Name] = r
	return old
}

func (t *table) remove(key kube.Key) (old record) {
	at := placeOf(key)
	if b := t.buckets[at]; b != nil {
		old = t.retire(at, b, key.Name)
		if delete(b.objects, key.Name); len(b.objects) == 0 {
			delete(t.buckets, at)
		}
	}
	return old
}

// retire takes an object's record, if it has one, out of all counts.
func (t *table) retire(at place, b *bucket, name string) record {
	old, found := b.objects[name]
	t.add(at, old, -1)
	if found && old.epoch != b.epoch {
		if b.unmeasured--; b.unmeasured == 0 {
			b.missing = nil
			delete(t.outdated, at)
		}
	}
	return old
}

func (t *table) add(at place, r record, objects int64) {
	for _, c := range r.charges {
		key := totalsKey{c.meter.ID, at.workspace}
		if t.totals[key] == nil {
			t.totals[key] = map[string]total{}
		}
		totals := t.totals[key]
		sum := total{amount.Add(totals[at.namespace].amount, amount.Times(c.amount, objects)), totals[at.namespace].objects + objects}
		if totals[at.namespace] = sum; sum.objects == 0 {
			delete(totals, at.namespace)
		}
		if len(totals) == 0 {
			delete(t.totals, key)
		}
	}
}

// UID is a hash that stands in for an owner's UID, at an eighth of the memory.
type UID uint64

var uidSeed = maphash.MakeSeed()

func ShortUID(uid types.UID) UID { return UID(maphash.String(uidSeed, string(uid))) }

// Fate is what reclaiming must know about a counted object.
type Fate struct {
	// Owner is 0 unless the object has exactly one. With several, deleting one frees nothing.
	Owner             UID
	Terminating, Kept bool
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

func (t *tombstones) addVanished(before, after *table) {
	for at, b := range before.buckets {
		for name, r := range b.objects {
			if now, _ := after.find(kube.Key{Workspace: at.workspace, Namespace: at.namespace, Name: name}); now.uid != r.uid {
				t.add(r.uid)
			}
		}
	}
}
