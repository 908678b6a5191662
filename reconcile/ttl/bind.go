package ttl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// skipTime is how long a kind that RBAC withholds is left alone before it is tried again.
const skipTime = 20 * time.Second

// skip is a kind that rules for every kind do without.
type skip struct {
	rules []*rule
	until time.Time
}

// bind starts, switches and stops trackers until they match the rules and what the cluster serves.
func (e *Engine) bind(ctx context.Context) {
	a := assign(e.config, e.rules, e.answers)
	e.problems = a.problems
	if catalog := e.answers[everything].served; catalog != nil && e.vetted != e.digest {
		e.vetted = e.digest
		warnOfIdleExclusions(e.Endpoint.Log, e.rules, catalog)
	}
	// Problems are set first and cleared last, so that no rule looks ready in between.
	e.reportProblems(true)
	defer e.reportProblems(false)

	e.mu.Lock()
	maps.DeleteFunc(e.skipped, func(resource schema.GroupResource, _ skip) bool {
		return a.policies[resource] == nil || !a.policies[resource].optional()
	})
	e.mu.Unlock()
	maps.DeleteFunc(a.policies, func(resource schema.GroupResource, _ *policy) bool {
		return time.Now().Before(e.skipped[resource].until)
	})
	for resource := range e.trackers {
		if a.policies[resource] == nil {
			e.release(resource)
		}
	}
	e.watchNamespaces(slices.ContainsFunc(slices.Collect(maps.Values(a.policies)), (*policy).needsNamespaces))
	for _, p := range a.policies {
		e.track(ctx, p)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.discovering = len(e.unanswered()) > 0
}

func (e *Engine) reportProblems(present bool) {
	for _, r := range e.rules {
		if problem := e.problems[r]; r.active && (problem != nil) == present {
			e.statuses[r.Name].Report("kind", problem)
		}
	}
}

func (e *Engine) track(ctx context.Context, p *policy) {
	resource := p.resource.GroupResource()
	wary := e.started != nil && !e.started[resource]
	if wary {
		e.started[resource] = true
	}
	t := e.trackers[resource]
	if t == nil {
		t = newTracker(ctx, e, p, wary)
		e.mu.Lock()
		e.trackers[resource] = t
		e.mu.Unlock()
		t.start()
	} else if !p.equal(t.book.policy) { // Only this goroutine changes a book's policy.
		t.switchTo(p)
	}
}

func (e *Engine) release(resource schema.GroupResource) {
	t := e.trackers[resource]
	e.mu.Lock()
	delete(e.trackers, resource)
	e.mu.Unlock()
	t.stop()
	t.inspect(func(b *book) {
		if b.dismiss(e.rules) || b.wary {
			delete(e.started, resource) // The reload is to be weighed when the kind is back.
		}
	})
	e.revision.Add(1)
	if len(t.book.scopes) > 0 {
		e.History.touch(e.Endpoint.Now())
	}
}

func (e *Engine) watchNamespaces(wanted bool) {
	switch {
	case wanted && e.namespaceWatch == nil:
		e.namespaceWatch = e.Endpoint.Informers.Subscribe(kube.Namespaces, kube.Want{Fresh: true}, func(event kube.Event) {
			event.Err = e.withClaimCure(event.Err)
			if one, all := e.namespaces.apply(event); one != nil || all {
				for _, t := range e.allTrackers() {
					t.review(one)
				}
			}
		})
	case !wanted && e.namespaceWatch != nil:
		e.namespaceWatch.Close()
		e.namespaceWatch = nil
		e.namespaces.apply(kube.Event{Type: kube.Listing})
	}
}

// skipWithheld sets aside the kinds that only a rule for every kind wants, and that RBAC withholds.
func (e *Engine) skipWithheld() {
	var news []string
	for resource, t := range e.trackers {
		undeletable, unreadable := t.obstacles()
		_, known := e.skipped[resource]
		e.mu.Lock()
		switch {
		case !t.book.optional() || errors.Is(unreadable, health.ErrStarting):
		case apierrors.IsForbidden(unreadable):
			e.skipped[resource] = skip{t.book.activeRules(), time.Now().Add(skipTime)}
		case undeletable:
			e.skipped[resource] = skip{rules: t.book.activeRules()}
		default:
			delete(e.skipped, resource)
		}
		e.mu.Unlock()
		if _, skipped := e.skipped[resource]; skipped && !known {
			news = append(news, resource.String())
		}
	}
	logSkipped(e.Endpoint, news)
}

// obstacles says whether a rule may not delete the kind, and why it cannot be read.
func (t *tracker) obstacles() (undeletable bool, unreadable error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.book.rules, func(r *rule) bool { return t.access.denied(r) != nil }), t.problem
}

func logSkipped(endpoint *kube.Endpoint, kinds []string) {
	if len(kinds) > 0 {
		slices.Sort(kinds)
		endpoint.Log.Warn(`Kind "*" skips kinds that RBAC withholds; grant get, list, watch and delete, or put them in excludeKinds`,
			"kinds", strings.Join(kinds, " "))
	}
}
