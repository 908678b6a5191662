package ttl

import (
	"fmt"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// namespaces knows each namespace's labels, as long as its view of them is current.
type namespaces struct {
	mu     sync.RWMutex
	labels map[kube.Key]map[string]string
	// problem is nil while the view is current.
	problem error
}

func newNamespaces() *namespaces { return &namespaces{problem: health.ErrStarting} }

func (n *namespaces) lookup(scope kube.Key) (map[string]string, bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	labels, known := n.labels[scope]
	return labels, known && n.problem == nil
}

func (n *namespaces) err() error {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.problem
}

// apply takes in an event, and says whose labels have changed: one scope's, everyone's or nobody's.
func (n *namespaces) apply(event kube.Event) (one *kube.Key, all bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch event.Type {
	case kube.Listing:
		n.labels = map[kube.Key]map[string]string{}
		if all = n.problem == nil; all {
			n.problem = health.ErrStarting
		}
		return nil, all
	case kube.Synced, kube.Resumed, kube.Broken:
		n.problem = event.Err
		return nil, true
	case kube.Changed, kube.Deleted:
		scope := kube.Key{Workspace: event.Object.Workspace, Namespace: event.Object.Name}
		old, known := n.labels[scope]
		if event.Type == kube.Deleted {
			delete(n.labels, scope)
		} else if n.labels[scope] = event.Object.Labels; known && maps.Equal(old, event.Object.Labels) {
			return nil, false
		}
		if n.problem == nil {
			return &scope, false
		}
	case kube.Progress:
	}
	return nil, false
}

// withClaimCure explains why a kcp virtual workspace does not serve namespaces.
func (o Options) withClaimCure(err error) error {
	if o.Endpoint.Provider != nil && apierrors.IsNotFound(err) {
		return fmt.Errorf("%w; a namespaceSelector needs the APIExport to claim namespaces", err)
	}
	return err
}
