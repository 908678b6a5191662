package hooks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const (
	// nameLabel is on every namespace, with its name.
	nameLabel = "kubernetes.io/metadata.name"
	// maxSelectors bounds the webhooks of one kind. Past it, one webhook takes every namespace.
	maxSelectors = 16
)

// scope is a union of sets of namespaces. A webhook has one selector, which cannot say "or", so
// selectors that ask for values of the same label are merged, and the others get a webhook each.
type scope struct {
	all     bool
	values  map[string][]string
	complex map[string]metav1.LabelSelector
}

func (s *scope) add(q *spec.Quota) {
	if s.values == nil {
		s.values, s.complex = map[string][]string{}, map[string]metav1.LabelSelector{}
	}
	if !q.Global() {
		s.values[nameLabel] = append(s.values[nameLabel], q.Namespace)
		return
	}
	s.all = s.all || len(q.NamespaceSelectors) == 0
	for _, selector := range q.NamespaceSelectors {
		requirements := slices.Clone(selector.MatchExpressions)
		for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
			requirements = append(requirements, requirement(key, metav1.LabelSelectorOpIn, selector.MatchLabels[key]))
		}
		switch {
		case len(requirements) == 0:
			s.all = true
		case len(requirements) == 1 && requirements[0].Operator == metav1.LabelSelectorOpIn:
			s.values[requirements[0].Key] = append(s.values[requirements[0].Key], requirements[0].Values...)
		default:
			s.complex[spec.Digest(requirements)] = metav1.LabelSelector{MatchExpressions: requirements}
		}
	}
}

// selectors returns selectors whose union is the scope. They overlap only where two complex ones
// do; a request there is reviewed twice, and its two reservations count as one.
func (s *scope) selectors() []metav1.LabelSelector {
	if s.all || len(s.values)+len(s.complex) > maxSelectors {
		return []metav1.LabelSelector{{}}
	}
	var selectors []metav1.LabelSelector
	var notEarlier []metav1.LabelSelectorRequirement
	add := func(requirements ...metav1.LabelSelectorRequirement) {
		selectors = append(selectors, metav1.LabelSelector{MatchExpressions: slices.Concat(requirements, notEarlier)})
	}
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		values := slices.Compact(slices.Sorted(slices.Values(s.values[key])))
		add(requirement(key, metav1.LabelSelectorOpIn, values...))
		notEarlier = append(notEarlier, requirement(key, metav1.LabelSelectorOpNotIn, values...))
	}
	for _, key := range slices.Sorted(maps.Keys(s.complex)) {
		add(s.complex[key].MatchExpressions...)
	}
	return selectors
}

func requirement(key string, operator metav1.LabelSelectorOperator, values ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: values}
}

var globToRegexp = strings.NewReplacer("*", ".*", "?", ".")

// exempt keeps a webhook out of the exempt namespaces. A selector cannot hold a glob; a condition can.
func exempt(hook *admissionv1.ValidatingWebhook, globs spec.Exempt) {
	var names, patterns []string
	for _, glob := range globs {
		if strings.ContainsAny(glob, `*?[`) {
			patterns = append(patterns, globToRegexp.Replace(glob))
		} else {
			names = append(names, glob)
		}
	}
	if len(names) > 0 {
		hook.NamespaceSelector.MatchExpressions = append(slices.Clip(hook.NamespaceSelector.MatchExpressions),
			requirement(nameLabel, metav1.LabelSelectorOpNotIn, names...))
	}
	if len(patterns) > 0 {
		hook.MatchConditions = append(hook.MatchConditions, admissionv1.MatchCondition{
			Name: "not-exempt", Expression: fmt.Sprintf("!request.namespace.matches(%q)", "^("+strings.Join(patterns, "|")+")$"),
		})
	}
}
