package informer

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/kube"
)

type EventType int

// A subscriber first gets Listing, a Changed for each object, and Synced; then what the watch brings.
// Listing can come again at any time, also before Synced. Broken can come at any time, also first.
const (
	// Listing starts a full list. The view is incomplete until Synced.
	Listing EventType = iota
	// Changed carries an object that was listed, created or updated. Its UID may be a new one.
	Changed
	// Deleted carries the last metadata of an object that is gone.
	Deleted
	// Missed carries an object whose deletion the subscriber's list covers. The list may never have shown it.
	Missed
	// Synced ends a list: whatever was not Changed since Listing is gone.
	Synced
	// Progress says that the view is current up to a resourceVersion.
	Progress
	// Broken says that the view is stale until the next Resumed or Synced.
	Broken
	// Resumed says that the watch goes on from where it broke. What it missed is still to come.
	Resumed

	// RereadStarted begins the answer to Subscription.Reread. The watch goes on meanwhile.
	RereadStarted
	// Reread carries an object that the watch has not brought since RereadStarted. It may be ahead of the watch.
	Reread
	// RereadEnded says that whatever was neither Reread nor Changed is gone. With an error it says nothing
	// of the kind, and the reread starts again.
	RereadEnded
)

type Event struct {
	Type     EventType
	Resource kube.Resource
	// Object is set for Changed, Deleted, Missed and Reread.
	Object *kube.Object
	// ResourceVersion is what the view has reached with this event. It is empty if the event does not move the view on.
	ResourceVersion string
	// Scope is set for RereadStarted and RereadEnded.
	Scope Scope
	// Err is set for Broken, and may be for RereadEnded.
	Err error
}

// Scope is a set of namespaces, by name. The zero value has none. Its methods never change it.
type Scope struct {
	all   bool
	names sets.Set[string]
}

// Everywhere has every namespace, and the objects that are in none.
var Everywhere = Scope{all: true}

func In(namespaces ...string) Scope { return Scope{names: sets.New(namespaces...)} }

func (s Scope) Has(namespace string) bool { return s.all || s.names.Has(namespace) }

func (s Scope) Empty() bool { return !s.all && len(s.names) == 0 }

func (s Scope) All() bool { return s.all }

// With returns the namespaces that are in either scope.
func (s Scope) With(other Scope) Scope {
	if s.all || other.all {
		return Everywhere
	}
	return Scope{names: s.names.Union(other.names)}
}

// Without returns the namespaces that other lacks. Everywhere stays whole unless other is Everywhere too.
func (s Scope) Without(other Scope) Scope {
	if other.all {
		return Scope{}
	}
	return Scope{s.all, s.names.Difference(other.names)}
}
