package preview

import (
	"cmp"
	"context"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/internal/keep"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// fewNamespaces are read one by one. For more, one list of each kind in the whole cluster costs less.
const fewNamespaces = 10

// inventory is the contents of some Namespaces, by the key of their scope.
type inventory map[kube.Key]*plan.Contents

// add returns the contents of a Namespace that a rule deletes, for read to fill in.
func (inv inventory) add(namespace kube.Key, keepHolds bool) *plan.Contents {
	contents := &plan.Contents{Objects: map[string]int{}, KeepHolds: keepHolds}
	inv[kube.Key{Workspace: namespace.Workspace, Namespace: namespace.Name}] = contents
	return contents
}

// read never fails a plan: the rights to delete a Namespace need not reach its contents.
func (inv inventory) read(ctx context.Context, c *cluster.Cluster) {
	if len(inv) == 0 {
		return
	}
	queries := []kube.Query{{}}
	if len(inv) <= fewNamespaces {
		queries = nil
		for key := range inv {
			queries = append(queries, kube.Query{Workspace: key.Workspace, Namespace: key.Namespace})
		}
	}
	kinds, unread := c.Discovery.NamespaceContents(ctx)
	for _, kind := range kinds {
		for _, query := range queries {
			unread = cmp.Or(unread, c.Client.Each(ctx, kind, query, func(object *kube.Object) {
				if contents := inv[schedule.ScopeOf(object.Key)]; contents != nil {
					contents.Add(kind.Kind, object.Name, keep.Holds(object))
				}
			}))
		}
	}
	if unread != nil {
		for _, contents := range inv {
			contents.Unread = unread.Error()
		}
	}
}
