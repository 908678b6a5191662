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

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/catalog"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledgers"
	"github.com/tidemark/tidemark/reconcile/quota/internal/members"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spelling"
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

// Config is what a Leader works with.
type Config struct {
	Home      *cluster.Cluster
	Catalog   *catalog.Catalog
	Ledgers   *ledgers.Ledgers
	Members   *members.Members
	Spelling  *spelling.Checker
	Registrar Registrar
	// Namespace holds the ledgers of global quotas.
	Namespace      string
	ReservationTTL time.Duration
	FailOpen       bool
}

// Leader is one term of office.
type Leader struct {
	Config
	ctx     context.Context
	started time.Time
	lookUps chan struct{}
	prober  prober
	// rearrange and publish wake the loops of those names.
	rearrange, publish signal
	arrangement        atomic.Pointer[arrangement]
	// discarding is set while stray ledgers are being deleted.
	discarding atomic.Bool

	// Only the rearranging loop touches these.
	counters map[*members.Member]*usage.Counter
	plurals  map[schema.GroupVersionKind]string
	// registered is set once webhooks have been derived.
	registered bool
	// closed has when the ledgers that this term gave up were last in use.
	closed map[kube.Key]time.Time
}

// arrangement is the quotas with their accounts. It is replaced, never changed.
type arrangement struct {
	set *spec.Set
	// complete says that every workspace was known.
	complete bool
	exempt   spec.Exempt
	quotas   map[types.UID]*quota
}

// quota is one quota as arranged.
type quota struct {
	*spec.Quota
	*progress
	accounts map[spec.Partition]*account
	// groupsErr is why the groups are not known.
	groupsErr error
	// hasFormer is set while there are ledgers from before `per` was changed.
	hasFormer bool
	// coverage digests what the quota needs of the webhooks, which have had it since revision.
	coverage string
	revision uint64
}

// New returns a Leader whose term ends with ctx.
func New(ctx context.Context, config Config) *Leader {
	l := &Leader{
		Config: config, ctx: ctx, started: time.Now(), lookUps: make(chan struct{}, maxLookUps),
		rearrange: newSignal(), publish: newSignal(),
		counters: map[*members.Member]*usage.Counter{}, plurals: map[schema.GroupVersionKind]string{}, closed: map[kube.Key]time.Time{},
	}
	l.prober = prober{Leader: l, wake: newSignal()}
	l.arrangement.Store(&arrangement{set: spec.NewSet(nil)})
	return l
}

// Run serves the term.
func (l *Leader) Run() {
	select {
	case <-l.ctx.Done():
		return
	case <-l.Catalog.Synced():
	}
	l.Catalog.Listen(catalog.Listener{Specs: l.rearrange.raise, Stored: func(uid types.UID) {
		if q := l.arrangement.Load().quotas[uid]; q != nil {
			l.touch(q.progress)
		}
	}})
	defer l.Catalog.Listen(catalog.Listener{})
	l.Members.Listen(l.rearrange.raise)
	defer l.Members.Listen(nil)

	var wg sync.WaitGroup
	wg.Go(l.prober.run)
	wg.Go(l.runPublisher)
	wg.Go(l.runReclaimer)
	for l.ctx.Err() == nil {
		again := l.arrange(&wg)
		kube.Sleep(l.ctx, gatherChanges)
		l.rearrange.wait(l.ctx, again)
	}
	wg.Wait()

	for _, t := range l.counters {
		t.Count(nil)
	}
	for _, q := range l.arrangement.Load().quotas {
		for _, a := range q.accounts {
			a.client.Lead(nil, nil)
		}
	}
}

// touch marks a quota's status as out of date.
func (l *Leader) touch(t *progress) {
	t.dirty.Store(true)
	l.publish.raise()
}

// hurry is touch for a change that is more than figures.
func (l *Leader) hurry(t *progress) {
	t.urgent.Store(true)
	l.touch(t)
}

func (l *Leader) touchAll() {
	for _, q := range l.arrangement.Load().quotas {
		l.hurry(q.progress)
	}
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

// NamespaceChanged implements usage.Listener.
func (l *Leader) NamespaceChanged(key kube.Key, labels map[string]string) {
	current := l.arrangement.Load()
	for q := range current.set.Covering(key.Name, labels) {
		if q.Per != "" {
			l.rearrange.raise()
		}
		if a := current.quotas[q.UID].accounts[q.PartitionOf(key.Workspace, labels)]; a != nil && q.SelectsNamespaces() {
			a.viewChanged()
		}
	}
}

// ViewsChanged implements usage.Listener.
func (l *Leader) ViewsChanged(concerns func(*spec.Quota) bool) {
	l.rearrange.raise()
	for _, q := range l.arrangement.Load().quotas {
		if concerns(q.Quota) {
			l.wake(q)
		}
	}
}

// wake has a quota settled, and its status looked at.
func (l *Leader) wake(q *quota) {
	l.hurry(q.progress)
	for _, a := range q.accounts {
		a.viewChanged()
	}
}

// signal wakes a loop. Raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns when the signal is raised, timeout fires or ctx ends.
func (s signal) wait(ctx context.Context, timeout <-chan time.Time) {
	select {
	case <-s:
	case <-timeout:
	case <-ctx.Done():
	}
}
