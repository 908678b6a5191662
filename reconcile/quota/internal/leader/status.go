package leader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

// maxMessage keeps a condition short, whatever an API server put in an error.
const maxMessage = 1024

type readiness struct {
	reason, message string
	// passing is set for what ends by itself within moments, and is not worth a log line.
	passing bool
}

// enforcing is the zero readiness, so that cmp.Or gives the first problem.
var enforcing readiness

func (r readiness) ready() bool { return r == enforcing }

// counted reports whether a ledger has a count of the quota's present sources.
func counted(l *v1alpha1.QuantityLedger, terms ledger.Terms) bool {
	return l != nil && l.Status.Phase == v1alpha1.LedgerOpen && l.Status.Basis == terms.Basis
}

func (l *Leader) ofSpec(q *quota) readiness {
	switch {
	case len(q.Problems) > 0:
		return readiness{v1alpha1.ReasonInvalidSpec, "The quota is not enforced: " + q.Problems.ToAggregate().Error(), false}
	case !q.Global() && l.Catalog.Exempt().Has(q.Namespace):
		return readiness{v1alpha1.ReasonExemptNamespace, "No quota applies in a protected or exempt namespace", false}
	}
	return enforcing
}

func isMisfit(err error) bool { return errors.As(err, new(usage.MisfitError)) }

func (s *accountState) judge(q *quota) readiness {
	switch ledgerErr := s.ledgerErr; {
	case isMisfit(s.viewErr):
		return readiness{v1alpha1.ReasonInvalidSpec, "The quota cannot be counted: " + s.viewErr.Error(), false}
	case kube.IsKindMissing(s.viewErr):
		return readiness{v1alpha1.ReasonWaitingForKind, "The quota is waiting: " + s.viewErr.Error(), false}
	case apierrors.IsForbidden(s.viewErr) && s.ledger != nil && s.ledger.Status.Phase == v1alpha1.LedgerUncountable:
		return readiness{v1alpha1.ReasonSourceUnavailable, "The quota is not enforced: " + s.viewErr.Error(), false}
	case s.viewErr != nil && !errors.Is(s.viewErr, usage.ErrCounting):
		return readiness{v1alpha1.ReasonSourceUnavailable, "No room is freed: " + s.viewErr.Error(), kube.IsUnreachable(s.viewErr)}
	case ledgerErr != nil:
		// A namespace that is being deleted may lose the ledger before the quota.
		passing := kube.IsUnreachable(ledgerErr) || apierrors.HasStatusCause(ledgerErr, corev1.NamespaceTerminatingCause)
		return readiness{v1alpha1.ReasonLedgerUnavailable, "Growth is refused: " + ledgerErr.Error(), passing}
	case s.ledger != nil && s.ledger.Status.Phase == v1alpha1.LedgerRebuilding:
		return readiness{v1alpha1.ReasonRebuilding, "The ledger was lost, or etcd was restored. " +
			"Growth is refused until all that it admitted must have ended, which takes --quota.reservation-ttl", false}
	case !counted(s.ledger, q.Terms):
		return readiness{v1alpha1.ReasonCounting, "Growth is refused until earlier requests have ended and the objects are counted", true}
	}
	return enforcing
}

func (l *Leader) ofWebhooks(q *quota, entry *replica.Entry) readiness {
	probed := l.probed.Load()
	switch confirmed, problem := probed.revision, probed.problem; {
	case problem != nil:
		effect := "The quota may not be enforced: "
		if q.Denies() && !l.FailOpen && strings.Contains(problem.Error(), `failed calling webhook "`+string(hooks.Probe)+".") {
			effect = "Requests that the quota has to review are refused: "
		}
		return readiness{v1alpha1.ReasonWebhookUnconfirmed, effect + problem.Error(), kube.IsUnreachable(problem)}
	case q.revision != 0 && confirmed >= q.revision, confirmed == 0 && wasReady(q, entry):
		return enforcing // The last leader's finding stands until this one has its own.
	}
	return readiness{v1alpha1.ReasonWebhookUnconfirmed, "The API server does not call the webhook for this quota yet", true}
}

// status returns what a quota's status should be, unless a ledger has yet to take over the latest spec.
func (l *Leader) status(q *quota, entry *replica.Entry, states []*accountState) (status v1alpha1.QuotaStatus, known bool) {
	status.ObservedGeneration, status.FirstLedger = q.Generation, entry.Status.FirstLedger
	status.Conditions = slices.Clone(entry.Status.Conditions)
	slices.SortFunc(states, byName)

	ofSpec, ofEffect := l.ofSpec(q), cmp.Or(q.spelled, l.ofWebhooks(q, entry))
	overall, wasReady := cmp.Or(ofSpec, ofGroups(q)), wasReady(q, entry)
	var withCount []*accountState
	for _, s := range states {
		own := cmp.Or(ofSpec, s.judge(q))
		if own.ready() && s.ledger.Status.Generation < q.Generation {
			return status, false
		}
		s.readiness.Store(new(cmp.Or(own, ofEffect)))
		if overall.ready() && !own.ready() && (!wasReady || !s.joining(own)) {
			overall = own
			overall.message = s.prefix() + own.message
		}
		if s.ledger != nil {
			status.FirstLedger = cmp.Or(status.FirstLedger, s.ledger.UID)
		}
		if ofSpec.ready() && counted(s.ledger, q.Terms) {
			withCount = append(withCount, s)
		}
	}
	if len(states) == 0 && ofSpec.ready() && !l.membersKnown(q) {
		return status, false
	}
	fullest := rank(&status, q, withCount)
	overall = cmp.Or(overall, ofEffect)
	q.readiness.Store(new(overall))
	holds := metav1.ConditionFalse
	if overall.ready() {
		holds, overall.reason, overall.message = metav1.ConditionTrue, v1alpha1.ReasonEnforcing, "The quota is counted and being enforced"
		if count, fault := unreadable(states); count > 0 {
			overall.message += fmt.Sprintf(". Unreadable values count as 0 in %d of its objects, such as %s", count, fault)
		}
		if fullest != nil && fullest.summary.Load().hint != "" {
			overall.message += ". " + fullest.prefix() + fullest.summary.Load().hint
		} else if len(states) == 0 && q.Per != "" {
			overall.message += ". " + noNamespaces + " with the label " + q.Per
		}
	}
	setCondition(&status, v1alpha1.ConditionReady, holds, overall.reason, overall.message)
	l.describe(&status, q, fullest, &entry.Status)
	return status, true
}

// describe fills in the figures of one account, which is nil if none has a count.
func (l *Leader) describe(status *v1alpha1.QuotaStatus, q *quota, s *accountState, old *v1alpha1.QuotaStatus) {
	if s == nil {
		setCondition(status, v1alpha1.ConditionExceeded, metav1.ConditionUnknown, v1alpha1.ReasonNotCounted, "There is no count")
		return
	}
	figures := &s.ledger.Status
	status.Usage, status.Forecast, status.Claims = new(ledger.Usage(figures)), figures.Forecast, old.Claims
	if found := s.summary.Load(); found.taken {
		status.Claims = found.claims[:min(len(found.claims), statusClaims)]
	}
	status.Workspace, status.Group = s.path, s.Group
	if !figures.Limit.Equal(q.Limit) {
		status.Limit = new(figures.Limit.DeepCopy())
	}
	if amount.Less(figures.Limit, figures.Used) {
		setCondition(status, v1alpha1.ConditionExceeded, metav1.ConditionTrue, v1alpha1.ReasonOverLimit,
			s.prefix()+"More is used than the limit allows; delete or shrink objects, or raise the limit")
	} else {
		setCondition(status, v1alpha1.ConditionExceeded, metav1.ConditionFalse, v1alpha1.ReasonWithinLimit, "Usage is within the limit")
	}
}

func (s *accountState) prefix() (prefix string) {
	if s.path != "" {
		prefix = s.path + ": "
	}
	if s.Group != "" {
		prefix += "Group " + s.Group + ": "
	}
	return prefix
}

// joining reports whether an account is only not ready because its group has just appeared. Its first
// requests wait for it, which is no news about the quota.
func (s *accountState) joining(own readiness) bool {
	return s.Group != "" && own.reason == v1alpha1.ReasonCounting && (s.ledger == nil || s.ledger.Status.Phase == v1alpha1.LedgerNew)
}

func wasReady(q *quota, entry *replica.Entry) bool {
	old := meta.FindStatusCondition(entry.Status.Conditions, v1alpha1.ConditionReady)
	return old != nil && old.Status == metav1.ConditionTrue && old.ObservedGeneration == q.Generation
}

func ofGroups(q *quota) readiness {
	if q.groupsErr == nil || errors.Is(q.groupsErr, usage.ErrCounting) {
		return enforcing
	}
	return readiness{v1alpha1.ReasonSourceUnavailable, "New groups are refused: " + q.groupsErr.Error(), kube.IsUnreachable(q.groupsErr)}
}

// membersKnown reports whether a quota that has no account can be said to have none.
func (l *Leader) membersKnown(q *quota) bool {
	if q.Per != "" {
		return l.arrangement.Load().complete && !errors.Is(q.groupsErr, usage.ErrCounting)
	}
	return l.Home.KCP() && l.Home.Workspaces.Complete()
}

func unreadable(states []*accountState) (count int, fault string) {
	for _, s := range states {
		found := s.summary.Load()
		count, fault = count+found.unreadable, cmp.Or(fault, found.fault)
	}
	return count, fault
}

func setCondition(status *v1alpha1.QuotaStatus, name string, holds metav1.ConditionStatus, reason, message string) {
	if runes := []rune(message); len(runes) > maxMessage {
		message = string(runes[:maxMessage]) + "…"
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: name, Status: holds, Reason: reason, Message: message, ObservedGeneration: status.ObservedGeneration,
	})
}

// logChanges writes one line when a problem begins, and one when the quota is ready again.
func (l *Leader) logChanges(q *quota, status *v1alpha1.QuotaStatus, states []*accountState) {
	log := l.Home.Log
	switch r := q.readiness.Load(); {
	case r.ready() && q.logged.Changed("ready", ""):
		log.Info("Quota is ready again", "quota", q.Key)
	case !r.ready() && !r.passing && q.logged.Changed("ready", r.reason):
		log.Error("Quota is not ready", "quota", q.Key, "reason", r.reason, "err", r.message)
	}
	if q.logged.Began("exceeded", meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionExceeded)) {
		limit, log := *cmp.Or(status.Limit, &q.Limit), log
		if status.Group != "" {
			log = log.With("group", status.Group)
		}
		unit := amount.UnitOf(limit, status.Usage.Used)
		log.Warn("Quota is exceeded; delete or shrink objects, or raise the limit",
			"quota", q.Key, "used", unit.Text(status.Usage.Used), "limit", unit.Text(limit))
	}
	if count, fault := unreadable(states); q.logged.Began("unreadable", count > 0) {
		log.Warn("A quota counts unreadable values as 0; mend or delete the objects", "quota", q.Key, "objects", count, "example", fault)
	}
}

// respellAfter is how soon a schema is asked again that was unknown, or lacked a field.
const respellAfter = time.Minute

// spell finds the misspelt paths of a quota that was stored while no replica could reject it. Its other sources are still enforced.
func (l *Leader) spell(q *quota) {
	if !l.Home.ServesObjects() || q.spelledFor == q.Basis && (q.respellAt.IsZero() || time.Now().Before(q.respellAt)) {
		return
	}
	q.spelled, q.spelledFor, q.respellAt = enforcing, q.Basis, time.Time{}
	for _, meter := range q.Meters {
		problems, err := l.Spelling.Check(l.ctx, meter)
		if err != nil || len(problems) > 0 {
			q.respellAt = time.Now().Add(respellAfter)
		}
		if len(problems) > 0 {
			q.spelled = readiness{v1alpha1.ReasonInvalidSpec, "A source can find nothing: " + problems[0].Detail, false}
		}
	}
}
