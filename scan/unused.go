package scan

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// unused is the claims or the ConfigMaps that nothing may refer to. Secrets are left alone: too much that cannot be seen refers to them.
type unused struct {
	kube.Resource
	candidates []candidate
	mentions   *kinds.Mentions
}

type candidate struct {
	object
	// applications are those that a ConfigMap is part of.
	applications []kinds.Target
	// storage is a claim's request. From 1.37 on, Kubernetes records since when no Pod has used it.
	storage   *resource.Quantity
	idleSince time.Time
}

func newCandidate(r kube.Resource, o *kube.Object, slim object) candidate {
	c := candidate{object: slim}
	var claim corev1.PersistentVolumeClaim
	if r.Kind == kinds.ConfigMaps.Kind {
		c.applications = kinds.Applications(o)
	} else if o.Decode(&claim) == nil {
		c.storage = new(claim.Spec.Resources.Requests[corev1.ResourceStorage])
	}
	for _, condition := range claim.Status.Conditions {
		if condition.Type == corev1.PersistentVolumeClaimUnused && condition.Status == corev1.ConditionTrue {
			c.idleSince = condition.LastTransitionTime.Time
		}
	}
	return c
}

func (s *scanner) unusedObjects(r kube.Resource) finder {
	u := &unused{Resource: r}
	s.unused = append(s.unused, u)
	f := &Finding{
		ID: "unused-claims", Title: "Unused claims",
		Caution: "Deleting a claim usually deletes its data, so the rule waits for your approval. Its volume is then retained for 4 days.",
	}
	if r.Kind == kinds.ConfigMaps.Kind {
		f = &Finding{
			ID: "unused-configmaps", Title: "Unused ConfigMaps", dryRun: true,
			Caution: "A program may read one by a name that is only in its code. Narrow the rule with a selector before you remove dryRun.",
		}
	}
	f.Due, f.Rule = &Amount{}, []string{"apiVersion: v1", "kind: " + r.Kind, "unused: true", "after: 30d", "notifyBefore: 7d"}
	observe := func(o *kube.Object, slim object) {
		if s.deletable(o) && kinds.NeverUnused(r.Kind, o) == "" && kinds.Declared(r.Kind, o) == "" {
			u.candidates = append(u.candidates, newCandidate(r, o, slim))
		}
	}
	return finder{f, observe, func() {
		for _, c := range u.candidates {
			if s.unsearched != "" || u.mentions.Place(c.Key) != "" {
				continue
			}
			f.add(c.object)
			if c.storage != nil {
				f.addStorage(c.storage)
			}
			if !c.idleSince.IsZero() {
				f.UnusedFor = cmp.Or(f.UnusedFor, &Ages{})
				f.UnusedFor.add(s.now.Sub(c.idleSince))
			}
		}
	}}
}

// unread returns the first kind that could refer to objects of a resource, and was not read whole.
func (s *scanner) unread(of kube.Resource) string {
	for _, r := range kinds.Referrers(of.Kind) {
		if k := s.byName[r.String()]; k == nil || !k.complete || k.unreadable {
			return r.String()
		}
	}
	return s.unsearched
}

// dropReferenced leaves the candidates that no known field refers to and no record declares, and returns their keys.
func (s *scanner) dropReferenced(ctx context.Context, u *unused, records *kinds.Records) (keys []kube.Key) {
	if s.unread(u.Resource) != "" {
		u.candidates = nil
	}
	for _, k := range s.kinds {
		u.candidates = slices.DeleteFunc(u.candidates, func(c candidate) bool {
			refers := func(target kinds.Target) bool { return k.refersTo[target] }
			return k.refersTo != nil && slices.ContainsFunc(append(kinds.Targets(u.Kind, c.Key), c.applications...), refers)
		})
	}
	u.candidates = slices.DeleteFunc(u.candidates, func(c candidate) bool { return records.Declare(ctx, c.applications) != "" })
	for _, c := range u.candidates {
		keys = append(keys, c.Key)
	}
	return keys
}

func (s *scanner) chooseNames(ctx context.Context, catalog kube.Catalog) {
	records := kinds.Records{Client: s.client, Catalog: catalog}
	for _, u := range s.unused {
		keys := s.dropReferenced(ctx, u, &records)
		u.mentions, s.wanted = kinds.NewMentions(u.Resource, keys), s.wanted || keys != nil
	}
}

func (s *scanner) search(k *kind, o *kube.Object) (err error) {
	s.searching.Lock()
	defer s.searching.Unlock()
	for i := 0; s.wanted && i < len(s.unused); i++ {
		err = cmp.Or(err, s.unused[i].mentions.Read(k.Resource, o))
	}
	return err
}

// searchNames reads the other kinds a second time, for the names of what looks unused, as a rule does before a DELETE.
// It passes over the kinds that the user may not list, which the report names.
func (s *scanner) searchNames(ctx context.Context, stale []string) {
	if i := slices.IndexFunc(stale, kinds.SearchedWhole); s.wanted && i >= 0 {
		s.unsearched = "kinds of " + stale[i]
	}
	for _, k := range s.kinds {
		switch searched, content := kinds.Searched(k.Resource); {
		case !s.wanted || s.unsearched != "":
			return
		case !searched || apierrors.IsForbidden(k.err) || k.complete && (k.objects == 0 || k.late()):
		case !k.complete && k.is(kinds.ConfigMaps): // The report shows these figures as partial.
		case !k.complete || s.list(ctx, k, content, math.MaxInt, func(o *kube.Object) error { return s.search(k, o) }) != nil:
			s.unsearched = k.String()
		}
	}
}
