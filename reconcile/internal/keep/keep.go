// Package keep finds the kept object that a deletion would take with it, or take something from. It only reads.
package keep

import (
	"context"
	"fmt"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// Reason is that of every hold of this package.
const Reason = "kept"

// maxDepth ends a chain of owners that goes in a circle.
const maxDepth = 8

// Holds reports whether an object holds what it would go with.
func Holds(object *kube.Object) bool { return object.Kept() && !object.Terminating }

// Owners are an object's references to its owners. Siblings share the memory.
type Owners []unique.Handle[owner]

type owner struct {
	kind schema.GroupVersionKind
	name string
	uid  types.UID
}

// OwnersOf leaves out a Namespace, since keep on one keeps only the Namespace.
func OwnersOf(object *kube.Object) (owners Owners) {
	for _, o := range object.Owners {
		if o.APIVersion != "v1" || o.Kind != kube.Namespaces.Kind {
			owners = append(owners, unique.Make(owner{schema.FromAPIVersionAndKind(o.APIVersion, o.Kind), o.Name, o.UID}))
		}
	}
	return owners
}

func (o owner) is(r kube.Resource) bool { return o.kind.Group == r.Group && o.kind.Kind == r.Kind }

// Family keeps an object for as long as one that it belongs to, or owns, is kept or may be. Most kinds need no check for that.
func (f *Finder) Family(o deletion.Object, owners Owners) []deletion.Check {
	var dependents []kube.Resource
	// A virtual workspace serves no workloads, and Contents sees all that is in a Namespace.
	if o.Propagation != metav1.DeletePropagationOrphan && !f.cluster.Client.Virtual() && !kinds.IsNamespaces(o.Resource) {
		dependents = kinds.Dependents(o.Resource.Group, o.Resource.Name)
	}
	// Data is worth a live read, which also sees the annotation, and a second one after its record has been stored.
	data := kinds.HoldsData(o.Resource.Group, o.Resource.Name)
	if len(owners)+len(dependents) == 0 {
		return nil
	}
	return []deletion.Check{check(o, data, func(ctx context.Context) error {
		if err := f.above(ctx, o.Key, owners, maxDepth); err != nil {
			return err
		}
		return f.below(ctx, o, dependents, data)
	})}
}

// check makes a Check of a search that returns a Hold for what it finds, and any other error if it cannot tell.
func check(o deletion.Object, lapses bool, find func(context.Context) error) deletion.Check {
	return deletion.Check{Lapses: lapses, Run: func(ctx context.Context) *deletion.Hold {
		err := find(ctx)
		if hold := deletion.HoldIn(err); hold != nil || err == nil {
			return hold
		}
		return deletion.Faultf(Reason, "cannot tell whether a kept object holds this %s, so it stays: %w", o.Resource.Kind, kube.WithHint(err))
	}}
}

func marked(relation, kind, name string) *deletion.Hold {
	return deletion.Holdf(Reason, "it %s %s %s, which is marked %s", relation, kind, name, kube.KeepKey)
}

// above looks for a kept object among some owners, and among theirs.
func (f *Finder) above(ctx context.Context, child kube.Key, owners Owners, depth int) error {
	for _, handle := range owners {
		o := handle.Value()
		found, err := f.owner(ctx, child, o)
		if err == nil && found.kept {
			return marked("belongs to", o.kind.Kind, o.name)
		}
		if err == nil && depth > 0 {
			err = f.above(ctx, child, found.owners, depth-1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// below looks for a kept object of some kinds that would go with another.
func (f *Finder) below(ctx context.Context, o deletion.Object, dependents []kube.Resource, live bool) error {
	for _, kind := range dependents {
		all, err := f.kept(ctx, kind, o.Key.Namespace, live)
		if err != nil {
			return err
		}
		for _, one := range all {
			if owned, err := f.leadsTo(ctx, o.UID, one, dependents, maxDepth); err != nil {
				return fmt.Errorf("cannot follow the owners of a kept %s: %w", kind.Kind, err)
			} else if owned {
				return marked("owns", kind.Kind, one.key.Name)
			}
		}
	}
	return nil
}

// leadsTo reports whether an object belongs to the one with a UID, directly or through objects of some kinds.
func (f *Finder) leadsTo(ctx context.Context, uid types.UID, from facts, through []kube.Resource, depth int) (bool, error) {
	for _, handle := range from.owners {
		o := handle.Value()
		if o.uid == uid {
			return true, nil
		}
		if depth == 0 || !slices.ContainsFunc(through, o.is) {
			continue
		}
		next, err := f.owner(ctx, from.key, o)
		if err != nil {
			return false, err
		}
		if owned, err := f.leadsTo(ctx, uid, next, through, depth-1); owned || err != nil {
			return owned, err
		}
	}
	return false, nil
}
