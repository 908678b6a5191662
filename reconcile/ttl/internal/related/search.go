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

// Read lists some kinds within a scope, or everywhere for the zero one. What it could not read is the result's problem.
func Read(ctx context.Context, c *cluster.Cluster, of kube.Resource, related []config.RelatedKind, scope kube.Key) *Index {
	x := newIndex(of)
	for _, kind := range related {
		v := x.open(kind)
		resource, err := c.Discovery.Resolve(ctx, kind.APIVersion, kind.Kind)
		if v.problem = cmp.Or(err, x.admits(resource)); v.problem == nil {
			v.problem = list(ctx, c, resource, scope, x.needsContent(), func(object *kube.Object) error {
				x.put(v, object.Key, x.linkOf(resource, object))
				return nil
			})
		}
	}
	return x
}

func list(ctx context.Context, c *cluster.Cluster, resource kube.Resource, in kube.Key, content bool, visit func(*kube.Object) error) error {
	query := kube.Query{Workspace: in.Workspace, Namespace: in.Namespace, Content: content}
	if _, err := c.Client.List(ctx, resource, query, visit); err != nil {
		return fmt.Errorf("cannot list %s: %w", resource, kube.WithHint(err))
	}
	return nil
}

// search is one reading of all that may refer to some objects, or name them. It lists each kind once in each scope.
type search struct {
	*Index
	mentions *kinds.Mentions
	records  kinds.Records
	// problem is the first thing that could not be read.
	problem error
}

// searchFor reads on after a refusal, since what it can read may still show a use.
func searchFor(ctx context.Context, c *cluster.Cluster, of kube.Resource, keys []kube.Key) *search {
	catalog, err := c.Discovery.Catalog(ctx)
	if i := slices.IndexFunc(catalog.Stale, kinds.SearchedWhole); i >= 0 {
		err = fmt.Errorf("the API group %s does not answer; check `kubectl get apiservices`", catalog.Stale[i])
	}
	s := &search{newIndex(of), kinds.NewMentions(of, keys), kinds.Records{Client: c.Client, Catalog: catalog}, err}
	referrers, scopes := kinds.Referrers(of.Kind), scopesOf(keys)
	for n, resource := range withSearched(referrers, catalog) {
		v, refers := s.open(config.RelatedKind{APIVersion: resource.APIVersion(), Kind: resource.Kind}), n < len(referrers)
		read := func(object *kube.Object) error {
			if refers {
				s.put(v, object.Key, s.linkOf(resource, object))
			} else if resource == of {
				s.enrol(object)
			}
			return s.mentions.Read(resource, object)
		}
		_, content := kinds.Searched(resource)
		for i, scope := range scopes {
			if !resource.Namespaced && i > 0 && scopes[i-1].Workspace == scope.Workspace {
				continue
			}
			err := list(ctx, c, resource, scope, content || refers, read)
			if s.problem = cmp.Or(s.problem, err); err != nil && !apierrors.IsForbidden(err) {
				return s
			}
		}
	}
	return s
}

// hold says what keeps one of the objects, and whether that is a use which no watch follows.
func (s *search) hold(ctx context.Context, r *policy.Rule, key kube.Key) (_ *deletion.Hold, named bool) {
	switch users, place := s.Mismatch(r, key), s.mentions.Place(key); {
	case users != "":
		return deletion.Holdf(reasonUsed, "%s", users), false
	case place != "":
		return deletion.Holdf(reasonUsed, "its name appears in %s", place), true
	case s.problem != nil:
		return deletion.Faultf(reasonUsed, "cannot tell whether anything names it: %w", s.problem), false
	}
	if record := s.records.Declare(ctx, s.applicationsOf(r, key)); record != "" {
		return deletion.Holdf(reasonUsed, "%s", record), true
	}
	return nil, false
}

// withSearched adds the other kinds that are searched to the referring ones, which keep their order.
func withSearched(resources []kube.Resource, catalog kube.Catalog) []kube.Resource {
	for _, served := range catalog.Served {
		searched, _ := kinds.Searched(served.Resource)
		if searched && slices.Contains(served.Verbs, "list") && !slices.Contains(resources, served.Resource) {
			resources = append(resources, served.Resource)
		}
	}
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
