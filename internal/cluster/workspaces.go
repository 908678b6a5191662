package cluster

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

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

	notifying sync.Mutex
	listeners map[*func(workspace string)]struct{}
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

// All maps each workspace in scope to its path.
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
		w.notify(workspace)
	}
}

func (w *Workspaces) SetComplete(complete bool) {
	w.mu.Lock()
	became := complete && !w.complete
	w.complete = complete
	w.mu.Unlock()
	if became {
		w.notify("")
	}
}

func (w *Workspaces) notify(workspace string) {
	w.notifying.Lock()
	defer w.notifying.Unlock()
	for listener := range w.listeners {
		(*listener)(workspace)
	}
}

// OnChange calls changed after a workspace has joined or left, and with "" when
// the set has become complete, until stop is called.
func (w *Workspaces) OnChange(changed func(workspace string)) (stop func()) {
	w.notifying.Lock()
	defer w.notifying.Unlock()
	w.listeners[&changed] = struct{}{}
	return func() {
		w.notifying.Lock()
		defer w.notifying.Unlock()
		delete(w.listeners, &changed)
	}
}

func newWorkspaces() *Workspaces {
	return &Workspaces{paths: map[string]string{}, excluded: map[string]bool{}, listeners: map[*func(string)]struct{}{}}
}
