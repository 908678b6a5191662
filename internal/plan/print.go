package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/tidemark/tidemark/internal/times"
)

// WriteJSON prints the plan for programs.
func (p *Plan) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(p)
}

type column struct {
	title string
	cell  func(Item) string
}

// WriteTable prints the plan for people: the items, then each rule's totals.
func (p *Plan) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")) }

	columns := p.columns()
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.title
	}
	switch {
	case p.summary:
	case len(p.Items) > 0:
		row(cells...)
	case len(p.Errors) > 0:
		row("Nothing found in what could be read.")
	case p.compared:
		row("The two configs delete the same.")
	default:
		row("Nothing to delete.")
	}
	for _, item := range p.Items {
		for i, c := range columns {
			cells[i] = Printable(cmp.Or(c.cell(item), "-"))
		}
		row(cells...)
	}
	if len(p.Totals) > 0 {
		if !p.summary {
			row()
		}
		row("RULE", "DUE", "SCHEDULED", "HELD", "INVALID", "WAITING", "MATCHED")
	}
	for _, t := range p.Totals {
		row(t.Rule, strconv.Itoa(t.Due), strconv.Itoa(t.Scheduled), strconv.Itoa(t.Held), strconv.Itoa(t.Invalid), strconv.Itoa(t.Waiting), strconv.Itoa(t.Matched))
	}
	for i, h := range p.Halts {
		if i == 0 {
			row()
		}
		row(Printable(fmt.Sprintf("The brake would halt rule %s, because %s.", strings.TrimSuffix(h.Rule+" on "+h.Cluster, " on "), h.Reason)))
	}
	return table.Flush()
}

func (p *Plan) columns() []column {
	var columns []column
	if p.compared {
		columns = append(columns,
			column{"CHANGE", func(i Item) string { return string(i.Change) }},
			column{"WAS", func(i Item) string { return stamp(i.Was) }})
	}
	columns = append(columns,
		column{"WHEN", p.when},
		column{"DEADLINE", func(i Item) string { return stamp(i.Deadline) }})
	if slices.ContainsFunc(p.Items, func(i Item) bool { return i.Cluster != "" }) {
		columns = append(columns, column{"CLUSTER", func(i Item) string { return i.Cluster }})
	}
	return append(columns,
		column{"RULE", func(i Item) string { return i.Rule }},
		column{"KIND", func(i Item) string { return i.Kind }},
		column{"NAMESPACE", func(i Item) string { return i.Namespace }},
		column{"NAME", func(i Item) string { return i.Name }},
		column{"WHY", func(i Item) string {
			if i.DryRun {
				return i.Reason + " (dry run)" + i.Contents.String()
			}
			return i.Reason + i.Contents.String()
		}})
}

func (p *Plan) when(item Item) string {
	if item.State != Scheduled {
		return string(item.State)
	}
	return "in " + Roughly(item.Deadline.Sub(p.At))
}

// Roughly writes a duration to about two units, such as "3d4h".
func Roughly(d time.Duration) string {
	unit := time.Second
	if d >= times.Day {
		unit = time.Hour
	} else if d >= time.Hour {
		unit = time.Minute
	}
	return times.FormatDuration(d.Round(unit))
}

// Printable keeps text from a cluster or a store from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
