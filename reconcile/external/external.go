// Package external keeps an outside system in step with Kubernetes: when an
// owner is gone, so is its data.
//
// A [Provider] lists and deletes the data, a [Cluster] answers for the owners,
// and a [Runner] decides. The Runner deletes an item only when all of this holds:
//
//   - the provider's root is tied to this cluster (see [Marker]);
//   - the owner has been absent for the whole grace period;
//   - a live read says that no object of the owner's name exists;
//   - the [Brake] has not tripped.
//
// Any error keeps the data.
package external

import "context"

// Owner names the Kubernetes object that an item belongs to.
type Owner struct {
	// Namespace is empty for a cluster-scoped kind.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// UID is optional on an item. With it, an object of the same name and
	// another UID holds the item, and the item is reported.
	UID string `json:"uid,omitempty"`
}

// String returns namespace/name, or the name alone.
func (o Owner) String() string {
	if o.Namespace == "" {
		return o.Name
	}
	return o.Namespace + "/" + o.Name
}

// Item is one piece of outside data. An owner may have several.
type Item struct {
	// ID is unique within its provider. An ID that is empty, is only slashes,
	// or has "." or ".." as a path element is refused.
	ID    string `json:"id"`
	Owner Owner  `json:"owner"`
}

// Provider is an outside system. Its methods are called concurrently, though
// never Delete or Ensure twice at once for one owner. They must bound their own time.
type Provider interface {
	// List calls found for every item. It returns an error unless it saw them all.
	List(ctx context.Context, found func(Item)) error
	// Delete removes an item. An item that is already gone is a success.
	// It should stop when ctx ends, which it does if the owner comes back.
	Delete(ctx context.Context, item Item) error
}

// Ensurer is a Provider that also creates data.
type Ensurer interface {
	// Ensure is called for each live owner, again after a failure, and again
	// whenever a round finds the owner without an item. It must be idempotent.
	Ensure(ctx context.Context, owner Owner) error
}

// Finder is a Provider that can look up one owner's items. It spares the
// Runner a List after a watched deletion. It also has the last word on whether
// a listed orphan exists, so it must return items exactly as List gives them.
type Finder interface {
	Find(ctx context.Context, owner Owner) ([]Item, error)
}

// Marker is a Provider that stores a small document beside its items. The
// document ties the root to one cluster, and carries a halt across restarts.
// Without a Marker the Runner keeps it in memory, so every new Runner has to
// adopt the root anew.
type Marker interface {
	// ReadMarker returns nil, and no error, when there is no marker.
	ReadMarker(ctx context.Context) ([]byte, error)
	WriteMarker(ctx context.Context, marker []byte) error
	// MarkerLocation tells a person where the marker is.
	MarkerLocation() string
}

// Cluster answers for the owners, all of one kind. It must ask the API
// server, never a cache.
type Cluster interface {
	// Identity tells this cluster from every other, as the UID of kube-system does.
	Identity(ctx context.Context) (string, error)
	// List calls found for every owner. It returns an error unless it saw them all.
	List(ctx context.Context, found func(Owner)) error
	// Get reads one owner. It reports false only when the server says that this
	// very object is not found; a 404 for the whole kind is an error.
	Get(ctx context.Context, namespace, name string) (owner Owner, exists bool, err error)
}
