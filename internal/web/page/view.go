package page

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/outside"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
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
	Tone         tone
	Label, Cause string
}

func (s status) urgency() tone {
	if s.Tone == muted {
		return good
	}
	return s.Tone
}

type table[R any] struct {
	Rows []R
	// More counts the rows that were cut off.
	More int
}

// newTable puts the rows that need attention first, and adds them to v's count.
func newTable[R interface{ urgency() tone }](v *view, rows []R) table[R] {
	slices.SortStableFunc(rows, func(a, b R) int { return cmp.Compare(b.urgency(), a.urgency()) })
	for _, row := range rows {
		if row.urgency() != good {
			v.Attention++
		}
	}
	shown := min(len(rows), maxRows)
	return table[R]{rows[:shown], len(rows) - shown}
}

type ruleKey struct{ cluster, rule string }

type view struct {
	State
	Attention, Tracked int
	Deleted            uint64
	Timeline           timeline

	RuleTable     table[ruleRow]
	SweepTable    table[sweepRow]
	ExternalTable table[externalRow]
	QuotaTable    table[quotaRow]
	ClusterTable  table[clusterRow]

	// unclaimed starts as every rule's health; each row takes its own out.
	unclaimed map[ruleKey]health.Status
}

func newView(s State) *view {
	v := &view{State: s, Attention: len(s.Fleet.Problems), unclaimed: map[ruleKey]health.Status{}}
	if s.ReloadFailed {
		v.Attention++
	}
	for _, h := range s.Health {
		v.unclaimed[ruleKey{h.Cluster, h.Rule}] = h
	}
	v.Timeline = newTimeline(s)
	v.SweepTable = newTable(v, convert(s.Sweeps, v.sweepRow))
	v.ExternalTable = newTable(v, convert(s.Externals, v.externalRow))
	v.RuleTable = newTable(v, v.ruleRows())
	v.QuotaTable = newTable(v, quotaRows(s))
	v.ClusterTable = newTable(v, convert(s.Fleet.Clusters, newClusterRow))
	return v
}

func convert[A, B any](items []A, to func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = to(item)
	}
	return converted
}

// statusOf is a rule's status as far as all kinds of rule agree.
func (v *view) statusOf(key ruleKey, dryRun bool) status {
	h, known := v.unclaimed[key]
	delete(v.unclaimed, key)
	switch {
	case known && h.Cause == health.ErrStarting.Error():
		return status{Tone: muted, Label: "Starting"}
	case known && !h.Ready:
		return status{bad, "Not ready", h.Cause}
	case dryRun:
		return status{Tone: muted, Label: "Dry run"}
	}
	return status{Tone: good, Label: "Ready"}
}

type ruleRow struct {
	status
	ttl.Count
	Kinds, Last string
}

func (v *view) ruleRows() []ruleRow {
	counts := map[ruleKey][]ttl.Count{}
	for _, c := range v.TTL.Counts {
		counts[ruleKey{c.Cluster, c.Rule}] = append(counts[ruleKey{c.Cluster, c.Rule}], c)
	}
	rows := convert(v.TTL.Rules, func(r ttl.RuleState) ruleRow { return v.ruleRow(r, counts[ruleKey{r.Cluster, r.Rule}]) })
	// A rule that could not even start has health and nothing else.
	for _, h := range v.Health {
		if _, left := v.unclaimed[ruleKey{h.Cluster, h.Rule}]; left {
			rows = append(rows, v.ruleRow(ttl.RuleState{Cluster: h.Cluster, Rule: h.Rule}, nil))
		}
	}
	return rows
}

func (v *view) ruleRow(r ttl.RuleState, counts []ttl.Count) ruleRow {
	row := ruleRow{status: v.statusOf(ruleKey{r.Cluster, r.Rule}, r.DryRun), Count: ttl.Count{Cluster: r.Cluster, Rule: r.Rule}}
	var kinds []string
	for _, c := range counts {
		kinds = append(kinds, c.Kind)
		row.Tracked += c.Tracked
		row.Overdue += c.Overdue
		row.Invalid += c.Invalid
		row.Terminating += c.Terminating
		row.Deleted += c.Deleted
		if c.LastDeletion.After(row.LastDeletion) {
			row.LastDeletion = c.LastDeletion
		}
	}
	if row.Kinds, row.Last = strings.Join(kinds, ", "), ago(v.Now, row.LastDeletion); r.AnyKind {
		row.Kinds = "any"
	}
	switch {
	case r.Halted:
		row.status = status{bad, "Halted", "A new config made many objects overdue at once. Correct it, raise maxNewlyOverdue, or run: tidemark once --rule " + r.Rule + " --force"}
	case row.Tone != bad && row.Invalid > 0:
		row.Tone, row.Cause = warning, "Some objects are kept because a value on them cannot be read; tidemark plan lists them."
	}
	v.Tracked += row.Tracked
	v.Deleted += row.Deleted
	return row
}

type sweepRow struct {
	status
	sweep.Status
	Last string
}

func (v *view) sweepRow(s sweep.Status) sweepRow {
	row := sweepRow{v.statusOf(ruleKey{s.Cluster, s.Rule}, s.DryRun), s, ago(v.Now, s.LastRound)}
	switch {
	case s.Off:
		row.status = status{Tone: muted, Label: "Off"}
	case row.Tone != bad && len(s.Failures) > 0:
		row.status = status{warning, "Failing", "The last round could not sweep every namespace; the log names them."}
	}
	v.Deleted += s.Deleted
	return row
}

type externalRow struct {
	status
	outside.Status
	Last string
}

func (v *view) externalRow(s outside.Status) externalRow {
	row := externalRow{v.statusOf(ruleKey{s.Cluster, s.Rule}, s.DryRun), s, ago(v.Now, s.LastRound)}
	switch {
	case s.Halted != "":
		row.status = status{bad, "Halted", s.Halted}
	case row.Tone != bad && s.Failing+s.Held > 0:
		row.Tone, row.Cause = warning, "Some items are held, or cannot be deleted; the log names them."
	}
	if !v.ShowNames {
		row.Problems = nil
	}
	v.Deleted += s.Deleted
	return row
}

type clusterRow struct {
	status
	Name string
}

func newClusterRow(c fleet.Cluster) clusterRow {
	row := clusterRow{status{Tone: good, Label: "Up"}, cmp.Or(c.Name, "This cluster")}
	if !c.Up {
		row.status = status{bad, "Down", c.Cause}
	}
	return row
}
