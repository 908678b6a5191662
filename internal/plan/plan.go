// Package plan holds the answer to "what goes, when and why", and prints it.
package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
)

// State is what will happen to an item.
type State string

const (
	// Due goes as soon as its rule runs.
	Due State = "due"
	// Scheduled goes at its deadline.
	Scheduled State = "scheduled"
	// Waiting goes some time after its rule has started its clock.
	Waiting State = "waiting"
	// Held would go, but something stops it; the reason says what.
	Held State = "held"
	// Invalid is kept because a value on it cannot be read.
	Invalid State = "invalid"
)

// Item is one object, or one piece of outside data.
type Item struct {
	Cluster   string    `json:"cluster,omitempty"`
	Rule      string    `json:"rule"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	State     State     `json:"state"`
	Deadline  time.Time `json:"deadline,omitzero"`
	Reason    string    `json:"reason"`
	// Reclaimable is from when a quota that needs room may have it deleted early, if one may.
	Reclaimable time.Time `json:"reclaimable,omitzero"`
	// Hold is what keeps it when its deadline comes, if anything is known to.
	Hold *deletion.Hold `json:"hold,omitempty"`
	// DryRun says that the item's rule only logs.
	DryRun bool `json:"dryRun,omitempty"`
	// Contents is set for a Namespace.
	Contents *Contents `json:"contents,omitempty"`

	// Tally is what the item adds to a count of its rule's brake.
	Tally brake.Tally `json:"-"`
	// Change and Was are set by Compare: what the new config does differently, and the old deadline.
	Change Change    `json:"change,omitempty"`
	Was    time.Time `json:"was,omitzero"`
}

// due and goes take no notice of a pause or a halt, which say nothing about the config.
func (i Item) due() bool {
	return i.State == Due || i.State == Held && i.Hold.OfGate() && !i.Deadline.IsZero()
}
func (i Item) goes() bool { return i.due() || i.State == Scheduled || i.State == Waiting }

// HeldBy returns the item under a hold, which may be nil. What is due is then held, and what is not says so.
func (i Item) HeldBy(hold *deletion.Hold) Item {
	switch i.Hold = hold; {
	case hold == nil:
	case i.State == Due:
		i.State, i.Reason = Held, hold.Error()
	default:
		i.Reason += "; it will be held: " + hold.Error()
	}
	return i
}

type Total struct {
	Rule      string `json:"rule"`
	Due       int    `json:"due"`
	Scheduled int    `json:"scheduled"`
	Held      int    `json:"held"`
	Invalid   int    `json:"invalid"`
	// Matched counts all objects that the rule decides on, whatever the horizon. Waiting are those whose clock has not started.
	Matched int `json:"matched"`
	Waiting int `json:"waiting"`
}

// Plan is what the rules would do, as of one moment.
type Plan struct {
	At time.Time `json:"at"`
	// Until is the horizon, if there is one.
	Until  time.Time `json:"until,omitzero"`
	Items  []Item    `json:"items"`
	Totals []Total   `json:"totals"`
	// Halts are those that the brake would add, if the rules were installed now.
	Halts []Halt `json:"wouldHalt,omitempty"`
	// Errors say what could not be read. With any, the plan is incomplete.
	Errors []string `json:"errors,omitempty"`
	// Warnings say what a rule names and nothing has.
	Warnings []string `json:"warnings,omitempty"`

	compared, summary bool
}

// Halt is a rule that would wait for a person.
type Halt struct {
	Cluster string `json:"cluster,omitempty"`
	Rule    string `json:"rule"`
	Objects int    `json:"objects"`
	Reason  string `json:"reason"`
}

// New sorts items by deadline, drops those after until (unless that is zero), and totals the rest
// for each of rules.
func New(at, until time.Time, rules []string, items []Item) *Plan {
	p := &Plan{At: at, Until: until, Items: []Item{}, Totals: make([]Total, len(rules))}
	totals := map[string]*Total{}
	for i, rule := range rules {
		p.Totals[i].Rule, totals[rule] = rule, &p.Totals[i]
	}
	for _, item := range items {
		total := cmp.Or(totals[item.Rule], &Total{})
		total.Matched++
		if item.goes() && !until.IsZero() && item.Deadline.After(until) && (item.Reclaimable.IsZero() || item.Reclaimable.After(until)) {
			continue
		}
		p.Items = append(p.Items, item)
		*map[State]*int{Due: &total.Due, Scheduled: &total.Scheduled, Waiting: &total.Waiting, Held: &total.Held, Invalid: &total.Invalid}[item.State]++
	}
	sortItems(p.Items)
	return p
}

func (p *Plan) Only(rule string) {
	p.Items = slices.DeleteFunc(p.Items, func(i Item) bool { return i.Rule != rule })
	p.Totals = slices.DeleteFunc(p.Totals, func(t Total) bool { return t.Rule != rule })
	p.Halts = slices.DeleteFunc(p.Halts, func(h Halt) bool { return h.Rule != rule })
}

func (p *Plan) Summarize() { p.Items, p.summary = []Item{}, true }

func sortItems(items []Item) {
	rank := map[State]int{Scheduled: 1, Waiting: 2, Held: 3, Invalid: 4}
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(
			cmp.Compare(rank[a.State], rank[b.State]), a.Deadline.Compare(b.Deadline), cmp.Compare(a.Cluster, b.Cluster),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
		)
	})
}
