package spec

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
)

// Partition is the part of a quota's scope that has a ledger and the whole limit to itself.
type Partition struct {
	// Workspace is empty off kcp, and Group for a quota without `per`.
	Workspace, Group string
}

// PartitionOf returns the partition of a namespace that the quota covers. No label has the empty key.
func (q *Quota) PartitionOf(workspace string, namespaceLabels map[string]string) Partition {
	return Partition{workspace, namespaceLabels[q.Per]}
}

// In names the quota and one of its groups, for a message.
func (q *Quota) In(group string) string {
	if group == "" {
		return q.String()
	}
	return q.String() + " (group " + group + ")"
}

func (q *Quota) TermsOf(group string, now time.Time) ledger.Terms {
	terms := q.Terms
	for _, override := range q.overrides[group] {
		if override.Until.IsZero() || now.Before(override.Until) {
			terms.Limit, terms.Until = override.Limit, override.Until
			break
		}
	}
	return terms
}

// FitsAt returns when a group's ledger will first have room for a request, as objects expire and overrides end,
// and what expiry will have freed by then. The time is zero if they never make room.
func (q *Quota) FitsAt(group string, status *v1alpha1.LedgerStatus, requested amount.Amount, now time.Time) (time.Time, amount.Amount) {
	steps := cmp.Or(status.Forecast, &v1alpha1.Forecast{}).Steps
	allocated, freed := ledger.Usage(status).Allocated, amount.Amount{}
	for terms := q.TermsOf(group, now); len(steps) > 0 || !terms.Until.IsZero(); {
		at := terms.Until
		if len(steps) > 0 && (at.IsZero() || !steps[0].At.After(at)) {
			at, freed, steps = steps[0].At.Time, steps[0].Freed, steps[1:]
		}
		terms = q.TermsOf(group, times.Latest(at, now))
		if !amount.Less(terms.Limit, amount.Add(amount.Excess(allocated, freed), requested)) {
			return at, freed
		}
	}
	return time.Time{}, freed
}

// NextLapse returns when an override next ends, or the zero time.
func (q *Quota) NextLapse(now time.Time) (next time.Time) {
	for group := range q.overrides {
		next = times.Earliest(next, q.TermsOf(group, now).Until)
	}
	return next
}

// Overridden returns, in order, the groups with an override that has not ended.
func (q *Quota) Overridden(now time.Time) (groups []string) {
	for group, overrides := range q.overrides {
		if last := overrides[len(overrides)-1]; last.Until.IsZero() || now.Before(last.Until) {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return groups
}

// setPer narrows the namespace selectors to the namespaces that are in some group.
func (q *Quota) setPer(per *v1alpha1.Per, at *field.Path) {
	switch {
	case per == nil:
		return
	case !q.Global():
		q.note(field.Forbidden(at, "only a GlobalCustomQuota has groups"))
		return
	case len(content.IsLabelKey(per.NamespaceLabel)) > 0:
		q.invalid(at.Child("namespaceLabel"), "write the key of a label, such as team or kubernetes.io/metadata.name")
		return
	}
	q.Per = per.NamespaceLabel
	q.NamespaceSelectors = slices.Clone(q.NamespaceSelectors)
	if len(q.NamespaceSelectors) == 0 {
		q.NamespaceSelectors = []metav1.LabelSelector{{}}
	}
	for i := range q.NamespaceSelectors {
		q.NamespaceSelectors[i].MatchExpressions = append(slices.Clip(q.NamespaceSelectors[i].MatchExpressions),
			metav1.LabelSelectorRequirement{Key: q.Per, Operator: metav1.LabelSelectorOpExists},
			metav1.LabelSelectorRequirement{Key: q.Per, Operator: metav1.LabelSelectorOpNotIn, Values: []string{""}})
	}
}

// writtenOverride is a v1alpha1.Override whose limit has not been parsed.
type writtenOverride struct {
	Group string          `json:"group"`
	Limit json.RawMessage `json:"limit"`
	Until metav1.Time     `json:"until"`
}

func (q *Quota) parseLimit(raw json.RawMessage, at *field.Path) amount.Amount {
	limit, err := amount.Parse(strings.Trim(string(raw), `"`))
	if err != nil {
		q.invalid(at, "the limit "+err.Error())
	}
	return limit
}

// setOverrides files each group's overrides in the order in which they end.
func (q *Quota) setOverrides(overrides []writtenOverride, at *field.Path) {
	q.overrides = map[string][]ledger.Terms{}
	for i, o := range overrides {
		at := at.Index(i)
		// A ledger stores whole seconds.
		terms := ledger.Terms{Limit: q.parseLimit(o.Limit, at.Child("limit")), Until: o.Until.Truncate(time.Second)}
		position, repeated := slices.BinarySearchFunc(q.overrides[o.Group], terms, endsBefore)
		switch {
		case q.Per == "" && o.Group != "":
			q.note(field.Forbidden(at.Child("group"), "a quota without per has no groups; leave it out"))
		case q.Per != "" && o.Group == "":
			q.note(field.Required(at.Child("group"), "name a value of the label "+q.Per))
		case len(content.IsLabelValue(o.Group)) > 0:
			q.invalid(at.Child("group"), "no label can have this value")
		case repeated:
			q.invalid(at, "an earlier override has the same group and until; remove one")
		}
		q.overrides[o.Group] = slices.Insert(q.overrides[o.Group], position, terms)
	}
}

func endsBefore(a, b ledger.Terms) int {
	if a.Until.IsZero() != b.Until.IsZero() {
		return b.Until.Compare(a.Until) // One that never ends comes last.
	}
	return cmp.Compare(a.Until.Unix(), b.Until.Unix())
}
