package state

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
)

// The limits of `brake: strict`.
const (
	strictObjects = 10
	strictWeighty = 3
)

// weighty are the resources whose deletion takes data, or much else, with it.
var weighty = []string{"namespaces", "projects.project.openshift.io", "persistentvolumeclaims", "persistentvolumes", "nodes", "customresourcedefinitions.apiextensions.k8s.io"}

// StrictLimit says which limit of `brake: strict` a change passes, if it makes this many of the
// objects that a rule covers overdue. It returns "" for none.
func StrictLimit(resource string, overdue, covered int) string {
	switch {
	case overdue > strictWeighty && slices.Contains(weighty, resource):
		return fmt.Sprintf("more than %d %s", strictWeighty, resource)
	case overdue > strictObjects && 2*overdue > covered:
		return fmt.Sprintf("more than half of the rule's %d objects", covered)
	}
	return ""
}

// CountLimit is StrictLimit for maxNewlyOverdue.
func CountLimit(overdue, limit int) string {
	if overdue > limit {
		return fmt.Sprintf("more than %d objects", limit)
	}
	return ""
}

// Brake joins the brake of one rule on one cluster to the state. The rule's area does the counting.
type Brake struct {
	control *Control
	log     *slog.Logger
	id      ID
	// These are guarded by the control's lock.
	digest, version string
	// counting is true if what is yet to be checked is a change.
	checked, counting bool
	halt              *Halt
}

// Brake adds one that has yet to be checked. Close it when the rule stops running.
func (c *Control) Brake(id ID, log *slog.Logger) *Brake {
	b := &Brake{control: c, log: log, id: id}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brakes[b] = true
	return b
}

// Close leaves the stored halt, if there is one, for whoever runs the rule next.
func (b *Brake) Close() {
	b.control.mu.Lock()
	defer b.control.mu.Unlock()
	delete(b.control.brakes, b)
}

// Past is what the state says of a rule that has just been started.
type Past struct {
	// Halt is the standing halt of the rule as it is written now.
	Halt *Halt
	// Accepted means that the rule has passed the brake as it is, so that what is overdue is a mere backlog.
	Accepted bool
	// Doubtful means that the rule may have halted: before an edit, under another name, in a state that was damaged,
	// or if its last leader had lived to count.
	Doubtful bool
}

// Past is good only while the Control's Unknown is nil. Names are those of the config's rules.
func (b *Brake) Past(digest, version string, names []string) Past {
	v := b.control.view.Load()
	first := cmp.Or(v.first, &State{})
	halt, found := v.Halt(b.id)
	standing := found && !halt.Approved
	if standing && halt.Digest == digest {
		return Past{Halt: &halt}
	}
	if standing {
		b.control.mu.Lock()
		defer b.control.mu.Unlock()
		b.halt = &halt // So that its end is logged.
	}
	if found && halt.Digest == digest || first.Accepted[b.id.Rule] == version && v.Accepted[b.id.Rule] == version {
		return Past{Accepted: true}
	}
	return Past{Doubtful: found || v.wasDamaged || slices.Contains(first.Checking, b.id.Cluster) || slices.ContainsFunc(v.Halts, func(h Halt) bool {
		return h.Cluster == b.id.Cluster && !h.Approved && !slices.Contains(names, h.Rule)
	})}
}

// Approved reports whether someone has approved a halt of the rule.
func (b *Brake) Approved(halt Halt) bool {
	halt.ID = b.id
	stored, _ := b.control.view.Load().Halt(b.id)
	return stored.Approves(halt)
}

// Checking reports that the rule's objects have yet to be seen, and whether they will be counted as the effect of a change.
func (b *Brake) Checking(counting bool) {
	b.control.mu.Lock()
	defer b.control.mu.Unlock()
	if b.checked || b.counting != counting {
		b.checked, b.counting = false, counting
		wake(b.control.reported)
	}
}

// Halted reports a halt, and logs it if it is new.
func (b *Brake) Halted(halt Halt, version string) {
	halt.ID = b.id
	if last := b.report(halt.Digest, version, &halt); last == nil || last.Digest != halt.Digest || !last.Since.Equal(halt.Since) {
		b.log.Error("Halted a rule, because "+halt.String()+". "+b.control.cure(b.id), "rule", b.id.Rule, "newly_overdue", halt.Objects)
	}
}

// Passed reports that the rule may delete, and logs the end of its halt.
func (b *Brake) Passed(digest, version string) {
	last := b.report(digest, version, nil)
	if last == nil {
		return
	}
	reason := "its objects are gone, or no longer overdue"
	if last.Digest != digest {
		reason = "the rule was changed"
	} else if b.Approved(*last) {
		reason = "it was approved"
	}
	b.log.Info("The halt has ended", "rule", b.id.Rule, "reason", reason)
}

// report returns the halt that was last reported.
func (b *Brake) report(digest, version string, halt *Halt) (last *Halt) {
	c := b.control
	c.mu.Lock()
	defer c.mu.Unlock()
	last = b.halt
	same := b.checked && b.digest == digest && b.version == version && (last == halt || last != nil && halt != nil && *last == *halt)
	if b.digest, b.version, b.checked, b.halt = digest, version, true, halt; !same {
		wake(c.reported)
	}
	return last
}

// Reported returns the halt that was last reported, or nil. It must not be changed.
func (b *Brake) Reported() *Halt {
	b.control.mu.Lock()
	defer b.control.mu.Unlock()
	return b.halt
}

// Err describes the halt that was last reported, or is nil.
func (b *Brake) Err() error {
	b.control.mu.Lock()
	halt, checked := b.halt, b.checked
	b.control.mu.Unlock()
	if halt == nil || !checked {
		return nil
	}
	return fmt.Errorf("halted, because %s. %s", halt, b.control.cure(b.id))
}

func (c *Control) cure(id ID) string {
	return "Correct the config; or, if it is meant, run `" + c.pass(id) + "`"
}

// pass is the command that gets past a halt. Only a halt that reaches the state can be approved.
func (c *Control) pass(id ID) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := c.view.Load()
	if _, stored := v.Halt(id); (stored || c.recording) && v.withheld == nil && c.unwritten == nil {
		return c.Approve(id)
	}
	return c.Force(id.Rule)
}
