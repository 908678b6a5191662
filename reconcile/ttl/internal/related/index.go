// Package related times objects by other objects: what refers to them, for `unused`, or what has happened
// within them, for since.activity.
package related

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// Index holds the facts about other objects on which the decisions for one kind depend. It does no I/O.
// A watch keeps the daemon's current; a plan, and the live read before a DELETE, fill one from lists.
type Index struct {
	// of is the kind whose decisions depend on it.
	of     kube.Resource
	byKind map[config.RelatedKind]*kindIndex
	// uses counts the references to each target. A target without a name stands for its whole namespace.
	uses map[kinds.Target]int
	// applications are those of our own objects that are part of any.
	applications map[kube.Key][]kinds.Target
}

type kindIndex struct {
	// problem is why it is not current.
	problem error
	// links are by scope and name. An object that says nothing about our kind has none.
	links map[kube.Key]map[string]link
}

// link is what one related object says.
type link struct {
	targets []unique.Handle[kinds.Target]
	action  *action
}

func newIndex(of kube.Resource) *Index {
	return &Index{
		of: of, byKind: map[config.RelatedKind]*kindIndex{}, uses: map[kinds.Target]int{}, applications: map[kube.Key][]kinds.Target{},
	}
}

// enrol notes the applications that an object of our own kind is part of.
func (x *Index) enrol(object *kube.Object) {
	if targets := kinds.Applications(object); targets != nil && x.of.Kind == kinds.ConfigMaps.Kind {
		x.applications[object.Key] = targets
	}
}

// needsContent is false for activity, which shows in metadata.
func (x *Index) needsContent() bool { return x.of.Namespaced }

func (x *Index) open(kind config.RelatedKind) *kindIndex {
	x.byKind[kind] = &kindIndex{problem: kube.ErrStarting, links: map[kube.Key]map[string]link{}}
	return x.byKind[kind]
}

// forget drops all that the objects of a kind have said.
func (x *Index) forget(v *kindIndex) {
	for key, links := range v.links {
		for key.Name = range links {
			x.put(v, key, link{})
		}
	}
}

// Problem says why some related kinds are not known, or is nil.
func (x *Index) Problem(related []config.RelatedKind) (problem error) {
	for _, kind := range related {
		v := x.byKind[kind]
		if v == nil || errors.Is(v.problem, kube.ErrStarting) {
			problem = kube.ErrStarting
		} else if v.problem != nil {
			return v.problem
		}
	}
	return problem
}

// Complete reports whether every kind that a policy reads beside its own is known.
func (x *Index) Complete(p *policy.Policy) bool { return x.Problem(p.RelatedKinds()) == nil }

// Starting reports whether a list of a related kind is awaited.
func (x *Index) Starting(p *policy.Policy) bool {
	return slices.ContainsFunc(p.RelatedKinds(), func(kind config.RelatedKind) bool {
		return errors.Is(x.Problem([]config.RelatedKind{kind}), kube.ErrStarting)
	})
}

// admits says why a resource cannot be a related kind, or is nil.
func (x *Index) admits(resource kube.Resource) error {
	if !x.of.Namespaced && !resource.Namespaced {
		return fmt.Errorf("%s have no namespace; remove the kind from since.activity", resource)
	}
	return nil
}

// linkOf reduces a related object. It reads nothing that changes, so it needs no lock.
func (x *Index) linkOf(resource kube.Resource, object *kube.Object) (l link) {
	if !x.of.Namespaced {
		return link{action: actionOf(resource, object)}
	}
	targets, err := kinds.References(resource, object)
	if err != nil {
		targets = []kinds.Target{{Kind: x.of.Kind, Key: schedule.ScopeOf(object.Key)}}
	}
	for _, target := range targets {
		// Nearly every Pod refers to kube-root-ca.crt, which is not worth remembering.
		if target.Kind == x.of.Kind && kinds.NeverUnused(target.Kind, &kube.Object{Key: target.Key}) == "" {
			l.targets = append(l.targets, unique.Make(target))
		}
	}
	return l
}

// put replaces an object's link, and returns the keys of our kind whose facts have changed. A key that
// names no object stands for a whole namespace. The zero link forgets the object.
func (x *Index) put(v *kindIndex, key kube.Key, l link) (changed []kube.Key) {
	scope := schedule.ScopeOf(key)
	old := v.links[scope][key.Name]
	if l.targets != nil || l.action != nil {
		if v.links[scope] == nil {
			v.links[scope] = map[string]link{}
		}
		v.links[scope][key.Name] = l
	} else if delete(v.links[scope], key.Name); len(v.links[scope]) == 0 {
		delete(v.links, scope)
	}

	if none := new(action); *cmp.Or(old.action, none) != *cmp.Or(l.action, none) {
		changed = append(changed, kube.Key{Workspace: key.Workspace, Name: key.Namespace})
	}
	for _, target := range l.targets {
		if x.uses[target.Value()]++; x.uses[target.Value()] == 1 {
			changed = append(changed, target.Value().Object())
		}
	}
	for _, target := range old.targets {
		if x.uses[target.Value()]--; x.uses[target.Value()] == 0 {
			delete(x.uses, target.Value())
			changed = append(changed, target.Value().Object())
		}
	}
	return changed
}

// applicationsOf are those that keep an object in use under a rule, unless that picks its objects by a label.
func (x *Index) applicationsOf(r *policy.Rule, key kube.Key) []kinds.Target {
	if r.Selector.Requires() {
		return nil
	}
	return x.applications[key]
}

// used returns the targets by which something refers to an object, if its rule is for unused ones.
func (x *Index) used(r *policy.Rule, key kube.Key) []kinds.Target {
	if !r.Unused {
		return nil
	}
	targets := append(kinds.Targets(x.of.Kind, key), kinds.Target{Kind: x.of.Kind, Key: schedule.ScopeOf(key)})
	return slices.DeleteFunc(append(targets, x.applicationsOf(r, key)...), func(target kinds.Target) bool { return x.uses[target] == 0 })
}

// maxUsers is the most objects that a reason names.
const maxUsers = 5

// Mismatch names what uses an object, if its rule is for unused ones, or is empty. Unlike used, it may go through every link.
func (x *Index) Mismatch(r *policy.Rule, key kube.Key) string {
	targets := x.used(r, key)
	if len(targets) == 0 {
		return ""
	}
	var users []string
	refers := func(target unique.Handle[kinds.Target]) bool { return slices.Contains(targets, target.Value()) }
	for kind, v := range x.byKind {
		for user, links := range v.links {
			for user.Name = range links {
				if slices.ContainsFunc(links[user.Name].targets, refers) {
					users = append(users, kind.Kind+" "+strings.TrimPrefix(user.String(), key.Namespace+"/"))
				}
			}
		}
	}
	if slices.Sort(users); len(users) > maxUsers {
		return fmt.Sprintf("it is used by %s and %d more", strings.Join(users[:maxUsers], ", "), len(users)-maxUsers)
	}
	return "it is used by " + strings.Join(users, ", ")
}

// Scope is the namespace that holds an object's related objects.
func Scope(key kube.Key) kube.Key {
	return kube.Key{Workspace: key.Workspace, Namespace: cmp.Or(key.Namespace, key.Name)}
}
