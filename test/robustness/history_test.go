package robustness

import (
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tidemark/tidemark/test/rig"
)

// history is what happened, as seen from outside the daemon.
type history struct {
	// changes are in the API server's order within each kind.
	changes []change
	// ownDeletions are the objects that the workload itself tried to delete.
	ownDeletions map[types.UID]bool
	skews        []skew
	items        map[string]item
	// admitted and refused count the workload's attempts to grow under a quota.
	admitted, refused int
}

// change is one watch event. It happened at or before seen.
type change struct {
	object  *rig.Object
	deleted bool
	seen    time.Time
}

// skew is a period in which the API server's clock seemed to lag, and the daemon had noticed.
type skew struct {
	from, until time.Time
	lag         time.Duration
}

// item is a directory and what became of its owner. Zero times have not come yet.
type item struct {
	// absences hold, each with some to spare, the periods without an owner.
	absences []absence
	// missed is when the directory was first found gone.
	missed time.Time
}

type absence struct{ from, until time.Time }

// recorder collects a history from many goroutines.
type recorder struct {
	mu      sync.Mutex
	history history
}

func newRecorder() *recorder {
	return &recorder{history: history{ownDeletions: map[types.UID]bool{}, items: map[string]item{}}}
}

func (r *recorder) record(edit func(*history)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.history)
}

func (r *recorder) recordItem(name string, edit func(*item)) {
	r.record(func(h *history) {
		it := h.items[name]
		it.absences = slices.Clone(it.absences)
		edit(&it)
		h.items[name] = it
	})
}

func (r *recorder) snapshot() history {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history
	h.ownDeletions, h.items = maps.Clone(h.ownDeletions), maps.Clone(h.items)
	return h
}

// follow records every change to a kind from now until t ends.
func (r *recorder) follow(t rig.T, c *rig.Cluster, apiVersion, kind string) {
	client := c.Resource(apiVersion, kind)
	list, err := client.List(t.Context(), metav1.ListOptions{Limit: 1})
	rig.Must(t, err)

	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		for version := list.GetResourceVersion(); t.Context().Err() == nil; {
			events, err := client.Watch(t.Context(), metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
			if err != nil {
				pause(t.Context(), 100*time.Millisecond)
				continue
			}
			for event := range events.ResultChan() {
				object, ok := event.Object.(*rig.Object)
				if !ok || event.Type == watch.Error {
					if t.Context().Err() == nil {
						t.Errorf("the history of %s has a gap: %v", kind, event.Object)
					}
					events.Stop()
					return
				}
				version = object.GetResourceVersion()
				if event.Type != watch.Bookmark {
					object.SetManagedFields(nil)
					next := change{object: object, deleted: event.Type == watch.Deleted, seen: time.Now()}
					r.record(func(h *history) { h.changes = append(h.changes, next) })
				}
			}
		}
	})
}

// stored returns the objects that exist at the end of the history.
func (h history) stored() []*rig.Object {
	objects := map[types.UID]*rig.Object{}
	for _, c := range h.changes {
		objects[c.object.GetUID()] = c.object
		if c.deleted {
			delete(objects, c.object.GetUID())
		}
	}
	return slices.Collect(maps.Values(objects))
}

// expiries returns the deletions that the daemon made.
func (h history) expiries() []change {
	return slices.DeleteFunc(slices.Clone(h.changes), func(c change) bool { return !c.deleted || h.ownDeletions[c.object.GetUID()] })
}
