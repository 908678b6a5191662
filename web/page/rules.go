package page

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const listedByPlan = "; tidemark plan lists them."

// claim returns a rule's status as far as all kinds of rule agree. Only its first call has the rule's health.
func (v *view) claim(cluster, name string, dryRun bool) status {
	id := state.ID{Cluster: cluster, Rule: name}
	h, known := v.unclaimed[id]
	delete(v.unclaimed, id)
	starting := h.Cause == kube.ErrStarting.Error()
	s := newStatus(cluster, name, "Ready")
	s.note(dryRun, "dry run")
	s.flag(!dryRun && v.Stops.Paused(name), muted, "Paused", "")
	s.flag(starting, muted, "Starting", "")
	s.flag(v.recently(h.FailedAt[health.ReasonEvent]), warning, "Events lost", "Its Events could not be stored, so owners may get no warning. The log says why.")
	s.flag(v.recently(h.FailedAt[health.ReasonPatch]), warning, "Failing", "Objects cannot be annotated, so no clock starts on them. The log says why.")
	s.flag(v.recently(h.FailedAt[health.ReasonDelete]), warning, "Failing", "A deletion failed "+ago(v.Now, h.FailedAt[health.ReasonDelete])+". The log says why.")
	if took := v.Now.Sub(h.UnreadySince); starting && !h.UnreadySince.IsZero() && took > longestStart {
		starting, h.Cause = false, "It has been starting for "+roughly(took)+", and deletes nothing until its lists end."
	}
	s.flag(known && !h.Ready && !starting, bad, "Not ready", h.Cause)
	return s
}

// flagHalt says why a TTL rule or a sweep waits for a person, and how to go on.
func (v *view) flagHalt(s *status, halted bool) {
	s.flag(halted, bad, "Halted", "A change made many objects overdue at once. tidemark status has the command that lets it go on.")
	i := slices.IndexFunc(v.Stops.Halts, func(h state.HaltStatus) bool { return h.Cluster == s.cluster && h.Rule == s.Name })
	switch {
	case i < 0:
	case halted:
		halt := v.Stops.Halts[i]
		s.Cause, s.Fix = "It is halted, because "+halt.String()+". Correct the rule or, if that was meant, run:", halt.Fix
	case s.Tone <= warning:
		s.flag(true, warning, "Needs approval", "Its first deletion will wait for an approval. To see what it takes and give that, run:")
		s.Fix = v.Stops.Halts[i].Fix
	}
}

type ruleRow struct {
	status
	Kinds, Last                                  string
	Tracked, Overdue, Held, Invalid, Terminating int
	Deleted                                      uint64
}

func (v *view) ruleRows() []ruleRow {
	counts := map[state.ID][]ttl.Count{}
	for _, c := range v.TTL.Counts {
		counts[c.ID] = append(counts[c.ID], c)
	}
	return convert(v.TTL.Rules, func(r ttl.RuleState) ruleRow { return v.ruleRow(r, counts[r.ID]) })
}

func (v *view) ruleRow(r ttl.RuleState, counts []ttl.Count) ruleRow {
	row := ruleRow{status: v.claim(r.Cluster, r.Rule, r.DryRun)}
	var kinds []string
	var last time.Time
	recreated := 0
	for _, c := range counts {
		kinds = append(kinds, c.Kind)
		row.Tracked += c.Tracked
		row.Overdue += c.Overdue
		row.Invalid += c.Invalid
		row.Terminating += c.Terminating
		row.Deleted += c.Deleted
		recreated += c.Recreated
		for _, n := range c.Held {
			row.Held += n
		}
		if c.LastDeletion.After(last) {
			last = c.LastDeletion
		}
	}
	if row.Kinds, row.Last = strings.Join(kinds, ", "), ago(v.Now, last); r.AnyKind {
		row.Kinds = "any"
	}
	id := r.ID
	lag, stuck := v.Timeline.lags[id], v.Timeline.stuck[id]
	row.note(r.Skipped > 0, number(r.Skipped)+" kinds forbidden")
	row.flag(stuck > 0, warning, "Stuck terminating", "Objects that a finalizer still keeps an hour after their deadline: "+number(stuck)+".")
	row.flag(row.Invalid > 0, warning, "Invalid values", "Objects are kept because a value on them cannot be read"+listedByPlan)
	row.flag(lag > 0, warning, "Behind", "An object has been due for "+roughly(lag)+". A backlog is draining, or deletions fail and the log says why.")
	row.flag(recreated > 0, warning, "Recreated", "Something creates expired objects again as they are deleted, so each deletion waits longer. Their Events name it.")
	v.flagHalt(&row.status, r.Halted)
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
	row := sweepRow{v.claim(s.Cluster, s.Rule, s.DryRun), s, ago(v.Now, s.LastRound)}
	row.flag(s.Off, muted, "Off", "")
	row.flag(s.Invalid > 0, warning, "Invalid values", "Objects are kept because no label dates them"+listedByPlan)
	row.flag(len(s.Failures) > 0, warning, "Failing", "The last round could not sweep every namespace; the log names them.")
	v.flagHalt(&row.status, s.Halted)
	v.Deleted += s.Deleted
	return row
}

type externalRow struct {
	status
	controller.Status
	Last string
}

func (v *view) externalRow(s controller.Status) externalRow {
	row := externalRow{v.claim(s.Cluster, s.Rule, s.DryRun), s, ago(v.Now, s.LastRound)}
	row.flag(s.Held > 0, warning, "Owner replaced", "An object of their owner's name has another UID"+listedByPlan)
	row.flag(s.Failing > 0, warning, "Failing", "Items cannot be deleted or created; the log names them.")
	v.flagHalt(&row.status, false)
	row.flag(s.Halted != "", bad, "Halted", s.Halted)
	if !v.ShowNames {
		row.Problems = nil
	}
	v.Deleted += s.Deleted
	return row
}
