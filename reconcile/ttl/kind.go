package ttl

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/checks"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/notify"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/related"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/stamp"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/tenant"
)

// maxSleep bounds how long a change of the clock goes unnoticed.
const maxSleep = 10 * time.Second

// kindController keeps the schedule of one kind current, and acts on it. It has no goroutine: events and a timer drive it.
type kindController struct {
	engine *Engine
	ctx    context.Context
	cancel context.CancelFunc
	// requests are the goroutines that talk to the server.
	requests sync.WaitGroup

	// mu guards the schedule, its features, and all that follows.
	mu sync.Mutex
	*schedule.Schedule
	tenants  *tenant.Kind
	related  *related.Feature
	stamps   *stamp.Writer
	checks   *checks.Checks
	notifier *notify.Notifier
	timer    *time.Timer
	// subscription is set by the engine's goroutine alone, which may read it without the lock.
	subscription *informer.Subscription
	// problem is why the objects are not known, apart from a list that is under way. The others are why the
	// namespaces are not, and why the last reread failed.
	problem, namespaceProblem, rereadProblem error
	access                                   access
	// faults has, by rule, one of the entries that a broken check keeps. It stands for all, so that the cause is logged once.
	faults map[string]fault
	// excused were overdue before the last change of rules. late is true for a kind that has appeared since, until it is counted.
	excused schedule.Excused
	late    bool
}

func newKindController(ctx context.Context, e *Engine, p *policy.Policy) *kindController {
	c := e.Cluster
	k := &kindController{engine: e, problem: kube.ErrStarting, faults: map[string]fault{}, late: e.brakes.begun}
	k.ctx, k.cancel = context.WithCancel(ctx)
	b := schedule.New(p, schedule.Hooks{
		Namespace: c.Informers.NamespaceOf, Cluster: c.Workspaces.Path, Gate: e.gate,
		Edits: state.Edits{Control: e.Control, Cluster: c.Name, Kind: p.Resource.String()},
	})
	k.Schedule, k.tenants, k.related, k.checks, k.notifier = b, tenant.NewKind(b), related.New(b), checks.New(c, b, e.kept), notify.New(c, b)
	k.stamps = &stamp.Writer{Table: stamp.NewTable(b), Cluster: c, Log: k.notifier.LogSome, Activity: k.related.Unrecorded}
	b.Controller, b.Used = k, k.stamps.Interrupt
	b.Features = []schedule.Feature{k.tenants, k.related, k.stamps, k.checks, k.checks.Uses, k.notifier}
	b.Invalid, b.Notice, b.Recreated = k.notifier.Invalid, k.notifier.Soon, k.notifier.Recreated
	b.Reread = func(namespaces informer.Scope) {
		if k.subscription != nil {
			k.subscription.Reread(namespaces)
		}
	}
	b.Uncounted = informer.Everywhere
	k.timer = time.AfterFunc(maxSleep, func() { k.Update(func(policy.Instant) {}) })
	return k
}

// prepare follows a policy that the schedule has just been given. The caller holds the lock.
func (k *kindController) prepare(now policy.Instant) {
	k.namespaceProblem, k.access = nil, access{}
	if k.NeedsNamespaces() {
		k.namespaceProblem = k.engine.Cluster.Informers.Namespaces.Stale()
	}
	for workspace := range k.engine.Cluster.Workspaces.All() {
		k.OpenCounters(workspace)
	}
	k.tenants.Prepare(k.hasJudged())
	k.offerTenants(now)
	k.engine.tenants.ReviewAll()
	k.checkAccess()
	k.Report()
}

func (k *kindController) offerTenants(now policy.Instant) {
	all, stale := k.engine.tenants.All()
	k.tenants.Offer(all, stale, k.hasJudged(), now)
}

// hasJudged reports whether any object may have had its decision.
func (k *kindController) hasJudged() bool { return k.subscription != nil || !k.Empty() }

// subscribe starts the informer, if it has not been. It first waits for the ExpiryRules, and for the namespaces
// if the policy narrows, or every object would have to be read again when they come.
func (k *kindController) subscribe() {
	informers := k.engine.Cluster.Informers
	k.related.Watch(informers, k.RelatedKinds(), k.reportWatch)
	var waits bool
	k.Inspect(func() {
		waits = k.tenants.Starting() || k.Narrows && errors.Is(informers.Namespaces.Stale(), kube.ErrStarting)
	})
	if k.subscription != nil || waits {
		return
	}
	subscription := informers.Subscribe(k.Resource, k.Want(k.engine.Node), k.handle)
	k.Inspect(func() {
		k.subscription = subscription
		subscription.Reread(k.Outdated)
	})
}

// switchTo applies a new policy. The namespaces that it cannot affect go on as they were.
func (k *kindController) switchTo(p *policy.Policy) {
	old := k.Policy
	if k.subscription != nil && old.Resource != p.Resource {
		k.subscription.Close()
	} else if k.subscription != nil {
		// Both policies must get what they need, whichever is in force when an event comes.
		k.subscription.SetWant(informer.Want{Content: old.NeedsContent() || p.NeedsContent(), Fresh: old.Ranks() || p.Ranks()})
		defer k.subscription.SetWant(p.Want(k.engine.Node))
	}
	k.Update(func(now policy.Instant) {
		for _, r := range old.ActiveRules() {
			if p.Running(r.Name) == nil {
				k.reportTo(r, nil)
			}
		}
		if old.Resource != p.Resource {
			k.subscription, k.problem = nil, kube.ErrStarting
		}
		k.Adopt(p)
		k.prepare(now)
	})
}

func (k *kindController) stop() {
	k.Inspect(func() {
		k.cancel() // Under the lock, so that no request starts after it.
		k.timer.Stop()
	})
	if k.subscription != nil {
		k.subscription.Close()
	}
	k.related.Watch(nil, nil, nil)
	k.requests.Wait()
	k.stamps.Flush(k.ctx)
	k.notifier.Flush()
	for _, r := range k.ActiveRules() {
		k.reportTo(r, nil)
	}
}

func (k *kindController) handle(event informer.Event) {
	k.Update(func(now policy.Instant) {
		switch event.Type {
		case informer.Listing:
			k.rereadProblem = nil
			k.BeginList()
		case informer.Changed, informer.Reread:
			if in := k.engine.In; in == "" || in == k.NamespaceOf(event.Object) {
				k.Observe(event.Object, now.Time())
			}
		case informer.Deleted:
			k.Forget(event.Object, now)
		case informer.Synced:
			k.EndList(now)
			fallthrough
		case informer.Broken, informer.Resumed:
			k.problem = event.Err
			k.reportWatch(event.Err)
		case informer.RereadStarted:
			k.BeginReread(event.Scope)
		case informer.RereadEnded:
			if k.rereadProblem = event.Err; event.Err == nil {
				k.EndReread(now)
			}
			k.reportWatch(event.Err)
		}
	})
}

func (k *kindController) namespacesChanged(change informer.Change[informer.Namespace], now policy.Instant) {
	scope := kube.Key{Workspace: change.Key.Workspace, Namespace: change.Key.Name}
	switch {
	case !k.NeedsNamespaces():
	case change.All != nil:
		k.namespaceProblem = change.Stale
		k.ReviewAll(now)
		k.DropNamespaces(func(key kube.Key) bool { return change.Stale == nil && k.Namespace(key) == nil })
		k.Report()
	case change.New == nil:
		k.Review(scope, now)
		k.DropNamespaces(func(key kube.Key) bool { return key == scope })
	default:
		if change.Old != nil && k.Undated(change.Old, change.New) {
			k.NoteEdit(scope, now)
		}
		k.Review(scope, now)
	}
}

func (k *kindController) Go(work func(context.Context)) { k.requests.Go(func() { work(k.ctx) }) }

func (k *kindController) CountError(r *policy.Rule, reason string) { k.engine.countError(r, reason) }

func (k *kindController) Inspect(read func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	read()
}

// Update changes the schedule under the lock, and then does whatever has become due.
func (k *kindController) Update(change func(now policy.Instant)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ctx.Err() != nil {
		return
	}
	now, revision := policy.Floor(k.engine.Cluster.Now()), k.Revision
	if change(now); k.Complete {
		k.reconcile(now)
	}
	if k.Revision != revision {
		k.engine.revision.Add(1)
		k.engine.History.touch(now.Time())
	}
}

func (k *kindController) reconcile(now policy.Instant) {
	sleep := maxSleep
	if k.tenants.On() {
		k.engine.tenants.Count(k.tenants, k.related.Complete(k.Policy), now)
		if gap, wanted := k.tenants.Recounts(); wanted {
			sleep = gap
		}
	}
	if !k.countable().Empty() && !k.engine.brakes.asked.Swap(true) {
		k.engine.rebind.Raise()
	}
	k.Advance(now)
	k.dropFaults(nil)
	if k.deleting() {
		for e := k.Take(now); e != nil; e = k.Take(now) {
			k.launch(e, now)
		}
	}
	k.timer.Reset(min(k.NextWake(k.deleting()), now.Add(sleep)).Sub(now))
}

// deleting reports whether the schedule can be trusted enough to delete by.
func (k *kindController) deleting() bool { return k.problem == nil && k.Complete }

// unknown says why some objects may lack their decision, or is nil.
func (k *kindController) unknown() error {
	return cmp.Or(k.problem, k.namespaceProblem, k.related.Problem(k.RelatedKinds()))
}
