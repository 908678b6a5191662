package book

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const callTimeout = 10 * time.Second

// Book runs the Clerk of one ledger. It has a goroutine only while there is something to do.
type Book struct {
	shelf  *Shelf
	key    kube.Key
	wanted atomic.Bool

	mu      sync.Mutex
	clerk   *ledger.Clerk
	running bool
	timer   *time.Timer
	err     error
	changed func()
}

// Key names the ledger.
func (b *Book) Key() kube.Key { return b.key }

// State returns the newest ledger known, which may be nil and must not be changed, and
// the error that keeps it from being brought up to date, if any.
func (b *Book) State() (*v1alpha1.QuantityLedger, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clerk.Ledger(), b.err
}

// Ask puts a request to the ledger. If ctx ends first, the request holds no room.
func (b *Book) Ask(ctx context.Context, request ledger.Request) (ledger.Answer, error) {
	answers := make(chan ledger.Answer, 1)
	request.Reply = func(answer ledger.Answer) { answers <- answer }
	b.mu.Lock()
	if b.clerk.Submit(&request, time.Now()) {
		b.start()
	}
	b.mu.Unlock()

	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(answers) > 0 {
		return <-answers, nil
	}
	b.clerk.Abandon(&request)
	b.start()
	if b.err != nil {
		return ledger.Answer{}, b.err
	}
	return ledger.Answer{}, errors.New("its ledger could not be updated in time")
}

// Lead makes this replica settle the ledger, and calls changed, which must not block, when
// State may have changed. Nil for both ends that.
func (b *Book) Lead(settler *ledger.Settler, changed func()) {
	b.with(func(now time.Time) {
		b.changed = changed
		b.clerk.Lead(settler, now)
	})
}

// Unsettle says that the leader's view of the ledger's objects has changed.
func (b *Book) Unsettle() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.clerk.Unsettle(time.Now()) {
		b.start()
	}
}

// Create makes the ledger of a quota for a workspace.
func (b *Book) Create(ctx context.Context, q *spec.Quota, workspace string) error {
	var stored v1alpha1.QuantityLedger
	err := b.shelf.home.Client.Create(ctx, spec.Ledgers, b.key, outgoing(&v1alpha1.QuantityLedger{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: b.key.Namespace, Name: b.key.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: q.Resource().APIVersion(), Kind: q.Resource().Kind, Name: q.Name, UID: q.UID}},
		},
		Spec:   v1alpha1.LedgerSpec{Format: v1alpha1.LedgerFormat, Quota: q.Name, Workspace: workspace},
		Status: ledger.Start(q.Terms),
	}), &stored)
	switch {
	case apierrors.IsAlreadyExists(err):
		b.with(b.clerk.Doubt)
	case err != nil:
		return fmt.Errorf("cannot create the ledger %s: %w", b.key, kube.WithCure(err))
	default:
		b.with(func(now time.Time) { b.clerk.Observe(&stored, ledger.ParseVersion(stored.ResourceVersion), now) })
	}
	return nil
}

// outgoing completes a ledger for writing. An empty entry turns off the API server's tracking
// of field managers, which would compare the whole ledger on each write.
func outgoing(l *v1alpha1.QuantityLedger) *v1alpha1.QuantityLedger {
	l.APIVersion, l.Kind = spec.Ledgers.APIVersion(), spec.Ledgers.Kind
	l.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	return l
}

// with changes the clerk, and then lets it act.
func (b *Book) with(change func(now time.Time)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(time.Now())
	b.notify()
	b.start()
}

func (b *Book) notify() {
	if b.changed != nil {
		b.changed()
	}
}

func (b *Book) busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clerk.Busy()
}

func (b *Book) unused() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.clerk.Ledger() == nil && !b.clerk.Busy() && b.changed == nil
}

func (b *Book) observe(object *kube.Object, deleted bool) {
	version := ledger.ParseVersion(object.ResourceVersion)
	b.mu.Lock()
	known := version <= b.clerk.Version()
	b.mu.Unlock()
	if known {
		return
	}
	var l *v1alpha1.QuantityLedger
	var err error
	if !deleted {
		l, err = decode(object)
	}
	b.with(func(now time.Time) {
		if err != nil {
			b.clerk.Doubt(now) // whoever needs the ledger reads it, and meets the error
			return
		}
		b.clerk.Observe(l, version, now)
	})
}

func decode(object *kube.Object) (*v1alpha1.QuantityLedger, error) {
	var l v1alpha1.QuantityLedger
	if err := object.Decode(&l); err != nil {
		return nil, fmt.Errorf("the ledger %s cannot be read; delete it to have it rebuilt: %w", object.Key, err)
	}
	if l.Spec.Format != v1alpha1.LedgerFormat {
		return nil, fmt.Errorf("the ledger %s has format %d, which this version does not know; upgrade Tidemark", object.Key, l.Spec.Format)
	}
	return &l, nil
}

// start is called with the lock held.
func (b *Book) start() {
	if !b.running && b.shelf.ctx.Err() == nil {
		b.running = true
		go b.run()
	}
}

func (b *Book) run() {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer func() { b.running = false }()
	if b.timer != nil {
		b.timer.Stop()
	}
	for b.shelf.ctx.Err() == nil {
		step := b.clerk.Next(time.Now())
		// No call need follow a failed one: the watch may show that it landed.
		if b.err != nil && !b.clerk.Failing() {
			b.err = nil
			b.notify()
		}
		if !step.Read && step.Write == nil {
			if !step.Wake.IsZero() {
				b.timer = time.AfterFunc(time.Until(step.Wake), b.wake)
			}
			return
		}
		b.mu.Unlock()
		result, err := b.call(step)
		b.mu.Lock()
		b.report(step, result, err)
	}
}

func (b *Book) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.start()
}

func (b *Book) call(step ledger.Step) (*v1alpha1.QuantityLedger, error) {
	b.shelf.calls <- struct{}{}
	defer func() { <-b.shelf.calls }()
	ctx, cancel := context.WithTimeout(b.shelf.ctx, callTimeout)
	defer cancel()

	client := b.shelf.home.Client
	if step.Read {
		object, err := client.Get(ctx, spec.Ledgers, b.key)
		if err != nil {
			return nil, err
		}
		return decode(object)
	}
	// The rest of the reply is what was sent.
	var stored metav1.PartialObjectMetadata
	if err := client.Update(ctx, spec.Ledgers, b.key, outgoing(step.Write), &stored); err != nil {
		return nil, err
	}
	step.Write.ObjectMeta = stored.ObjectMeta
	return step.Write, nil
}

func (b *Book) report(step ledger.Step, result *v1alpha1.QuantityLedger, err error) {
	now := time.Now()
	switch {
	case step.Read && (err == nil || apierrors.IsNotFound(err)):
		b.clerk.Read(result, now)
	case err == nil:
		b.shelf.succeeded.Add(1)
		b.clerk.Wrote(result, now)
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		b.shelf.conflicted.Add(1)
		b.clerk.Conflicted(now)
	default:
		if !step.Read {
			b.shelf.failed.Add(1)
		}
		b.err = fmt.Errorf("cannot update the ledger %s: %w", b.key, kube.WithCure(err))
		b.clerk.Failed(now)
	}
	b.notify()
}
