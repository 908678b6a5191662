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
	"github.com/tidemark/tidemark/reconcile/quota/internal/book"
	"github.com/tidemark/tidemark/reconcile/quota/internal/catalog"
	"github.com/tidemark/tidemark/reconcile/quota/internal/site"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/tally"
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
	Home      *kube.Endpoint
	Catalog   *catalog.Catalog
	Shelf     *book.Shelf
	Sites     *site.Sites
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

	// Only the rearranging loop touches these.
	tallies map[*site.Site]*tally.Tally
	plurals map[schema.GroupVersionKind]string
	// registered is set once webhooks have been derived, and acquainted once every workspace has had its accounts.
	registered, acquainted bool
	// closed has when the ledgers that this term gave up were last in use.
	closed map[kube.Key]time.Time
}

// arrangement is the quotas with their accounts. It is replaced, never changed.
type arrangement struct {
	set    *spec.Set
	quotas map[types.UID]*quota
}

// quota is one quota as arranged.
type quota struct {
	*spec.Quota
	*tracker
	// accounts is by workspace.
	accounts map[string]*account
	// coverage digests what the quota needs of the webhooks, which have had it since revision.
	coverage string
	revision uint64
}

// New returns a Leader whose term ends with ctx.
func New(ctx context.Context, config Config) *Leader {
	l := &Leader{
		Config: config, ctx: ctx, started: time.Now(), lookUps: make(chan struct{}, maxLookUps),
		rearrange: newSignal(), publish: newSignal(),
		tallies: map[*site.Site]*tally.Tally{}, plurals: map[schema.GroupVersionKind]string{}, closed: map[kube.Key]time.Time{},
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
			l.touch(q.tracker)
		}
	}})
	defer l.Catalog.Listen(catalog.Listener{})
	l.Sites.Listen(l.rearrange.raise)
	defer l.Sites.Listen(nil)

	var wg sync.WaitGroup
	wg.Go(l.prober.run)
	wg.Go(l.runPublisher)
	for l.ctx.Err() == nil {
		l.arrange(&wg)
		kube.Sleep(l.ctx, gatherChanges)
		l.rearrange.wait(l.ctx, nil)
	}
	wg.Wait()

	for _, t := range l.tallies {
		t.Count(l.ctx, nil)
	}
	for _, q := range l.arrangement.Load().quotas {
		for _, a := range q.accounts {
			a.book.Lead(nil, nil)
		}
	}
}

// touch marks a quota's status as out of date.
func (l *Leader) touch(t *tracker) {
	t.dirty.Store(true)
	l.publish.raise()
}

func (l *Leader) touchAll() {
	for _, q := range l.arrangement.Load().quotas {
		l.touch(q.tracker)
	}
}

// ObjectChanged implements tally.Listener.
func (l *Leader) ObjectChanged(kind schema.GroupVersionKind, workspace, namespace string, namespaceLabels map[string]string) {
	l.changed(workspace, namespace, namespaceLabels, func(q *spec.Quota) bool { return q.Meter(kind) != nil })
}

// NamespaceChanged implements tally.Listener.
func (l *Leader) NamespaceChanged(workspace, namespace string, labels map[string]string) {
	l.changed(workspace, namespace, labels, (*spec.Quota).SelectsNamespaces)
}

// StreamChanged implements tally.Listener.
func (l *Leader) StreamChanged() { l.rearrange.raise() }

func (l *Leader) changed(workspace, namespace string, labels map[string]string, concerns func(*spec.Quota) bool) {
	current := l.arrangement.Load()
	for _, q := range current.set.In(namespace, labels) {
		if a := current.quotas[q.UID].accounts[workspace]; a != nil && concerns(q) {
			a.viewChanged()
		}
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
