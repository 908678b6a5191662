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
	lists   shared.Runs[listKey, listed]
	// remembered are a snapshot's lists, by listKey.
	remembered sync.Map
	// unreadable are the kinds of owner that have been logged as such, and keptKinds those that have held a Namespace.
	unreadable, keptKinds sync.Map

	mu sync.Mutex
	// followed is nil for a snapshot.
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

// matters is true for what is kept, and for a Namespace or a CRD that would go with an owner.
func (f facts) matters() bool { return f.kept || f.key.Namespace == "" && f.owners != nil }

type listKey struct {
	kind      kube.Resource
	namespace string
	// live asks for every object, to see the annotation too.
	live bool
}

func (k listKey) query() kube.Query {
	if k.live || !k.kind.Namespaced {
		return kube.Query{Namespace: k.namespace}
	}
	return kube.Query{Namespace: k.namespace, LabelSelector: kube.KeepKey}
}

type listed struct {
	all []facts
	err error
}

// followed is the objects of a kind that may matter.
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
	return &Finder{cluster: c, followed: map[kube.Resource]*followed{}}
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
	one := &followed{Cache: informer.NewCache(f.cluster.Informers, kind, listKey{kind: kind}.query(), factsOf), tried: make(chan struct{})}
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

// relevant returns the objects of a kind that matter in a namespace, or for "" in all. Only a live read sees the annotation.
func (f *Finder) relevant(ctx context.Context, kind kube.Resource, namespace string, live bool) (all []facts, _ error) {
	elsewhere := func(one facts) bool { return namespace != "" && one.key.Namespace != namespace }
	if f.Wide && !live {
		all, err := f.list(ctx, listKey{kind: kind})
		return slices.DeleteFunc(slices.Clone(all), elsewhere), err
	}
	if live || f.followed == nil {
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
	for _, found := range one.All() {
		if found.matters() && !elsewhere(found) {
			all = append(all, found)
		}
	}
	if before != nil || one.Stale() != nil {
		return f.list(ctx, listKey{kind, namespace, false})
	}
	return all, nil
}

// list is shared by the deletions that wait in one namespace.
func (f *Finder) list(ctx context.Context, key listKey) ([]facts, error) {
	if known, found := f.remembered.Load(key); found {
		return known.(listed).all, known.(listed).err
	}
	result := f.lists.Next(key, func() (result listed) {
		err := f.cluster.Client.Each(ctx, key.kind, key.query(), func(object *kube.Object) {
			if found := factsOf(object); found.matters() {
				result.all = append(result.all, found)
			}
		})
		if err != nil && !f.unserved(ctx, key.kind, err) {
			result.err = fmt.Errorf("cannot list %s: %w", key.kind, err)
		}
		return result
	})
	if f.followed == nil {
		f.remembered.Store(key, result)
	}
	return result.all, result.err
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
		all, err := f.relevant(ctx, kinds.CronJobs, child.Namespace, false)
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
