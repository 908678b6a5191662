package kube

import (
	"maps"
	"sync"
)

// Workspaces holds the kcp workspaces that are in scope on a virtual workspace, by logical cluster
// name. Objects of any other are left alone. It stays empty on a plain cluster.
type Workspaces struct {
	mu    sync.RWMutex
	paths map[string]string

	notifying sync.Mutex
	listeners map[*func(workspace string)]struct{}
}

// Path is the workspace's path, if it is in scope.
func (w *Workspaces) Path(workspace string) (string, bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	path, ok := w.paths[workspace]
	return path, ok
}

// All maps each workspace in scope to its path.
func (w *Workspaces) All() map[string]string {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return maps.Clone(w.paths)
}

// Set brings a workspace into scope under a path. An empty path takes it out.
func (w *Workspaces) Set(workspace, path string) {
	w.mu.Lock()
	changed := w.paths[workspace] != path
	if path == "" {
		delete(w.paths, workspace)
	} else {
		w.paths[workspace] = path
	}
	w.mu.Unlock()
	if !changed {
		return
	}
	w.notifying.Lock()
	defer w.notifying.Unlock()
	for listener := range w.listeners {
		(*listener)(workspace)
	}
}

// OnChange calls changed after a workspace has joined or left, until stop is called.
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
	return &Workspaces{paths: map[string]string{}, listeners: map[*func(string)]struct{}{}}
}
