package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const (
	// maxCalls bounds the ledger requests under way, which a thousand quotas could otherwise start at once.
	maxCalls = 32
	// retireWithin bounds the time that giving back grants adds to a shutdown.
	retireWithin = 2 * time.Second
	callTimeout  = 10 * time.Second
	sweepEvery   = time.Minute
)

// Ledgers holds a replica's Client for each ledger of one cluster.
type Ledgers struct {
	// Synced is closed once the ledgers have been listed.
	Synced chan struct{}
	// These count the replica's writes.
	Succeeded, Conflicted, Failed atomic.Uint64

	home  *cluster.Cluster
	calls chan struct{}
	// ctx outlasts run's, so that grants can be given back.
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	clients map[kube.Key]*Client
}

func newLedgers(home *cluster.Cluster) *Ledgers {
	s := &Ledgers{Synced: make(chan struct{}), home: home, calls: make(chan struct{}, maxCalls), clients: map[kube.Key]*Client{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Client returns the client of a ledger, which need not exist.
func (s *Ledgers) Client(key kube.Key) *Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[key] == nil {
		holder := strings.ToLower(rand.Text()[:16])
		s.clients[key] = &Client{ledgers: s, Key: key, writer: ledger.NewWriter(holder), unseen: rate.Sometimes{Interval: 10 * time.Minute}}
	}
	s.clients[key].wanted.Store(true)
	return s.clients[key]
}

func (s *Ledgers) Clients() []*Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.clients))
}

func (s *Ledgers) run(ctx context.Context) {
	defer s.stop()
	following := s.home.Informers.Follow(spec.Ledgers.APIVersion(), spec.Ledgers.Kind, informer.Want{Content: true}, s.follower())
	for kube.Sleep(ctx, sweepEvery) {
		s.sweep()
	}
	following.Close()

	clients := s.Clients()
	for _, b := range clients {
		b.with(b.writer.Retire)
	}
	busy := func(b *Client) bool { return b.standing().busy }
	for end := time.Now().Add(retireWithin); slices.ContainsFunc(clients, busy) && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Ledgers) follower() func(informer.Event) {
	noteStale := troubleWith(spec.Ledgers, s.home.Log)
	markSynced := sync.OnceFunc(func() { close(s.Synced) })
	// During a list, floors has the versions that were known before it began.
	var listed map[kube.Key]bool
	var floors map[kube.Key]ledger.Version
	return func(event informer.Event) {
		switch event.Type {
		case informer.Broken, informer.Resumed:
			noteStale(event.Err)
		case informer.Listing:
			listed, floors = map[kube.Key]bool{}, map[kube.Key]ledger.Version{}
			for _, b := range s.Clients() {
				floors[b.Key] = b.standing().version
			}
		case informer.Changed, informer.Deleted:
			if listed != nil {
				listed[event.Object.Key] = true
			}
			s.Client(event.Object.Key).observe(event.Object, event.Type == informer.Deleted, floors[event.Object.Key])
		case informer.Synced:
			for _, b := range s.Clients() {
				if !listed[b.Key] {
					b.take(nil, ledger.ParseVersion(event.ResourceVersion), floors[b.Key])
				}
			}
			listed, floors = nil, nil
			noteStale(nil)
			markSynced()
		}
	}
}

func (s *Ledgers) sweep() {
	unused := slices.DeleteFunc(s.Clients(), func(b *Client) bool { return b.wanted.Swap(false) || !b.standing().unused })
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range unused {
		if !b.wanted.Load() {
			delete(s.clients, b.Key)
		}
	}
}

// Client runs the Writer of one ledger. It has a goroutine only while there is something to do.
type Client struct {
	Key     kube.Key
	ledgers *Ledgers
	wanted  atomic.Bool
	unseen  rate.Sometimes

	mu      sync.Mutex
	writer  *ledger.Writer
	running bool
	timer   *time.Timer
	err     error
	changed func()
}

// State returns the newest ledger known, which may be nil and must not be changed, and
// the error that keeps it from being brought up to date, if any.
func (c *Client) State() (*v1alpha1.QuantityLedger, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writer.Ledger(), c.err
}

// Ask puts a request to the ledger. If ctx ends first, the request holds no room.
func (c *Client) Ask(ctx context.Context, request ledger.Request) (ledger.Answer, error) {
	answers := make(chan ledger.Answer, 1)
	request.Reply = func(answer ledger.Answer) { answers <- answer }
	c.startIf(func(now time.Time) bool { return c.writer.Submit(&request, now) })

	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(answers) > 0 {
		return <-answers, nil
	}
	c.writer.Abandon(&request)
	c.start()
	return ledger.Answer{}, cmp.Or(c.err, errors.New("its ledger could not be updated in time"))
}

// LogUnseen says, at most every ten minutes, that reservations which are never seen have cost a request its turn.
func (c *Client) LogUnseen(quota kube.Key, namespace string) {
	c.unseen.Do(func() {
		c.ledgers.home.Log.Warn("A quota refuses requests because earlier ones were admitted and never stored; "+
			"see what rejects them in the namespace's Events",
			"quota", quota, "namespace", namespace, "ledger", c.Key)
	})
}

// Lead makes this replica settle the ledger, and calls changed, which must not block, when
// State may have changed. Nil for both ends that.
func (c *Client) Lead(settler *ledger.Settler, changed func()) {
	c.with(func(now time.Time) {
		c.changed = changed
		c.writer.Lead(settler, now)
	})
}

// Unsettle says that the leader's view of the ledger's objects has changed.
func (c *Client) Unsettle() { c.startIf(c.writer.Unsettle) }

// UnsettleIfAwaited is Unsettle for a change that moves no usage, and so matters only if the ledger waits for some object.
func (c *Client) UnsettleIfAwaited() {
	if l, _ := c.State(); l != nil && len(l.Status.Reservations)+len(l.Status.Releases) > 0 {
		c.Unsettle()
	}
}

func (c *Client) Create(ctx context.Context, q *spec.Quota, part spec.Partition, terms ledger.Terms) error {
	var stored v1alpha1.QuantityLedger
	err := c.ledgers.home.Client.Create(ctx, spec.Ledgers, c.Key, outgoing(&v1alpha1.QuantityLedger{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Key.Namespace, Name: c.Key.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: q.Resource().APIVersion(), Kind: q.Resource().Kind, Name: q.Name, UID: q.UID}},
		},
		Spec:   v1alpha1.LedgerSpec{Format: v1alpha1.LedgerFormat, Quota: q.Name, Workspace: part.Workspace, Group: part.Group},
		Status: ledger.Start(terms),
	}), &stored)
	switch {
	case apierrors.IsAlreadyExists(err):
		c.with(c.writer.MarkStale)
	case err != nil:
		return fmt.Errorf("cannot create the ledger %s: %w", c.Key, kube.WithHint(err))
	default:
		c.with(func(now time.Time) { c.writer.Observe(&stored, ledger.ParseVersion(stored.ResourceVersion), now) })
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

func (c *Client) with(change func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(time.Now())
	c.notify()
	c.start()
}

func (c *Client) notify() {
	if c.changed != nil {
		c.changed()
	}
}

// standing is what Ledgers needs to know of a Client.
type standing struct {
	version      ledger.Version
	busy, unused bool
}

func (c *Client) standing() standing {
	c.mu.Lock()
	defer c.mu.Unlock()
	busy := c.writer.Busy()
	return standing{version: c.writer.Version(), busy: busy, unused: !busy && c.writer.Ledger() == nil && c.changed == nil}
}

// take gives the writer what a list or a watch shows. It can be older than floor only after a restore of etcd.
func (c *Client) take(l *v1alpha1.QuantityLedger, version, floor ledger.Version) {
	c.with(func(now time.Time) {
		if version < floor {
			c.writer.Rewind(l, version, now)
			c.ledgers.home.Client.History.Restored()
		} else {
			c.writer.Observe(l, version, now)
		}
	})
}

func (c *Client) observe(object *kube.Object, deleted bool, floor ledger.Version) {
	version := ledger.ParseVersion(object.ResourceVersion)
	if floor <= version && version <= c.standing().version {
		return
	}
	if deleted {
		c.take(nil, version, floor)
	} else if l, err := decode(object); err == nil {
		c.take(l, version, floor)
	} else {
		c.with(c.writer.MarkStale) // whoever needs the ledger reads it, and meets the error
	}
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

func (c *Client) startIf(due func(now time.Time) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if due(time.Now()) {
		c.start()
	}
}

// start is called with the lock held.
func (c *Client) start() {
	if !c.running && c.ledgers.ctx.Err() == nil {
		c.running = true
		go c.run()
	}
}

func (c *Client) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { c.running = false }()
	if c.timer != nil {
		c.timer.Stop()
	}
	for c.ledgers.ctx.Err() == nil {
		step := c.writer.Next(time.Now())
		// No call need follow a failed one: the watch may show that it landed.
		if c.err != nil && !c.writer.Failing() {
			c.err = nil
			c.notify()
		}
		if !step.Read && step.Write == nil {
			if !step.Wake.IsZero() {
				c.timer = time.AfterFunc(time.Until(step.Wake), c.wake)
			}
			return
		}
		c.mu.Unlock()
		result, err := c.call(step)
		c.mu.Lock()
		c.report(step, result, err)
	}
}

func (c *Client) wake() { c.startIf(func(time.Time) bool { return true }) }

func (c *Client) call(step ledger.Step) (*v1alpha1.QuantityLedger, error) {
	c.ledgers.calls <- struct{}{}
	defer func() { <-c.ledgers.calls }()
	ctx, cancel := context.WithTimeout(c.ledgers.ctx, callTimeout)
	defer cancel()

	client := c.ledgers.home.Client
	if step.Read {
		object, err := client.Get(ctx, spec.Ledgers, c.Key)
		if err != nil {
			return nil, err
		}
		return decode(object)
	}
	// The rest of the reply is what was sent.
	var stored metav1.PartialObjectMetadata
	if err := client.Update(ctx, spec.Ledgers, c.Key, outgoing(step.Write), &stored); err != nil {
		return nil, err
	}
	step.Write.ObjectMeta = stored.ObjectMeta
	return step.Write, nil
}

func (c *Client) report(step ledger.Step, result *v1alpha1.QuantityLedger, err error) {
	now := time.Now()
	// A proxy's 404 must not pass for a lost ledger, or what was spent from a grant would be forgotten.
	gone := kube.IsGone(err, spec.Ledgers, c.Key.Name) || kube.IsGone(err, kube.Namespaces, c.Key.Namespace)
	switch {
	case step.Read && (err == nil || gone):
		if rewound := c.writer.Read(result, now); rewound {
			c.ledgers.home.Client.History.Restored()
		}
	case err == nil:
		c.ledgers.Succeeded.Add(1)
		c.writer.Wrote(result, now)
	case apierrors.IsConflict(err) || gone:
		c.ledgers.Conflicted.Add(1)
		c.writer.Conflicted(now)
	default:
		if !step.Read {
			c.ledgers.Failed.Add(1)
		}
		c.err = fmt.Errorf("cannot update the ledger %s: %w", c.Key, kube.WithHint(err))
		c.writer.Failed(now)
	}
	c.notify()
}
