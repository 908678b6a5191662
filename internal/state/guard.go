package state

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
)

type Mode uint8

const (
	// Live deletes.
	Live Mode = iota
	// Forced deletes past the brake, on a person's word.
	Forced
	// DryRun counts nothing and ends no halt. When it ends, the rule is counted anew.
	DryRun
	// Previewed only reports the pauses and halts that are stored now. Its guard needs no Close.
	Previewed
	// foreseen also has the brake count, as it would if the rule were installed now.
	foreseen
)

func ModeOf(dryRun, force bool) Mode {
	switch {
	case dryRun:
		return DryRun
	case force:
		return Forced
	}
	return Live
}

// Guard is the gate of one rule on one cluster, as that rule is written now. It joins the rule's brake to
// the state. The rule's area only counts.
type Guard struct {
	control *Control
	log     *slog.Logger
	id      ID
	rule    brake.Rule
	mode    Mode
	holds   atomic.Pointer[[brake.Origins]*deletion.Hold]

	// The rest is guarded by the control's lock. brake is nil until the state is known.
	brake *brake.Brake
	// inherited is true if the last leader ran the rule as it is, and left it without a halt.
	inherited bool
	// outside is a halt that the rule keeps in a store of its own.
	outside *Halt
	// mirrored is true once the rule has said whether it has one.
	mirrored bool
	// reported is the halt that was last made known, or nil.
	reported *Halt
}

// Guard adds the guard of a rule. Close it when the rule changes, or stops running.
func (c *Control) Guard(id ID, rule brake.Rule, mode Mode, log *slog.Logger) *Guard {
	g := &Guard{control: c, log: log, id: id, rule: rule, mode: mode}
	c.mu.Lock()
	defer c.mu.Unlock()
	if g.followState(); mode < Previewed {
		c.guards[g] = true
		c.notify()
	}
	return g
}

// Foresee returns the halt that a rule would get if it were installed now, unless it already has one. It changes nothing.
func (c *Control) Foresee(id ID, rule brake.Rule, t brake.Tally, now time.Time) (_ brake.Halt, halts bool) {
	g := c.Guard(id, rule, foreseen, c.log)
	if g.brake == nil || g.reported != nil {
		return brake.Halt{}, false
	}
	g.brake.Count(t, now)
	return g.brake.Halt()
}

// Replaced holds the objects of a rule whose guard is closed, or has yet to be added.
var Replaced = deletion.Holdf(deletion.Counting, "its rule has just changed")

// Close shuts the gate for good, and leaves a halt to whoever runs the rule next.
func (g *Guard) Close() {
	c := g.control
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed.add(g)
	if delete(c.guards, g); g.reported != nil && g.outside == nil {
		c.left = c.installed.follow(append(c.left, *g.reported))
	}
	g.holds.Store(&[brake.Origins]*deletion.Hold{Replaced, Replaced, Replaced})
}

// Hold says why the rule may not delete an object now, or is nil. It takes no lock.
func (g *Guard) Hold(by brake.Origin) *deletion.Hold { return g.holds.Load()[by] }

// IsFor reports whether the guard still fits a rule.
func (g *Guard) IsFor(rule brake.Rule) bool {
	return g.rule.Version == rule.Version && g.rule.Limits == rule.Limits
}

type Status struct {
	// Known is false until the state has been read. Inherited then says that the last leader ran the rule as it is, with no halt.
	Known, Inherited bool
	// Counting is true until the effect of a change has been counted in full, and Counts for as long as any count is of use.
	Counting, Counts bool
	// Cutoff is the latest deadline to count.
	Cutoff time.Time
	// Halt is nil if there is none. It must not be changed.
	Halt *Halt
}

// Halted reports whether a halt keeps anything. A first deletion can wait for its approval long before it is due.
func (s Status) Halted() bool { return s.Halt != nil && (!s.Halt.First() || s.Halt.Objects > 0) }

func (g *Guard) Status(now time.Time) Status {
	g.control.mu.Lock()
	defer g.control.mu.Unlock()
	if g.brake == nil {
		return Status{}
	}
	counts := g.mode == Live && !g.brake.Passed()
	return Status{
		Known: true, Inherited: g.inherited, Counting: counts && g.brake.Counting(), Counts: counts, Cutoff: g.brake.Cutoff(now), Halt: g.reported,
	}
}

func (g *Guard) Count(t brake.Tally, now time.Time) {
	g.change(func() { g.brake.Count(t, now.UTC()) })
}

// Arm has the next count judged, since something other than the rule has changed.
func (g *Guard) Arm(now time.Time) { g.change(func() { g.brake.Arm(now.UTC()) }) }

// Mirror shows in the state a halt that the rule keeps elsewhere, or with nil that there is none.
// It reports whether someone has approved that halt.
func (g *Guard) Mirror(halt *Halt) (approved bool) {
	g.change(func() {
		if g.outside, g.mirrored = halt, true; halt != nil {
			halt.ID, halt.Digest = g.id, g.rule.Digest
			approved = g.approved(*halt)
		}
	})
	return approved
}

func (g *Guard) change(edit func()) {
	c := g.control
	c.mu.Lock()
	defer c.mu.Unlock()
	if g.brake == nil || g.mode != Live || !c.guards[g] {
		return
	}
	before, reported := *g.brake, g.reported
	edit()
	if g.followState(); *g.brake != before || g.reported != reported {
		c.notify()
	}
}

// followState takes up what the state says, and works out the holds. The caller holds the lock.
func (g *Guard) followState() {
	c := g.control
	if g.brake == nil && c.unknown == nil {
		g.recall()
	}
	var holds [brake.Origins]*deletion.Hold
	if g.mode != DryRun {
		hold := c.hold(g.id.Rule)
		// A pause has already passed to the rule's new name.
		if _, installed := c.installed.Brakes[g.id.Rule]; !installed && c.installed.Brakes != nil && g.mode < Previewed {
			hold = Replaced
		}
		holds = [...]*deletion.Hold{hold, hold, hold}
	}
	defer g.holds.Store(&holds)
	if g.brake == nil {
		return
	}
	if halt := g.halt(); halt != nil && g.mode == Live && g.approved(*halt) {
		g.brake.Approve()
	}
	g.report(g.halt())
	if g.ran() && !g.rule.Is(c.first.Accepted[g.id.Rule]) {
		delete(c.first.Accepted, g.id.Rule) // To go back to that version is a change.
	}
	for by := range brake.Origins {
		if g.mode != DryRun && (g.brake.Holds(by) || g.outside != nil) && (holds[by] == nil || !holds[by].Until.IsZero()) {
			holds[by] = g.haltHold()
		}
	}
}

// recall starts the brake from what the state and the rule's last guard have left.
func (g *Guard) recall() {
	c, name := g.control, g.id.Rule
	// A state of release 78e6da4 names no clusters until this leader has written it.
	joined := c.first.lacks(g.id.Cluster) || c.first.Clusters == nil && c.view.lacks(g.id.Cluster)
	accepted := g.rule.Is(c.first.Accepted[name]) && g.rule.Is(c.view.Accepted[name]) && !joined
	terms, noted := c.view.Terms[name]
	covered := g.rule.Terms == nil || noted && terms.Covers(*g.rule.Terms) || !noted && g.rule.Trusted
	past := brake.Past{Counted: accepted, Approved: accepted || covered}
	halt, found := c.view.Halt(g.id)
	i := slices.IndexFunc(c.left, func(h Halt) bool { return h.ID == g.id })
	if i >= 0 && g.mode < Previewed {
		if g.reported = new(c.left[i]); !g.approved(c.left[i]) {
			halt, found = c.left[i], true
		}
		c.left = slices.Delete(c.left, i, i+1)
	}
	switch found = found && g.rule.Is(halt.Digest); {
	case g.mode == Forced || found && halt.Approved:
		past = brake.Past{Counted: past.Counted || g.mode == Forced || !halt.First(), Approved: true}
	case found && (halt.Cause == "" || g.mode >= Previewed):
		past.Halt = halt.Halt
	}
	if g.mode == Previewed {
		past.Approved = past.Halt.Since.IsZero()
	}
	g.brake, g.inherited = brake.New(g.rule.Limits, past), accepted && !found
	if i >= 0 && found && !past.Halt.First() {
		g.brake.Arm(time.Now().UTC())
	}
}

// ran reports whether the rule has taken effect as it is written, so that what an earlier version passed says nothing any more.
func (g *Guard) ran() bool { return g.brake != nil && (g.mode == DryRun || g.brake.Passed()) }

func (g *Guard) halt() *Halt {
	if halt, stands := g.brake.Halt(); g.outside == nil && stands {
		return &Halt{ID: g.id, Digest: g.rule.Digest, Halt: halt}
	}
	return g.outside
}

// approved also takes an approval under any other digest of the same rule, such as the one for nodes.
func (g *Guard) approved(halt Halt) bool {
	stored, _ := g.control.view.Halt(g.id)
	halt.Digest = stored.Digest
	return !halt.Final && g.rule.Is(stored.Digest) && stored.Approves(halt)
}

// report logs the start and the end of a halt.
func (g *Guard) report(halt *Halt) {
	last := g.reported
	if last != nil && halt != nil && *last == *halt {
		return
	}
	switch g.reported = halt; {
	case g.mode != Live || halt != nil && halt.Cause != "": // The store that has such a halt logs it.
	case halt == nil && last != nil && last.Cause == "":
		reason := "its objects are gone, or no longer overdue"
		if !g.rule.Is(last.Digest) {
			reason = "the rule was changed"
		} else if g.approved(*last) {
			reason = "it was approved"
		}
		g.log.Info("The halt has ended", "rule", g.id.Rule, "reason", reason)
	case halt == nil || last != nil && last.Digest == halt.Digest && last.Limit == halt.Limit:
	case halt.First():
		g.log.Warn("A rule waits for the approval of its first deletion. Look at what it takes, and run `"+g.fix()+"`", "rule", g.id.Rule)
	default:
		g.log.Error("Halted a rule, because "+halt.String()+". Correct the config; or, if it is meant, run `"+g.fix()+"`",
			"rule", g.id.Rule, "newly_overdue", halt.Objects)
	}
}

func (g *Guard) haltHold() *deletion.Hold {
	if g.reported == nil {
		return deletion.Holdf(deletion.Counting, "rule %s is being counted, and then needs an approval", g.id.Rule)
	}
	return &deletion.Hold{Reason: deletion.Halted, Message: "halted, because " + g.reported.String(), Fix: g.fix()}
}

// fix is the command that gets past the halt. Only a process that hears of an approval can be given one.
func (g *Guard) fix() string {
	c := g.control
	_, stored := c.view.Halt(g.id)
	switch {
	case g.reported.Final:
		return ""
	case c.OnNode && c.cache != nil:
		return c.line("approve", g.id.Rule, "--digest="+g.rule.Version)
	case (stored || c.recording) && c.unwritten == nil:
		return c.Approve(g.id)
	}
	return c.Force(g.id.Rule)
}
