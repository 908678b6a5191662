// Package keep finds the kept object that a deletion would take with it, or take something from. It only reads.
package keep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// reason is that of every hold of this package.
	reason = "kept"
	// maxDepth ends a chain of owners that goes in a circle.
	maxDepth = 8
)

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

// search is for what holds one object. Its methods return a Hold for what they find, and any other error if they cannot tell.
type search struct {
	*Finder
	deletion.Object
	protected config.Globs
	byKeep    bool
}

// Checks keep an object for as long as one that it belongs to, owns, contains or defines is kept, or may be. Most kinds need none.
// Without byKeep, all that is left is that a CRD stays for its objects in protected namespaces.
func (f *Finder) Checks(o deletion.Object, owners Owners, protected config.Globs, byKeep bool) []deletion.Check {
	var dependents []kube.Resource
	if !byKeep {
		owners = nil
	} else if o.Propagation != metav1.DeletePropagationOrphan && !f.cluster.Client.Virtual() && !kinds.IsNamespaces(o.Resource) {
		// A virtual workspace serves no workloads, and a Namespace is searched whole.
		dependents = kinds.Dependents(o.Resource.Group, o.Resource.Name)
		dependents = slices.DeleteFunc(dependents, func(kind kube.Resource) bool { return o.Resource.Namespaced && !kind.Namespaced })
	}
	if len(owners)+len(dependents) == 0 && !kinds.IsCRDs(o.Resource) && (!byKeep || !kinds.IsNamespaces(o.Resource)) {
		return nil
	}
	// Data is worth a live read, which also sees the annotation, and a second one after its record has been stored.
	s, data := search{f, o, protected, byKeep}, kinds.HoldsData(o.Resource.Group, o.Resource.Name)
	return []deletion.Check{{Lapses: data, Run: func(ctx context.Context) *deletion.Hold {
		err := s.above(ctx, owners)
		if err == nil {
			err = s.within(ctx, o.Resource, o.Key)
		}
		if err == nil {
			err = s.below(ctx, dependents, data)
		}
		if hold := deletion.HoldIn(err); hold != nil || err == nil {
			return hold
		}
		return deletion.Faultf(reason, "cannot tell whether a kept object holds this %s, so it stays: %w", o.Resource.Kind, kube.WithHint(err))
	}}}
}

func marked(relation, kind, name string) *deletion.Hold {
	return deletion.Holdf(reason, "it %s %s %s, which is marked %s", relation, kind, name, kube.KeepKey)
}

// climb visits the owners of an object, and theirs, until it gets an error. The visitor returns the facts to go on from.
func climb(from facts, depth int, visit func(child kube.Key, o owner) (facts, error)) error {
	for _, handle := range from.owners {
		next, err := visit(from.key, handle.Value())
		if err == nil && depth > 0 {
			err = climb(next, depth-1, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// above looks among the object's owners, and among theirs.
func (s search) above(ctx context.Context, owners Owners) error {
	return climb(facts{key: s.Key, owners: owners}, maxDepth, func(child kube.Key, o owner) (facts, error) {
		found, err := s.owner(ctx, child, o)
		if found.kept {
			err = marked("belongs to", o.kind.Kind, o.name)
		}
		return found, err
	})
}

// below looks among the objects of some kinds that it owns, directly or through those kinds.
// A Namespace or a CRD may also belong to it through another kind of its API group.
func (s search) below(ctx context.Context, dependents []kube.Resource, live bool) error {
	for _, kind := range dependents {
		all, err := s.relevant(ctx, kind, s.Key.Namespace, live)
		for i := 0; err == nil && i < len(all); i++ {
			err = climb(all[i], maxDepth, func(child kube.Key, o owner) (facts, error) {
				switch {
				case o.uid == s.UID:
					return facts{}, s.takes(ctx, kind, all[i])
				case slices.ContainsFunc(dependents, o.is) || !kind.Namespaced && o.kind.Group == s.Resource.Group && !o.is(s.Resource):
					return s.owner(ctx, child, o)
				}
				return facts{}, nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takes judges a dependent that is kept, or a Namespace or a CRD.
func (s search) takes(ctx context.Context, kind kube.Resource, one facts) error {
	switch {
	case one.kept:
		return marked("owns", kind.Kind, one.key.Name)
	case kinds.IsNamespaces(kind) && s.protected.Match(one.key.Name):
		return deletion.Holdf(reason, "it owns Namespace %s, which is protected", one.key.Name)
	}
	err := s.within(ctx, kind, one.key)
	if hold := deletion.HoldIn(err); hold != nil {
		return deletion.Holdf(reason, "it owns %s %s, and %s", kind.Kind, one.key.Name, hold.Message)
	} else if err != nil {
		return fmt.Errorf("it owns a %s, so its rule needs `list` on every kind, or `keepHolds: false`: %w", kind.Kind, err)
	}
	return nil
}

// within looks among the contents of a Namespace, or the objects of a CRD.
func (s search) within(ctx context.Context, kind kube.Resource, key kube.Key) error {
	if kinds.IsCRDs(kind) {
		return s.instances(ctx, key)
	}
	if !kinds.IsNamespaces(kind) {
		return nil
	}
	find := func(kind kube.Resource) error {
		_, err := s.cluster.Client.List(ctx, kind, kube.Query{Workspace: key.Workspace, Namespace: key.Name}, func(object *kube.Object) error {
			if Holds(object) {
				s.keptKinds.Store(kind, true)
				return marked("contains", kind.Kind, object.Name)
			}
			return nil
		})
		return err
	}
	for kind := range s.keptKinds.Range {
		if hold := deletion.HoldIn(find(kind.(kube.Resource))); hold != nil {
			return hold
		}
	}
	contents, unknown := s.cluster.Discovery.NamespaceContents(ctx)
	for _, kind := range contents {
		if err := cmp.Or(find(kind), unknown); err != nil {
			return err
		}
	}
	return unknown
}

// instances goes by the name of a CRD, which is that of its resource.
func (s search) instances(ctx context.Context, crd kube.Key) error {
	catalog, err := s.cluster.Discovery.Catalog(ctx)
	i := slices.IndexFunc(catalog.Served, func(served kube.Served) bool { return served.String() == crd.Name })
	if i < 0 {
		return cmp.Or(err, deletion.Holdf(reason, "it serves no version, so its objects cannot be read").Err())
	}
	kind := catalog.Served[i].Resource
	_, err = s.cluster.Client.List(ctx, kind, kube.Query{Workspace: crd.Workspace}, func(object *kube.Object) error {
		switch {
		case s.protected.Match(object.Namespace):
			return deletion.Holdf(reason, "it defines %s %s, which is in a protected namespace", kind.Kind, object.Key)
		case s.byKeep && Holds(object):
			return marked("defines", kind.Kind, object.String())
		}
		return nil
	})
	return err
}
