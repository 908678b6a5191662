// Package hooks derives the admission webhooks that a set of quotas needs. They match as little as
// they can, since what they match under a Deny quota stops while the daemon is down.
package hooks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/match"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Role is what a webhook is called for. It is the start of the webhook's name.
type Role string

const (
	// Enforce reviews creates and updates where a Deny quota applies. If that quota is charged, it does so for all quotas there.
	Enforce Role = "enforce"
	// Advise reviews them where a Warn or Audit quota applies.
	Advise Role = "advise"
	// Release hears of deletes.
	Release Role = "release"
	// Validate checks quotas as they are written.
	Validate Role = "validate"
	// Probe answers the leader's dry run, which shows that the API server has these webhooks and reaches them.
	Probe Role = "probe"
)

// The API server's timeouts, in seconds. Of the requests for counted objects, only Enforce may keep one waiting for long.
const (
	EnforceTimeout = 15
	ShortTimeout   = 3
)

const (
	// ProbeLabel carries the digest of the webhooks on the object of a probe.
	ProbeLabel = "tidemark.dev/probe"
	// ProbeAnswer is in the message with which a probe is refused.
	ProbeAnswer = "the probe reached Tidemark"
)

// notOnlyFinalizing lets a deletion finish while the daemon is down, even under a source that reads the whole object.
const notOnlyFinalizing = `!(has(oldObject.metadata.deletionTimestamp)
  && object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
  && object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({})
  && oldObject.all(key, key in object)
  && object.all(key, key == 'metadata' || (key in oldObject && object[key] == oldObject[key])))`

func RoleOf(name string) Role {
	return Role(name[:max(0, strings.IndexAny(name, "-."))])
}

type Input struct {
	Quotas []*spec.Quota
	// Plurals has the resource of each kind to be reviewed.
	Plurals  map[schema.GroupVersionKind]string
	Exempt   spec.Globs
	FailOpen bool
}

// Derive returns the webhooks, and a digest of them for the probe.
func Derive(in Input) (hooks []admissionv1.ValidatingWebhook, digest string) {
	for _, length := range []int{match.MaxLength, match.MaxLength / 4, match.MaxLength / 16} {
		hooks = validators()
		for _, purpose := range purposes {
			hooks = append(hooks, purpose.derive(in, length)...)
		}
		if conditionsLength(hooks) <= maxConditions {
			break
		}
	}

	digest = spec.Digest(hooks)
	probe := newHook(Probe, "")
	probe.FailurePolicy, probe.TimeoutSeconds = new(admissionv1.Fail), new(int32(EnforceTimeout))
	probe.Rules = []admissionv1.RuleWithOperations{newRule(v1alpha1.GroupVersion, []string{spec.Ledgers.Name}, admissionv1.Create)}
	probe.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{ProbeLabel: digest}}
	return append(hooks, probe), digest
}

const setsDeny = `(oldObject == null || object.?spec != oldObject.?spec) && object.?spec.?enforcement.orValue('Deny') == 'Deny'`

// validators check quotas. The check of a Deny quota fails closed, since with a typo it would limit nothing.
func validators() []admissionv1.ValidatingWebhook {
	hook := func(suffix, condition string, policy admissionv1.FailurePolicyType) admissionv1.ValidatingWebhook {
		hook := newHook(Validate, suffix)
		hook.Rules = []admissionv1.RuleWithOperations{
			newRule(v1alpha1.GroupVersion, []string{spec.CustomQuotas.Name, spec.GlobalCustomQuotas.Name}, admissionv1.Create, admissionv1.Update),
		}
		hook.MatchConditions = []admissionv1.MatchCondition{{Name: "sets-deny", Expression: condition}}
		hook.FailurePolicy, hook.TimeoutSeconds = &policy, new(int32(EnforceTimeout))
		return hook
	}
	return []admissionv1.ValidatingWebhook{hook("", "!("+setsDeny+")", admissionv1.Ignore), hook("-deny", setsDeny, admissionv1.Fail)}
}

// purpose is a role and an operation. Each operation has webhooks of its own, for its own match condition.
type purpose struct {
	role      Role
	operation admissionv1.OperationType
}

var purposes = []purpose{
	{Enforce, admissionv1.Create}, {Enforce, admissionv1.Update},
	{Advise, admissionv1.Create}, {Advise, admissionv1.Update},
	{Release, admissionv1.Delete},
}

// Reviews reports whether a meter needs to see a create or an update, of an object or through a subresource.
func Reviews(meter *spec.Meter, update, subresource bool) bool {
	return !update || (!meter.Constant && (!subresource || meter.ReadsContent))
}

func (p purpose) derive(in Input, conditionLength int) []admissionv1.ValidatingWebhook {
	needing := map[schema.GroupVersionKind][]*spec.Quota{}
	for _, q := range in.Quotas {
		for _, meter := range q.Meters {
			if in.Plurals[meter.Kind] != "" && (p.role == Advise) != q.Denies() && Reviews(meter, p.operation == admissionv1.Update, false) {
				needing[meter.Kind] = append(needing[meter.Kind], q)
			}
		}
	}

	// Kinds share a webhook if their namespaces and conditions are the same. Versions do not: the API server
	// calls a webhook once, and each version needs the object converted to it.
	var hooks []admissionv1.ValidatingWebhook
	shared, byName := map[string]int{}, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) }
	for _, kind := range slices.SortedFunc(maps.Keys(needing), byName) {
		rule := newRule(kind.GroupVersion(), p.resources(kind, in.Plurals[kind], needing[kind]), p.operation)
		rule.Scope = new(admissionv1.NamespacedScope)
		conditionOf := func(quotas []*spec.Quota) match.Condition {
			return condition(p.operation, kind, quotas, conditionLength)
		}
		for _, part := range parts(needing[kind], conditionOf) {
			if part.condition == match.Never {
				continue
			}
			key := spec.Digest(kind.Version, part.namespaces, part.condition)
			if _, exists := shared[key]; !exists {
				shared[key] = len(hooks)
				hooks = append(hooks, p.hook(in, len(hooks)+1, part))
			}
			hooks[shared[key]].Rules = append(hooks[shared[key]].Rules, rule)
		}
	}
	return hooks
}

// resources names a resource and perhaps the subresources that can change its spec. A rule for one
// that does not exist is harmless, and is in place if a CRD gains it.
func (p purpose) resources(kind schema.GroupVersionKind, plural string, quotas []*spec.Quota) []string {
	switch {
	case p.operation != admissionv1.Update || !slices.ContainsFunc(quotas, func(q *spec.Quota) bool { return q.Meter(kind).ReadsContent }):
		return []string{plural}
	case kind.GroupKind().String() == kube.Pods.Kind:
		return []string{plural, plural + "/resize", plural + "/ephemeralcontainers"}
	}
	return []string{plural, plural + "/scale"}
}

func (p purpose) hook(in Input, number int, part part) admissionv1.ValidatingWebhook {
	hook := newHook(p.role, fmt.Sprintf("-%s-%d", strings.ToLower(string(p.operation)), number))
	hook.SideEffects = new(admissionv1.SideEffectClassNoneOnDryRun)
	hook.NamespaceSelector = &part.namespaces
	exempt(&hook, in.Exempt)
	// Any condition has the API server convert the whole object, which a plain count is spared.
	if part.condition != match.Always {
		hook.MatchConditions = append(hook.MatchConditions, admissionv1.MatchCondition{Name: "may-change-usage", Expression: string(part.condition)})
	}
	if p.operation == admissionv1.Update {
		hook.MatchConditions = append(hook.MatchConditions, admissionv1.MatchCondition{Name: "not-only-finalizing", Expression: notOnlyFinalizing})
	}
	if p.role == Enforce {
		hook.TimeoutSeconds = new(int32(EnforceTimeout))
		if !in.FailOpen {
			hook.FailurePolicy = new(admissionv1.Fail)
		}
	}
	return hook
}

func newHook(role Role, suffix string) admissionv1.ValidatingWebhook {
	return admissionv1.ValidatingWebhook{
		Name:                    string(role) + suffix + ".quota.tidemark.dev",
		AdmissionReviewVersions: []string{"v1"},
		SideEffects:             new(admissionv1.SideEffectClassNone),
		MatchPolicy:             new(admissionv1.Equivalent),
		FailurePolicy:           new(admissionv1.Ignore),
		TimeoutSeconds:          new(int32(ShortTimeout)),
	}
}

func newRule(gv schema.GroupVersion, resources []string, operations ...admissionv1.OperationType) admissionv1.RuleWithOperations {
	rule := admissionv1.Rule{APIGroups: []string{gv.Group}, APIVersions: []string{gv.Version}, Resources: resources}
	return admissionv1.RuleWithOperations{Operations: operations, Rule: rule}
}
