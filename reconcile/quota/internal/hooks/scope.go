package hooks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/quota/internal/match"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const (
	nameLabel = "kubernetes.io/metadata.name"
	// maxSelectors bounds the webhooks of one kind. Past it, one webhook takes every namespace.
	maxSelectors = 16
)

type area struct {
	requirements []metav1.LabelSelectorRequirement
	quotas       []*spec.Quota
}

// areasOf groups the selectors of quotas. A webhook has one selector, which cannot say "or", so those that ask
// for values of the same label are merged, by that label. The others are by digest, and get a webhook each.
func areasOf(quotas []*spec.Quota) (values, others map[string]area, everywhere []*spec.Quota) {
	values, others = map[string]area{}, map[string]area{}
	for _, q := range quotas {
		selectors := q.NamespaceSelectors
		if !q.Global() {
			selectors = []metav1.LabelSelector{{MatchLabels: map[string]string{nameLabel: q.Namespace}}}
		} else if len(selectors) == 0 {
			everywhere = append(everywhere, q)
		}
		for _, selector := range selectors {
			all := slices.Clone(selector.MatchExpressions)
			for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
				all = append(all, requirement(key, metav1.LabelSelectorOpIn, selector.MatchLabels[key]))
			}
			switch {
			case len(all) == 0:
				everywhere = append(everywhere, q)
			case len(all) == 1 && all[0].Operator == metav1.LabelSelectorOpIn:
				a := values[all[0].Key]
				values[all[0].Key] = area{append(a.requirements, all[0]), append(a.quotas, q)}
			default:
				key := spec.Digest(all)
				others[key] = area{all, append(others[key].quotas, q)}
			}
		}
	}
	return values, others, everywhere
}

type part struct {
	namespaces metav1.LabelSelector
	condition  match.Condition
}

// parts divides the namespaces of some quotas between webhooks. They overlap only where a complex selector does with
// another, or with all namespaces; a request there may be reviewed twice, and its two reservations count as one.
func parts(quotas []*spec.Quota, conditionOf func([]*spec.Quota) match.Condition) (parts []part) {
	values, others, everywhere := areasOf(quotas)
	whole := conditionOf(quotas)
	if len(values)+len(others) > maxSelectors || (len(everywhere) > 0 && conditionOf(everywhere) == whole) {
		return []part{{condition: whole}}
	}
	keys := slices.Sorted(maps.Keys(values))
	if i := slices.Index(keys, nameLabel); i >= 0 {
		// A condition can tell names from each other, so they lose nothing by coming last.
		keys = append(slices.Delete(keys, i, i+1), nameLabel)
	}
	var areas []area
	for _, key := range keys {
		areas = append(areas, values[key])
	}
	for _, key := range slices.Sorted(maps.Keys(others)) {
		areas = append(areas, others[key])
	}
	if len(everywhere) > 0 {
		areas = append(areas, area{quotas: everywhere})
	}

	var notEarlier []metav1.LabelSelectorRequirement
	for i, a := range areas {
		requirements, quotas := slices.Concat(a.requirements, notEarlier), slices.Clone(a.quotas)
		if i < len(keys) {
			// It takes its namespaces from the later areas, and so answers for their quotas too.
			var names []string
			for _, r := range a.requirements {
				names = append(names, r.Values...)
			}
			names = slices.Compact(slices.Sorted(slices.Values(names)))
			requirements = slices.Insert(slices.Clone(notEarlier), 0, requirement(keys[i], metav1.LabelSelectorOpIn, names...))
			notEarlier = append(notEarlier, requirement(keys[i], metav1.LabelSelectorOpNotIn, names...))
			for _, later := range areas[i+1:] {
				quotas = append(quotas, later.quotas...)
			}
		}
		parts = append(parts, part{metav1.LabelSelector{MatchExpressions: requirements}, conditionOf(quotas)})
	}
	return parts
}

func requirement(key string, operator metav1.LabelSelectorOperator, values ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: values}
}

var globToRegexp = strings.NewReplacer("*", ".*", "?", ".")

// exempt keeps a webhook out of the exempt namespaces. A selector cannot hold a glob; a condition can.
func exempt(hook *admissionv1.ValidatingWebhook, globs spec.Globs) {
	patterns, names := shared.Partition(globs, func(glob string) bool { return strings.ContainsAny(glob, `*?[`) })
	if len(names) > 0 {
		hook.NamespaceSelector.MatchExpressions = append(slices.Clip(hook.NamespaceSelector.MatchExpressions),
			requirement(nameLabel, metav1.LabelSelectorOpNotIn, names...))
	}
	if len(patterns) > 0 {
		hook.MatchConditions = append(hook.MatchConditions, admissionv1.MatchCondition{
			Name: "not-exempt", Expression: fmt.Sprintf("!request.namespace.matches(%q)", "^("+globToRegexp.Replace(strings.Join(patterns, "|"))+")$"),
		})
	}
}

// condition holds for every request that can change the usage of some quotas. It is the most exact one within a length.
func condition(operation admissionv1.OperationType, kind schema.GroupVersionKind, quotas []*spec.Quota, length int) match.Condition {
	// A condition cannot see the labels of a namespace, so a global quota is in all, which is "".
	meters, namespaces := map[string]*spec.Meter{}, map[string][]string{}
	for _, q := range quotas {
		m := q.Meter(kind)
		meters[m.ID], namespaces[m.ID] = m, append(namespaces[m.ID], q.Namespace)
	}
	var exact, anywhere, changed, roughlyChanged []match.Condition
	for _, id := range slices.Sorted(maps.Keys(meters)) {
		m, where := meters[id], match.Always
		if len(meters) > 1 && !slices.Contains(namespaces[id], "") {
			where = match.InNamespaces(namespaces[id])
		}
		matters := matters(m, operation)
		exact, anywhere = append(exact, match.All(where, matters)), append(anywhere, matters)
		if operation == admissionv1.Update {
			changed = append(append(changed, scaled(m)), m.Changes(false)...)
			roughlyChanged = append(append(roughlyChanged, scaled(m)), m.Changes(true)...)
		}
	}
	for _, choice := range [][]match.Condition{exact, anywhere, changed, roughlyChanged} {
		if condition := match.Any(choice...); choice != nil && len(condition) <= length {
			return condition
		}
	}
	return match.Always
}

// maxConditions bounds the text of all conditions, which one API object has to hold and one write to compile.
const maxConditions = 128 << 10

func conditionsLength(hooks []admissionv1.ValidatingWebhook) (length int) {
	for i := range hooks {
		for _, c := range hooks[i].MatchConditions {
			length += len(c.Expression)
		}
	}
	return length
}

func matters(m *spec.Meter, operation admissionv1.OperationType) match.Condition {
	switch operation { //nolint:exhaustive // The rest is an update.
	case admissionv1.Create:
		return m.MayCharge(match.Object)
	case admissionv1.Delete:
		return m.MayCharge(match.OldObject)
	}
	// An update that only frees room is reviewed too, so that the next request waits for that room.
	charged := match.Any(m.MayCharge(match.Object), m.MayCharge(match.OldObject))
	return match.Any(scaled(m), match.All(match.Any(m.Changes(false)...), charged))
}

// scaled holds for a Scale, which shows nothing of its parent.
func scaled(m *spec.Meter) match.Condition {
	if Reviews(m, true, true) && m.Source != kube.Pods.Kind {
		return match.Scale
	}
	return match.Never
}
