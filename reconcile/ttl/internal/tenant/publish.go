package tenant

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

const (
	// writeGap is the least time between two writes of a status in a cluster.
	writeGap = 50 * time.Millisecond
	// statusGap is how long a namespace waits for its next look, unless one of its rules is edited or halted.
	statusGap = 5 * time.Second
	// countGap is how long one waits whose edit has yet to be counted.
	countGap = 250 * time.Millisecond
)

// Counts are a cluster's ExpiryRules by state. Halted includes the deleted ones whose objects are still kept.
type Counts struct {
	Cluster                 string
	Ready, NotReady, Halted int
}

func (c *Counts) add(status v1alpha1.ExpiryRuleStatus) {
	switch {
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionHalted):
		c.Halted++
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady):
		c.Ready++
	default:
		c.NotReady++
	}
}

// writeStatus takes it as no failure if the rule has changed or gone: the watch then brings another look.
func (w *Watch) writeStatus(ctx context.Context, namespace string, r policy.StoredRule, status v1alpha1.ExpiryRuleStatus) error {
	err := w.Cluster.Client.UpdateStatus(ctx, policy.ExpiryRules, kube.Key{Namespace: namespace, Name: r.Name}, v1alpha1.ExpiryRule{
		TypeMeta:   metav1.TypeMeta{APIVersion: policy.ExpiryRules.APIVersion(), Kind: policy.ExpiryRules.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.Name, UID: r.UID, ResourceVersion: r.ResourceVersion},
		Status:     status,
	}, nil)
	if apierrors.IsConflict(err) || kube.IsGone(err, policy.ExpiryRules, r.Name) {
		return nil
	}
	return err
}

// Review has the statuses of a namespace looked at, after a wait.
func (w *Watch) Review(wait time.Duration, namespace string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, counted := w.counts[namespace]; w.queue != nil && (counted || w.byNamespace[namespace] != nil || wait == 0) {
		w.queue.AddAfter(namespace, wait)
	}
}

func (w *Watch) ReviewAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range sets.List(sets.KeySet(w.byNamespace).Union(sets.KeySet(w.counts))) {
		w.queue.Add(name)
	}
}

// Total is false while nothing is watched.
func (w *Watch) Total() (total Counts, watching bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	total.Cluster = w.Cluster.Name
	for _, n := range w.counts {
		total.Ready += n.Ready
		total.NotReady += n.NotReady
		total.Halted += n.Halted
	}
	return total, w.queue != nil
}

// publish keeps the statuses current until ctx ends. Namespaces take turns, so a tenant who keeps editing delays no other.
func (w *Watch) publish(ctx context.Context, queue workqueue.TypedDelayingInterface[string]) {
	context.AfterFunc(ctx, queue.ShutDown)
	var logged logonce.States
	for failures := 0; ; {
		namespace, stopped := queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		again, err := w.publishNamespace(ctx, namespace, w.Writes)
		if queue.Done(namespace); again > 0 {
			queue.AddAfter(namespace, again)
		}
		if logged.Began("write", err != nil) && ctx.Err() == nil && !kube.IsUnreachable(err) {
			w.Cluster.Log.Error("Cannot write the status of an ExpiryRule; retrying", "err", kube.WithHint(err))
		}
		if failures++; err == nil {
			failures = 0
		} else {
			kube.Sleep(ctx, kube.Backoff(failures, statusGap, err))
		}
	}
}

// publishNamespace writes the statuses of a namespace that have changed. It returns when to look again, or 0.
func (w *Watch) publishNamespace(ctx context.Context, namespace string, write bool) (again time.Duration, failure error) {
	now := w.Cluster.Now()
	rules, stale := w.In(namespace)
	var reports []kindReport
	if !w.EachKind(func(k *Kind, problem error) {
		reports = append(reports, k.reportOn(namespace, problem, policy.Floor(now)))
	}) || stale != nil {
		return time.Second, nil
	}
	within := func(wait time.Duration) { again = min(cmp.Or(again, wait), wait) }
	var counts Counts
	for _, k := range reports {
		if k.problem != nil {
			within(statusGap) // Nothing else would bring a look when it has passed.
		}
		if counts.Halted += k.handedBack; k.changesAt != 0 {
			within(max(k.changesAt.Time().Sub(now), statusGap))
		}
	}
	writes := 0
	for i, r := range rules {
		status, known := statusOf(r, i, reports, now)
		switch counts.add(status); {
		case !known:
			within(countGap)
		case !write || equality.Semantic.DeepEqual(status, r.Status):
		case writes >= policy.MaxExpiryRules: // No namespace takes a longer turn, however many rules it has.
			within(statusGap)
		case kube.Sleep(ctx, writeGap):
			writes++
			if err := w.writeStatus(ctx, namespace, r, status); err != nil {
				failure = err
				within(statusGap)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts[namespace] = counts; counts == (Counts{}) {
		delete(w.counts, namespace)
	}
	return again, failure
}
