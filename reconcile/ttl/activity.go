package ttl

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// action is what one object adds to the activity of its Namespace.
type action struct {
	// written is when the renewal was, by the server's record, or 0 if it has none.
	created, renewed, written instant
	// problem is why its renewal cannot be read.
	problem string
}

func actionOf(resource kube.Resource, object *kube.Object) *action {
	a, read := &action{created: ceil(object.Created)}, &reader{}
	renewed, present := value(read, object.Annotations, renewedKey, times.ParseTime)
	if read.err != nil {
		a.problem = fmt.Sprintf("%s %s: %v", resource.Kind, object.Name, read.err)
	} else if present {
		a.renewed = ceil(renewed)
		writers, _ := object.Writers(renewedKey)
		for _, at := range writers {
			a.written = max(a.written, ceil(at.Add(time.Second))) // The record has whole seconds.
		}
	}
	return a
}

// activity is the newest creation and the latest renewal in a Namespace, as one rule counts them.
type activity struct {
	created, renewed instant
	problem          string
}

func (x *related) activity(r *compiledRule, namespace kube.Key, now instant) (sum activity) {
	for _, kind := range r.Since.Activity {
		v := x.views[kind]
		if v == nil {
			continue
		}
		for name, l := range v.links[relatedScope(namespace)] {
			if sum.created = max(sum.created, l.action.created); !r.Overrides {
				continue
			}
			renewed, bounded := r.withinMaxAfter(l.action, now)
			problem := l.action.problem
			if !bounded {
				problem = fmt.Sprintf("%s %s: %s is in the future, which would get round maxAfter; write the time of the renewal", kind.Kind, name, renewedKey)
			}
			sum.renewed, sum.problem = max(sum.renewed, renewed), max(sum.problem, problem)
		}
	}
	return sum
}

// withinMaxAfter moves a renewal that is dated ahead back, until it buys maxAfter from when it was written.
// It reports false if it cannot.
func (r *compiledRule) withinMaxAfter(a *action, now instant) (instant, bool) {
	switch {
	case r.MaxAfter == nil || time.Duration(*r.MaxAfter) == times.Forever:
		return a.renewed, true
	case a.written == 0:
		return a.renewed, a.renewed <= now.add(times.Day)
	case r.After == nil:
		return min(a.renewed, a.written), true
	}
	return min(a.renewed, a.written.add(time.Duration(*r.MaxAfter-*r.After))), true
}

// activityClock is what it takes to time a Namespace again under one rule, without reading it.
type activityClock struct {
	life lifetime
	// past is the latest activity that has been seen. It outlasts the objects that showed it, or a
	// Namespace would go between the uninstall and the install of its only application.
	past activity
}

// activityClocks returns a Namespace's clock under each rule with since.activity, which goes on from the one it had before.
func (p *policy) activityClocks(object *kube.Object, choices []verdict, before map[string]*activityClock, now time.Time) (clocks map[string]*activityClock) {
	for _, v := range choices {
		if v.rule.Since.Activity == nil {
			continue
		}
		clock := &activityClock{}
		clock.life, _ = p.lifetime(v.rule, object, now) // The verdict has the error.
		if known := before[v.rule.Name]; known != nil {
			clock.past = known.past
		}
		if clocks == nil {
			clocks = map[string]*activityClock{}
		}
		clocks[v.rule.Name] = clock
	}
	return clocks
}

// retime counts a verdict from the Namespace's activity.
func (c *activityClock) retime(v verdict, a activity, now instant) verdict {
	c.past.created = max(c.past.created, a.created)
	if a.problem != "" {
		return verdict{rule: v.rule, state: invalid, problem: &a.problem}
	}
	// One that is dated ahead may be a slip, which its correction must undo.
	c.past.renewed = max(c.past.renewed, min(a.renewed, now))
	life := c.life
	life.renewed = later(life.renewed, max(a.renewed, c.past.renewed).time())
	v.since, v.deadline, v.capped = max(v.since, c.past.created), 0, false
	life.settle(&v, v.since.time())
	return v
}
