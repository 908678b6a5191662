package tenant

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/client-go/util/workqueue"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// Watch follows a cluster's ExpiryRules while a rule delegates, and writes their statuses. It takes no other lock under its own.
type Watch struct {
	Cluster *cluster.Cluster
	Control *state.Control
	// Writes is true for the one process that reports on ExpiryRules.
	Writes bool
	// Force passes every brake.
	Force bool
	// EachKind visits each Kind that is on under its lock, with why its objects are not known. It reports false while kinds may be missing.
	EachKind func(visit func(_ *Kind, problem error)) (bound bool)
	// Changed is told of the namespace whose rules were edited, or with "" that anything may have changed.
	Changed func(namespace string)

	// stop is nil while nothing is watched. It belongs to whoever calls Run.
	stop func()

	mu sync.Mutex
	// byNamespace has the rules oldest first. Its lists are replaced, never changed.
	byNamespace map[string][]policy.StoredRule
	stale       error
	// queue has the namespaces whose statuses may be out of date. It and counts are nil while nothing is watched.
	queue  workqueue.TypedDelayingInterface[string]
	counts map[string]Counts
	// outdatedNotes wakes keepNotes.
	outdatedNotes shared.Signal
}

// ByNamespace groups rules, the oldest first.
func ByNamespace(all iter.Seq2[kube.Key, policy.StoredRule]) map[string][]policy.StoredRule {
	grouped := map[string][]policy.StoredRule{}
	for key, r := range all {
		grouped[key.Namespace] = append(grouped[key.Namespace], r)
	}
	for _, rules := range grouped {
		slices.SortFunc(rules, policy.OldestFirst)
	}
	return grouped
}

// take applies a change, and reports whether more than a status has changed.
func (w *Watch) take(change informer.Change[policy.StoredRule]) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change.All != nil {
		w.byNamespace, w.stale = ByNamespace(change.All), change.Stale
		if kube.IsKindMissing(w.stale) {
			w.stale = nil // Without the CRD it is known that there are none.
		}
		return true
	}
	namespace := change.Key.Namespace
	rules := slices.DeleteFunc(slices.Clone(w.byNamespace[namespace]), func(r policy.StoredRule) bool { return r.Name == change.Key.Name })
	if change.New != nil {
		i, _ := slices.BinarySearchFunc(rules, *change.New, policy.OldestFirst)
		rules = slices.Insert(rules, i, *change.New)
	}
	if w.byNamespace[namespace] = rules; len(rules) == 0 {
		delete(w.byNamespace, namespace)
	}
	return change.Old == nil || change.New == nil || !change.Old.Same(change.New.ExpiryRule)
}

// All returns the rules by namespace, and why they cannot be relied on.
func (w *Watch) All() (map[string][]policy.StoredRule, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byNamespace == nil {
		return nil, kube.ErrStarting
	}
	return maps.Clone(w.byNamespace), w.stale
}

func (w *Watch) In(namespace string) ([]policy.StoredRule, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byNamespace[namespace], w.stale
}

// Run starts or ends the watch.
func (w *Watch) Run(ctx context.Context, wanted bool) {
	if !wanted && w.stop != nil {
		w.stop()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stop, w.byNamespace, w.queue, w.counts = nil, nil, nil, nil
	}
	if !wanted || w.stop != nil {
		return
	}
	queue, outdated := workqueue.NewTypedDelayingQueue[string](), shared.NewSignal()
	w.mu.Lock()
	w.queue, w.counts, w.outdatedNotes = queue, map[string]Counts{}, outdated
	w.mu.Unlock()
	stopCache := informer.NewCache(w.Cluster.Informers, policy.ExpiryRules, kube.Query{Content: true}, policy.ReadExpiryRule).Watch(w.follow)
	stopWork := shared.Start(ctx, func(ctx context.Context) { w.publish(ctx, queue) }, func(ctx context.Context) { w.keepNotes(ctx, outdated) })
	w.stop = func() {
		stopWork()
		stopCache()
	}
}

func (w *Watch) follow(change informer.Change[policy.StoredRule]) {
	if !w.take(change) {
		w.Review(statusGap, change.Key.Namespace)
		return
	}
	w.Changed(change.Key.Namespace)
	if w.outdateNotes(); change.All != nil {
		w.ReviewAll()
	} else {
		w.Review(0, change.Key.Namespace)
	}
}
