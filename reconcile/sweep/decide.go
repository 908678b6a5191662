package sweep

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/hourlabel"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
)

type policy struct {
	*config.Sweep
	protected config.Globs
	calendar  times.Calendar
}

func (p policy) retention() time.Duration { return time.Duration(p.After) }

func (p policy) covers(namespace string) bool {
	return (p.Namespaces == nil || p.Namespaces.Match(namespace)) && !p.ExcludeNamespaces.Match(namespace) && !p.protected.Match(namespace)
}

// scopes are the namespaces to list, "" being all, or within one if that is given. Plain names are listed one
// by one, so that rights in those namespaces are enough.
func (p policy) scopes(within string) []string {
	names := p.Namespaces
	if within != "" {
		names = config.Globs{config.Glob(within)}
	} else if names == nil || slices.ContainsFunc(names, func(g config.Glob) bool { return !g.Literal() }) {
		return []string{""}
	}
	scopes := slices.DeleteFunc(names.Texts(), func(namespace string) bool { return !p.covers(namespace) })
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// group is objects that one selector can pick by their label's value. No
// selector says "without the keep label, or with the value false", hence two groups.
type group struct {
	label     int // in Labels
	keepFalse bool
}

type decision struct {
	state    plan.State
	deadline time.Time
	group    group
	value    string
	// frozen is true if a freeze has moved the deadline.
	frozen bool
	// flaw says what is wrong with the label, if the state is Invalid.
	flaw string
}

var undated = "has no date, and can prove no more than " + times.FormatDuration(hourlabel.MaxUndated)

// decide reports false for an object that the rule has nothing to say about.
func (p policy) decide(o *kube.Object, now time.Time) (decision, bool) {
	if o.Terminating || !p.covers(o.Namespace) || !p.Selector.Selects(o.Labels) {
		return decision{}, false
	}
	for i, l := range p.Labels {
		value, labelled := o.Labels[string(l.Label)]
		if !labelled {
			continue
		}
		d := decision{state: plan.Scheduled, group: group{i, o.Labels[kube.KeepKey] == "false"}, value: value}
		switch end, readable := l.Layout.End(value, now); {
		case o.Kept():
			d.state = plan.Held
		case !readable:
			d.state, d.flaw = plan.Invalid, "does not fit the layout"
		case !l.Layout.Proves(p.retention()):
			d.state, d.flaw = plan.Invalid, undated
		default:
			if d.deadline = end.Add(p.retention()); l.Layout.Due(value, p.retention(), now) {
				d.state = plan.Due
			}
		}
		return d, true
	}
	// With no selector to say that it has ended, an object without the label is still running.
	return decision{state: plan.Invalid}, p.Selector != nil && !o.Kept()
}

// thaw moves a decision's deadline out of any freeze.
func (p policy) thaw(d decision, now time.Time) decision {
	if d.deadline.IsZero() {
		return d
	}
	if deadline := p.calendar.Deadline(d.deadline, now); !deadline.Equal(d.deadline) {
		if d.deadline, d.frozen = deadline, true; deadline.After(now) {
			d.state = plan.Scheduled
		}
	}
	return d
}

func (p policy) reason(d decision) string {
	label := p.Labels[d.group.label].Label
	switch {
	case d.state == plan.Held:
		return "it has " + kube.KeepKey
	case d.flaw != "":
		return fmt.Sprintf("%s=%s %s", label, d.value, d.flaw)
	case d.state == plan.Invalid:
		return fmt.Sprintf("it has no label %s", label)
	case d.frozen:
		return fmt.Sprintf("swept %s after the end of %s=%s, then the end of a freeze", p.After, label, d.value)
	}
	return fmt.Sprintf("swept %s after the end of %s=%s", p.After, label, d.value)
}

// selector picks the objects of a group that have one of values, and are due
// at now. It reports false if none of the values is.
func (p policy) selector(g group, values []string, now time.Time) (string, bool) {
	label := p.Labels[g.label]
	// An hour without a date stops being old when it comes round again.
	values = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return !label.Layout.Due(v, p.retention(), now) })
	terms := []string{fmt.Sprintf("%s in (%s)", label.Label, strings.Join(values, ",")), "!" + kube.KeepKey}
	if g.keepFalse {
		terms[1] = kube.KeepKey + "=false"
	}
	for _, stronger := range p.Labels[:g.label] {
		terms = append(terms, "!"+string(stronger.Label))
	}
	if p.Selector != nil {
		terms = append(terms, p.Selector.String())
	}
	return strings.Join(terms, ","), len(values) > 0
}
