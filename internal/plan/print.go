package plan

import (
	"cmp"
	"encoding/json"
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
	var rows [][]string
	switch {
	case p.summary:
	case len(p.Items) > 0:
		rows = p.itemRows()
	case len(p.Errors) > 0:
		rows = [][]string{{"Nothing found in what could be read."}}
	case p.compared:
		rows = [][]string{{"The two configs delete the same."}}
	default:
		rows = [][]string{{"Nothing to delete."}}
	}
	if len(p.Totals) > 0 {
		if !p.summary {
			rows = append(rows, nil)
		}
		rows = append(rows, []string{"RULE", "DUE", "SCHEDULED", "HELD", "INVALID", "WAITING", "MATCHED"})
	}
	for _, t := range p.Totals {
		rows = append(rows, strings.Fields(fmt.Sprintln(t.Rule, t.Due, t.Scheduled, t.Held, t.Invalid, t.Waiting, t.Matched)))
	}
	if len(p.Halts) > 0 {
		rows = append(rows, nil)
	}
	for _, h := range p.Halts {
		rule := strings.TrimSuffix(h.Rule+" on "+h.Cluster, " on ")
		rows = append(rows, []string{"The brake would halt rule " + rule + ", because " + h.Reason + "."})
	}
	return WriteRows(w, rows)
}

func (p *Plan) itemRows() [][]string {
	rows := [][]string{{"CHANGE", "WAS", "WHEN", "DEADLINE", "CLUSTER", "RULE", "KIND", "NAMESPACE", "NAME", "WHY"}}
	for _, i := range p.Items {
		when, why := string(i.State), i.Reason+DryRunNote(i.DryRun)+i.Contents.String()
		if i.State == Scheduled {
			when = "in " + Roughly(i.Deadline.Sub(p.At))
		}
		rows = append(rows, []string{string(i.Change), stamp(i.Was), when, stamp(i.Deadline), i.Cluster, i.Rule, i.Kind, i.Namespace, i.Name, why})
	}
	if !p.compared {
		rows = WithoutEmpty("CHANGE", WithoutEmpty("WAS", rows))
	}
	return WithoutEmpty("CLUSTER", rows)
}

// WithoutEmpty drops the column with a title if it has nothing else.
func WithoutEmpty(title string, rows [][]string) [][]string {
	column := slices.Index(rows[0], title)
	if !slices.ContainsFunc(rows[1:], func(cells []string) bool { return cells[column] != "" }) {
		for i, cells := range rows {
			rows[i] = slices.Delete(cells, column, column+1)
		}
	}
	return rows
}

// WriteRows aligns the columns, and keeps what users wrote from acting on a terminal.
func WriteRows(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = Printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func DryRunNote(dryRun bool) string {
	if dryRun {
		return " (dry run)"
	}
	return ""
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
