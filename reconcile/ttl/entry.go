package ttl

import (
	"cmp"
	"strconv"
	"unique"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// phase is where an entry is queued.
type phase uint8

const (
	phaseIdle phase = iota
	phaseInvalid
	phaseTerminating
	phaseSpared   // keepLast holds it.
	phaseWaiting  // In the timers. This and all later phases count as tracked.
	phaseDue      // In the due queue. This and all later phases count as overdue.
	phaseRetrying // It backs off.
	phaseDueAgain // Its back-off has ended.
	phaseInFlight // A request is under way.
	phaseParked   // A dry run, a brake or a pending reread stops it.
	phases
)

// entry is the facts about one object. There may be a million, so it is held to 128 bytes.
type entry struct {
	scope *scope
	name  string
	// uid and version are the UID and the resourceVersion, if they are a UUID and a number; see setIdentity.
	uid     uuid.UUID
	version uint64
	verdict
	// rare is nil until it is needed; see extra.
	rare *rareFacts
	// index is its position in its queue.
	index int32
	// listing is the last list of its scope in which, or after which, it was seen.
	listing uint32
	phase   phase

	spared       bool // It is among the newest of its group.
	displaced    bool // It was spared past its deadline, so deleting it now is not late.
	inFlight     bool
	gone         bool // Our DELETE was accepted, and the watch has yet to show it.
	unsure       bool // It may have changed or gone: read it before deleting.
	dryRunLogged bool
	notified     bool // It has had the Event for its deadline, or for its problem.
}

// rareFacts are what most entries do without.
type rareFacts struct {
	// choices is set when the verdict depends on the namespace's labels, and whenever lasting is.
	choices []verdict
	lasting *lasting
	// text is set when the UID or the resourceVersion has another form than the usual one.
	text *identity

	failures uint16
	// retryAt is 0 after a conflict that is answered without a pause.
	retryAt instant
	// heldBy is the reason of the step that kept it at the last attempt, if one did.
	heldBy string
	// expiry is when its TTL ends, if a window or a freeze has moved its deadline from there.
	expiry instant
	// alertLabels are those of its own labels that its alert copies, as "KEY=VALUE,...".
	alertLabels unique.Handle[string]
	// loop is set if it was created expired.
	loop *loopRound
	// parent is the controller that would run it again, and rolledBack is when a rollback shortened its life.
	parent     unique.Handle[kinds.Parent]
	rolledBack instant
	// demand is set while a quota wants it gone. It is not offered to quotas before passedOverUntil.
	demand          *demand
	passedOverUntil instant
	// before is the deadline that it had before a reload, and newlyOverdue the brake that counts it.
	before       instant
	newlyOverdue *brake
}

type identity struct {
	uid             types.UID
	resourceVersion string
}

var noRareFacts rareFacts

// facts returns the rare facts for reading.
func (e *entry) facts() *rareFacts { return cmp.Or(e.rare, &noRareFacts) }

// extra returns the rare facts for writing.
func (e *entry) extra() *rareFacts {
	if e.rare == nil {
		e.rare = &rareFacts{}
	}
	return e.rare
}

// trim lets go of rare facts that say nothing.
func (e *entry) trim() {
	if f := e.rare; f != nil && f.choices == nil && f.text == nil && f.alertLabels == (unique.Handle[string]{}) &&
		f.failures == 0 && f.heldBy == "" && f.loop == nil &&
		!f.hasParent() && f.rolledBack == 0 && f.expiry == 0 && f.before == 0 && f.newlyOverdue == nil &&
		f.demand == nil && f.passedOverUntil == 0 {
		e.rare = nil
	}
}

func (e *entry) identity() identity {
	if text := e.facts().text; text != nil {
		return *text
	}
	return identity{types.UID(e.uid.String()), strconv.FormatUint(e.version, 10)}
}

// setIdentity packs the UID and the resourceVersion if they read back the same, and otherwise keeps their text.
func (e *entry) setIdentity(object *kube.Object) {
	e.uid, _ = uuid.Parse(string(object.UID))
	e.version, _ = strconv.ParseUint(object.ResourceVersion, 10, 64)
	if e.rare != nil {
		e.rare.text = nil
	}
	if want := (identity{object.UID, object.ResourceVersion}); e.identity() != want {
		e.extra().text = new(want)
	}
}

// wake is the entry's key in its queue.
func (e *entry) wake() instant {
	switch {
	case e.phase == phaseRetrying || e.phase == phaseDueAgain:
		return e.facts().retryAt
	case e.phase == phaseWaiting && e.owesNotice():
		return e.deadline.add(-e.noticePeriod())
	}
	return e.deadline
}

func (e *entry) key() kube.Key {
	return kube.Key{Workspace: e.scope.key.Workspace, Namespace: e.scope.key.Namespace, Name: e.name}
}

// scope is the entries of one namespace.
type scope struct {
	key kube.Key
	// listing counts the lists that have covered it.
	listing uint32
	entries map[string]*entry
	groups  map[groupKey][]*entry
}

func scopeOf(key kube.Key) kube.Key {
	key.Name = ""
	return key
}
