package schedule

import (
	"container/heap"
	"container/list"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

type container interface {
	add(*Entry)
	remove(*Entry)
}

type queue []*Entry

func (q queue) Len() int { return len(q) }

func (q queue) Less(i, j int) bool { return q[i].wake() < q[j].wake() }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = int32(i), int32(j)
}

func (q *queue) Push(item any) {
	e := item.(*Entry)
	e.index, *q = int32(len(*q)), append(*q, e)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return e
}

func (q *queue) add(e *Entry) { heap.Push(q, e) }

func (q *queue) remove(e *Entry) { heap.Remove(q, int(e.index)) }

// ripe returns the first entry if its time has come.
func (q queue) ripe(now policy.Instant) *Entry {
	if len(q) == 0 || q[0].wake() > now {
		return nil
	}
	return q[0]
}

// turns holds entries that wait for a request. Namespaces take turns, so that one with a backlog
// keeps no other waiting. The zero value is empty.
type turns struct {
	byScope map[kube.Key]*list.Element
	// order holds a *queue for each namespace, the next one first.
	order list.List
	size  int
}

func (t *turns) add(e *Entry) {
	if t.byScope == nil {
		t.byScope = map[kube.Key]*list.Element{}
	}
	if t.byScope[e.Scope.Key] == nil {
		t.byScope[e.Scope.Key] = t.order.PushBack(&queue{})
	}
	t.byScope[e.Scope.Key].Value.(*queue).add(e)
	t.size++
}

func (t *turns) remove(e *Entry) {
	place := t.byScope[e.Scope.Key]
	q := place.Value.(*queue)
	if q.remove(e); len(*q) == 0 {
		t.order.Remove(place)
		delete(t.byScope, e.Scope.Key)
	}
	t.size--
}
