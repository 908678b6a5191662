package ttl

import (
	"errors"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

type attempt struct {
	schedule.Entry
	live     *schedule.Entry
	policy   *policy.Policy
	object   deletion.Object
	failures int
	// demand is set if it goes before its deadline.
	demand *schedule.Demand
	// why is the reason for its record and its Event.
	why string
}

// launch sends the request that an entry in flight needs. The caller holds the lock.
func (k *kindController) launch(e *schedule.Entry, now policy.Instant) {
	object, request := k.checks.Request(e)
	a := &attempt{Entry: *e, live: e, policy: k.Policy, object: object, failures: e.Failures(), demand: k.DemandOn(e, now)}
	if e.Unsure {
		k.requests.Go(func() { k.readAgain(a) })
		return
	}
	a.why = k.Why(e)
	if a.demand != nil {
		a.why = "reclaimed before its deadline, to make room in " + a.demand.Quota
	}
	cause := archive.Cause{Rule: e.Rule.Name, Reason: a.why, Deadline: e.Deadline.Time()}
	if k.engine.Undo.Covers(e.Rule.TTLRule) {
		request.Safeguards = append(request.Safeguards, k.engine.Undo.Safeguard(object, e.Rule.TTLRule, cause))
	} else if k.engine.Recorder.On() && e.Rule.Archived() {
		request.Safeguards = append(request.Safeguards, k.engine.Recorder.Safeguard(k.engine.Cluster, object, cause))
	}
	id := e.Identity()
	// The preconditions cover the object itself. This covers its namespace, its keepLast group, the config and the clock.
	request.StillDue = func() (due bool) {
		k.Inspect(func() {
			due = k.ctx.Err() == nil && k.deleting() && k.StillDue(e, &a.Entry, id, policy.Floor(k.engine.Cluster.Now()))
		})
		return due
	}
	k.requests.Go(func() { k.delete(a, request) })
}

func (k *kindController) delete(a *attempt, request deletion.Request) {
	c := k.engine.Cluster
	done, err := c.Deleter.Delete(k.ctx, request)
	r, about := classify(a, err), k.notifier.About(a.Rule, a.object.Resource.Kind, a.object.Key)
	if about = append(about, "uid", a.object.UID, "deadline", a.Deadline.String()); a.demand != nil {
		about = append(about, "reclaimed_for", a.demand.Quota)
	}
	switch {
	case done:
		r = schedule.Done
		c.Log.Info("Deleted", about...)
		cluster, _ := c.Workspaces.Path(a.object.Key.Workspace)
		k.engine.History.add(Deleted{cluster, a.Rule.Name, a.object.Resource.Kind, a.object.Key, c.Now()})
	case err == nil:
		r = schedule.WouldDelete
		c.Log.Info("Would delete", about...)
	}
	k.Update(func(now policy.Instant) {
		if done {
			k.CountDeletion(&a.Entry, a.demand != nil, now)
			if d := k.access[a.Rule.Admin()]; d != nil && d.denial != nil && d.namespace == a.Scope.Key.Namespace {
				delete(k.access, a.Rule.Admin()) // The right is back.
				k.Report()
			}
			k.notifier.Deleted(&a.Entry, a.object, a.why)
			k.tenants.Deleted(&a.Entry, now)
		}
		k.finish(a, r, err, now)
	})
}

// readAgain reads an object that may have changed, in case the watch lags.
func (k *kindController) readAgain(a *attempt) {
	get := k.engine.Cluster.Client.GetMeta
	if a.policy.NeedsContent() {
		get = k.engine.Cluster.Client.Get
	}
	object, err := get(k.ctx, a.object.Resource, a.object.Key)
	k.Update(func(now policy.Instant) {
		// A list that began meanwhile knows better, and may go by other rules.
		if err == nil && k.Unchanged(a.live, &a.Entry) && k.Policy == a.policy {
			k.Observe(object, now.Time())
		}
		r := classify(a, err)
		if r == schedule.Refused && !apierrors.IsForbidden(err) {
			r = schedule.Lost // Still unsure. Only without the right to read do the preconditions have to suffice.
		}
		k.finish(a, r, err, now)
	})
}

func classify(a *attempt, err error) schedule.Result {
	switch {
	case err == nil || errors.Is(err, deletion.ErrWithdrawn):
		return schedule.Withdrawn
	case kube.IsGone(err, a.object.Resource, a.Name):
		return schedule.Vanished
	case apierrors.IsConflict(err):
		return schedule.Conflicted
	case deletion.HoldIn(err) != nil:
		return schedule.Held
	case kube.IsRefused(err):
		return schedule.Refused
	}
	return schedule.Lost
}

func (k *kindController) finish(a *attempt, r schedule.Result, err error, now policy.Instant) {
	log := func(level slog.Level, message string, attributes ...any) {
		k.notifier.LogSome(level, a.Rule, a.object.Key, message, attributes...)
	}
	var hold *deletion.Hold
	switch {
	case r == schedule.Refused || r == schedule.Lost || r == schedule.Conflicted && a.failures >= schedule.QuickConflicts:
		k.CountError(a.Rule, health.ReasonDelete)
		// Once for each object, and not for a whole backlog that fails the same way.
		first := a.failures == 0 || r == schedule.Conflicted && a.failures == schedule.QuickConflicts
		if first && k.Streak() < schedule.TroubleStreak && !kube.IsUnreachable(err) {
			log(slog.LevelWarn, "Cannot delete; retrying", "uid", a.object.UID, "err", err)
		}
		k.noteRefusal(a, err)
	case r == schedule.Held:
		hold = deletion.HoldIn(err)
		if last := a.live.Held(); a.demand != nil {
			log(slog.LevelInfo, "Cannot reclaim an object; leaving its turn to the next", "reason", err)
		} else if hold.Fault == nil && (last == nil || last.Reason != hold.Reason) {
			log(slog.LevelInfo, "Keeping an object past its deadline", "reason", err)
		}
	}
	if r != schedule.Withdrawn {
		k.noteFault(a, hold)
	}
	if k.Finish(a.live, a.object.ResourceVersion, r, now); k.Get(a.object.Key) != a.live {
		return
	}
	if hold != nil {
		k.Keep(a.live, hold, now)
	}
	if _, asked := apierrors.SuggestsClientDelay(err); asked {
		k.Postpone(a.live, now.Add(kube.Backoff(1, schedule.MaxRetryPause, err)), now)
	}
	if r == schedule.Held || r == schedule.Refused && !apierrors.IsTooManyRequests(err) {
		k.PassOver(a.live, now)
	}
}
