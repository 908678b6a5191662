package ttl

import (
	"container/heap"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
)

// phase is where an entry is filed.
type phase uint8

const (
	phaseIdle phase = iota
	phaseInvalid
	phaseTerminating
	phaseSpared  // keepLast holds it.
	phaseWaiting // In the timers. This and all later phases count as tracked.
	phaseDue     // In the due queue. This and all later phases count as overdue.
	phaseRetrying
	phaseFlying // A request is under way.
	phaseParked // A dry run or a brake holds it.
	phases
)

// entry is the facts about one object.
type entry struct {
	scope           *scope
	name            string
	uid             types.UID
	resourceVersion string

	verdict
	// choices is set when the verdict depends on the namespace's labels.
	choices []verdict

	// wake is the entry's key in its queue, and index its position there.
	wake    instant
	retryAt instant
	// before is the deadline that it had before a reload, and suspect the brake that counts it.
	before  instant
	suspect *brake
	index   int32
	// listing is the last list in which, or after which, it was seen.
	listing  uint32
	failures uint16
	phase    phase

	spared    bool // It is among the newest of its group.
	displaced bool // It was spared past its deadline, so deleting it now is not late.
	flying    bool
	gone      bool // Our DELETE was accepted, and the watch has yet to show it.
	unsure    bool // It may have changed or gone: read it before deleting.
	rehearsed bool // The dry run has logged it.
	notified  bool // It has had the Event for its deadline, or for its problem.
}

func (e *entry) key() kube.Key {
	return kube.Key{Workspace: e.scope.key.Workspace, Namespace: e.scope.key.Namespace, Name: e.name}
}

// scope is the entries of one namespace.
type scope struct {
	key     kube.Key
	entries map[string]*entry
	groups  map[groupKey][]*entry
}

func scopeOf(key kube.Key) kube.Key {
	key.Name = ""
	return key
}

// queue is a heap of entries, the earliest wake first.
type queue []*entry

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].wake < q[j].wake }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = int32(i), int32(j)
}

func (q *queue) Push(item any) {
	e := item.(*entry)
	e.index, *q = int32(len(*q)), append(*q, e)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return e
}

func (q *queue) add(e *entry)    { heap.Push(q, e) }
func (q *queue) remove(e *entry) { heap.Remove(q, int(e.index)) }

// ripe returns the first entry if its time has come.
func (q queue) ripe(now instant) *entry {
	if len(q) == 0 || q[0].wake > now {
		return nil
	}
	return q[0]
}
