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

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
)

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
func (o Owner) String() string { return strings.TrimPrefix(o.Namespace+"/"+o.Name, "/") }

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

// Options configure a Runner.
type Options struct {
	// Grace is how long an owner must be absent before its items go. It must be positive.
	Grace time.Duration
	// Every is the pause between rounds. With 0 there are none, and only
	// deletions passed to [Runner.OwnerDeleted] are followed.
	Every time.Duration
	// StartupDelay comes before the first round.
	StartupDelay time.Duration
	// Brake is 50 percent and 10 items when nil.
	Brake *Brake
	// Final, if set, says whether a deleted item would be gone for good. The brake then trips at the first
	// item whose owner's deletion was not watched.
	Final func(context.Context) bool
	// DryRun logs what would be deleted, and never calls Delete, Ensure or WriteMarker.
	DryRun bool
	// Ignore, if set, picks owners whose items are neither counted, ensured nor deleted.
	Ignore func(Owner) bool
	// Gate, if set, wraps each deletion. It may wait before it calls remove, as
	// a rate limit does, or return an error in its place.
	Gate func(ctx context.Context, item Item, remove func(context.Context) error) error
	// Paused, if set, is asked before each deletion, and again each second while it is true.
	// No deletion starts meanwhile; all other work goes on, and a single pass fails.
	Paused func() bool
	// ForceHint tells a person how to have [Runner.Force] called. It goes into
	// the explanation of a halt.
	ForceHint string
	// Log is slog.Default() when nil.
	Log *slog.Logger
}

// Brake halts a Runner when so many items look ownerless that the likelier
// cause is a wrong cluster, a wrong kind or a restore under way. It trips when
// both limits are exceeded. Owners whose deletion was watched do not count.
type Brake struct {
	// Percent is a share of the items that are not held, from 0 to 100. 100 never trips.
	Percent int
	// Items is a number of items.
	Items int
}

func (o Options) withDefaults() (Options, error) {
	if o.Grace <= 0 {
		return o, errors.New("the grace period must be positive: it is what protects an owner that is being replaced")
	}
	if o.Every < 0 || o.StartupDelay < 0 {
		return o, errors.New("the time between rounds and the startup delay must not be negative")
	}
	o.Brake = new(*cmp.Or(o.Brake, &Brake{Percent: 50, Items: 10}))
	if b := o.Brake; b.Percent < 0 || b.Percent > 100 || b.Items < 0 {
		return o, fmt.Errorf("a brake needs a percentage from 0 to 100 and a count from 0, not %d%% and %d", b.Percent, b.Items)
	}
	o.Log = cmp.Or(o.Log, slog.Default())
	o.ForceHint = cmp.Or(o.ForceHint, "force one pass")
	if o.Ignore == nil {
		o.Ignore = func(Owner) bool { return false }
	}
	if o.Paused == nil || o.DryRun {
		o.Paused = func() bool { return false }
	}
	if o.Gate == nil {
		o.Gate = func(ctx context.Context, _ Item, remove func(context.Context) error) error { return remove(ctx) }
	}
	return o, nil
}
