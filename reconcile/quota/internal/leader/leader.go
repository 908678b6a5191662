// Package leader is the part of quotas that one replica does for all: it counts objects,
// settles ledgers, registers the webhooks and writes status.
package leader

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

const (
	// gatherChanges lets changes that arrive together share one pass.
	gatherChanges = 100 * time.Millisecond
	callTimeout   = 10 * time.Second
	maxLookUps    = 8
)

// Registrar keeps the cluster's webhook configuration; see webhook.Registrar.
type Registrar interface {
	Set([]admissionv1.ValidatingWebhook)
	Err() error
}

type Leader struct {
	*replica.Replica
	registrar   Registrar
	ctx         context.Context
	started     time.Time
	lookUps     chan struct{}
	arrangement atomic.Pointer[arrangement]
	discarding  atomic.Bool
	// wanted are the latest webhooks, and probed is what is known of them. reprobe is raised when the former change.
	wanted  atomic.Pointer[webhooks]
	probed  atomic.Pointer[probed]
	reprobe shared.Signal

	// Only the rearranging loop touches these.
	counters map[*replica.Member]*usage.Counter
	plurals  map[schema.GroupVersionKind]string
	// closed has when the ledgers that this term gave up were last in use.
	closed map[kube.Key]time.Time
}

// arrangement is the quotas with their accounts. It is replaced, never changed.
type arrangement struct {
	set *spec.Set
	// complete says that every workspace was known.
	complete bool
	exempt   spec.Globs
	quotas   map[types.UID]*quota
}

type quota struct {
	*spec.Quota
	*progress
	accounts  map[spec.Partition]*account
	groupsErr error
	// hasFormer is set while there are ledgers from before `per` was changed.
	hasFormer bool
	// coverage digests what the quota needs of the webhooks, which have had it since revision.
	coverage string
	revision uint64
}

func New(ctx context.Context, r *replica.Replica, registrar Registrar) *Leader {
	l := &Leader{
		Replica: r, registrar: registrar, ctx: ctx, started: time.Now(), lookUps: make(chan struct{}, maxLookUps),
		counters: map[*replica.Member]*usage.Counter{}, closed: map[kube.Key]time.Time{}, reprobe: shared.NewSignal(),
	}
	l.wanted.Store(&webhooks{})
	l.probed.Store(&probed{})
	l.arrangement.Store(&arrangement{set: spec.NewSet(nil)})
	return l
}

func (l *Leader) Run() {
	select {
	case <-l.ctx.Done():
		return
	case <-l.Catalog.Synced:
	}
	var wg sync.WaitGroup
	wg.Go(l.runProber)
	wg.Go(l.runPublisher)
	wg.Go(l.runReclaimer)
	for l.ctx.Err() == nil {
		again := l.arrange(&wg)
		kube.Sleep(l.ctx, gatherChanges)
		l.Rearrange.Wait(l.ctx, again)
	}
	wg.Wait()

	for _, t := range l.counters {
		t.Count(nil)
	}
	l.close(l.arrangement.Load(), &arrangement{})
}

func (l *Leader) touch(t *progress) {
	t.dirty.Store(true)
	l.Republish.Raise()
}

// hurry is touch for a change that is more than figures.
func (l *Leader) hurry(t *progress) {
	t.urgent.Store(true)
	l.touch(t)
}

// ObjectChanged implements usage.Listener. It wakes only the quotas that the object matters to.
func (l *Leader) ObjectChanged(change usage.ObjectChange) {
	current := l.arrangement.Load()
	for q := range current.set.Covering(change.Key.Namespace, change.NamespaceLabels) {
		meter := q.Meter(change.Kind)
		switch a := current.quotas[q.UID].accounts[q.PartitionOf(change.Key.Workspace, change.NamespaceLabels)]; {
		case a == nil || meter == nil:
		case change.Moves(meter):
			a.viewChanged()
		default:
			a.client.UnsettleIfAwaited()
		}
	}
}

func (l *Leader) NamespaceChanged(key kube.Key, labels map[string]string) {
	current := l.arrangement.Load()
	for q := range current.set.Covering(key.Name, labels) {
		if q.Per != "" {
			l.Rearrange.Raise()
		}
		if a := current.quotas[q.UID].accounts[q.PartitionOf(key.Workspace, labels)]; a != nil && q.SelectsNamespaces() {
			a.viewChanged()
		}
	}
}

func (l *Leader) ViewsChanged(concerns func(*spec.Quota) bool) {
	l.Rearrange.Raise()
	for _, q := range l.arrangement.Load().quotas {
		if concerns(q.Quota) {
			l.wake(q)
		}
	}
}

func (l *Leader) wake(q *quota) {
	l.hurry(q.progress)
	for _, a := range q.accounts {
		a.viewChanged()
	}
}
