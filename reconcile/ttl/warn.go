package ttl

import (
	"fmt"
	"log/slog"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// The reasons of our Events.
const (
	reasonInvalid = "InvalidTTL"
	reasonSoon    = "ExpiresSoon"
)

func (t *tracker) warnInvalid(e *entry) {
	problem := e.problem
	t.logSome(slog.LevelWarn, e, "Keeping an object whose TTL cannot be read", "err", *problem)
	t.raise(e, kube.Event{
		Reason: reasonInvalid, Message: "Tidemark keeps this object, because it cannot tell when it expires: " + *problem,
		Holds: t.whether(e, func() bool { return e.sameProblem(&verdict{problem: problem}) }),
	})
}

func (t *tracker) warnSoon(e *entry) {
	cure := fmt.Sprintf("To keep it, label it %s=true", kube.KeepKey)
	if e.renewable() {
		cure += "; to start its TTL again, set the annotation " + renewedKey + " to the current time"
	}
	if e.facts().rolledBack != 0 {
		cure = "Note that " + afterRollback + ". " + cure
	}
	deadline := e.deadline
	event := kube.Event{
		Reason: reasonSoon, Message: fmt.Sprintf("Tidemark will delete this object at %s (rule %s). %s.", deadline, e.rule.Name, cure),
		Deadline: deadline.time(), Holds: t.whether(e, func() bool { return e.deadline == deadline }),
	}
	t.raise(e, event)
	t.warnTenants(e, event)
}

// whether returns a test, for other goroutines, that an entry is still in the schedule and meets a condition.
func (t *tracker) whether(e *entry, condition func() bool) func() bool {
	return func() (holds bool) {
		t.inspect(func(b *schedule) { holds = b.get(e.key()) == e && condition() })
		return holds
	}
}

// raise queues an Event, which is about the entry's object unless it names another. The caller holds the lock.
func (t *tracker) raise(e *entry, event kube.Event) {
	// An Event about an Event could be judged in turn, without end.
	if stored(t.schedule.resource).String() == "events" {
		return
	}
	if event.UID == "" {
		event.Resource, event.Key, event.UID = t.schedule.resource, e.key(), e.identity().uid
	}
	engine, r := t.engine, e.rule
	event.Dropped = func() { engine.countError(r, health.ReasonEvent) }
	engine.Cluster.Events.Raise(event)
}

// logSome logs about an entry, unless many of its rule have just had the same line. The caller holds the lock.
func (t *tracker) logSome(level slog.Level, e *entry, message string, attributes ...any) {
	name, kind := e.rule.Name, t.schedule.resource.Kind
	if t.bursts.Admit(name+" "+message, func(more int) {
		t.engine.Cluster.Log.Log(t.ctx, level, "Left out more lines like this one; `tidemark plan` lists the objects",
			"line", message, "rule", name, "kind", kind, "more", more)
	}) {
		t.logger(t.schedule.resource, e).Log(t.ctx, level, message, attributes...)
	}
}
