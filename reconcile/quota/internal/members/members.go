// Package members knows the clusters that serve counted objects. A plain cluster is its own only
// member; a kcp provider has any number of virtual workspaces, which come and go.
package members

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
)

// Deadlines tells when TTL rules will delete objects.
type Deadlines interface {
	Deadline(kube.Resource, kube.Key) (time.Time, bool)
	// Revision changes whenever a deadline does.
	Revision() uint64
	// Reclaimer is nil unless some rule has `reclaim`.
	Reclaimer() deletion.Reclaimer
}

// Member is a cluster that serves counted objects.
type Member struct {
	*cluster.Cluster
	// Deadlines is nil if there are no forecasts.
	Deadlines Deadlines

	watchNamespaces func()
}

// Reclaimer returns the rules that give way to quotas, or nil.
func (m *Member) Reclaimer() deletion.Reclaimer {
	if m.Deadlines == nil {
		return nil
	}
	return m.Deadlines.Reclaimer()
}

// Namespace returns a namespace from the cache, which starts with the first call, or else from the server.
func (m *Member) Namespace(ctx context.Context, key kube.Key) (_ informer.Namespace, cached bool, _ error) {
	m.watchNamespaces()
	if namespace, known := m.Informers.Namespaces.Current(key); known {
		return namespace, true, nil
	}
	namespace, err := m.ReadNamespace(ctx, key)
	return namespace, false, err
}

// ReadNamespace returns a namespace from the server.
func (m *Member) ReadNamespace(ctx context.Context, key kube.Key) (informer.Namespace, error) {
	object, err := m.Client.GetMeta(ctx, kube.Namespaces, key)
	if err != nil {
		return informer.Namespace{}, err
	}
	return informer.Namespace{Labels: object.Labels, ResourceVersion: object.ResourceVersion}, nil
}

// Members are those of one set of quotas.
type Members struct {
	mu      sync.RWMutex
	all     []*Member
	changed func()
}

// Add makes a cluster a member until ctx ends.
func (s *Members) Add(ctx context.Context, c *cluster.Cluster, deadlines Deadlines) {
	member := &Member{Cluster: c, Deadlines: deadlines, watchNamespaces: sync.OnceFunc(func() {
		context.AfterFunc(ctx, c.Informers.Namespaces.Watch(func(informer.Change[informer.Namespace]) {}))
	})}
	s.update(func(all []*Member) []*Member { return append(all, member) })
	stop := c.Workspaces.OnChange(func(string) { s.notify() })
	context.AfterFunc(ctx, func() {
		stop()
		s.update(func(all []*Member) []*Member {
			return slices.DeleteFunc(all, func(other *Member) bool { return other == member })
		})
	})
}

func (s *Members) update(change func([]*Member) []*Member) {
	s.mu.Lock()
	s.all = change(slices.Clone(s.all))
	s.mu.Unlock()
	s.notify()
}

func (s *Members) notify() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.changed != nil {
		s.changed()
	}
}

// Listen replaces the one function that hears when members or their workspaces come and go. It must not block.
func (s *Members) Listen(changed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = changed
}

// All returns the members, oldest first.
func (s *Members) All() []*Member {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.all
}

// Find returns the member that serves a kind in a workspace.
func (s *Members) Find(ctx context.Context, workspace string, kind schema.GroupVersionKind) (*Member, error) {
	var found *Member
	for _, member := range s.All() {
		if _, has := member.Workspaces.Path(workspace); !has {
			continue
		}
		// A workspace that binds several exports is in a member of each.
		if found != nil {
			if _, err := found.Discovery.Resolve(ctx, kind.GroupVersion().String(), kind.Kind); err == nil {
				break
			}
		}
		found = member
	}
	if found == nil {
		return nil, errors.New("the daemon is not connected to this workspace yet")
	}
	return found, nil
}
