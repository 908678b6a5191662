package schedule

import (
	"cmp"
	"strconv"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

type Phase uint8

const (
	PhaseIdle Phase = iota
	PhaseInvalid
	PhaseTerminating
	PhaseSpared   // keepLast holds it.
	PhaseWaiting  // In the timers. This and all later phases count as tracked.
	PhaseDue      // In the due queue. This and all later phases count as overdue.
	phaseRetrying // It backs off.
	phaseDueAgain // Its back-off has ended.
	PhaseInFlight // A request is under way.
	PhaseBlocked  // A dry run, the gate or a pending reread stops it.
	phases
)

// Entry is the facts about one object. There may be a million, so it is held to 128 bytes.
type Entry struct {
	Scope *Scope
	Name  string
	// uid and version are the UID and the resourceVersion, if they are a UUID and a number; see setIdentity.
	uid     uuid.UUID
	version uint64
	policy.Decision
	// rare is nil until it is needed; see extra.
	rare *rareFacts
	// index is its position in its queue.
	index int32
	// listing is the last list of its scope in which, or after which, it was seen.
	listing uint32
	Phase   Phase

	Spared       bool // It is among the newest of its group.
	Displaced    bool // It was spared past its deadline, so deleting it now is not late.
	InFlight     bool
	Gone         bool // Our DELETE was accepted, and the watch has yet to show it.
	Unsure       bool // It may have changed or gone: read it before deleting.
	DryRunLogged bool
	Notified     bool // It has had the Event for its deadline, or for its problem.
}

// rareFacts are what most entries do without. A feature keeps its facts in a table of its own.
type rareFacts struct {
	// choices is set when the decision depends on other objects.
	choices []policy.Decision
	// text is set when the UID or the resourceVersion has another form than the usual one.
	text *Identity
	// hold is what kept it at the last attempt, if anything did.
	hold *deletion.Hold
	// retryAt is 0 after a conflict that is answered without a pause.
	retryAt policy.Instant
	// expiry is when its TTL ends, if a window or a freeze has moved its deadline from there.
	expiry   policy.Instant
	failures uint16
	// blocks is true if the hold is a feature's, and lasts only while the entry is blocked.
	blocks bool
}

// Failures counts the attempts at its present deadline that have failed.
func (e *Entry) Failures() int { return int(e.facts().failures) }

// Held is what has kept it at the last attempt, or nil. Schedule.Hold also asks the gate.
func (e *Entry) Held() *deletion.Hold { return e.facts().hold }

type Identity struct {
	UID             types.UID
	ResourceVersion string
}

var noRareFacts rareFacts

func (e *Entry) facts() *rareFacts { return cmp.Or(e.rare, &noRareFacts) }

func (e *Entry) extra() *rareFacts {
	if e.rare == nil {
		e.rare = &rareFacts{}
	}
	return e.rare
}

// trim lets go of rare facts that say nothing.
func (e *Entry) trim() {
	if f := e.rare; f != nil && f.choices == nil && f.text == nil && f.hold == nil && f.expiry == 0 && f.failures == 0 {
		e.rare = nil
	}
}

func (e *Entry) Identity() Identity {
	if text := e.facts().text; text != nil {
		return *text
	}
	return Identity{types.UID(e.uid.String()), strconv.FormatUint(e.version, 10)}
}

// setIdentity packs the UID and the resourceVersion if they read back the same, and otherwise keeps their text.
func (e *Entry) setIdentity(object *kube.Object) {
	e.uid, _ = uuid.Parse(string(object.UID))
	e.version, _ = strconv.ParseUint(object.ResourceVersion, 10, 64)
	if e.rare != nil {
		e.rare.text = nil
	}
	if want := (Identity{object.UID, object.ResourceVersion}); e.Identity() != want {
		e.extra().text = new(want)
	}
}

// wake is the entry's key in its queue.
func (e *Entry) wake() policy.Instant {
	switch {
	case e.Phase == phaseRetrying || e.Phase == phaseDueAgain:
		return e.facts().retryAt
	case e.Phase == PhaseWaiting && !e.Notified && !e.Rule.OnlyLogs:
		return e.Deadline.Add(-e.NoticePeriod())
	}
	return e.Deadline
}

func (e *Entry) Key() kube.Key {
	return kube.Key{Workspace: e.Scope.Key.Workspace, Namespace: e.Scope.Key.Namespace, Name: e.Name}
}

type Scope struct {
	Key kube.Key
	// listing counts the lists that have covered it.
	listing uint32
	entries map[string]*Entry
	groups  map[groupKey][]*Entry
}

func ScopeOf(key kube.Key) kube.Key {
	key.Name = ""
	return key
}
