package checks

import (
	"cmp"
	"context"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

// Kept is the reason under which a kept object holds its Namespace.
const Kept = "kept"

// HoldsNamespace reports whether an object does that, under a rule with keepHolds.
func HoldsNamespace(object *kube.Object) bool { return object.Kept() && !object.Terminating }

// keptContents keeps a Namespace for as long as an object in it is kept, or may be.
// It lapses, since storing a Namespace takes a while, in which someone may keep an object in it.
func (c *Checks) keptContents(namespace kube.Key) deletion.Check {
	return deletion.Check{Lapses: true, Run: func(ctx context.Context) *deletion.Hold {
		for kind := range c.keptKinds.Range {
			if hold := deletion.HoldIn(c.findKept(ctx, kind.(kube.Resource), namespace)); hold != nil {
				return hold
			}
		}
		contents, unknown := c.cluster.Discovery.NamespaceContents(ctx)
		for _, kind := range contents {
			err := c.findKept(ctx, kind, namespace)
			if hold := deletion.HoldIn(err); hold != nil {
				c.keptKinds.Store(kind, true)
				return hold
			}
			if unknown = cmp.Or(unknown, err); unknown != nil {
				break
			}
		}
		if unknown != nil {
			return deletion.Faultf(Kept, "cannot tell whether Namespace %s has a kept object, so it stays: %w", namespace.Name, unknown)
		}
		return nil
	}}
}

// findKept returns a Hold for the first kept object of a kind in a Namespace.
func (c *Checks) findKept(ctx context.Context, kind kube.Resource, namespace kube.Key) error {
	query := kube.Query{Workspace: namespace.Workspace, Namespace: namespace.Name}
	_, err := c.cluster.Client.List(ctx, kind, query, func(object *kube.Object) error {
		if HoldsNamespace(object) {
			return deletion.Holdf(Kept, "%s %s in it is marked %s, and the rule has keepHolds", kind.Kind, object.Name, kube.KeepKey)
		}
		return nil
	})
	return kube.WithHint(err)
}
