package ttl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/discover"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/tenant"
)

// skipTime is how long a kind that RBAC withholds is left alone before it is tried again.
const skipTime = 20 * time.Second

// skip is a kind that rules for every kind do without.
type skip struct {
	*policy.Policy
	until time.Time
}

// bind starts, switches and stops kindControllers until they match the rules and what the cluster serves.
func (e *Engine) bind(ctx context.Context) {
	discovering := len(e.lookups.Unanswered(e.rules)) > 0
	a := policy.Assign(e.config, e.rules, e.lookups.Answers)
	e.problems = a.Problems
	if catalog := e.lookups.Answers[policy.Everything].Served; catalog != nil && e.warnedFor != e.digest {
		e.warnedFor = e.digest
		policy.WarnOfIdleExclusions(e.Cluster.Log, e.rules, catalog)
	}
	// Problems are set first and cleared last, so that no rule looks ready in between.
	e.reportProblems(true)
	defer e.reportProblems(false)

	e.mu.Lock()
	for resource, skip := range e.skipped {
		if p := a.Policies[resource]; p == nil || !p.Optional() {
			delete(e.skipped, resource)
		} else if time.Now().Before(skip.until) {
			delete(a.Policies, resource)
		}
	}
	e.mu.Unlock()
	for resource := range e.kinds {
		if a.Policies[resource] == nil {
			e.release(resource)
		}
	}
	e.watchNamespaces(slices.ContainsFunc(slices.Collect(maps.Values(a.Policies)), func(p *policy.Policy) bool {
		return p.NeedsNamespaces() || p.CopiesNamespaceLabels()
	}))
	for _, p := range a.Policies {
		e.control(ctx, p)
	}
	e.tenants.Run(ctx, slices.ContainsFunc(e.rules, (*policy.Rule).Delegates))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.discovering = discovering
}

func (e *Engine) reportProblems(present bool) {
	for _, r := range e.rules {
		if problem := e.problems[r]; r.Active && (problem != nil) == present {
			e.statuses[r.Name].Report("kind", problem)
		}
	}
}

func (e *Engine) control(ctx context.Context, p *policy.Policy) {
	k := e.kinds[p.Resource.GroupResource()]
	if k == nil {
		k = newKindController(ctx, e, p)
		e.mu.Lock()
		e.kinds[p.Resource.GroupResource()] = k
		e.mu.Unlock()
		k.Update(k.prepare)
	} else if !p.Equal(k.Policy) { // Only this goroutine changes a schedule's policy.
		k.switchTo(p)
	}
	k.subscribe()
}

func (e *Engine) release(resource schema.GroupResource) {
	k := e.kinds[resource]
	e.mu.Lock()
	delete(e.kinds, resource)
	e.mu.Unlock()
	k.stop()
	e.revision.Add(1)
	if e.tenants.ReviewAll(); !k.Empty() {
		e.History.touch(e.Cluster.Now())
	}
}

// worthAskingAgain leaves out the kinds that are being watched.
func (e *Engine) worthAskingAgain() []config.APIVersion {
	again := e.lookups.Aged(e.rules)
	for r := range e.problems {
		again = append(again, r.GroupVersion())
	}
	e.inspect(func(k *kindController) {
		if apierrors.IsNotFound(k.problem) {
			again = append(again, config.APIVersion(k.Resource.APIVersion()))
		}
	})
	return slices.DeleteFunc(policy.GroupVersions(e.rules), func(asked config.APIVersion) bool { return !slices.Contains(again, asked) })
}

// skipForbidden sets aside the kinds that only a rule for every kind wants, and that RBAC withholds. It reports whether there are any.
func (e *Engine) skipForbidden() bool {
	skipped, news := maps.Clone(e.skipped), []string(nil)
	e.inspect(func(k *kindController) {
		resource := k.Resource.GroupResource()
		switch {
		case !k.Optional() || errors.Is(k.problem, kube.ErrStarting):
		case apierrors.IsForbidden(k.problem):
			skipped[resource] = skip{k.Policy, time.Now().Add(skipTime)}
		case slices.ContainsFunc(k.Rules, func(r *policy.Rule) bool { return k.access.denied(r) != nil }):
			skipped[resource] = skip{Policy: k.Policy}
		default:
			delete(skipped, resource)
		}
		if skipped[resource].Policy != nil && e.skipped[resource].Policy == nil {
			news = append(news, resource.String())
		}
	})
	discover.LogSkipped(e.Cluster.Log, news)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.skipped = skipped
	return len(skipped) > 0
}

func (e *Engine) watchNamespaces(wanted bool) {
	switch {
	case wanted && e.stopNamespaces == nil:
		e.stopNamespaces = e.Cluster.Informers.Namespaces.Watch(e.namespacesChanged)
	case !wanted && e.stopNamespaces != nil:
		e.stopNamespaces()
		e.stopNamespaces = nil
	}
}

func (e *Engine) namespacesChanged(change informer.Change[informer.Namespace]) {
	if was, is := change.Old, change.New; was != nil && is != nil && maps.Equal(was.Labels, is.Labels) && maps.Equal(was.LabelledAt, is.LabelledAt) {
		return
	}
	e.update(func(k *kindController, now policy.Instant) { k.namespacesChanged(change, now) })
	if e.tenants.Review(time.Second, change.Key.Name); change.All != nil {
		e.tenants.ReviewAll()
		e.rebind.Raise()
	}
}

// tenantsChanged follows an edit of the ExpiryRules in one namespace, or for "" in any.
func (e *Engine) tenantsChanged(namespace string) {
	if namespace != "" {
		rules, _ := e.tenants.In(namespace)
		e.update(func(k *kindController, _ policy.Instant) { k.tenants.OfferNamespace(namespace, rules) })
		return
	}
	e.update(func(k *kindController, now policy.Instant) {
		k.offerTenants(now)
		k.Report()
	})
	e.rebind.Raise()
}

func (e *Engine) eachTenantKind(visit func(*tenant.Kind, error)) (bound bool) {
	return e.inspect(func(k *kindController) {
		if k.tenants.On() {
			visit(k.tenants, k.unknown())
		}
	})
}
