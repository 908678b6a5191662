package ttl

import (
	"cmp"
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// maxSleep bounds how long a change of the clock, or another kind's release of a brake, goes unnoticed.
const maxSleep = 10 * time.Second

// tracker keeps the book of one kind current, and acts on it.
type tracker struct {
	engine *Engine
	ctx    context.Context
	cancel context.CancelFunc
	// requests are the goroutines that talk to the server.
	requests sync.WaitGroup
	// subscription belongs to the engine's goroutine.
	subscription *kube.Subscription

	mu    sync.Mutex
	book  *book
	timer *time.Timer
	// problem is why the view is not current, apart from a list that is under way.
	problem error
	// namespaceProblem is why the book, as last reviewed, does not know the namespaces that it needs.
	namespaceProblem error
	access           access
}

func newTracker(ctx context.Context, engine *Engine, p *policy, wary bool) *tracker {
	t := &tracker{engine: engine, problem: health.ErrStarting, access: access{}}
	t.ctx, t.cancel = context.WithCancel(ctx)
	t.book = newBook(p, surroundings{
		labels: engine.namespaces.lookup, cluster: engine.Endpoint.Cluster, invalid: t.warnInvalid, notice: t.warnSoon,
	})
	t.book.wary = wary
	t.timer = time.AfterFunc(maxSleep, func() { t.update(func(instant) {}) })
	return t
}

// start subscribes to what the book's policy needs.
func (t *tracker) start() {
	var p *policy
	t.update(func(instant) {
		p, t.namespaceProblem = t.book.policy, nil
		if p.needsNamespaces() {
			t.namespaceProblem = t.engine.namespaces.err()
		}
		for _, workspace := range t.engine.workspaces() {
			t.book.openTallies(workspace)
		}
		t.checkAccess()
		t.report()
	})
	if p != nil {
		t.subscription = t.engine.Endpoint.Informers.Subscribe(p.resource, t.engine.want(p), t.handle)
	}
}

// switchTo applies a new policy to every object, by a new list. Nothing is deleted until that is in.
func (t *tracker) switchTo(p *policy) {
	t.unsubscribe()
	t.update(func(instant) {
		for _, r := range t.book.activeRules() {
			if !p.runs(r.Name) {
				t.reportTo(r, nil)
			}
		}
		t.book.adopt(p)
		t.problem, t.access = health.ErrStarting, access{}
	})
	t.start()
}

func (t *tracker) stop() {
	t.mu.Lock()
	t.cancel() // Under the lock, so that no request starts after it.
	t.timer.Stop()
	t.mu.Unlock()
	t.unsubscribe()
	t.requests.Wait()
	for _, r := range t.book.activeRules() {
		t.reportTo(r, nil)
	}
}

func (t *tracker) unsubscribe() {
	if t.subscription != nil {
		t.subscription.Close()
	}
}

func (t *tracker) handle(event kube.Event) {
	t.update(func(now instant) {
		switch event.Type {
		case kube.Listing:
			t.book.beginList()
		case kube.Changed:
			t.book.observe(event.Object, now.time())
		case kube.Deleted:
			t.book.forget(event.Object, now)
		case kube.Synced:
			t.book.endList(now)
			fallthrough
		case kube.Broken, kube.Resumed:
			t.problem = event.Err
			t.report()
			t.countWatchError(event.Err)
		case kube.Progress:
		}
	})
}

// update changes the book under the lock, and then does whatever has become due.
func (t *tracker) update(change func(now instant)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return
	}
	now, revision := floor(t.engine.Endpoint.Now()), t.book.revision
	change(now)
	if t.book.complete {
		t.pump(now)
	}
	if t.book.revision != revision {
		t.engine.revision.Add(1)
		t.engine.History.touch(now.time())
	}
}

func (t *tracker) pump(now instant) {
	b := t.book
	if b.wary && t.namespaceProblem == nil {
		for r, count := range b.weigh(now) {
			t.engine.Endpoint.Log.Error("Halted a rule, because the new config makes many objects overdue at once. "+
				"Correct the config; or, if it is meant, raise the rule's maxNewlyOverdue or run `tidemark once --rule "+r.Name+" --force`",
				"rule", r.Name, "newly_overdue", count, "limit", r.MaxNewlyOverdue)
		}
	}
	b.advance(now)
	for t.deleting() {
		e := b.take(now)
		if e == nil {
			break
		}
		t.launch(e)
	}
	t.timer.Reset(min(b.nextWake(t.deleting()), now.add(maxSleep)).sub(now))
}

// deleting reports whether the book can be trusted enough to delete by.
func (t *tracker) deleting() bool { return t.problem == nil && t.book.complete && !t.book.wary }

// review decides again for one scope, or for all of them.
func (t *tracker) review(one *kube.Key) {
	t.update(func(now instant) {
		if !t.book.needsNamespaces() {
			return
		}
		if one == nil {
			t.namespaceProblem = t.engine.namespaces.err()
			for _, s := range t.book.scopes {
				t.book.review(s, now)
			}
			t.report()
		} else if s := t.book.scopes[*one]; s != nil {
			t.book.review(s, now)
		}
	})
}

// reviewWorkspace follows a workspace that has joined or left.
func (t *tracker) reviewWorkspace(workspace string) {
	t.update(func(now instant) {
		for key, s := range t.book.scopes {
			if key.Workspace == workspace {
				t.book.review(s, now)
			}
		}
		t.book.openTallies(workspace)
		t.book.dropTallies()
	})
}

// report tells each rule what keeps it from working on this kind.
func (t *tracker) report() {
	b, unknownNamespaces := t.book, error(nil)
	for _, r := range b.rules {
		// From the first rule that selects by namespace on, any rule's objects may be undecided.
		if b.conditional(r) {
			unknownNamespaces = t.namespaceProblem
		}
		problem := cmp.Or(t.problem, t.access.denied(r))
		if r.wildcard() && (apierrors.IsForbidden(problem) || apierrors.IsNotFound(problem)) {
			problem = nil // The engine skips the kind, or lets it go.
		}
		t.reportTo(r, cmp.Or(problem, unknownNamespaces))
	}
}

func (t *tracker) reportTo(r *rule, problem error) {
	if status := t.engine.healthOf(r); status != nil {
		status.Report(t.book.resource.String(), problem)
	}
}

func (t *tracker) countWatchError(err error) {
	for _, r := range t.book.activeRules() {
		if err != nil && (!r.wildcard() || !apierrors.IsForbidden(err)) {
			t.engine.countError(r, reasonWatch)
		}
	}
}

// inspect calls read under the lock.
func (t *tracker) inspect(read func(*book)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	read(t.book)
}
