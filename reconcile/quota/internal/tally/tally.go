// Package tally keeps the leader's count of the objects at one site. It holds facts, not objects,
// and moves its totals by increments.
package tally

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Listener hears of changes, with no lock held.
type Listener interface {
	// ObjectChanged says that an object of a kind changed in a namespace.
	ObjectChanged(kind schema.GroupVersionKind, workspace, namespace string, namespaceLabels map[string]string)
	// NamespaceChanged is called with the labels that a namespace had, and with those that it has.
	NamespaceChanged(workspace, namespace string, labels map[string]string)
	// StreamChanged says that a list has ended, or that a watch has broken or healed.
	StreamChanged()
}

// Follow starts a list and watch; see kube.Endpoint.Follow.
type Follow func(ctx context.Context, apiVersion, kind string, want kube.Want, handle func(kube.Event)) *kube.Following

// Tally counts what a set of quotas needs, with one watch for each kind.
type Tally struct {
	follow   Follow
	listener Listener

	mu         sync.RWMutex
	kinds      map[schema.GroupVersionKind]*kind
	namespaces *namespaces // nil unless a quota selects by them
}

type kind struct {
	stream
	content bool
	wanted  plan
	// table is nil before the first list has ended. A list is gathered in next.
	table, next *table
	tombstones  tombstones
}

type namespaces struct {
	stream
	labels map[place]map[string]string
}

// New returns a Tally that counts nothing yet.
func New(follow Follow, listener Listener) *Tally {
	return &Tally{follow: follow, listener: listener, kinds: map[schema.GroupVersionKind]*kind{}}
}

// Count states the quotas to count. None stops all watches. Calls must not overlap.
func (t *Tally) Count(ctx context.Context, quotas []*spec.Quota) {
	uses := map[schema.GroupVersionKind][]use{}
	for _, q := range quotas {
		for _, meter := range q.Meters {
			uses[meter.Kind] = append(uses[meter.Kind], use{q.Namespace, meter})
		}
	}
	var ended []*kube.Following
	defer func() {
		for _, following := range ended {
			following.Close()
		}
	}()
	t.mu.Lock()
	defer t.mu.Unlock()

	for gvk, k := range t.kinds {
		if uses[gvk] == nil || (!k.content && readsContent(uses[gvk])) {
			ended = append(ended, k.following)
			delete(t.kinds, gvk)
		}
	}
	for gvk, uses := range uses {
		k := t.kinds[gvk]
		if k == nil {
			k = &kind{content: readsContent(uses)}
			k.following = t.follow(ctx, gvk.GroupVersion().String(), gvk.Kind, kube.Want{Content: k.content},
				func(event kube.Event) { t.handleObject(gvk, k, event) })
			t.kinds[gvk] = k
		}
		k.want(newPlan(uses))
	}

	switch selecting := slices.ContainsFunc(quotas, (*spec.Quota).SelectsNamespaces); {
	case selecting && t.namespaces == nil:
		n := &namespaces{}
		n.following = t.follow(ctx, kube.Namespaces.APIVersion(), kube.Namespaces.Kind, kube.Want{},
			func(event kube.Event) { t.handleNamespace(n, event) })
		t.namespaces = n
	case !selecting && t.namespaces != nil:
		ended = append(ended, t.namespaces.following)
		t.namespaces = nil
	}
}

func readsContent(uses []use) bool {
	return slices.ContainsFunc(uses, func(u use) bool { return u.meter.ReadsContent })
}

// want drops the meters that are no longer needed, and asks for a list if new ones are.
func (k *kind) want(wanted plan) {
	k.wanted = wanted
	latest := k.target()
	if latest == nil {
		return
	}
	if latest.plan = latest.plan.within(wanted); !latest.plan.coversAll(wanted) {
		k.relist()
	}
}

// Resource returns what discovery found for a kind, which is zero if nothing yet, and whether it was asked.
func (t *Tally) Resource(gvk schema.GroupVersionKind) (resource kube.Resource, asked bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	k := t.kinds[gvk]
	if k == nil {
		return kube.Resource{}, false
	}
	return k.resource, k.resource.Name != "" || k.broken != nil
}

// Relist sees to it that all that a quota reads is listed after the given moment, which has passed.
func (t *Tally) Relist(q *spec.Quota, after time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.streams(q) {
		if s != nil && s.listingAt.Before(after) {
			s.relist()
		}
	}
}

// streams returns the streams that a quota reads, with nil for one that has not been started.
func (t *Tally) streams(q *spec.Quota) []*stream {
	streams := make([]*stream, len(q.Meters), len(q.Meters)+1)
	for i, meter := range q.Meters {
		if k := t.kinds[meter.Kind]; k != nil {
			streams[i] = &k.stream
		}
	}
	switch {
	case !q.SelectsNamespaces():
		return streams
	case t.namespaces == nil:
		return append(streams, nil)
	}
	return append(streams, &t.namespaces.stream)
}

func (t *Tally) handleObject(gvk schema.GroupVersionKind, k *kind, event kube.Event) {
	var measured record
	if event.Type == kube.Changed {
		t.mu.RLock()
		p := k.target().plan
		t.mu.RUnlock()
		measured = p.measure(event.Object)
	}

	t.mu.Lock()
	streamChanged := k.advance(event, time.Now())
	k.apply(event, measured)
	objectChanged := event.Object != nil && !k.listing
	var labels map[string]string
	if objectChanged && t.namespaces != nil {
		labels = t.namespaces.labels[place{event.Object.Workspace, event.Object.Namespace}]
	}
	t.mu.Unlock()

	switch {
	case streamChanged:
		t.listener.StreamChanged()
	case objectChanged:
		t.listener.ObjectChanged(gvk, event.Object.Workspace, event.Object.Namespace, labels)
	}
}

// target is the table that events go to.
func (k *kind) target() *table {
	if k.next != nil {
		return k.next
	}
	return k.table
}

func (k *kind) apply(event kube.Event, measured record) {
	switch event.Type {
	case kube.Listing:
		k.next = &table{plan: k.wanted, buckets: map[string]map[string]*bucket{}}
	case kube.Changed:
		k.target().put(event.Object.Key, measured)
	case kube.Deleted:
		k.target().remove(event.Object.Key)
		k.tombstones.add(event.Object.UID)
	case kube.Synced:
		if k.table != nil {
			k.tombstones.addVanished(k.table, k.next)
		}
		k.table, k.next = k.next, nil
	}
}

func (t *Tally) handleNamespace(n *namespaces, event kube.Event) {
	var before map[string]string
	t.mu.Lock()
	streamChanged := n.advance(event, time.Now())
	switch event.Type {
	case kube.Listing:
		n.labels = map[place]map[string]string{}
	case kube.Changed, kube.Deleted:
		at := place{event.Object.Workspace, event.Object.Name}
		before = n.labels[at]
		if n.labels[at] = event.Object.Labels; event.Type == kube.Deleted {
			delete(n.labels, at)
		}
	}
	namespaceChanged := event.Object != nil && !n.listing
	t.mu.Unlock()

	switch {
	case streamChanged:
		t.listener.StreamChanged()
	case namespaceChanged:
		t.listener.NamespaceChanged(event.Object.Workspace, event.Object.Name, before)
		t.listener.NamespaceChanged(event.Object.Workspace, event.Object.Name, event.Object.Labels)
	}
}
