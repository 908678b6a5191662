package scan

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/storage"
)

const (
	// maxKinds is how many of the largest kinds have a row of their own.
	maxKinds = 12
	// maxNamespaces is the same for namespaces.
	maxNamespaces = 10
	barWidth      = 30
)

// WriteJSON prints the report for programs.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

type table struct {
	*tabwriter.Writer
	bars bool
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = plan.Printable(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// sized prints an amount, with a bar for its part of the largest.
func (t table) sized(name, objects string, bytes, largest int64, estimated bool) {
	cells := []string{name, objects, size(bytes)}
	if estimated && bytes > 0 {
		cells[2] = "~" + cells[2]
	}
	if t.bars && bytes > 0 {
		cells = append(cells, strings.Repeat("█", int(min(barWidth, max(1, barWidth*bytes/max(1, largest))))))
	}
	t.row(cells...)
}

func (t table) heading(name string) {
	if t.bars {
		t.row(name, "OBJECTS", "SIZE", "")
	} else {
		t.row(name, "OBJECTS", "SIZE")
	}
}

func (t table) totals(heading string, totals []Total) {
	if len(totals) > 0 {
		t.row()
		t.heading(heading)
	}
	for _, total := range totals {
		t.sized(total.Name, strconv.Itoa(total.Objects), total.Bytes, totals[0].Bytes, total.Estimated)
	}
}

// WriteTable prints the report for people, with bars if it is for a terminal.
func (r *Report) WriteTable(w io.Writer, bars bool) error {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), bars}
	r.writeKinds(t)
	if r.Namespace == "" {
		t.totals("NAMESPACE", r.Namespaces[:min(len(r.Namespaces), maxNamespaces)])
	}
	t.totals(strings.ToUpper(r.By), r.Groups)
	t.row()
	r.writeFindings(t)
	t.row()
	if r.EtcdBytes > 0 {
		t.row("etcd's file, with history and free pages, holds " + size(r.EtcdBytes) + ".")
	}
	t.row(fmt.Sprintf("Sizes are those of the objects as JSON; ~ marks an estimate. The scan took %d requests.", r.Requests))
	for _, gap := range r.notes() {
		t.row(gap)
	}
	if len(r.rules())+len(r.Bulk) > 0 {
		t.row("For these rules, add -o config > tidemark.yaml; then run tidemark plan --config.file=tidemark.yaml")
	}
	return t.Flush()
}

func (r *Report) writeKinds(t table) {
	t.heading("KIND")
	var rest Amount
	others := 0
	for i, k := range r.Kinds {
		// One of unknown size comes last, and may be the largest.
		if i < maxKinds || k.Bytes == 0 {
			t.sized(k.Resource, count(k.Objects, k.AtLeast), k.Bytes, r.Kinds[0].Bytes, k.Estimated)
		} else {
			rest, others = rest.plus(k.Amount), others+1
		}
	}
	if others > 0 {
		t.sized(fmt.Sprintf("%d more", others), strconv.Itoa(rest.Objects), rest.Bytes, r.Kinds[0].Bytes, true)
	}
}

func (r *Report) writeFindings(t table) {
	if len(r.Findings)+len(r.Bulk) == 0 {
		t.row("Found nothing to clean up in what was read.")
		return
	}
	t.row("FINDING", "OBJECTS", "SIZE", "DUE NOW", "RULE", "NOTES")
	for _, f := range r.Findings {
		due, rule := "-", "-"
		if f.Due != nil {
			due = strconv.Itoa(f.Due.Objects)
		}
		if f.Rule != nil {
			rule = f.ID
		}
		t.row(f.Title, count(f.Objects, f.Partial), size(f.Bytes), due, rule, strings.Join(f.notes(), "; "))
	}
	for _, b := range r.Bulk {
		note := "-o config has a rule to start from"
		if b.Rule == nil {
			note = "a quota can bound them"
		}
		t.row("Bulk of "+b.Resource, strconv.Itoa(b.Objects), size(b.Bytes), "-", "-", fmt.Sprintf("%d%% of all bytes; %s", b.Percent, note))
	}
}

func (f *Finding) notes() (notes []string) {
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
