package ttl

import (
	"cmp"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// The reasons of errors_total.
const (
	reasonDiscovery = "discovery"
	reasonWatch     = "watch"
)

// fault is a check that cannot do its work, and one of the entries that it keeps.
type fault struct {
	entry *schedule.Entry
	hold  *deletion.Hold
}

// report tells each rule what keeps it from working on this kind. Like all here, it needs the lock.
func (k *kindController) report() {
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

// reportWatch follows news of an informer as a whole.
func (k *kindController) reportWatch(err error) {
	k.report()
	for _, r := range k.ActiveRules() {
		if err != nil && (!r.Wildcard() || !apierrors.IsForbidden(err)) {
			k.engine.countError(r, reasonWatch)
		}
	}
	if !k.Uncounted.Empty() {
		k.engine.wake() // A count may have been waiting for this kind to answer at all.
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
	known, isFault := k.faults[a.Rule.Name], hold != nil && hold.Fault != nil
	switch {
	case isFault:
		if k.engine.countError(a.Rule, health.ReasonDelete); known.entry == nil {
			k.faults[a.Rule.Name] = fault{a.live, hold.About(a.object.Key)}
			k.report()
		}
	case known.entry == a.live:
		delete(k.faults, a.Rule.Name)
		k.report()
	}
}

// dropFaults forgets the faults whose object is gone, or no longer due.
func (k *kindController) dropFaults() {
	before := len(k.faults)
	maps.DeleteFunc(k.faults, func(rule string, f fault) bool { return f.entry.Phase < schedule.PhaseDue || f.entry.Rule.Name != rule })
	if len(k.faults) != before {
		k.report()
	}
}
