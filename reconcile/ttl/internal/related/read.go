package related

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// Read lists some kinds within a scope, or everywhere for the zero one. What it could not read is the result's problem.
func Read(ctx context.Context, c *cluster.Cluster, of kube.Resource, related []config.RelatedKind, scope kube.Key) *Index {
	x := newIndex(of)
	for _, kind := range related {
		v := x.open(kind)
		v.problem = x.list(ctx, c, v, kind, scope)
	}
	return x
}

func (x *Index) list(ctx context.Context, c *cluster.Cluster, v *kindIndex, kind config.RelatedKind, scope kube.Key) error {
	resource, err := c.Discovery.Resolve(ctx, kind.APIVersion, kind.Kind)
	if err != nil {
		return err
	}
	if err := x.admits(resource); err != nil {
		return err
	}
	return list(ctx, c, resource, scope, x.needsContent(), func(object *kube.Object) error {
		x.put(v, object.Key, x.linkOf(resource, object))
		return nil
	})
}

type visitor = func(*kube.Object) error

func list(ctx context.Context, c *cluster.Cluster, resource kube.Resource, scope kube.Key, content bool, visit visitor) error {
	query := kube.Query{Workspace: scope.Workspace, Content: content}
	if resource.Namespaced {
		query.Namespace = scope.Namespace
	}
	if _, err := c.Client.List(ctx, resource, query, visit); err != nil {
		return fmt.Errorf("cannot list %s: %w", resource, kube.WithHint(err))
	}
	return nil
}

// Scope is the namespace that holds an object's related objects.
func Scope(key kube.Key) kube.Key {
	if key.Namespace == "" {
		key.Namespace = key.Name
	}
	return schedule.ScopeOf(key)
}
