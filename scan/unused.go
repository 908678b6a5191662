package scan

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	resource     kube.Resource
	candidates   []object
	storage      map[kube.Key]resource.Quantity
	applications map[kube.Key][]kinds.Target
	mentions     *kinds.Mentions
}

func (s *scanner) newUnused(r kube.Resource) *unused {
	f := &unused{scanner: s, resource: r, storage: map[kube.Key]resource.Quantity{}, applications: map[kube.Key][]kinds.Target{}}
	s.unused = append(s.unused, f)
	return f
}

func (f *unused) observe(o *kube.Object) {
	if !f.deletable(o) || kinds.NeverUnused(f.resource.Kind, o) != "" || kinds.Declared(f.resource.Kind, o) != "" {
		return
	}
	f.candidates = append(f.candidates, slim(o))
	if targets := kinds.Applications(o); targets != nil && f.resource.Kind == kinds.ConfigMaps.Kind {
		f.applications[o.Key] = targets
	}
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
	return all, s.unsearched
}

// dropReferenced leaves the candidates that no known field refers to, and returns their keys.
func (f *unused) dropReferenced() (keys []kube.Key) {
	referrers, missing := f.referrers(f.resource)
	f.candidates = slices.DeleteFunc(f.candidates, func(candidate object) bool {
		targets := append(kinds.Targets(f.resource.Kind, candidate.Key), f.applications[candidate.Key]...)
		return missing != "" || slices.ContainsFunc(targets, func(target kinds.Target) bool {
			return slices.ContainsFunc(referrers, func(u *uses) bool { return u.targets[target] })
		})
	})
	for _, candidate := range f.candidates {
		keys = append(keys, candidate.Key)
	}
	return keys
}

// searchNames reads the cluster a second time for the names of what looks unused, as a rule does before a DELETE.
// It passes over the kinds that the user may not list, which the report names.
func (s *scanner) searchNames(ctx context.Context, stale []string) {
	wanted := false
	for _, f := range s.unused {
		keys := f.dropReferenced()
		f.mentions, wanted = kinds.NewMentions(f.resource, keys), wanted || keys != nil
	}
	if !wanted {
		return
	}
	if i := slices.IndexFunc(stale, kinds.SearchedWhole); i >= 0 {
		s.unsearched = "kinds of " + stale[i]
		return
	}
	for _, k := range s.kinds {
		searched, content := kinds.Searched(k.Resource)
		switch {
		case !searched || apierrors.IsForbidden(k.err) || k.complete && k.objects == 0:
		case !k.complete && k.is(kinds.ConfigMaps): // The report shows these figures as partial.
		case !k.complete || s.search(ctx, k, content) != nil:
			s.unsearched = k.String()
			return
		}
	}
}

func (s *scanner) search(ctx context.Context, k *kind, content bool) error {
	visit := func(o *kube.Object) (err error) {
		for _, f := range s.unused {
			err = cmp.Or(err, f.mentions.Read(k.Resource, o))
		}
		return err
	}
	for from := ""; ; {
		page, err := s.page(ctx, k, kube.Query{Content: content, PageSize: k.pageSize()}, from, visit)
		if from = page.Continue; err != nil || from == "" {
			return err
		}
	}
}

func (f *unused) finish() *Finding {
	finding := &Finding{
		ID: "unused-configmaps", Title: "Unused ConfigMaps", Due: &Amount{},
		Rule:    []string{"apiVersion: v1", "kind: " + f.resource.Kind, "unused: true", "after: 30d"},
		Caution: "A program may read one by a name that is only in its code, which cannot be seen. Narrow the rule with a selector.",
	}
	if f.resource.Kind == kinds.Claims.Kind {
		finding.ID, finding.Title = "unused-claims", "Unused claims"
		finding.Caution = "Deleting a claim usually deletes its data."
	}
	for _, candidate := range f.candidates {
		if f.unsearched != "" || f.mentions.Place(candidate.Key) != "" {
			continue
		}
		finding.add(candidate)
		if size, known := f.storage[candidate.Key]; known {
			finding.addStorage(size)
		}
	}
	return finding
}
