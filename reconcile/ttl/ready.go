package ttl

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const (
	reasonDiscovery = "discovery"
	reasonWatch     = "watch"
)

// fault is a check that cannot do its work, and one of the entries that it keeps.
type fault struct {
	entry *schedule.Entry
	hold  *deletion.Hold
}

// Report tells each rule what keeps it from working on this kind. Like all here, it needs the lock.
func (k *kindController) Report() {
	var unknownNamespaces error
	for _, r := range k.Rules {
		// From the first rule that selects by namespace on, any rule's objects may be undecided.
		if k.Conditional(r) {
			unknownNamespaces = k.namespaceProblem
		}
		problem := cmp.Or(k.problem, k.access.denied(r), k.awaitsReread(r), k.tenants.Problem(r), k.related.Problem(r.Reads), k.stamps.Problem(r))
		if r.Wildcard() && isSkippable(problem) {
			problem = nil
		}
		k.reportTo(r, cmp.Or(problem, unknownNamespaces, k.faults[r.Name].hold.Err()))
	}
}

// isSkippable reports whether a rule for every kind does without a kind that has this problem.
func isSkippable(problem error) bool {
	return apierrors.IsForbidden(problem) || apierrors.IsNotFound(problem)
}

func (k *kindController) reportWatch(err error) {
	k.Report()
	for _, r := range k.ActiveRules() {
		if err != nil && (!r.Wildcard() || !apierrors.IsForbidden(err)) {
			k.CountError(r, reasonWatch)
		}
	}
	if !k.Uncounted.Empty() {
		k.engine.rebind.Raise() // A count may have been waiting for this kind to answer at all.
	}
}

// awaitsReread says why a rule's namespaces have yet to be read again after a reload, or is nil.
func (k *kindController) awaitsReread(r *policy.Rule) error {
	unread := k.Outdated.With(k.Rereading)
	named := slices.ContainsFunc(r.Namespaces, func(glob config.Glob) bool { return unread.Has(string(glob)) })
	if unread.All() || named || !unread.Empty() && k.rereadProblem != nil {
		return cmp.Or(k.rereadProblem, kube.ErrStarting)
	}
	return nil
}

func (k *kindController) reportTo(r *policy.Rule, problem error) {
	if status := k.engine.healthOf(r); status != nil {
		status.Report(k.Resource.String(), problem)
	}
}

// noteFault takes in the hold, or nil, with which an attempt has ended. The rule is not ready, and `once`
// fails, for as long as a broken check keeps an object.
func (k *kindController) noteFault(a *attempt, hold *deletion.Hold) {
	if hold == nil || hold.Fault == nil {
		k.dropFaults(a.live)
	} else if k.CountError(a.Rule, health.ReasonDelete); k.faults[a.Rule.Name].entry == nil {
		k.faults[a.Rule.Name] = fault{a.live, hold.About(a.object.Key)}
		k.Report()
	}
}

// dropFaults forgets that of an entry, which may be nil, and those whose object is gone or no longer due.
func (k *kindController) dropFaults(mended *schedule.Entry) {
	for rule, f := range k.faults {
		if f.entry == mended || f.entry.Phase < schedule.PhaseDue || f.entry.Rule.Name != rule {
			delete(k.faults, rule)
			k.Report()
		}
	}
}

const maxAccessPause = 3 * time.Second

// access holds, for each rule, a namespace in which its right to delete is in question. The right is
// asked about ahead of the first deadline, and while it is withheld. It never stops an attempt.
type access map[*policy.Rule]*accessCheck

type accessCheck struct {
	namespace string
	// denial is nil until the right is known to be withheld.
	denial error
}

func (a access) denied(r *policy.Rule) error {
	if d := a[r]; d != nil {
		return d.denial
	}
	return nil
}

// checkAccess asks about each rule whose namespaces are known: all of them, or a first named one.
func (k *kindController) checkAccess() {
	for _, r := range k.ActiveRules() {
		switch {
		case r.Wildcard() || r.OnlyLogs || k.engine.Cluster.KCP():
		case !r.Scoped():
			k.askUntilAllowed(r, &accessCheck{})
		case k.Resource.Namespaced && len(r.Namespaces) > 0 && r.Namespaces[0].Literal():
			k.askUntilAllowed(r, &accessCheck{namespace: string(r.Namespaces[0])})
		}
	}
}

// noteRefusal tells the authorizer's refusal, which is the rule's problem, from a webhook's, which is the object's.
// On kcp it is one workspace's: a deleted one refuses in the authorizer's words.
func (k *kindController) noteRefusal(a *attempt, err error) {
	withheld := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot delete resource")
	if withheld && !k.engine.Cluster.KCP() && k.access.denied(a.Rule.Admin()) == nil {
		namespace := a.Scope.Key.Namespace
		k.askUntilAllowed(a.Rule.Admin(), &accessCheck{namespace: namespace, denial: denial(a.object.Resource, namespace)})
		k.Report()
	}
}

// askUntilAllowed asks until the right is granted, or the question is settled in another way.
func (k *kindController) askUntilAllowed(r *policy.Rule, d *accessCheck) {
	k.access[r] = d
	resource, refused := k.Resource, d.denial != nil
	k.requests.Go(func() {
		// After a refusal the first question waits, so that an authorizer that says yes cannot make us spin.
		if refused && !kube.Sleep(k.ctx, maxAccessPause) {
			return
		}
		for failures, open := 1, true; open; failures++ {
			allowed, err := k.engine.Cluster.Client.Allowed(k.ctx, "delete", resource, d.namespace)
			k.Update(func(now policy.Instant) {
				switch {
				case k.access[r] != d || apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
					open = false
				case allowed:
					open = false
					if delete(k.access, r); d.denial != nil {
						k.ResetBackoff(now)
					}
				case err == nil:
					d.denial = denial(resource, d.namespace)
				}
				k.Report()
			})
			open = open && kube.Sleep(k.ctx, kube.Backoff(failures, maxAccessPause, err))
		}
	})
}

func denial(resource kube.Resource, namespace string) error {
	reason := "RBAC withholds the verb delete"
	if namespace != "" {
		reason += " in namespace " + namespace
	}
	return kube.WithHint(apierrors.NewForbidden(resource.GroupResource(), "", errors.New(reason)))
}
