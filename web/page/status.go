package page

import (
	"cmp"
	"slices"
)

// maxRows keeps the page of a large fleet small. What is cut off is the healthiest.
const maxRows = 100

// tone is how much attention something needs, and names its CSS class.
type tone int

const (
	good tone = iota
	muted
	warning
	bad
)

func (t tone) String() string { return [...]string{"good", "muted", "warning", "bad"}[t] }

// status is what every row has.
type status struct {
	// Scope and Name say what it is about: "eu · etl/" and "storage".
	Scope, Name  string
	cluster      string
	Tone         tone
	Label, Cause string
	// Fix is a command that can be pasted.
	Fix string
	// Notes are modes that hold whatever the label, such as a dry run.
	Notes []string
}

func newStatus(cluster, name, label string) status {
	s := status{cluster: cluster, Name: name, Label: label}
	if cluster != "" {
		s.Scope = cluster + " · "
	}
	return s
}

// flag changes the label if a condition holds, unless the present one is graver.
func (s *status) flag(holds bool, t tone, label, cause string) {
	if holds && t >= s.Tone {
		s.Tone, s.Label, s.Cause, s.Fix = t, label, cause, ""
	}
}

func (s *status) note(holds bool, note string) {
	if holds {
		s.Notes = append(s.Notes, note)
	}
}

func (s status) state() status { return s }

func (s status) troubled() bool { return s.Tone >= warning }

// gravestFirst orders statuses by their trouble, and takes those without any for equal.
func gravestFirst(a, b status) int { return cmp.Compare(max(b.Tone, muted), max(a.Tone, muted)) }

// finding is a status that needs attention, with the ID of the section that has it.
type finding struct {
	status
	Section string
	// Alike counts the others with the same cause.
	Alike int
}

type table[R any] struct {
	Rows []R
	// More counts the rows that were cut off.
	More int
}

func cut[R any](rows []R, limit int) table[R] {
	shown := min(len(rows), limit)
	return table[R]{rows[:shown], len(rows) - shown}
}

// newTable puts the rows that need attention first, and adds them to v's findings.
// A cluster that is down is one finding, however many rows suffer from it.
func newTable[R interface{ state() status }](v *view, section string, rows []R) table[R] {
	slices.SortStableFunc(rows, func(a, b R) int { return gravestFirst(a.state(), b.state()) })
	for _, row := range rows {
		if s := row.state(); s.troubled() && !v.down[s.cluster] {
			v.findings = append(v.findings, finding{status: s, Section: section})
		}
	}
	return cut(rows, maxRows)
}

func convert[A, B any](items []A, to func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}
