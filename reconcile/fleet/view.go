package fleet

import (
	"errors"

	"github.com/tidemark/tidemark/internal/kube"
)

var errNotListed = errors.New("the first list is under way")

// view keeps one fact for each object of an informer. Its user does the locking.
type view[Fact any] struct {
	facts map[kube.Key]Fact
	// stale is why the facts cannot be relied on, or nil.
	stale error
	// unlisted are the keys that the list under way has not brought yet. Those
	// left at its end are tombstones: deletions that happened while no watch was open.
	unlisted map[kube.Key]bool
}

func newView[Fact any]() *view[Fact] {
	return &view[Fact]{facts: map[kube.Key]Fact{}, stale: errNotListed}
}

// apply takes in one event. It calls read for a changed object, and drop for each that is gone, however that came to light.
func (v *view[Fact]) apply(event kube.Event, read func(*kube.Object) Fact, drop func(kube.Key)) {
	remove := func(key kube.Key) {
		if _, ok := v.facts[key]; ok {
			delete(v.facts, key)
			drop(key)
		}
	}
	switch event.Type {
	case kube.Listing:
		v.unlisted = make(map[kube.Key]bool, len(v.facts))
		for key := range v.facts {
			v.unlisted[key] = true
		}
	case kube.Changed:
		delete(v.unlisted, event.Object.Key)
		v.facts[event.Object.Key] = read(event.Object)
	case kube.Deleted:
		remove(event.Object.Key)
	case kube.Synced:
		for key := range v.unlisted {
			remove(key)
		}
		v.unlisted, v.stale = nil, nil
	case kube.Broken:
		v.stale = event.Err
	case kube.Resumed:
		v.stale = nil
	case kube.Progress:
	}
}
