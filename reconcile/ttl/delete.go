package ttl

import (
	"errors"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

// The reasons of errors_total.
const (
	reasonDiscovery = "discovery"
	reasonWatch     = "watch"
	reasonDelete    = "delete"
	reasonEvent     = "event"
)

// attempt is an entry as it was when its request was launched.
type attempt struct {
	entry
	live     *entry
	resource kube.Resource
	content  bool
}

// launch sends the request that a flying entry needs. The caller holds the lock.
func (t *tracker) launch(e *entry) {
	a := &attempt{entry: *e, live: e, resource: t.book.resource, content: t.book.needsContent()}
	if a.unsure {
		t.requests.Go(func() { t.lookAgain(a) })
	} else {
		t.requests.Go(func() { t.delete(a) })
	}
}

func (t *tracker) delete(a *attempt) {
	propagation := a.rule.Propagation
	if a.propagation != nil {
		propagation = *a.propagation
	}
	done, err := t.engine.Endpoint.Executor.Delete(t.ctx, kube.Deletion{
		Resource: a.resource, Key: a.key(), UID: a.uid, ResourceVersion: a.resourceVersion,
		Propagation: metav1.DeletionPropagation(propagation), DryRun: a.rule.DryRun,
		Confirm: func() bool { return t.stillDue(a) },
	})
	r := classify(a, err)
	switch {
	case done:
		r = deleted
		t.logAbout(a).Info("Deleted")
		t.engine.History.add(a.resource.Kind, t.engine.Endpoint.Now())
	case err == nil:
		r = rehearsed
		t.logAbout(a).Info("Would delete")
	}
	t.update(func(now instant) {
		if done {
			t.recordDeletion(a, now)
		}
		t.land(a, r, err, now)
	})
}

// stillDue is asked after the wait for the delete rate. The preconditions cover the object itself;
// this covers its namespace, its keepLast group, the config and the clock.
func (t *tracker) stillDue(a *attempt) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := a.live
	return t.ctx.Err() == nil && t.deleting() && e.phase == phaseFlying && e.rule == a.rule && e.resourceVersion == a.resourceVersion &&
		t.book.phaseOf(e, floor(t.engine.Endpoint.Now())) == phaseFlying
}

// lookAgain reads an object that may have changed, in case the watch lags.
func (t *tracker) lookAgain(a *attempt) {
	get := t.engine.Endpoint.Client.GetMeta
	if a.content {
		get = t.engine.Endpoint.Client.Get
	}
	object, err := get(t.ctx, a.resource, a.key())
	t.update(func(now instant) {
		// A list that began meanwhile knows better, and may go by other rules.
		if err == nil && t.book.get(a.key()) == a.live && t.book.listing == a.listing && t.book.complete {
			t.book.observe(object, now.time())
		}
		r := classify(a, err)
		if r == refused && !apierrors.IsForbidden(err) {
			r = lost // Still unsure. Only without the right to read do the preconditions have to suffice.
		}
		t.land(a, r, err, now)
	})
}

func classify(a *attempt, err error) result {
	switch {
	case err == nil || errors.Is(err, kube.ErrWithdrawn):
		return withdrawn
	case kube.IsGone(err, a.resource, a.name):
		return vanished
	case apierrors.IsConflict(err):
		return conflicted
	case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsBadRequest(err) || apierrors.IsInvalid(err):
		return refused
	default:
		return lost
	}
}

func (t *tracker) land(a *attempt, r result, err error, now instant) {
	if r == refused || r == lost || r == conflicted && a.failures >= quickConflicts {
		t.engine.countError(a.rule, reasonDelete)
		// Once for each object, and not for a whole backlog that fails the same way.
		first := a.failures == 0 || r == conflicted && a.failures == quickConflicts
		if first && t.book.pace.streak < troubleStreak && !kube.IsUnreachable(err) {
			t.logAbout(a).Warn("Cannot delete; retrying", "err", err)
		}
		t.noteRefusal(a, err)
	}
	t.book.land(a.live, a.resourceVersion, r, now)
}

func (t *tracker) recordDeletion(a *attempt, now instant) {
	tally := t.book.tally(a.rule, a.scope.key.Workspace)
	tally.deleted++
	tally.lastDeletion = now.time()
	if !a.displaced {
		tally.lateness.observe(now.sub(a.deadline))
	}
	t.noteDeletion(a)
}

func (t *tracker) logAbout(a *attempt) *slog.Logger {
	return t.logger(a.resource, &a.entry).With("uid", a.uid, "deadline", a.deadline.String())
}

func (t *tracker) logger(resource kube.Resource, e *entry) *slog.Logger {
	log := t.engine.Endpoint.Log
	if workspace := e.scope.key.Workspace; workspace != "" {
		path, _ := t.engine.Endpoint.Cluster(workspace)
		log = log.With("workspace", path)
	}
	return log.With("rule", e.rule.Name, "kind", resource.Kind, "object", e.key().String())
}
