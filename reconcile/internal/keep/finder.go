package keep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

// Finder knows the kept objects of one cluster. It reads a kind only once a deletion has depended on it.
type Finder struct {
	// Wide has a snapshot list a kind once for all namespaces, which takes the right to.
	Wide bool

	cluster *cluster.Cluster
	// watches is false for a snapshot, which remembers each of its lists instead.
	watches bool
	lists   shared.Runs[listKey, listed]
	// remembered are a snapshot's lists, by listKey.
	remembered sync.Map
	// unreadable are the kinds of owner that have been logged as such, and keptKinds those in which Contents has found a kept object.
	unreadable, keptKinds sync.Map

	mu       sync.Mutex
	followed map[kube.Resource]*followed
}

// facts are what is known of one object. They are zero for one that is gone.
type facts struct {
	key    kube.Key
	uid    types.UID
	kept   bool
	owners Owners
}

func factsOf(o *kube.Object) facts { return facts{o.Key, o.UID, Holds(o), OwnersOf(o)} }

type listKey struct {
	kind      kube.Resource
	namespace string
	// whole asks for every object, to see the annotation too.
	whole bool
}

type listed struct {
	kept []facts
	err  error
}

// followed is the objects of a kind that have the label.
type followed struct {
	*informer.Cache[facts]
	// tried is closed when the first list has ended, well or not.
	tried chan struct{}
	stop  func()
	// unserved is set if the cluster lacks the kind. One that a workload is made of does not come later.
	unserved atomic.Bool
}

// Watching returns a Finder that follows the label with watches, until Release.
func Watching(c *cluster.Cluster) *Finder {
	return &Finder{cluster: c, watches: true, followed: map[kube.Resource]*followed{}}
}

// Snapshot returns a Finder for one plan or round, which lists each kind once for each namespace.
func Snapshot(c *cluster.Cluster) *Finder { return &Finder{cluster: c} }

// Release ends the watches. Those that are still needed start again.
func (f *Finder) Release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for kind, one := range f.followed {
		one.stop()
		delete(f.followed, kind)
	}
}

func (f *Finder) follow(kind kube.Resource) *followed {
	f.mu.Lock()
	defer f.mu.Unlock()
	if one := f.followed[kind]; one != nil {
		return one
	}
	labelled := informer.NewCache(f.cluster.Informers, kind, kube.Query{LabelSelector: kube.KeepKey}, factsOf)
	one := &followed{Cache: labelled, tried: make(chan struct{})}
	tried := sync.OnceFunc(func() { close(one.tried) })
	stop := one.Watch(func(change informer.Change[facts]) {
		if !errors.Is(change.Stale, kube.ErrStarting) {
			tried()
		}
	})
	one.stop = sync.OnceFunc(func() { stop(); tried() })
	f.followed[kind] = one
	return one
}

// kept returns the kept objects of a kind in a namespace, or for "" in all. Only a live read sees the annotation.
func (f *Finder) kept(ctx context.Context, kind kube.Resource, namespace string, live bool) (kept []facts, _ error) {
	if f.Wide && !live && namespace != "" {
		all, err := f.list(ctx, listKey{kind: kind})
		return slices.DeleteFunc(slices.Clone(all), func(one facts) bool { return one.key.Namespace != namespace }), err
	}
	if live || !f.watches {
		return f.list(ctx, listKey{kind, namespace, live})
	}
	one := f.follow(kind)
	select {
	case <-one.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	before := one.Stale()
	if kube.IsKindMissing(before) || one.unserved.Load() {
		one.unserved.Store(true)
		one.stop()
		return nil, nil
	}
	for key, found := range one.All() {
		if found.kept && (namespace == "" || key.Namespace == namespace) {
			kept = append(kept, found)
		}
	}
	if before != nil || one.Stale() != nil {
		return f.list(ctx, listKey{kind, namespace, false})
	}
	return kept, nil
}

// list is shared by the deletions that wait in one namespace.
func (f *Finder) list(ctx context.Context, key listKey) ([]facts, error) {
	if known, found := f.remembered.Load(key); found {
		return known.(listed).kept, known.(listed).err
	}
	result := f.lists.Next(key, func() (result listed) {
		query := kube.Query{Namespace: key.namespace}
		if !key.whole {
			query.LabelSelector = kube.KeepKey
		}
		_, err := f.cluster.Client.List(ctx, key.kind, query, func(object *kube.Object) error {
			if Holds(object) {
				result.kept = append(result.kept, factsOf(object))
			}
			return nil
		})
		if err != nil && !f.unserved(ctx, key.kind, err) {
			result.err = fmt.Errorf("cannot list %s: %w", key.kind, err)
		}
		return result
	})
	if !f.watches {
		f.remembered.Store(key, result)
	}
	return result.kept, result.err
}

// unserved tells a kind that the cluster lacks from a proxy's 404.
func (f *Finder) unserved(ctx context.Context, kind kube.Resource, err error) bool {
	if apierrors.IsNotFound(err) {
		_, err = f.cluster.Discovery.Resolve(ctx, kind.APIVersion(), kind.Kind)
	}
	return kube.IsKindMissing(err)
}

// owner reads an owner of child. A CronJob is looked up among the labelled ones, so that a Job costs no second request.
func (f *Finder) owner(ctx context.Context, child kube.Key, o owner) (facts, error) {
	if o.is(kinds.CronJobs) && !f.cluster.Client.Virtual() {
		all, err := f.kept(ctx, kinds.CronJobs, child.Namespace, false)
		if i := slices.IndexFunc(all, func(one facts) bool { return one.uid == o.uid }); i >= 0 {
			return all[i], nil
		}
		return facts{}, err
	}
	kind, known := kinds.KnownOwner(o.kind.Group, o.kind.Kind)
	var err error
	if !known {
		kind, err = f.cluster.Discovery.Resolve(ctx, o.kind.GroupVersion().String(), o.kind.Kind)
	}
	var object *kube.Object
	if child.Name = o.name; !kind.Namespaced {
		child.Namespace = ""
	}
	if err == nil && (child.Namespace != "" || !kind.Namespaced) {
		object, err = f.cluster.Client.GetMeta(ctx, kind, child)
	}
	switch {
	case err == nil && object != nil && object.UID == o.uid:
		return factsOf(object), nil
	case err == nil || kube.IsGone(err, kind, o.name) || f.unserved(ctx, kind, err):
		return facts{}, nil
	case apierrors.IsForbidden(err) && !known:
		// No role can name every kind that may own an object, short of a right to read every Secret.
		if _, logged := f.unreadable.LoadOrStore(kind, true); !logged {
			f.cluster.Log.Info("A keep on an owner of this kind is not seen; grant `get` on it to have that cover what it owns",
				"resource", kind.String())
		}
		return facts{}, nil
	}
	return facts{}, fmt.Errorf("cannot read its owner, a %s: %w", o.kind.Kind, err)
}
