package related

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const (
	// reasonUsed is that of every hold that a search sets.
	reasonUsed = "used"
	// maxScopes is the most namespaces that are listed one by one. For more, one list of the whole cluster is cheaper.
	maxScopes = 4
)

// search is one reading of all that may refer to some objects, or name them. It lists each kind once in each scope.
type search struct {
	*Index
	cluster  *cluster.Cluster
	mentions *kinds.Mentions
	// problem is the first thing that could not be read.
	problem error
}

// searchFor reads on after a refusal, since what it can read may still show a use.
func searchFor(ctx context.Context, c *cluster.Cluster, of kube.Resource, keys []kube.Key) *search {
	s := &search{Index: newIndex(of), cluster: c, mentions: kinds.NewMentions(of, keys)}
	resources, scopes := s.resources(ctx), scopesOf(keys)
	for _, resource := range resources {
		var v *kindIndex
		if slices.Contains(kinds.Referrers(of.Kind), resource) {
			v = s.open(config.RelatedKind{APIVersion: resource.APIVersion(), Kind: resource.Kind})
		}
		for i, scope := range scopes {
			if !resource.Namespaced && i > 0 && scopes[i-1].Workspace == scope.Workspace {
				continue
			}
			err := s.read(ctx, resource, v, scope)
			if s.problem = cmp.Or(s.problem, err); err != nil && !apierrors.IsForbidden(err) {
				return s
			}
		}
	}
	return s
}

// resources has the referring kinds first, in their own order.
func (s *search) resources(ctx context.Context) []kube.Resource {
	resources := kinds.Referrers(s.of.Kind)
	catalog, err := s.cluster.Discovery.Catalog(ctx)
	if i := slices.IndexFunc(catalog.Stale, kinds.SearchedWhole); i >= 0 {
		err = fmt.Errorf("the API group %s does not answer; check `kubectl get apiservices`", catalog.Stale[i])
	}
	for _, served := range catalog.Served {
		searched, _ := kinds.Searched(served.Resource)
		if searched && slices.Contains(served.Verbs, "list") && !slices.Contains(resources, served.Resource) {
			resources = append(resources, served.Resource)
		}
	}
	s.problem = err
	return resources
}

// scopesOf is sorted by workspace.
func scopesOf(keys []kube.Key) []kube.Key {
	scopes, workspaces := map[kube.Key]bool{}, map[kube.Key]bool{}
	for _, key := range keys {
		scopes[schedule.ScopeOf(key)], workspaces[kube.Key{Workspace: key.Workspace}] = true, true
	}
	if len(scopes) > maxScopes {
		scopes = workspaces
	}
	return slices.SortedFunc(maps.Keys(scopes), func(a, b kube.Key) int { return cmp.Compare(a.Workspace, b.Workspace) })
}

// read takes a nil index for a kind that has no known references.
func (s *search) read(ctx context.Context, resource kube.Resource, v *kindIndex, scope kube.Key) error {
	_, content := kinds.Searched(resource)
	return list(ctx, s.cluster, resource, scope, content || v != nil, func(object *kube.Object) error {
		if v != nil {
			s.put(v, object.Key, s.linkOf(resource, object))
		} else if resource == s.of {
			s.enrol(object)
		}
		return s.mentions.Read(resource, object)
	})
}

// hold says what keeps one of the objects, and whether that is its name somewhere.
func (s *search) hold(r *policy.Rule, key kube.Key) (_ *deletion.Hold, named bool) {
	switch users, place := s.Mismatch(r, key), s.mentions.Place(key); {
	case users != "":
		return deletion.Holdf(reasonUsed, "%s", users), false
	case place != "":
		return deletion.Holdf(reasonUsed, "its name appears in %s", place), true
	case s.problem != nil:
		return deletion.Faultf(reasonUsed, "cannot tell whether anything names it: %w", s.problem), false
	}
	return nil, false
}
