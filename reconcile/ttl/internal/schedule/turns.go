package schedule

import (
	"container/list"
	"iter"

	"github.com/tidemark/tidemark/internal/kube"
)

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

// next returns the earliest entry of the first namespace that may have a request, or nil.
func (t *turns) next(may func(scope kube.Key) bool) *Entry {
	for place := t.order.Front(); place != nil; place = place.Next() {
		if e := (*place.Value.(*queue))[0]; may(e.Scope.Key) {
			return e
		}
	}
	return nil
}

// served sends a namespace to the back.
func (t *turns) served(scope kube.Key) {
	if place := t.byScope[scope]; place != nil {
		t.order.MoveToBack(place)
	}
}

func (t *turns) all() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, place := range t.byScope {
			for _, e := range *place.Value.(*queue) {
				if !yield(e) {
					return
				}
			}
		}
	}
}
