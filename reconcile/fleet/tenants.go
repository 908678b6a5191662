package fleet

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/kube"
)

// pathAnnotation is set by kcp's admission on APIBindings and LogicalClusters, whatever a client sends.
const pathAnnotation = "kcp.io/path"

var (
	apiBindings     = kube.Resource{Group: "apis.kcp.io", Version: "v1alpha2", Name: "apibindings", Kind: "APIBinding"}
	logicalClusters = kube.Resource{Group: "core.kcp.io", Version: "v1alpha1", Name: "logicalclusters", Kind: "LogicalCluster"}
)

// tenants are the workspaces that one virtual workspace shows.
//
// A workspace belongs from its first APIBinding until its last is gone, or until its
// LogicalCluster starts terminating. A binding that is only terminating still counts:
// a tenant could hold it there with a finalizer. Nor does a LogicalCluster's
// vanishing prove anything, since a rejected claim hides it too.
type tenants struct {
	endpoint *kube.Endpoint
	bindings *view[string] // the workspace's path
	clusters *view[struct{}]
	// byWorkspace indexes bindings, so that no event costs a pass over them all.
	byWorkspace map[string][]kube.Key
	terminating map[string]bool
}

func newTenants(endpoint *kube.Endpoint) *tenants {
	return &tenants{
		endpoint: endpoint, bindings: newView[string](), clusters: newView[struct{}](),
		byWorkspace: map[string][]kube.Key{}, terminating: map[string]bool{},
	}
}

// onBinding returns the workspaces that the event may have changed.
func (t *tenants) onBinding(event kube.Event) (touched []string) {
	t.bindings.apply(event, func(binding *kube.Object) string {
		if !slices.Contains(t.byWorkspace[binding.Workspace], binding.Key) {
			t.byWorkspace[binding.Workspace] = append(t.byWorkspace[binding.Workspace], binding.Key)
		}
		touched = append(touched, binding.Workspace)
		return binding.Annotations[pathAnnotation]
	}, func(key kube.Key) {
		rest := slices.DeleteFunc(t.byWorkspace[key.Workspace], func(other kube.Key) bool { return other == key })
		if t.byWorkspace[key.Workspace] = rest; len(rest) == 0 {
			delete(t.byWorkspace, key.Workspace)
			delete(t.terminating, key.Workspace)
		}
		touched = append(touched, key.Workspace)
	})
	return touched
}

// onLogicalCluster returns the workspaces that the event may have changed.
func (t *tenants) onLogicalCluster(event kube.Event) (touched []string) {
	t.clusters.apply(event, func(cluster *kube.Object) struct{} {
		if cluster.Terminating {
			t.terminating[cluster.Workspace] = true
			touched = append(touched, cluster.Workspace)
		}
		return struct{}{}
	}, func(key kube.Key) {
		if t.byWorkspace[key.Workspace] == nil {
			delete(t.terminating, key.Workspace)
		}
	})
	return touched
}

// path returns a workspace's path, which is empty while unknown, and whether it is bound here.
func (t *tenants) path(workspace string) (path string, bound bool) {
	keys := t.byWorkspace[workspace]
	for _, key := range keys {
		path = max(path, t.bindings.facts[key])
	}
	return path, len(keys) > 0
}

// replay gives handle the events of one list, as an informer would.
func replay(ctx context.Context, endpoint *kube.Endpoint, resource kube.Resource, want kube.Want, handle func(kube.Event)) {
	_, err := endpoint.Client.List(ctx, resource, kube.Query{Content: want.Content}, func(object *kube.Object) error {
		handle(kube.Event{Type: kube.Changed, Object: object})
		return nil
	})
	if err != nil {
		handle(kube.Event{Type: kube.Broken, Err: err})
		return
	}
	handle(kube.Event{Type: kube.Synced})
}
