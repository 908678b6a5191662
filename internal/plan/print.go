package plan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/tidemark/tidemark/internal/times"
)

// WriteTable prints the plan for people: the items, then each rule's totals.
func (p *Plan) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	switch {
	case p.summary:
	case len(p.Items) > 0:
		p.writeItems(table)
	case len(p.Errors) > 0:
		fmt.Fprintln(table, "Nothing found in what could be read.")
	case p.compared:
		fmt.Fprintln(table, "The two configs delete the same.")
	default:
		fmt.Fprintln(table, "Nothing to delete.")
	}
	if len(p.Totals) > 0 {
		if !p.summary {
			fmt.Fprintln(table)
		}
		fmt.Fprintln(table, "RULE\tDUE\tSCHEDULED\tHELD\tINVALID\tWAITING\tMATCHED")
	}
	for _, t := range p.Totals {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n", t.Rule, t.Due, t.Scheduled, t.Held, t.Invalid, t.Waiting, t.Matched)
	}
	if len(p.Halts) > 0 {
		fmt.Fprintln(table)
	}
	for _, h := range p.Halts {
		fmt.Fprintln(table, Printable("The brake would halt rule "+strings.TrimSuffix(h.Rule+" on "+h.Cluster, " on ")+", because "+h.Reason+"."))
	}
	return table.Flush()
}

func (p *Plan) writeItems(table io.Writer) {
	rows := [][]string{{"CHANGE", "WAS", "WHEN", "DEADLINE", "CLUSTER", "RULE", "KIND", "NAMESPACE", "NAME", "WHY"}}
	for _, i := range p.Items {
		when, why := string(i.State), i.Reason
		if i.State == Scheduled {
			when = "in " + Roughly(i.Deadline.Sub(p.At))
		}
		if i.DryRun {
			why += " (dry run)"
		}
		why += i.Contents.String()
		rows = append(rows, []string{string(i.Change), stamp(i.Was), when, stamp(i.Deadline), i.Cluster, i.Rule, i.Kind, i.Namespace, i.Name, why})
	}
	clustered := slices.ContainsFunc(p.Items, func(i Item) bool { return i.Cluster != "" })
	for _, row := range rows {
		var cells []string
		for n, cell := range row {
			if title := rows[0][n]; (p.compared || title != "CHANGE" && title != "WAS") && (clustered || title != "CLUSTER") {
				cells = append(cells, Printable(cmp.Or(cell, "-")))
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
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

// Printable keeps text from a cluster or a store from steering the terminal, or from starting a line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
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
