package related

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// action is what one object adds to the activity of its Namespace.
type action struct {
	// written is when the renewal was, by the server's record, or 0 if it has none.
	created, renewed, written policy.Instant
	// problem is why its renewal cannot be read.
	problem string
}

func actionOf(resource kube.Resource, object *kube.Object) *action {
	a := &action{created: policy.Ceil(kinds.DeployedAt(object))}
	renewed, present, err := policy.RenewedAt(object)
	if err != nil {
		a.problem = fmt.Sprintf("%s %s: %v", resource.Kind, object.Name, err)
	} else if present {
		a.renewed = policy.Ceil(renewed)
		for _, w := range object.Writes() {
			if w.HasAnnotation(policy.RenewedKey) {
				a.written = max(a.written, policy.Ceil(w.End()))
			}
		}
	}
	return a
}

// Activity is the newest creation or deploy, and the latest renewal in a Namespace, as one rule counts them.
type Activity struct {
	Created, Renewed policy.Instant
	Problem          string
}

func (x *Index) Activity(r *policy.Rule, namespace kube.Key, now policy.Instant) (sum Activity) {
	for _, kind := range r.Since.Activity {
		v := x.byKind[kind]
		if v == nil {
			continue
		}
		for name, l := range v.links[Scope(namespace)] {
			if sum.Created = max(sum.Created, l.action.created); !r.Overrides {
				continue
			}
			renewed, bounded := withinMaxAfter(r, l.action, now)
			problem := l.action.problem
			if !bounded {
				problem = fmt.Sprintf("%s %s: %s is in the future, which would get round maxAfter; write the time of the renewal",
					kind.Kind, name, policy.RenewedKey)
			}
			sum.Renewed, sum.Problem = max(sum.Renewed, renewed), max(sum.Problem, problem)
		}
	}
	return sum
}

// withinMaxAfter moves a renewal that is dated ahead back, until it buys maxAfter from when it was written.
// It reports false if it cannot.
func withinMaxAfter(r *policy.Rule, a *action, now policy.Instant) (policy.Instant, bool) {
	switch {
	case r.MaxAfter == nil || *r.MaxAfter == policy.Forever:
		return a.renewed, true
	case a.written == 0:
		return a.renewed, a.renewed <= now.Add(times.Day)
	case r.After == nil:
		return min(a.renewed, a.written), true
	}
	return min(a.renewed, a.written.Add(time.Duration(*r.MaxAfter-*r.After))), true
}

// activityClock is what it takes to time a Namespace again under one rule, without reading it.
type activityClock struct {
	life   policy.Lifetime
	edited policy.Instant
	// past is the latest activity that has been seen. It outlasts the objects that showed it, or a
	// Namespace would go between the uninstall and the install of its only application.
	past Activity
	// recorded is the activity that the Namespace itself tells of, and latest is what it should.
	recorded, latest policy.Instant
}

func (c *activityClock) retime(v policy.Decision, a Activity, now policy.Instant) policy.Decision {
	c.past.Created = max(c.past.Created, a.Created, c.recorded)
	if a.Problem != "" {
		return policy.Decision{Rule: v.Rule, State: policy.Invalid, Problem: &a.Problem}
	}
	// One that is dated ahead may be a slip, which its correction must undo.
	c.past.Renewed = max(c.past.Renewed, min(a.Renewed, now))
	if c.latest = max(c.latest, c.past.Created); a.Renewed <= now {
		c.latest = max(c.latest, a.Renewed)
	}
	life := c.life
	life.Renewed = times.Latest(life.Renewed, max(a.Renewed, c.past.Renewed).Time())
	v.Since, v.Deadline, v.Marks = max(v.Since, c.past.Created), 0, 0
	life.Settle(&v, v.Since.Time())
	v.Arrive(c.edited)
	return v
}

const recordVersion = 1

// record is a Namespace's last activity, which outlasts both the objects that showed it and the process that saw them.
// It is a stored format, in policy.ActivityKey.
type record struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

// recordedOn is no earlier than the Namespace's creation. A time in the future is not ours, and would get round maxAfter.
func recordedOn(namespace *kube.Object, now policy.Instant) policy.Instant {
	var r record
	err := json.Unmarshal([]byte(namespace.Annotations[policy.ActivityKey]), &r)
	if err != nil || r.Version != recordVersion || r.Time.Before(namespace.Created) || r.Time.After(now.Add(time.Minute).Time()) {
		return policy.Ceil(namespace.Created)
	}
	return policy.Ceil(r.Time)
}

// Unrecorded returns the record that a Namespace's entry lacks, or nil. One that is due has nothing left to lose.
func (f *Feature) Unrecorded(e *schedule.Entry) *string {
	if e.Phase != schedule.PhaseWaiting || e.Rule.Since.Activity == nil || e.Rule.OnlyLogs {
		return nil
	}
	clock := f.clocks[e.Key()][e.Rule.Name]
	if clock == nil || clock.latest <= clock.recorded {
		return nil
	}
	text, _ := json.Marshal(record{recordVersion, clock.latest.Time()}) //nolint:errchkjson // The time is near the present.
	return new(string(text))
}
