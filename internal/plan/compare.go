package plan

import (
	"cmp"
	"slices"
	"time"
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
