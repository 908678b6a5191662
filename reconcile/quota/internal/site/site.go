// Package site knows where the counted objects are. On a plain cluster that is where the quotas
// are too; on kcp it is any number of virtual workspaces, which come and go.
package site

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

// Deadlines tells when TTL rules will delete objects.
type Deadlines interface {
	Deadline(kube.Resource, kube.Key) (time.Time, bool)
	// Revision changes whenever a deadline does.
	Revision() uint64
}

// Site is an endpoint that serves counted objects.
type Site struct {
	*kube.Endpoint
	// Deadlines is nil if there are no forecasts.
	Deadlines Deadlines

	ctx    context.Context
	follow sync.Once

	mu         sync.RWMutex
	namespaces map[kube.Key]Namespace
	current    bool
}

// Namespace is what admission needs to know of a namespace.
type Namespace struct {
	Labels          map[string]string
	ResourceVersion string
}

// Workspaces maps the name of each workspace here to its `cluster` label. A plain cluster has one, with no name.
func (s *Site) Workspaces() map[string]string {
	if s.Provider == nil {
		return map[string]string{"": s.Name}
	}
	return s.Endpoint.Workspaces.All()
}

// Namespace returns a namespace from a cache, which starts with the first call, or else from the server.
func (s *Site) Namespace(ctx context.Context, workspace, name string) (_ Namespace, cached bool, _ error) {
	s.follow.Do(func() { s.Follow(s.ctx, kube.Namespaces.APIVersion(), kube.Namespaces.Kind, kube.Want{}, s.handle) })
	s.mu.RLock()
	namespace, known := s.namespaces[kube.Key{Workspace: workspace, Name: name}]
	current := s.current
	s.mu.RUnlock()
	if known && current {
		return namespace, true, nil
	}
	namespace, err := s.ReadNamespace(ctx, workspace, name)
	return namespace, false, err
}

// ReadNamespace returns a namespace from the server.
func (s *Site) ReadNamespace(ctx context.Context, workspace, name string) (Namespace, error) {
	object, err := s.Client.GetMeta(ctx, kube.Namespaces, kube.Key{Workspace: workspace, Name: name})
	if err != nil {
		return Namespace{}, err
	}
	return Namespace{object.Labels, object.ResourceVersion}, nil
}

func (s *Site) handle(event kube.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event.Type {
	case kube.Listing:
		s.namespaces, s.current = map[kube.Key]Namespace{}, false
	case kube.Changed:
		s.namespaces[event.Object.Key] = Namespace{event.Object.Labels, event.Object.ResourceVersion}
	case kube.Deleted:
		delete(s.namespaces, event.Object.Key)
	case kube.Synced, kube.Resumed:
		s.current = true
	case kube.Broken:
		s.current = false
	}
}

// Sites is the sites of one set of quotas.
type Sites struct {
	mu      sync.RWMutex
	sites   []*Site
	changed func()
}

// Add makes an endpoint a site until ctx ends.
func (s *Sites) Add(ctx context.Context, endpoint *kube.Endpoint, deadlines Deadlines) {
	site := &Site{Endpoint: endpoint, Deadlines: deadlines, ctx: ctx}
	s.update(func(sites []*Site) []*Site { return append(sites, site) })
	stop := endpoint.Workspaces.OnChange(func(string) { s.notify() })
	context.AfterFunc(ctx, func() {
		stop()
		s.update(func(sites []*Site) []*Site {
			return slices.DeleteFunc(sites, func(other *Site) bool { return other == site })
		})
	})
}

func (s *Sites) update(change func([]*Site) []*Site) {
	s.mu.Lock()
	s.sites = change(slices.Clone(s.sites))
	s.mu.Unlock()
	s.notify()
}

func (s *Sites) notify() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.changed != nil {
		s.changed()
	}
}

// Listen replaces the one function that hears when sites or their workspaces come and go. It must not block.
func (s *Sites) Listen(changed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = changed
}

// All returns the sites, oldest first.
func (s *Sites) All() []*Site {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.sites
}

// Find returns the site that serves a kind in a workspace.
func (s *Sites) Find(ctx context.Context, workspace string, kind schema.GroupVersionKind) (*Site, error) {
	var found *Site
	for _, site := range s.All() {
		if _, has := site.Cluster(workspace); !has {
			continue
		}
		// A workspace that binds several exports is at a site of each.
		if found != nil {
			if _, err := found.Discovery.Resolve(ctx, kind.GroupVersion().String(), kind.Kind); err == nil {
				break
			}
		}
		found = site
	}
	if found == nil {
		return nil, errors.New("the daemon is not connected to this workspace yet")
	}
	return found, nil
}
