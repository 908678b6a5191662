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

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// The reasons of an ExpiryRule's conditions that are read back.
const (
	reasonUnavailable = "Unavailable"
	reasonFirst       = "AwaitsApproval"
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

// ruleReport has the figures of a rule's status, and its condition Halted.
type ruleReport struct {
	rule *policy.ExpiryRule
	v1alpha1.ExpiryRuleStatus
	halted metav1.Condition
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
		report.rules[r.Name] = &ruleReport{r, v1alpha1.ExpiryRuleStatus{Recent: t.deleted[r.Name]}, t.guards[r.Name].condition()}
	}
	for _, g := range t.guards {
		if _, stands := g.Halt(); stands && g.deleted() {
			report.handedBack++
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
	if r.Tracked++; deadline <= now {
		r.Overdue++
	}
	r.Next = shared.Ranked(r.Next, deletionAt(name, deadline), maxListed, earliestFirst)
}

// statusOf returns the status of the rule that is at a position among those of its namespace, or false if that cannot be told yet.
func statusOf(r policy.StoredRule, position int, reports []kindReport, now time.Time) (_ v1alpha1.ExpiryRuleStatus, known bool) {
	// The condition Halted stays as it is unless the rule has been counted: after a restart it is all that remembers.
	status := v1alpha1.ExpiryRuleStatus{ObservedGeneration: r.Generation, Recent: r.Status.Recent, Conditions: slices.Clone(r.Status.Conditions)}
	set := func(c metav1.Condition) {
		c.ObservedGeneration = r.Generation
		c.LastTransitionTime = cmp.Or(c.LastTransitionTime, metav1.NewTime(now.Truncate(time.Second)))
		meta.SetStatusCondition(&status.Conditions, c)
	}
	switch i := slices.IndexFunc(reports, func(k kindReport) bool { return r.IsFor(k.policy) }); {
	case position >= policy.MaxExpiryRules:
		set(notReady("TooManyRules", "Only the oldest %d ExpiryRules of a namespace apply; delete another one.", policy.MaxExpiryRules))
	case i >= 0 && errors.Is(reports[i].problem, kube.ErrStarting):
		return status, false
	case i >= 0 && reports[i].problem != nil:
		set(notReady(reasonUnavailable, "Tidemark cannot read the cluster now, and deletes nothing by this rule; tell the administrator."))
	case i < 0 || len(reports[i].parents) == 0:
		set(notReady("NotDelegated", "The administrator does not delegate %s in this namespace. Delegated here: %s.", r.Kind, delegated(reports)))
	default:
		report := reports[i].rules[r.Name]
		if report == nil || !report.rule.Same(r.ExpiryRule) {
			return status, false
		}
		status.Tracked, status.Overdue, status.Next, status.Recent = report.Tracked, report.Overdue, report.Next, latest(status.Recent, report.Recent)
		if set(readiness(r.ExpiryRule, reports[i].parents)); report.halted.Status == metav1.ConditionTrue {
			meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionHalted) // It would keep its old time.
		}
		set(report.halted)
	}
	return status, true
}

func notReady(reason, format string, args ...any) metav1.Condition {
	return metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func delegated(reports []kindReport) string {
	var kinds []string
	for _, k := range reports {
		if len(k.parents) > 0 {
			kinds = append(kinds, strings.TrimSuffix(k.policy.Resource.Kind+"."+k.policy.Resource.Group, "."))
		}
	}
	slices.Sort(kinds)
	return cmp.Or(strings.Join(kinds, ", "), "nothing")
}

func readiness(r *policy.ExpiryRule, parents []*policy.Rule) metav1.Condition {
	reason := "Active"
	var sentences []string
	for _, parent := range parents {
		bounds := parent.Delegate
		if err := r.ProblemUnder(parent); err != nil {
			return notReady(v1alpha1.ReasonInvalidSpec, "%.500s. Until then it keeps what it selects, up to the maxAfter of %s.", err, bounds.MaxAfter)
		}
		sentence := fmt.Sprintf("Rule %s allows %s to %s, counted from %s", parent.Name, bounds.MinAfter, bounds.MaxAfter, parent.ClockName())
		if applied := bounds.Clamp(r.After); applied != r.After {
			reason, sentence = "Clamped", fmt.Sprintf("%s, so %s applies in place of %s", sentence, applied, r.After)
		}
		if parent.OnlyLogs {
			sentence += "; it is in dry run, and deletes nothing"
		}
		sentences = append(sentences, sentence+".")
	}
	if r.DryRun {
		reason = "DryRun"
	}
	return metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: reason, Message: strings.Join(sentences, " ")}
}

// condition is Halted for the guard of a rule, or for nil. storedHalt reads it back.
func (g *guard) condition() metav1.Condition {
	c := metav1.Condition{Type: v1alpha1.ConditionHalted, Status: metav1.ConditionFalse, Reason: "WithinLimit"}
	if g == nil {
		return c
	}
	halt, stands := g.Halt()
	if !stands {
		return c
	}
	c.Status, c.Reason, c.LastTransitionTime = metav1.ConditionTrue, "TooManyOverdue", metav1.NewTime(halt.Since.Add(-time.Second))
	patch := fmt.Sprintf(`kubectl -n %s patch expiryrule %s --type=merge -p '{"spec":{"maxNewlyOverdue":%d}}'`, g.in.name, g.rule.Name, 2*halt.Objects)
	switch {
	case g.deleted():
		c.Message = fmt.Sprintf("Deleting an ExpiryRule made %d objects overdue at once, so Tidemark keeps them. "+
			"Create the rule again; or, if they should go, delete them yourself or ask the administrator to approve.", halt.Objects)
	case halt.First():
		c.Reason, c.Message = reasonFirst, "This rule is new or now deletes sooner, and its objects are hard to get back, so it waits. "+
			"Look at status.next; if that is right, run: "+patch
	default:
		c.Message = fmt.Sprintf("A change of this rule made %d objects overdue at once, so it deletes nothing. "+
			"Correct it; or, if they should go, run: %s", halt.Objects, patch)
	}
	return c
}
