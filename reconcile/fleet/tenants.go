package fleet

import (
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/informer"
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
	cluster *cluster.Cluster
	// paths has each workspace's path according to each of its bindings.
	paths map[string]map[string]string
	// stale is why the bindings cannot be relied on, or nil.
	stale error
	// terminating outlasts the LogicalCluster for as long as the workspace has a binding.
	terminating map[string]bool
}

// caches returns those that feed onBinding and onLogicalCluster. Without a permission claim the
// second has no objects, and the bindings alone decide.
func (t *tenants) caches() (paths *informer.Cache[string], terminating *informer.Cache[bool]) {
	return informer.NewCache(t.cluster.Informers, apiBindings, kube.Query{}, func(o *kube.Object) string { return o.Annotations[pathAnnotation] }),
		informer.NewCache(t.cluster.Informers, logicalClusters, kube.Query{}, func(o *kube.Object) bool { return o.Terminating })
}

// onBinding returns the workspaces that the change may concern.
func (t *tenants) onBinding(change informer.Change[string]) (touched []string) {
	bind := func(key kube.Key, path string) {
		if t.paths[key.Workspace] == nil {
			t.paths[key.Workspace] = map[string]string{}
		}
		t.paths[key.Workspace][key.Name], touched = path, append(touched, key.Workspace)
	}
	switch {
	case change.All != nil:
		// Only a list can show that a workspace has left.
		if t.stale = change.Stale; t.stale != nil {
			return nil
		}
		touched = slices.Collect(maps.Keys(t.paths))
		clear(t.paths)
		for key, path := range change.All {
			bind(key, path)
		}
	case change.New != nil:
		bind(change.Key, *change.New)
	default:
		delete(t.paths[change.Key.Workspace], change.Key.Name)
		touched = []string{change.Key.Workspace}
	}
	for _, workspace := range touched {
		if len(t.paths[workspace]) == 0 {
			delete(t.paths, workspace)
			delete(t.terminating, workspace)
		}
	}
	return touched
}

// onLogicalCluster returns the workspaces that the change may concern.
func (t *tenants) onLogicalCluster(change informer.Change[bool]) (touched []string) {
	note := func(key kube.Key, terminating bool) {
		if terminating {
			t.terminating[key.Workspace], touched = true, append(touched, key.Workspace)
		}
	}
	switch {
	case change.All != nil:
		maps.DeleteFunc(t.terminating, func(workspace string, _ bool) bool { return t.paths[workspace] == nil })
		for key, terminating := range change.All {
			note(key, terminating)
		}
	case change.New != nil:
		note(change.Key, *change.New)
	case t.paths[change.Key.Workspace] == nil:
		delete(t.terminating, change.Key.Workspace)
	}
	return touched
}

// path returns a workspace's path, which is empty while unknown, and whether it is bound here.
func (t *tenants) path(workspace string) (path string, bound bool) {
	for _, seen := range t.paths[workspace] {
		path = max(path, seen)
	}
	return path, len(t.paths[workspace]) > 0
}
