package tenant

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// The reasons of an ExpiryRule's conditions, and of the Event for its halt.
const (
	reasonActive       = "Active"
	reasonClamped      = "Clamped"
	reasonDryRun       = "DryRun"
	reasonNotDelegated = "NotDelegated"
	reasonTooMany      = "TooManyRules"
	reasonUnavailable  = "Unavailable"
	reasonHalted       = "TooManyOverdue"
	reasonFirst        = "AwaitsApproval"
	reasonNotHalted    = "WithinLimit"
)

// maxListed is the length of `next` and of `recent`.
const maxListed = 10

// kindReport is what one schedule has to say about the ExpiryRules of one namespace.
type kindReport struct {
	policy *policy.Policy
	// parents are the rules that delegate there.
	parents []*policy.Rule
	// problem is why the rest is not known. It is kube.ErrStarting if it soon will be.
	problem error
	rules   map[string]*ruleReport
	// handedBack counts the halts of rules that have been deleted.
	handedBack int
	// changesAt is when time alone changes the report, with no entry moving. It is 0 for never.
	changesAt policy.Instant
}

type ruleReport struct {
	*policy.ExpiryRule
	tracked, overdue int32
	next, recent     []v1alpha1.Deletion
	// halt is nil unless the rule is halted.
	halt *Halt
}

func deletionAt(name string, at policy.Instant) v1alpha1.Deletion {
	return v1alpha1.Deletion{Name: name, Time: metav1.NewTime(at.Time().Truncate(time.Second))}
}

func earliestFirst(a, b v1alpha1.Deletion) int {
	return cmp.Or(a.Time.Compare(b.Time.Time), cmp.Compare(a.Name, b.Name))
}

// latest merges lists of deletions into a new one.
func latest(lists ...[]v1alpha1.Deletion) []v1alpha1.Deletion {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b v1alpha1.Deletion) int { return earliestFirst(b, a) })
	all = slices.CompactFunc(all, func(a, b v1alpha1.Deletion) bool { return earliestFirst(a, b) == 0 })
	return all[:min(len(all), maxListed)]
}

func (k *Kind) reportOn(namespace string, problem error, now policy.Instant) kindReport {
	b := k.schedule
	report := kindReport{policy: b.Policy, problem: problem, rules: map[string]*ruleReport{}}
	known := cmp.Or(b.Namespace(kube.Key{Namespace: namespace}), &informer.Namespace{})
	for _, r := range b.Selecting(namespace, known.Labels) {
		if r.Delegates() && b.Resource.Namespaced && !r.ExcludeNamespaces.Match(namespace) && !b.Protected.Match(namespace) {
			report.parents = append(report.parents, r)
		}
	}
	if !b.Complete || b.Waits(namespace) || k.unsettled(namespace) {
		report.problem = cmp.Or(problem, kube.ErrStarting)
	}
	t := k.namespaces[namespace]
	if t == nil || report.problem != nil {
		return report
	}
	for _, r := range t.Rules {
		report.rules[r.Name] = &ruleReport{ExpiryRule: r, recent: t.deleted[r.Name]}
	}
	for name, g := range t.guards {
		if halt, stands := k.haltOf(namespace, g); stands && halt.Deleted {
			report.handedBack++
		} else if stands {
			report.rules[name].halt = &halt
		}
	}
	for e := range b.In(informer.In(namespace)) {
		if r := report.rules[e.Rule.TenantName()]; r != nil && e.Phase >= schedule.PhaseWaiting {
			deadline := shownDeadline(e)
			if r.add(e.Name, deadline, now); deadline != e.Deadline && deadline > now {
				report.changesAt = min(cmp.Or(report.changesAt, deadline), deadline)
			}
		}
	}
	return report
}

// shownDeadline is the deadline for the status, which in a dry run is the one that the object would have.
func shownDeadline(e *schedule.Entry) policy.Instant {
	d := e.Rule.Tenant
	if !d.Holds || e.Spared || d.ProblemUnder(d.Parent) != nil {
		return e.Deadline
	}
	return e.Start.Add(time.Duration(d.Parent.Delegate.Clamp(d.After)))
}

func (r *ruleReport) add(name string, deadline, now policy.Instant) {
	if r.tracked++; deadline <= now {
		r.overdue++
	}
	deletion := deletionAt(name, deadline)
	if i, _ := slices.BinarySearchFunc(r.next, deletion, earliestFirst); i < maxListed {
		r.next = slices.Insert(r.next[:min(len(r.next), maxListed-1)], i, deletion)
	}
}

// statusOf returns the status of the rule that is at a position among those of its namespace, or false if that cannot be told yet.
func statusOf(r policy.StoredRule, position int, reports []kindReport, now time.Time) (_ v1alpha1.ExpiryRuleStatus, known bool) {
	// The condition Halted stays as it is unless the rule has been counted: after a restart it is all that remembers.
	status := v1alpha1.ExpiryRuleStatus{ObservedGeneration: r.Generation, Recent: r.Status.Recent, Conditions: slices.Clone(r.Status.Conditions)}
	set := func(kind string, holds bool, reason, message string) {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message,
			ObservedGeneration: r.Generation, LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
		}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	i := slices.IndexFunc(reports, func(k kindReport) bool { return r.IsFor(k.policy) })
	switch {
	case position >= policy.MaxExpiryRules:
		set(v1alpha1.ConditionReady, false, reasonTooMany,
			fmt.Sprintf("Only the oldest %d ExpiryRules of a namespace apply; delete another one.", policy.MaxExpiryRules))
	case i >= 0 && errors.Is(reports[i].problem, kube.ErrStarting):
		return status, false
	case i >= 0 && reports[i].problem != nil:
		set(v1alpha1.ConditionReady, false, reasonUnavailable, "Tidemark cannot read the cluster now, and deletes nothing by this rule; tell the administrator.")
	case i < 0 || len(reports[i].parents) == 0:
		set(v1alpha1.ConditionReady, false, reasonNotDelegated, notDelegated(r.Kind, reports))
	default:
		report := reports[i].rules[r.Name]
		if report == nil || !report.Same(r.ExpiryRule) {
			return status, false
		}
		status.Tracked, status.Overdue, status.Next, status.Recent = report.tracked, report.overdue, report.next, latest(r.Status.Recent, report.recent)
		ready, reason, message := readiness(r.ExpiryRule, reports[i].parents)
		set(v1alpha1.ConditionReady, ready, reason, message)
		if halt := report.halt; halt != nil {
			set(v1alpha1.ConditionHalted, true, halt.reason(), halt.message())
			// storedHalt reads this back.
			meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHalted).LastTransitionTime = metav1.NewTime(halt.Since.Add(-time.Second))
		} else {
			set(v1alpha1.ConditionHalted, false, reasonNotHalted, "")
		}
	}
	return status, true
}

func notDelegated(kind string, reports []kindReport) string {
	var delegated []string
	for _, k := range reports {
		if len(k.parents) > 0 {
			delegated = append(delegated, schema.GroupKind{Group: k.policy.Resource.Group, Kind: k.policy.Resource.Kind}.String())
		}
	}
	slices.Sort(delegated)
	return fmt.Sprintf("The administrator does not delegate %s in this namespace. Delegated here: %s.", kind, cmp.Or(strings.Join(delegated, ", "), "nothing"))
}

func readiness(r *policy.ExpiryRule, parents []*policy.Rule) (ready bool, reason, message string) {
	reason = reasonActive
	var sentences []string
	for _, parent := range parents {
		bounds := parent.Delegate
		if err := r.ProblemUnder(parent); err != nil {
			return false, v1alpha1.ReasonInvalidSpec, fmt.Sprintf("%.500s. Until then it keeps what it selects, up to the maxAfter of %s.", err, bounds.MaxAfter)
		}
		sentence := fmt.Sprintf("Rule %s allows %s to %s, counted from %s", parent.Name, bounds.MinAfter, bounds.MaxAfter, parent.ClockName())
		if applied := bounds.Clamp(r.After); applied != r.After {
			reason, sentence = reasonClamped, fmt.Sprintf("%s, so %s applies in place of %s", sentence, applied, r.After)
		}
		if parent.OnlyLogs {
			sentence += "; it is in dry run, and deletes nothing"
		}
		sentences = append(sentences, sentence+".")
	}
	if r.DryRun {
		reason = reasonDryRun
	}
	return true, reason, strings.Join(sentences, " ")
}

func (h Halt) reason() string {
	if h.First() {
		return reasonFirst
	}
	return reasonHalted
}

func (h Halt) message() string {
	patch := fmt.Sprintf(`kubectl -n %s patch expiryrule %s --type=merge -p '{"spec":{"maxNewlyOverdue":%d}}'`, h.Namespace, h.Rule.Name, 2*h.Objects)
	switch {
	case h.Deleted:
		return fmt.Sprintf("Deleting an ExpiryRule made %d objects overdue at once, so Tidemark keeps them. "+
			"Create the rule again; or, if they should go, delete them yourself or ask the administrator to approve.", h.Objects)
	case h.First():
		return "This rule is new or now deletes sooner, and its objects are hard to get back, so it waits. Look at status.next; if that is right, run: " + patch
	}
	return fmt.Sprintf("A change of this rule made %d objects overdue at once, so it deletes nothing. Correct it; or, if they should go, run: %s", h.Objects, patch)
}
