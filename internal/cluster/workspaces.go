package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
)

// lookupTimeout is how far the watch on APIBindings may trail a workspace's first write.
const lookupTimeout = 3 * time.Second

// Workspaces holds the kcp workspaces that are in scope on a virtual workspace, by logical cluster
// name. Objects of any other are left alone. The provider holds those of all its virtual
// workspaces. A plain cluster has one workspace, without a name, whose path is the cluster's label.
type Workspaces struct {
	mu       sync.RWMutex
	paths    map[string]string
	excluded map[string]bool
	complete bool

	listeners informer.Listeners[string]
}

// Namespaces lists those with some labels, each as its workspace's path and its name.
func (c *Cluster) Namespaces(ctx context.Context, selector labels.Selector) (map[[2]string]bool, error) {
	selected := map[[2]string]bool{}
	return selected, c.Client.Each(ctx, kube.Namespaces, kube.Query{LabelSelector: selector.String()}, func(o *kube.Object) {
		if path, served := c.Workspaces.Path(o.Workspace); served {
			selected[[2]string{path, o.Name}] = true
		}
	})
}

// Path is the workspace's path, if it is in scope.
func (w *Workspaces) Path(workspace string) (string, bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	path, ok := w.paths[workspace]
	return path, ok
}

// Lookup is Path for a workspace that may be newer than this view. It never takes one that it has
// not heard of for out of scope, but waits: briefly, or while the set is incomplete until ctx ends.
func (w *Workspaces) Lookup(ctx context.Context, workspace string) (path string, inScope bool, err error) {
	for deadline := time.Now().Add(lookupTimeout); ; {
		w.mu.RLock()
		path, known := w.paths[workspace]
		excluded, complete := w.excluded[workspace], w.complete
		w.mu.RUnlock()
		if known || excluded {
			return path, !excluded, nil
		}
		if complete && time.Now().After(deadline) || !kube.Sleep(ctx, 20*time.Millisecond) {
			return "", false, fmt.Errorf("no APIBinding of the logical cluster %q has been seen yet; try again", workspace)
		}
	}
}

func (w *Workspaces) All() map[string]string {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return maps.Clone(w.paths)
}

// Complete reports whether All is known to be all. Until then, absence from it proves nothing.
func (w *Workspaces) Complete() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.complete
}

// Set brings a workspace into scope under a path. An empty path forgets it.
func (w *Workspaces) Set(workspace, path string) { w.set(workspace, path, false) }

// Exclude records that a workspace exists, and is out of scope.
func (w *Workspaces) Exclude(workspace string) { w.set(workspace, "", true) }

func (w *Workspaces) set(workspace, path string, excluded bool) {
	w.mu.Lock()
	changed := w.paths[workspace] != path
	delete(w.paths, workspace)
	delete(w.excluded, workspace)
	if excluded {
		w.excluded[workspace] = true
	} else if path != "" {
		w.paths[workspace] = path
	}
	w.mu.Unlock()
	if changed {
		w.listeners.Tell(workspace)
	}
}

func (w *Workspaces) SetComplete(complete bool) {
	w.mu.Lock()
	became := complete && !w.complete
	w.complete = complete
	w.mu.Unlock()
	if became {
		w.listeners.Tell("")
	}
}

// OnChange calls changed after a workspace has joined or left, and with "" when
// the set has become complete, until stop is called.
func (w *Workspaces) OnChange(changed func(workspace string)) (stop func()) {
	return w.listeners.Add(changed)
}

func newWorkspaces() *Workspaces {
	return &Workspaces{paths: map[string]string{}, excluded: map[string]bool{}}
}

// On kcp a cluster's two roles are split. The provider's workspace stores the quotas and the webhook's
// configuration, and its virtual workspaces serve the objects. A plain cluster does both.

// MakeProvider declares the cluster the kcp workspace of some APIExports. Call it before any other use.
func (c *Cluster) MakeProvider() { c.virtual, c.Workspaces = &sync.Map{}, newWorkspaces() }

// ServesObjects reports whether rules and quotas apply to the cluster's objects.
func (c *Cluster) ServesObjects() bool { return c.virtual == nil }

// Home is the cluster that stores this one's quotas.
func (c *Cluster) Home() *Cluster { return cmp.Or(c.provider, c) }

func (c *Cluster) KCP() bool { return !c.Home().ServesObjects() }

// Siblings are the provider's other virtual workspaces. A kind that one of them serves is not missing.
func (c *Cluster) Siblings() (siblings []*Cluster) {
	for other := range cmp.Or(c.Home().virtual, &sync.Map{}).Range {
		if other != c && c.provider != nil {
			siblings = append(siblings, other.(*Cluster))
		}
	}
	return siblings
}
