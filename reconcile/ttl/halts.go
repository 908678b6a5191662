package ttl

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

// haltCheck is how often a halted rule is looked at for objects that have gone or been rescued.
const haltCheck = time.Second

// allBacklog is the cutoff of a brake that is to count nothing.
const allBacklog instant = math.MinInt64

// halts joins an engine's brakes to the state, so that a halt outlasts the engine and can be approved.
type halts struct {
	// recalled is true once the brakes have been set from the state. Nothing is counted or deleted before that.
	recalled atomic.Bool
	// changed is the Control's news, and idle can be received from whenever Run waits.
	changed, idle chan struct{}

	// brakes is written under the engine's lock, and the rest belongs to Run's goroutine.
	brakes   map[string]*state.Brake
	versions map[string]string
	// recheck is nil unless a rule is halted or being checked.
	recheck <-chan time.Time
}

// paused reports whether anything but its brake keeps a rule from deleting.
func (e *Engine) paused(r *compiledRule) bool {
	return !r.dryRun && (!e.halts.recalled.Load() || e.Control.Paused(r.Name))
}

// stopped reports whether a halt or a pause keeps a rule from deleting.
func (b *schedule) stopped(r *compiledRule) bool {
	return r.brake.holds() || b.paused != nil && b.paused(r)
}

// trackBrakes gives each of these rules a place in the state. The others lose theirs, last, so that
// the halt of a rule that was renamed stays until its successor is checked.
func (e *Engine) trackBrakes(rules []*compiledRule) {
	brakes := map[string]*state.Brake{}
	for _, r := range rules {
		if r.active {
			if brakes[r.Name] = e.halts.brakes[r.Name]; brakes[r.Name] == nil {
				brakes[r.Name] = e.Control.Brake(state.ID{Cluster: e.Cluster.Name, Rule: r.Name}, e.Cluster.Log)
			}
		}
	}
	for name, b := range e.halts.brakes {
		if brakes[name] == nil {
			b.Close()
		}
	}
	e.halts.brakes = brakes
}

// followState takes up stored halts and approvals, and reports how each brake stands. It runs after each bind.
func (e *Engine) followState() {
	if !e.halts.recalled.Load() {
		if e.Control.Unknown() != nil {
			return
		}
		e.recall()
	}
	e.keepHaltsOfUnservedKinds()
	unchecked, waiting, ended := e.uncheckedRules(), false, false
	for _, r := range e.rules {
		if !r.active {
			continue
		}
		stored, version := e.halts.brakes[r.Name], e.halts.versions[r.Name]
		if halt, halted := r.brake.halt(r.digest); halted && stored.Approved(halt) {
			e.approve(r)
			ended = true
		}
		ended = !unchecked[r] && r.brake.checked() || ended
		halt, halted := r.brake.halt(r.digest)
		switch waiting = waiting || halted || unchecked[r]; {
		case halted:
			stored.Halted(halt, version)
		case unchecked[r]:
			stored.Checking(!r.dryRun && r.brake.counts())
		default:
			stored.Passed(r.digest, version)
		}
	}
	if e.halts.recheck = nil; waiting {
		e.halts.recheck = time.After(haltCheck)
	}
	if ended {
		e.pumpAll()
	}
}

// keepHaltsOfUnservedKinds takes up again a halt whose objects went out of sight with their kind. They may still be stored.
func (e *Engine) keepHaltsOfUnservedKinds() {
	for r, problem := range e.problems {
		if !r.active || problem == nil || r.brake.holds() {
			continue
		}
		if halt := e.halts.brakes[r.Name].Reported(); halt != nil && halt.Digest == r.digest {
			r.brake.inherit(*halt)
		}
	}
}

// pumpAll has each tracker take up what a halt or a pause no longer stops.
func (e *Engine) pumpAll() {
	for _, t := range e.allTrackers() {
		t.update(func(instant) {})
	}
	e.revision.Add(1)
}

// recall decides for each rule whether what is overdue at the start is a backlog, or must pass the brake.
func (e *Engine) recall() {
	names, reloaded := e.config.Names(), e.started != nil
	var counted []*compiledRule
	for _, r := range e.rules {
		if !r.active || r.dryRun {
			continue
		}
		switch past := e.halts.brakes[r.Name].Past(r.digest, e.halts.versions[r.Name], names); {
		case e.Force || past.Accepted:
			r.brake.reloaded(allBacklog)
		case past.Halt != nil:
			r.brake.inherit(*past.Halt)
			counted = append(counted, r)
		case past.Doubtful || !reloaded && e.config.Brake == config.StrictBrake && e.Node == "": // Nobody could approve a node's start.
			r.brake.reloaded(0)
			counted = append(counted, r)
		case !reloaded:
			r.brake.reloaded(allBacklog)
		}
	}
	if len(counted) > 0 && !reloaded {
		e.started = map[schema.GroupResource]bool{}
	}
	for resource, t := range e.trackers {
		t.update(func(instant) {
			if slices.ContainsFunc(counted, func(r *compiledRule) bool { return slices.Contains(t.schedule.rules, r) }) {
				e.started[resource], t.schedule.pendingCheck = true, informer.Everywhere
			}
		})
	}
	e.halts.recalled.Store(true)
	e.pumpAll()
}

// uncheckedRules are those whose brakes have objects yet to count.
func (e *Engine) uncheckedRules() map[*compiledRule]bool {
	unchecked := map[*compiledRule]bool{}
	for r, problem := range e.problems {
		unchecked[r] = !kube.IsKindMissing(problem) || r.brake.holds()
	}
	for _, t := range e.trackers {
		t.inspect(func(b *schedule) {
			for _, r := range b.rules {
				unchecked[r] = unchecked[r] || !b.pendingCheck.Empty()
			}
		})
	}
	return unchecked
}

func (e *Engine) approve(r *compiledRule) {
	r.brake.approve()
	for _, t := range e.trackers {
		t.inspect(func(b *schedule) {
			for entry := range b.all() {
				if entry.facts().newlyOverdue == r.brake {
					entry.rare.newlyOverdue = nil
					r.brake.release(true)
				}
			}
		})
	}
}

// inherit takes up a stored halt. It goes on for as long as any object is left that was overdue when it began.
func (b *brake) inherit(halt state.Halt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inherited, b.cutoff = true, ceil(halt.Since)
	b.since, b.limit, b.stored = halt.Since, halt.Limit, halt.Objects
}

// checked says that all objects have been counted, and reports whether an inherited halt was waiting for that.
func (b *brake) checked() (was bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	was, b.inherited = b.inherited, false
	return was
}

// counts is false for a brake that takes all that is overdue for a backlog.
func (b *brake) counts() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cutoff != allBacklog
}

// approve also covers the objects of an inherited halt that have yet to be counted.
func (b *brake) approve() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.inherited {
		b.inherited, b.cutoff = false, allBacklog
	}
}

// add counts newly overdue objects, and halts if passes names a limit that their total has passed.
func (b *brake) add(overdue int, now instant, passes func(total int) string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.caused += overdue
	b.remaining += overdue
	if b.inherited {
		b.halted = true
	} else if limit := passes(b.caused); limit != "" {
		b.halted, b.since, b.limit = true, now.time(), limit
	}
}

func (b *brake) halt(digest string) (_ state.Halt, halted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	halt := state.Halt{Digest: digest, Since: b.since, Objects: b.remaining, Limit: b.limit}
	if b.inherited {
		halt.Objects = max(b.remaining, b.stored)
	}
	return halt, b.halted || b.inherited
}

// countAgainst puts the objects of a rule that check has just marked on its brake.
func (b *schedule) countAgainst(r *compiledRule, overdue int, now instant) {
	strict := ""
	if r.Strict {
		marked, covered := 0, 0
		for e := range b.all() {
			if e.phase >= phaseSpared && e.rule.brake == r.brake {
				covered++
			}
			if e.facts().newlyOverdue == r.brake {
				marked++
			}
		}
		strict = state.StrictLimit(b.resource.String(), marked, covered)
	}
	r.brake.add(overdue, now, func(total int) string { return cmp.Or(state.CountLimit(total, r.MaxNewlyOverdue), strict) })
}

// caughtUp waits until Run has gone through its loop once more, and reports false if ctx ended first.
func (e *Engine) caughtUp(ctx context.Context) bool {
	for range 2 {
		select {
		case <-e.halts.idle:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// haltErrors describes each halted rule.
func (e *Engine) haltErrors() (errs []error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, r := range e.rules {
		if r.active {
			if err := e.halts.brakes[r.Name].Err(); err != nil {
				errs = append(errs, fmt.Errorf("rule %s: %w", r.Name, err))
			}
		}
	}
	return errs
}
