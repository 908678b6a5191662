package deletion

import (
	"context"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// ParentCheck keeps a finished object until the controller that would run it again has ended or gone.
// A parent that cannot be read holds.
func ParentCheck(client *kube.Client, parent kinds.Parent, child kube.Key) Check {
	const reason = "parent"
	return Check{Run: func(ctx context.Context) *Hold {
		object, err := client.Get(ctx, parent.Resource, kube.Key{Workspace: child.Workspace, Namespace: child.Namespace, Name: parent.Name})
		ended := kube.IsGone(err, parent.Resource, parent.Name)
		if err == nil {
			ended, err = parent.Ended(object)
		}
		switch {
		case ended:
			return nil
		case err == nil:
			return Holdf(reason, "its %s %s has not ended, and would run it again", parent.Of.Kind, parent.Name)
		}
		return Faultf(reason, "cannot tell whether %s %s has ended, so %s stays: %w", parent.Of.Kind, parent.Name, child, kube.WithHint(err)).
			About(kube.Key{Name: parent.Name})
	}}
}
