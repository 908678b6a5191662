package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/document"
	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/internal/times"
)

// Change is how a new config treats an item differently from an old one.
type Change string

const (
	NewlyDeleted Change = "newly deleted"
	Spared       Change = "spared"
	Sooner       Change = "sooner"
	Later        Change = "later"
	// MayGoSooner is for an item that can now be reclaimed, or reclaimed sooner.
	MayGoSooner Change = "may go sooner"
)

type Identity struct{ cluster, kind, namespace, name string }

func (i Item) Identity() Identity { return Identity{i.Cluster, i.Kind, i.Namespace, i.Name} }

// Compare narrows p's items to those that old treats differently. Totals stay those of p. Leaving
// dry run counts as newly deleting, and entering it as sparing.
func (p *Plan) Compare(old *Plan) {
	before := map[Identity]Item{}
	for _, item := range old.Items {
		if item.goes() {
			before[item.Identity()] = item
		}
	}
	changes := []Item{}
	for _, item := range p.Items {
		was, went := before[item.Identity()]
		delete(before, item.Identity())
		item.Was = was.Deadline
		switch {
		case item.goes() && (!went || was.DryRun && !item.DryRun):
			item.Change = NewlyDeleted
		case went && (!item.goes() || item.DryRun && !was.DryRun):
			item.Change = Spared
		case went && !item.Reclaimable.IsZero() && !item.Deadline.Before(was.Deadline) && item.Reclaimable.Before(cmp.Or(was.Reclaimable, was.Deadline)):
			item.Change = MayGoSooner
		case !went || item.due() && was.due() || item.Deadline.Sub(was.Deadline).Abs() < time.Second:
			continue
		case was.State == Waiting || item.State != Waiting && item.Deadline.Before(was.Deadline):
			item.Change = Sooner
		default:
			item.Change = Later
		}
		changes = append(changes, item)
	}
	for _, was := range before {
		was.Change, was.Was, was.Deadline = Spared, was.Deadline, time.Time{}
		was.State, was.Reason, was.DryRun, was.Hold = Held, "the old config deletes it: "+was.Reason, false, nil
		changes = append(changes, was)
	}
	sortItems(changes)
	p.Items, p.compared = changes, true
	p.Errors = append(p.Errors, old.Errors...)
}

// Sooner reports whether a comparison has found anything that goes sooner, or may.
func (p *Plan) Sooner() bool {
	return slices.ContainsFunc(p.Items, func(i Item) bool { return !i.DryRun && i.Change != "" && i.Change != Spared && i.Change != Later })
}

// none is the expected state of an object that no rule would delete.
const none State = "none"

// Expectation is one line of a test of rules.
type Expectation struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	State     State  `json:"state"`
	// Rule and Deadline are checked if they are given.
	Rule     string `json:"rule"`
	Deadline string `json:"deadline"`
}

func (e Expectation) String() string {
	return Printable(e.Kind + " " + strings.TrimPrefix(e.Namespace+"/"+e.Name, "/"))
}

func ParseExpectations(file string, data []byte) (all []Expectation, _ error) {
	const form = "write a list of items such as {kind: Job, namespace: etl, name: load, state: due}"
	err := manifest.EachValue(file, data, func(v manifest.Value) error {
		var list []Expectation
		strict := json.NewDecoder(bytes.NewReader(v.JSON))
		strict.DisallowUnknownFields()
		if err := strict.Decode(&list); err != nil {
			return document.Errorf(v.Line, "%v; %s", err, form)
		}
		all = append(all, list...)
		return nil
	})
	if err != nil || len(all) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s: it expects nothing; %s", file, form))
	}
	states := []State{Due, Scheduled, Waiting, Held, Invalid, none}
	for i, e := range all {
		if e.Kind == "" || e.Name == "" || !slices.Contains(states, e.State) {
			return nil, fmt.Errorf("%s: item %d needs a kind, a name, and a state that is one of %s", file, i+1, states)
		}
		if e.Deadline != "" {
			deadline, err := times.ParseTime(e.Deadline)
			if err != nil {
				return nil, fmt.Errorf("%s: item %d: deadline: %w", file, i+1, err)
			}
			all[i].Deadline = stamp(deadline)
		}
	}
	return all, nil
}

// Check returns an error with a line for each expectation that the plan does not meet.
func (p *Plan) Check(expected []Expectation) error {
	var unmet []error
	items := map[Identity]Item{}
	for _, item := range p.Items {
		items[item.Identity()] = item
	}
	for _, e := range expected {
		item := items[Identity{"", e.Kind, e.Namespace, e.Name}]
		for _, c := range [][3]string{
			{"state", string(e.State), string(cmp.Or(item.State, none))}, {"rule", e.Rule, item.Rule}, {"deadline", e.Deadline, stamp(item.Deadline)},
		} {
			if c[1] != "" && c[1] != c[2] {
				why := cmp.Or(item.Reason, "no rule gives it a deadline")
				unmet = append(unmet, errors.New(Printable(fmt.Sprintf("%s: its %s is %s, not %s (%s)", e, c[0], cmp.Or(c[2], "none"), c[1], why))))
				break
			}
		}
	}
	return errors.Join(unmet...)
}
