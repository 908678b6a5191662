package usage

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// MisfitError means that a source names something that is served, but cannot be counted.
type MisfitError struct{ error }

// Scope is the objects of one ledger.
type Scope struct {
	Quota *spec.Quota
	spec.Partition
	Exempt spec.Globs
}

// View is a ledger.View of a Scope. It is valid only inside Counter.Read.
type View struct {
	Scope
	counter *Counter
	groups  *groupIndex
}

// Read calls use with a view that holds still, or with the reason why there is none.
func (c *Counter) Read(scope Scope, use func(*View, error)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if err := c.problem(scope); err != nil {
		use(nil, err)
		return
	}
	use(&View{scope, c, c.groups[scope.Quota.Per]}, nil)
}

// problem gives ErrCounting only if nothing worse is the matter.
func (c *Counter) problem(scope Scope) (problem error) {
	q := scope.Quota
	if q.Per != "" && c.groups[q.Per] == nil {
		return ErrCounting
	}
	for i, s := range c.streams(q) {
		if s == nil {
			problem = ErrCounting
			continue
		}
		isSource := i < len(q.Meters)
		if isSource && s.resource.Name != "" {
			if err := q.Meters[i].Misfit(s.resource); err != nil {
				return MisfitError{err}
			}
		}
		switch err := s.problem(); {
		case err == ErrCounting: //nolint:errorlint // It is never wrapped.
			problem = err
		case err != nil:
			return err
		case isSource && !c.kinds[q.Meters[i].Kind].measured(scope, q.Meters[i]):
			problem = cmp.Or(c.kinds[q.Meters[i].Kind].rereadErr, problem, ErrCounting)
		}
	}
	return problem
}

// measured reports whether a quota's meter has been applied to every object in a scope.
func (k *kind) measured(scope Scope, meter *spec.Meter) bool {
	if !k.plan.quotas[scope.Quota] {
		return false
	}
	for at, b := range k.table.outdated {
		if at.workspace == scope.Workspace && hasMeter(b.missing, meter) && scope.covers(at.namespace, b) {
			return false
		}
	}
	return true
}

func (v *View) Versions() map[string]ledger.Version {
	versions := map[string]ledger.Version{}
	for _, meter := range v.Quota.Meters {
		versions[meter.Source] = v.counter.kinds[meter.Kind].version
	}
	if v.Quota.SelectsNamespaces() {
		versions[ledger.Namespaces] = v.counter.namespaces.version
	}
	return versions
}

func (v *View) ListedAt() time.Time {
	return slices.MinFunc(v.counter.streams(v.Quota), func(a, b *stream) int { return a.listedAt.Compare(b.listedAt) }).listedAt
}

func (v *View) Used() (used amount.Amount) {
	for _, meter := range v.Quota.Meters {
		for _, sum := range v.totals(meter) {
			used = amount.Add(used, sum)
		}
	}
	return used
}

func (v *View) Find(c *v1alpha1.Change) (ledger.Object, bool) {
	meter := v.meter(c.Source)
	t := v.counter.kinds[meter.Kind].table
	r, found := t.find(kube.Key{Workspace: v.Workspace, Namespace: c.Namespace, Name: c.Name})
	object := ledger.Object{UID: r.uid, Version: r.version}
	if at := (place{v.Workspace, c.Namespace}); found && v.covers(c.Namespace, t.buckets[at]) &&
		(v.groups == nil || v.groups.groupOf[at] == v.Group) {
		object.Usage = r.charge(meter).amount
	}
	return object, found
}

// Lacks reports whether a change has yet to be made. A create whose name is taken never will be.
func (v *View) Lacks(c *v1alpha1.Change) bool {
	if v.meter(c.Source) == nil {
		return false
	}
	object, found := v.Find(c)
	return !found || object.Version <= ledger.ParseVersion(c.ResourceVersion)
}

func (v *View) Deleted(c *v1alpha1.Change) bool {
	return v.counter.kinds[v.meter(c.Source).Kind].tombstones.has(c.UID)
}

// ByNamespace returns the usage of each namespace that has any.
func (v *View) ByNamespace() map[string]amount.Amount {
	used := map[string]amount.Amount{}
	for _, meter := range v.Quota.Meters {
		for namespace, sum := range v.totals(meter) {
			if !sum.IsZero() {
				used[namespace] = amount.Add(used[namespace], sum)
			}
		}
	}
	return used
}

type Claim struct {
	Resource kube.Resource
	Key      kube.Key
	Amount   amount.Amount
	// Fault is the first thing in the object that could not be read, if any.
	Fault string
	UID   types.UID
	Fate
}

// Claims passes over all objects in scope that have usage or a fault.
func (v *View) Claims(yield func(Claim) bool) {
	for _, meter := range v.Quota.Meters {
		k := v.counter.kinds[meter.Kind]
		for namespace := range v.totals(meter) {
			for name, r := range k.table.buckets[place{v.Workspace, namespace}].objects {
				c, key := r.charge(meter), kube.Key{Workspace: v.Workspace, Namespace: namespace, Name: name}
				if c.meter != nil && !yield(Claim{k.resource, key, c.amount, c.fault, r.uid, r.fate}) {
					return
				}
			}
		}
	}
}

func (v *View) meter(source string) *spec.Meter {
	if i := slices.IndexFunc(v.Quota.Meters, func(m *spec.Meter) bool { return m.Source == source }); i >= 0 {
		return v.Quota.Meters[i]
	}
	return nil
}

func (s Scope) covers(namespace string, b *bucket) bool {
	switch {
	case s.Exempt.Has(namespace):
		return false
	case !s.Quota.Global():
		return namespace == s.Quota.Namespace
	}
	return !s.Quota.SelectsNamespaces() || b.known && s.Quota.Selects(b.labels) && s.Quota.PartitionOf(s.Workspace, b.labels) == s.Partition
}

func (v *View) totals(meter *spec.Meter) iter.Seq2[string, amount.Amount] {
	return func(yield func(string, amount.Amount) bool) {
		t := v.counter.kinds[meter.Kind].table
		totals := t.totals[totalsKey{meter.ID, v.Workspace}]
		namespaces := maps.Keys(totals)
		if !v.Quota.Global() {
			namespaces = slices.Values([]string{v.Quota.Namespace})
		} else if v.groups != nil {
			namespaces = slices.Values(v.groups.members[v.Partition])
		}
		for namespace := range namespaces {
			sum, found := totals[namespace]
			if found && v.covers(namespace, t.buckets[place{v.Workspace, namespace}]) && !yield(namespace, sum.amount) {
				return
			}
		}
	}
}

func (v *View) CoversNothing() bool {
	if !v.Quota.SelectsNamespaces() || v.groups != nil {
		return false
	}
	for key, namespace := range v.counter.informers.Namespaces.All() {
		if key.Workspace == v.Workspace && v.Quota.Selects(namespace.Labels) && !v.Exempt.Has(key.Name) {
			return false
		}
	}
	return true
}

// FruitlessPath returns a path of the quota that has been followed, and has found nothing in any object. It is probably misspelt.
func (v *View) FruitlessPath() string {
	for _, meter := range v.Quota.Meters {
		for _, path := range meter.Paths {
			if found, followed := v.counter.kinds[meter.Kind].table.paths[path]; followed && !found {
				return path
			}
		}
	}
	return ""
}
