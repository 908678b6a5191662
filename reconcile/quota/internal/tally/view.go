package tally

import (
	"iter"
	"slices"
	"time"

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
	Quota     *spec.Quota
	Workspace string
	Exempt    spec.Exempt
}

// View is a ledger.View of a Scope. It is valid only inside Tally.Read.
type View struct {
	Scope
	tally *Tally
}

// Read calls use with a view that holds still, or with the reason why there is none.
func (t *Tally) Read(scope Scope, use func(*View, error)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if err := t.problem(scope.Quota); err != nil {
		use(nil, err)
		return
	}
	use(&View{scope, t}, nil)
}

// problem gives ErrCounting only if nothing worse is the matter.
func (t *Tally) problem(q *spec.Quota) (problem error) {
	for i, s := range t.streams(q) {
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
		case isSource && !t.kinds[q.Meters[i].Kind].table.plan.covers(q.Namespace, q.Meters[i]):
			problem = ErrCounting
		}
	}
	return problem
}

// Versions implements ledger.View.
func (v *View) Versions() map[string]ledger.Version {
	versions := map[string]ledger.Version{}
	for _, meter := range v.Quota.Meters {
		versions[meter.Source] = v.tally.kinds[meter.Kind].version
	}
	if v.Quota.SelectsNamespaces() {
		versions[ledger.Namespaces] = v.tally.namespaces.version
	}
	return versions
}

// ListedAt implements ledger.View.
func (v *View) ListedAt() time.Time {
	return slices.MinFunc(v.tally.streams(v.Quota), func(a, b *stream) int { return a.listedAt.Compare(b.listedAt) }).listedAt
}

// Used implements ledger.View.
func (v *View) Used() amount.Amount {
	var used amount.Amount
	for _, meter := range v.Quota.Meters {
		for _, b := range v.buckets(meter) {
			used = amount.Add(used, b.totals[meter.ID])
		}
	}
	return used
}

// Find implements ledger.View.
func (v *View) Find(c *v1alpha1.Change) (ledger.Object, bool) {
	meter := v.meter(c.Source)
	r, found := v.tally.kinds[meter.Kind].table.find(kube.Key{Workspace: v.Workspace, Namespace: c.Namespace, Name: c.Name})
	object := ledger.Object{UID: r.uid, Version: r.version}
	if v.covers(c.Namespace) {
		object.Usage = r.charge(meter).amount
	}
	return object, found
}

// Deleted implements ledger.View.
func (v *View) Deleted(c *v1alpha1.Change) bool {
	return v.tally.kinds[v.meter(c.Source).Kind].tombstones.has(c.UID)
}

// Claim is the usage of one object.
type Claim struct {
	Resource kube.Resource
	Key      kube.Key
	Amount   amount.Amount
	// Fault is the first thing in the object that could not be read, if any.
	Fault string
}

// Claims passes over all objects in scope that have usage or a fault.
func (v *View) Claims() iter.Seq[Claim] {
	return func(yield func(Claim) bool) {
		for _, meter := range v.Quota.Meters {
			resource := v.tally.kinds[meter.Kind].resource
			for namespace, b := range v.buckets(meter) {
				for name, r := range b.objects {
					c := r.charge(meter)
					if c.meter != nil && !yield(Claim{resource, kube.Key{Workspace: v.Workspace, Namespace: namespace, Name: name}, c.amount, c.fault}) {
						return
					}
				}
			}
		}
	}
}

func (v *View) meter(source string) *spec.Meter {
	return v.Quota.Meters[slices.IndexFunc(v.Quota.Meters, func(m *spec.Meter) bool { return m.Source == source })]
}

func (v *View) covers(namespace string) bool {
	switch {
	case v.Exempt.Has(namespace):
		return false
	case !v.Quota.Global():
		return namespace == v.Quota.Namespace
	case !v.Quota.SelectsNamespaces():
		return true
	}
	labels, known := v.tally.namespaces.labels[place{v.Workspace, namespace}]
	return known && v.Quota.Selects(labels)
}

// buckets returns the namespaces in scope that have objects of a meter's kind.
func (v *View) buckets(meter *spec.Meter) iter.Seq2[string, *bucket] {
	return func(yield func(string, *bucket) bool) {
		buckets := v.tally.kinds[meter.Kind].table.buckets[v.Workspace]
		if own := v.Quota.Namespace; own != "" {
			if b := buckets[own]; b != nil && v.covers(own) {
				yield(own, b)
			}
			return
		}
		for namespace, b := range buckets {
			if v.covers(namespace) && !yield(namespace, b) {
				return
			}
		}
	}
}
