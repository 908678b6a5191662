package keep

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

// Contents keeps a Namespace for as long as an object in it is kept, or may be.
// It lapses, since storing a Namespace takes a while, in which someone may keep an object in it.
func (f *Finder) Contents(namespace deletion.Object) deletion.Check {
	find := func(ctx context.Context, kind kube.Resource) error {
		query := kube.Query{Workspace: namespace.Key.Workspace, Namespace: namespace.Key.Name}
		_, err := f.cluster.Client.List(ctx, kind, query, func(object *kube.Object) error {
			if Holds(object) {
				f.keptKinds.Store(kind, true)
				return marked("contains", kind.Kind, object.Name)
			}
			return nil
		})
		return err
	}
	return check(namespace, true, func(ctx context.Context) error {
		for kind := range f.keptKinds.Range {
			if hold := deletion.HoldIn(find(ctx, kind.(kube.Resource))); hold != nil {
				return hold
			}
		}
		contents, unknown := f.cluster.Discovery.NamespaceContents(ctx)
		for _, kind := range contents {
			if err := cmp.Or(find(ctx, kind), unknown); err != nil {
				return err
			}
		}
		return unknown
	})
}

// definition is what Instances needs of a CRD.
type definition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Plural string `json:"plural"`
			Kind   string `json:"kind"`
		} `json:"names"`
		Versions []version `json:"versions"`
	} `json:"spec"`
}

type version struct {
	Name   string `json:"name"`
	Served bool   `json:"served"`
}

// Instances keeps a CRD for as long as an object of its kind is in a protected namespace or, with byKeep, is kept.
func (f *Finder) Instances(crd deletion.Object, protected func(namespace string) bool, byKeep bool) deletion.Check {
	return check(crd, true, func(ctx context.Context) error {
		var d definition
		object, err := f.cluster.Client.Get(ctx, crd.Resource, crd.Key)
		if err == nil {
			err = object.Decode(&d)
		}
		if err != nil {
			return err
		}
		served := slices.IndexFunc(d.Spec.Versions, func(v version) bool { return v.Served })
		if served < 0 {
			return deletion.Holdf(Reason, "it serves no version, so its objects cannot be read")
		}
		kind := kube.Resource{
			Group: d.Spec.Group, Version: d.Spec.Versions[served].Name, Name: d.Spec.Names.Plural, Kind: d.Spec.Names.Kind,
			Namespaced: d.Spec.Scope == "Namespaced",
		}
		_, err = f.cluster.Client.List(ctx, kind, kube.Query{Workspace: crd.Key.Workspace}, func(object *kube.Object) error {
			switch {
			case protected(object.Namespace):
				return deletion.Holdf(Reason, "it defines %s %s, which is in a protected namespace", kind.Kind, object.Key)
			case byKeep && Holds(object):
				return marked("defines", kind.Kind, object.String())
			}
			return nil
		})
		return err
	})
}
