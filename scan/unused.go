package scan

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// uses are the claims and ConfigMaps that the objects of one kind refer to.
type uses struct {
	targets map[kinds.Target]bool
	// unreadable is true if an object may refer to anything.
	unreadable bool
}

func (u *uses) observe(r kube.Resource, o *kube.Object) {
	targets, err := kinds.References(r, o)
	u.unreadable = u.unreadable || err != nil
	for _, target := range targets {
		if target.Kind != kinds.Secrets.Kind {
			u.targets[target] = true
		}
	}
}

// unused finds the claims or ConfigMaps that nothing refers to. Secrets are left alone: too much
// that cannot be seen refers to them.
type unused struct {
	*scanner
	resource   kube.Resource
	candidates []object
	storage    map[kube.Key]resource.Quantity
}

func (s *scanner) newUnused(r kube.Resource) *unused {
	return &unused{scanner: s, resource: r, storage: map[kube.Key]resource.Quantity{}}
}

func (f *unused) observe(o *kube.Object) {
	if !f.deletable(o) || kinds.NeverUnused(f.resource.Kind, o) != "" {
		return
	}
	f.candidates = append(f.candidates, slim(o))
	var claim struct {
		Spec struct {
			Resources struct {
				Requests struct {
					Storage resource.Quantity `json:"storage"`
				} `json:"requests"`
			} `json:"resources"`
		} `json:"spec"`
	}
	if f.resource.Kind == kinds.Claims.Kind && o.Decode(&claim) == nil {
		f.storage[o.Key] = claim.Spec.Resources.Requests.Storage
	}
}

// referrers returns what each kind refers to, and the first kind that could not be read whole.
func (s *scanner) referrers(of kube.Resource) (all []*uses, missing string) {
	for _, r := range kinds.Referrers(of.Kind) {
		k := s.kind(r)
		if k == nil || !k.complete || k.uses.unreadable {
			return nil, r.String()
		}
		all = append(all, k.uses)
	}
	return all, ""
}

func (f *unused) finish() *Finding {
	finding := &Finding{
		ID: "unused-configmaps", Title: "Unused ConfigMaps", Due: &Amount{},
		Rule:    []string{"apiVersion: v1", "kind: " + f.resource.Kind, "unused: true", "after: 30d"},
		Caution: "A program or a custom resource may read one by name or label, which cannot be seen. Narrow the rule with a selector.",
	}
	if f.resource.Kind == kinds.Claims.Kind {
		finding.ID, finding.Title = "unused-claims", "Unused claims"
		finding.Caution = "Deleting a claim usually deletes its data. A custom resource, such as a stopped database, may still need it."
	}
	referrers, missing := f.referrers(f.resource)
	if missing != "" {
		return finding
	}
	for _, candidate := range f.candidates {
		if slices.ContainsFunc(kinds.Targets(f.resource.Kind, candidate.Key), func(target kinds.Target) bool {
			return slices.ContainsFunc(referrers, func(u *uses) bool { return u.targets[target] })
		}) {
			continue
		}
		finding.add(candidate)
		if size, known := f.storage[candidate.Key]; known {
			finding.addStorage(size)
		}
	}
	return finding
}
