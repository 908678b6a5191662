// Package informer follows a cluster's objects with client-go's machinery, shared by all who need them.
//
// Kinds that come in bulk have one cache.Reflector each, whose store keeps nothing and forwards to
// each Subscription. Small kinds that are wanted whole have a Cache, on a cache.SharedIndexInformer.
package informer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

// Informers are those of one cluster. Each runs only while it is used.
type Informers struct {
	// Namespaces is the one cache of them, by workspace and name.
	Namespaces *Cache[Namespace]

	client    *kube.Client
	discovery *kube.Discovery

	mu         sync.Mutex
	reflectors map[source]*reflector
}

type Namespace struct {
	Labels          map[string]string
	ResourceVersion string
	// LabelledAt is as kube.Object.LabelledAt.
	LabelledAt map[string]time.Time
}

func ReadNamespace(o *kube.Object) Namespace {
	return Namespace{o.Labels, o.ResourceVersion, o.LabelledAt()}
}

// NamespaceOf returns an object's namespace, or nil unless that is known to be current.
func (i *Informers) NamespaceOf(key kube.Key) *Namespace {
	if namespace, known := i.Namespaces.Current(NamespaceOf(key)); known {
		return &namespace
	}
	return nil
}

// NamespaceOf is the key of an object's namespace.
func NamespaceOf(key kube.Key) kube.Key {
	return kube.Key{Workspace: key.Workspace, Name: key.Namespace}
}

// New makes no request.
func New(client *kube.Client, discovery *kube.Discovery) *Informers {
	i := &Informers{client: client, discovery: discovery, reflectors: map[source]*reflector{}}
	i.Namespaces = NewCache(i, kube.Namespaces, kube.Query{}, ReadNamespace)
	// Only a kcp virtual workspace can lack the kind.
	i.Namespaces.whenMissing = func(err error) error {
		return fmt.Errorf("%v; a namespaceSelector needs the APIExport to claim namespaces", err) //nolint:errorlint // It must not pass for a counted kind that is missing.
	}
	return i
}

// acquire returns the running reflector of a source. The last release stops it.
func (i *Informers) acquire(from source) (_ *reflector, release func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	r := i.reflectors[from]
	if r == nil {
		r = &reflector{source: from, wake: shared.NewSignal()}
		r.stop = shared.Start(context.Background(), r.run)
		i.reflectors[from] = r
	}
	r.users++
	return r, func() {
		i.mu.Lock()
		r.users--
		last := r.users == 0
		if last {
			delete(i.reflectors, from)
		}
		i.mu.Unlock()
		if last {
			r.stop()
		}
	}
}
