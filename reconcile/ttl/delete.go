package ttl

import (
	"errors"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// The reasons of errors_total.
const (
	reasonDiscovery = "discovery"
	reasonWatch     = "watch"
)

// attempt is an entry as it was when its request was launched.
type attempt struct {
	entry
	identity identity
	failures uint16
	live     *entry
	policy   *policy
	resource kube.Resource
	deletion kube.Deletion
	// demand is set if it goes before its deadline.
	demand *demand
	// why is the reason for its record and its Event.
	why string
}

// launch sends the request that an entry in flight needs. The caller holds the lock.
func (t *tracker) launch(e *entry) {
	a := &attempt{entry: *e, identity: e.identity(), failures: e.facts().failures, live: e, policy: t.schedule.policy, resource: t.schedule.resource}
	a.deletion = t.engine.deletion(a.resource, e)
	a.why = t.schedule.why(e)
	if a.demand = t.schedule.demandOn(e, floor(t.engine.Cluster.Now())); a.demand != nil {
		a.why = "reclaimed before its deadline, to make room in " + a.demand.quota
	}
	if a.unsure {
		t.requests.Go(func() { t.lookAgain(a) })
	} else {
		t.requests.Go(func() { t.delete(a) })
	}
}

func (t *tracker) delete(a *attempt) {
	a.deletion.Steps = append(a.deletion.Steps, t.archiveSteps(a)...)
	a.deletion.Confirm = func() bool { return t.stillDue(a) }
	done, err := t.engine.Cluster.Executor.Delete(t.ctx, a.deletion)
	r := classify(a, err)
	switch {
	case done:
		r = deleted
		t.logAbout(a).Info("Deleted")
		t.engine.History.add(Deleted{t.engine.Cluster.Name, a.rule.Name, a.resource.Kind, a.key(), t.engine.Cluster.Now()})
	case err == nil:
		r = wouldDelete
		t.logAbout(a).Info("Would delete")
	}
	t.update(func(now instant) {
		if done {
			t.recordDeletion(a, now)
		}
		t.finish(a, r, err, now)
	})
}

// stillDue is asked after the wait for the delete rate. The preconditions cover the object itself;
// this covers its namespace, its keepLast group, the config and the clock.
func (t *tracker) stillDue(a *attempt) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, now := a.live, floor(t.engine.Cluster.Now())
	return t.ctx.Err() == nil && t.deleting() && e.phase == phaseInFlight && e.rule == a.rule && e.identity() == a.identity &&
		t.schedule.phaseOf(e, now) == phaseInFlight && t.schedule.allows(e.rule, now)
}

// lookAgain reads an object that may have changed, in case the watch lags.
func (t *tracker) lookAgain(a *attempt) {
	get := t.engine.Cluster.Client.GetMeta
	if a.policy.needsContent() {
		get = t.engine.Cluster.Client.Get
	}
	object, err := get(t.ctx, a.resource, a.key())
	t.update(func(now instant) {
		// A list that began meanwhile knows better, and may go by other rules.
		if err == nil && t.schedule.get(a.key()) == a.live && a.scope.listing == a.listing && t.schedule.policy == a.policy && t.schedule.complete {
			t.schedule.observe(object, now.time())
		}
		r := classify(a, err)
		if r == refused && !apierrors.IsForbidden(err) {
			r = lost // Still unsure. Only without the right to read do the preconditions have to suffice.
		}
		t.finish(a, r, err, now)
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
	case kube.HeldBy(err) != "":
		return held
	case kube.IsRefused(err):
		return refused
	default:
		return lost
	}
}

func (t *tracker) finish(a *attempt, r result, err error, now instant) {
	if r == refused || r == lost || r == conflicted && a.failures >= quickConflicts {
		t.engine.countError(a.rule, health.ReasonDelete)
		// Once for each object, and not for a whole backlog that fails the same way.
		first := a.failures == 0 || r == conflicted && a.failures == quickConflicts
		if first && t.schedule.pace.streak < troubleStreak && !kube.IsUnreachable(err) {
			t.logSome(slog.LevelWarn, &a.entry, "Cannot delete; retrying", "uid", a.identity.uid, "err", err)
		}
		t.noteRefusal(a, err)
	}
	t.noteFault(a, r, err)
	if r == held && a.demand != nil {
		t.logSome(slog.LevelInfo, &a.entry, "Cannot reclaim an object; leaving its turn to the next", "reason", err)
	} else if r == held && a.live.facts().heldBy != kube.HeldBy(err) && !kube.IsFault(err) {
		t.logSome(slog.LevelInfo, &a.entry, "Keeping an object past its deadline", "reason", err)
	}
	t.schedule.finish(a.live, a.identity.resourceVersion, r, now)
	if t.schedule.get(a.key()) != a.live {
		return
	}
	if r == held {
		t.schedule.hold(a.live, kube.HeldBy(err), now)
	}
	if _, asked := apierrors.SuggestsClientDelay(err); asked {
		t.schedule.postpone(a.live, now.add(kube.Backoff(1, maxRetryPause, err)), now)
	}
	if r == held || r == refused && !apierrors.IsTooManyRequests(err) {
		t.schedule.passOver(a.live, now)
	}
}

func (t *tracker) recordDeletion(a *attempt, now instant) {
	counters := t.schedule.counters(a.rule, a.scope.key.Workspace)
	counters.deleted++
	counters.lastDeletion = now.time()
	if a.demand != nil {
		counters.reclaimed++
	} else if !a.displaced {
		counters.observeLateness(now.sub(a.deadline))
	}
	t.noteDeletion(a)
	t.announce(a)
	t.schedule.tenants.noteDeleted(&a.entry, now)
}

func (t *tracker) logAbout(a *attempt) *slog.Logger {
	log := t.logger(a.resource, &a.entry).With("uid", a.identity.uid, "deadline", a.deadline.String())
	if a.demand != nil {
		log = log.With("reclaimed_for", a.demand.quota)
	}
	return log
}

func (t *tracker) logger(resource kube.Resource, e *entry) *slog.Logger {
	log := t.engine.Cluster.Log
	if workspace := e.scope.key.Workspace; workspace != "" {
		path, _ := t.engine.Cluster.Workspaces.Path(workspace)
		log = log.With("workspace", path)
	}
	if name := e.rule.tenantName(); name != "" {
		log = log.With("expiry_rule", name)
	}
	return log.With("rule", e.rule.Name, "kind", resource.Kind, "object", e.key().String())
}
