package page

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const listedByPlan, inTheLog = "; tidemark plan lists them.", " The log says why."

// claim returns a rule's row as far as all kinds of rule agree. Only its first call has the rule's health.
func (v *view) claim(id state.ID, kind string, dryRun bool) row {
	h, known := v.unclaimed[id]
	delete(v.unclaimed, id)
	starting, failed := h.Cause == kube.ErrStarting.Error(), h.FailedAt[health.ReasonDelete]
	r := row{Cluster: id.Cluster, Name: id.Rule, Label: "Ready", Detail: kind}
	r.note(dryRun, "dry run")
	r.flag(!dryRun && v.Stops.Paused(id.Rule), muted, "Paused", "")
	r.flag(starting, muted, "Starting", "")
	r.flag(v.recently(h.FailedAt[health.ReasonEvent]), warning, "Events lost", "Events were not stored, so owners may get no warning."+inTheLog)
	r.flag(v.recently(h.FailedAt[health.ReasonPatch]), warning, "Failing", "Objects cannot be annotated, so no clock starts on them."+inTheLog)
	r.flag(v.recently(failed), warning, "Failing", "A deletion failed "+ago(v.Now, failed)+"."+inTheLog)
	if took := v.Now.Sub(h.UnreadySince); starting && !h.UnreadySince.IsZero() && took > longestStart {
		starting, h.Cause = false, "It has been starting for "+roughly(took)+", and deletes nothing until its lists end."
	}
	r.flag(known && !h.Ready && !starting, bad, "Not ready", h.Cause)
	return r
}

// addRule says whether a rule waits for a person, and adds its row unless the filter leaves nothing of it.
// Nobody knows whose objects a broken rule has, so it stays.
func (v *view) addRule(rows []row, r row, halted bool, deleted int, last cell) []row {
	id := state.ID{Cluster: r.Cluster, Rule: r.Name}
	if r.Tone < bad && v.Timeline.rules[id] == nil && !v.Filter.has(r.Cluster, r.Name, r.Detail) {
		return rows
	}
	r.flag(halted, bad, "Halted", "A change made many objects overdue at once. tidemark status has the command that lets it go on.")
	switch i := slices.IndexFunc(v.Stops.Halts, func(h state.HaltStatus) bool { return h.ID == id }); {
	case i < 0:
	case halted:
		halt := v.Stops.Halts[i]
		r.Cause, r.Fix = "It is halted, because "+halt.String()+". Correct the rule or, if that was meant, run:", halt.Fix
	case r.Tone <= warning:
		r.flag(true, warning, "Needs approval", "Its first deletion will wait for an approval. To see what it takes and give that, run:")
		r.Fix = v.Stops.Halts[i].Fix
	}
	r.Cells = append(r.Cells, count("Deleted", deleted), last)
	v.Deleted += deleted
	return append(rows, r)
}

// ruleRows takes the deletions that are remembered, and that the filter leaves.
func (v *view) ruleRows(recent []ttl.Deleted) (rows []row) {
	for _, d := range recent {
		t := v.Timeline.of(state.ID{Cluster: d.Cluster, Rule: d.Rule})
		t.deleted, t.last = t.deleted+1, times.Latest(t.last, d.At)
	}
	counts := map[state.ID][]ttl.Count{}
	for _, c := range v.TTL.Counts {
		counts[c.ID] = append(counts[c.ID], c)
	}
	for _, rule := range v.TTL.Rules {
		t, kinds, recreated := *cmp.Or(v.Timeline.rules[rule.ID], &tally{}), []string{}, 0
		if v.Filter.Text == "" {
			t.deleted = 0 // The counters go further back.
		}
		for _, c := range counts[rule.ID] {
			if kinds, recreated = append(kinds, c.Kind), recreated+c.Recreated; v.Filter.Text == "" {
				t.deleted, t.last = t.deleted+int(c.Deleted), times.Latest(t.last, c.LastDeletion)
			}
		}
		if rule.AnyKind {
			kinds = []string{"any"}
		}
		r := v.claim(rule.ID, strings.Join(kinds, ", "), rule.DryRun)
		r.Cells = []cell{
			count("Tracked", t.tracked), count("Overdue", t.overdue), count("Held", t.held),
			count("Invalid", t.invalid), count("Terminating", t.terminating),
		}
		r.note(rule.Skipped > 0, number(rule.Skipped)+" kinds forbidden")
		r.flag(t.stuck > 0, warning, "Stuck terminating", "Objects that a finalizer keeps an hour after their deadline: "+number(t.stuck)+".")
		r.flag(t.invalid > 0, warning, "Invalid values", "Objects are kept because a value on them cannot be read"+listedByPlan)
		r.flag(t.lag > time.Minute, warning, "Behind", "An object has been due for "+roughly(t.lag)+": a backlog is draining, or deletions fail.")
		r.flag(recreated > 0, warning, "Recreated",
			"Something creates expired objects again as they are deleted, so each deletion waits longer. Their Events name it.")
		last := cell{"Last deletion", ago(v.Now, t.last)}
		if t.last.IsZero() {
			last.Text = "none in " + roughly(v.Now.Sub(v.History.Since))
		}
		rows = v.addRule(rows, r, rule.Halted, t.deleted, last)
	}
	return rows
}

func (v *view) sweepRows() (rows []row) {
	for _, s := range v.Sweeps {
		r := v.claim(s.ID, s.Kind, s.DryRun)
		r.Cells = []cell{count("Found due", s.Due), count("Kept", s.Kept), count("Invalid", s.Invalid)}
		r.flag(s.Off, muted, "Off", "")
		r.flag(s.Invalid > 0, warning, "Invalid values", "Objects are kept because no label dates them"+listedByPlan)
		r.flag(len(s.Failures) > 0, warning, "Failing", "The last round could not sweep every namespace; the log names them.")
		rows = v.addRule(rows, r, s.Halted, int(s.Deleted), cell{"Last round", ago(v.Now, s.LastRound)})
		if !s.NextRound.IsZero() && !s.DryRun && s.Hold.At(s.NextRound) == nil && len(v.Rounds) < maxNext {
			v.Rounds = append(v.Rounds, s)
		}
	}
	return rows
}

func (v *view) externalRows() (rows []row) {
	for _, s := range v.Externals {
		r := v.claim(s.ID, s.Kind, s.DryRun)
		r.Cells = []cell{count("Items", s.Items), count("Orphans", s.Orphans), count("Other owner", s.Held), count("Failing", s.Failing)}
		r.flag(s.Held > 0, warning, "Owner replaced", "An object of their owner's name has another UID"+listedByPlan)
		r.flag(s.Failing > 0, warning, "Failing", "Items cannot be deleted or created; the log names them.")
		r.flag(s.Halted != "", bad, "Halted", s.Halted)
		for _, p := range s.Problems {
			if v.ShowNames {
				r.Items = append(r.Items, cell{cmp.Or(p.Item.ID, p.Item.Owner.String()), p.Reason})
			}
		}
		rows = v.addRule(rows, r, false, int(s.Deleted), cell{"Last round", ago(v.Now, s.LastRound)})
	}
	return rows
}
