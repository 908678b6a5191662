package scan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/reconcile/storage"
)

const (
	// So many of the largest kinds and namespaces have a row of their own.
	maxKinds, maxNamespaces = 12, 10
	barWidth                = 30
)

// Table returns the report for people as rows of cells, with bars if it is for a terminal.
func (r *Report) Table(bars bool) [][]string {
	rows := sizeRows("KIND", r.largestKinds(), bars)
	if r.Namespace == "" {
		rows = append(rows, sizeRows("NAMESPACE", r.Namespaces[:min(len(r.Namespaces), maxNamespaces)], bars)...)
	}
	rows = append(rows, sizeRows(strings.ToUpper(r.By), r.Groups, bars)...)
	rows = append(rows, r.findingRows()...)

	notes := []string{fmt.Sprintf("Sizes are those of the objects as JSON; ~ marks an estimate. The scan took %d requests.", r.Requests)}
	if r.EtcdBytes > 0 {
		notes = append(notes, "etcd's file, with history and free pages, holds "+size(r.EtcdBytes)+".")
	}
	if notes = append(notes, r.notes()...); len(r.rules())+len(r.Bulk) > 0 {
		notes = append(notes, "For these rules, add -o config > tidemark.yaml; then run tidemark plan --config.file=tidemark.yaml")
	}
	rows = append(rows, nil)
	for _, note := range notes {
		rows = append(rows, []string{note})
	}
	return rows
}

// largestKinds adds up the others in a last row.
func (r *Report) largestKinds() (largest []Total) {
	var rest Total
	for i, k := range r.Kinds {
		// One of unknown size comes last, and may be the largest.
		if i < maxKinds || k.Bytes == 0 {
			largest = append(largest, Total{k.Resource, k.Amount, k.Estimated, k.AtLeast})
		} else {
			rest.Amount, rest.Estimated = rest.plus(k.Amount), rest.Estimated || k.Estimated
		}
	}
	if rest.Name = fmt.Sprint(len(r.Kinds)-len(largest), " more"); rest.Objects > 0 {
		largest = append(largest, rest)
	}
	return largest
}

// sizeRows gives each total a bar for its part of the first, and ends with an empty row.
func sizeRows(heading string, totals []Total, bars bool) [][]string {
	if len(totals) == 0 {
		return nil
	}
	rows := [][]string{{heading, "OBJECTS", "SIZE"}}
	if bars {
		rows[0] = append(rows[0], " ")
	}
	for _, t := range totals {
		cells := []string{t.Name, count(t.Objects, t.atLeast), size(t.Bytes)}
		if t.Estimated && t.Bytes > 0 {
			cells[2] = "~" + cells[2]
		}
		if bars && t.Bytes > 0 {
			cells = append(cells, strings.Repeat("█", int(min(barWidth, max(1, barWidth*t.Bytes/totals[0].Bytes)))))
		}
		rows = append(rows, cells)
	}
	return append(rows, nil)
}

func (r *Report) findingRows() [][]string {
	if len(r.Findings)+len(r.Bulk) == 0 {
		return [][]string{{"Found nothing to clean up in what was read."}}
	}
	rows := [][]string{{"FINDING", "OBJECTS", "SIZE", "DUE NOW", "RULE", "NOTES"}}
	for _, f := range slices.Concat(r.Findings, r.Bulk) {
		due, rule := "-", "-"
		if f.Due != nil {
			due = strconv.Itoa(f.Due.Objects)
		}
		if f.Rule != nil {
			rule = f.ID
		}
		rows = append(rows, []string{f.Title, count(f.Objects, f.Partial), size(f.Bytes), due, rule, strings.Join(f.notes(), "; ")})
	}
	return rows
}

func (f *Finding) notes() (notes []string) {
	if f.Percent > 0 {
		return []string{fmt.Sprint(f.Percent, "% of all bytes")}
	}
	if f.Storage != nil {
		notes = append(notes, f.Storage.String()+" of storage")
	}
	if f.Ages != nil {
		notes = append(notes, f.Ages.String())
	}
	if f.UnusedFor != nil {
		notes = append(notes, "without a Pod: "+f.UnusedFor.String())
	}
	for _, tool := range f.Tools {
		notes = append(notes, string(tool))
	}
	if len(f.Finalizers) > 0 {
		notes = append(notes, "waiting for "+strings.Join(f.Finalizers, ", "))
	}
	if f.GitOps > 0 {
		notes = append(notes, fmt.Sprintf("%d managed by GitOps", f.GitOps))
	}
	if f.Rule == nil || f.Ages == nil {
		notes = append(notes, "such as "+f.Examples[0])
	}
	return notes
}

func (a *Ages) String() string {
	var parts []string
	for i, n := range []int{a.Older, a.Month, a.Week, a.Day} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", []string{"over 30d", "of 7-30d", "of 1-7d", "under 1d"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// notes say what the report does not know.
func (r *Report) notes() (notes []string) {
	for _, k := range r.Kinds {
		if k.Bytes == 0 {
			notes = append(notes, "The size of "+k.Resource+" is not known, since their data is never read.")
		}
	}
	if len(r.Forbidden) > 0 {
		notes = append(notes, "You may not list "+some(r.Forbidden)+".")
	}
	for _, gap := range r.Gaps {
		notes = append(notes, gap+".")
	}
	return notes
}

func count(n int, atLeast bool) string {
	if atLeast {
		return strconv.Itoa(n) + "+"
	}
	return strconv.Itoa(n)
}

func size(bytes int64) string {
	if bytes == 0 {
		return "?"
	}
	return storage.Bytes(bytes)
}
