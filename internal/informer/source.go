package informer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	// maxBackoff bounds how long a mended fault goes unnoticed.
	maxBackoff = 3 * time.Second
	// steadyWatch is how long a watch must last to count as working.
	steadyWatch = time.Second
	// massDeletion is how many deletions in a row make a watch ask for metadata only, until something else happens.
	// Having each object sent whole, for nobody to read, slows a drain by a sixth.
	massDeletion = 100
)

var errOtherDetail = errors.New("the watch is to go on in more detail, or in less")

// source makes the requests for one resource, on behalf of a Reflector.
type source struct {
	client   *kube.Client
	resource kube.Resource
	query    kube.Query
	// thins says that no reader needs the content of a deleted object.
	thins bool
}

// list streams one consistent snapshot through visit, page by page, and returns its resourceVersion.
func (s source) list(ctx context.Context, namespace string, content bool, visit func(*kube.Object)) (string, error) {
	query := s.query
	query.Namespace, query.Content = cmp.Or(query.Namespace, namespace), content
	version, err := s.client.List(ctx, s.resource, query, func(object *kube.Object) error {
		visit(object)
		return nil
	})
	if err == nil && version == "" {
		err = errors.New("the list has no resourceVersion, so no watch can follow it")
	}
	if err != nil {
		return "", s.explain("list", err)
	}
	return version, nil
}

// watch emits what happens after version, until ctx ends or only a new list can help. A Reflector would
// list again after most errors, so it resumes by itself. It emits Resumed whenever a request is accepted.
func (s source) watch(ctx context.Context, content bool, version string, retry *retry, emit func(Event)) {
	query, deletions := s.query, 0
	query.Content = content
	opened := func() { emit(Event{Type: Resumed, ResourceVersion: version}) }
	changed := func(change watch.EventType, object *kube.Object) error {
		if change == watch.Deleted && s.thins {
			deletions++
		} else if change != watch.Bookmark {
			deletions = 0
		}
		// Events that expire together share a version, and a watch cannot go on from among them.
		if brief := deletions > massDeletion; brief != query.Brief && (!brief || object.ResourceVersion != version) {
			query.Brief = brief
			return errOtherDetail // The next request brings this event again.
		}
		version = object.ResourceVersion
		switch change {
		case watch.Bookmark:
			emit(Event{Type: Progress, ResourceVersion: version})
		case watch.Deleted:
			emit(Event{Type: Deleted, Object: object, ResourceVersion: version})
		default:
			emit(Event{Type: Changed, Object: object, ResourceVersion: version})
		}
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.client.History.Current(), cancel)()
	for {
		started := time.Now()
		var err error
		if retry.interrupted {
			err = s.checkVersion(ctx, query, version)
		}
		if err == nil {
			retry.interrupted = false
			err = s.client.Watch(ctx, s.resource, query, version, opened, changed)
		}
		steady := time.Since(started) >= steadyWatch
		if steady {
			retry.failures = 0
		}
		switch {
		case ctx.Err() != nil:
			return
		case err == nil && steady, errors.Is(err, errOtherDetail):
			continue
		case historyLost(err) && retry.failures == 0:
			retry.failures++ // Once is routine.
			return
		case err != nil:
			retry.interrupted = !historyLost(err)
			emit(Event{Type: Broken, Err: s.explain("watch", err)})
		}
		query.Brief, deletions = false, 0 // A proxy may fail at protobuf alone.
		if retry.wait(ctx, err); historyLost(err) || apierrors.IsNotFound(err) {
			return
		}
	}
}

func (s source) explain(verb string, err error) error {
	return fmt.Errorf("cannot %s %s: %w", verb, s.resource, kube.WithHint(err))
}

// historyLost reports whether the server cannot continue from the resourceVersion it was given.
func historyLost(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

type retry struct {
	failures int
	// interrupted says that the server has been out of sight, and may have been restored meanwhile.
	interrupted bool
}

func (r *retry) wait(ctx context.Context, err error) {
	r.failures++
	kube.Sleep(ctx, kube.Backoff(r.failures, maxBackoff, err))
}

// item carries a value through client-go, which wants a runtime.Object. Nothing changes one, so copies may share it.
type item[T any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	key   kube.Key
	value T
}

func (i *item[T]) DeepCopyObject() runtime.Object { return new(*i) }

type itemList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []runtime.Object
}

func (l *itemList) DeepCopyObject() runtime.Object { return new(*l) }

// listWatch is a cache.ListerWatcher. Its watch sends until it returns, and the Reflector then lists again.
type listWatch struct{ *cache.ListWatch }

func newListWatch(
	list func(context.Context) (*itemList, error),
	follow func(ctx context.Context, send func(watch.EventType, runtime.Object)),
) listWatch {
	return listWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) { return list(ctx) },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			events := make(chan watch.Event)
			return watcher{events, shared.Start(context.Background(), func(ctx context.Context) {
				send := func(change watch.EventType, object runtime.Object) {
					select {
					case events <- watch.Event{Type: change, Object: object}:
					case <-ctx.Done():
					}
				}
				follow(ctx, send)
				send(watch.Error, &apierrors.NewResourceExpired("a new list is needed").ErrStatus)
			})}, nil
		},
	}}
}

// IsWatchListSemanticsUnSupported turns streaming lists off. They gather every object before they hand
// on the first, under keys that collide on kcp.
func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }

type watcher struct {
	events chan watch.Event
	stop   func()
}

func (w watcher) ResultChan() <-chan watch.Event { return w.events }
func (w watcher) Stop()                          { w.stop() }

// quiet keeps client-go from logging. Every fault reaches those whom it concerns, who name its cure.
func quiet(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

// A restore of etcd shows in one of two ways. If its revision went back, the server is behind a watch that
// it cut off. If the revision was bumped, that watch expires, and the next list has objects as they were before.

// errRestored passes for lost history, since it has the same cure.
var errRestored = apierrors.NewResourceExpired("resourceVersions have gone backwards, as after a restore of etcd")

// checkVersion fails if the server has not reached a version. It would accept a watch from there, and stay silent.
func (s source) checkVersion(ctx context.Context, query kube.Query, version string) error {
	query.Content, query.PageSize = false, 1 // One object's metadata is enough to learn a list's version.
	page, err := s.client.Page(ctx, s.resource, query, "", func(*kube.Object) error { return nil })
	if err == nil && kube.Older(page.ResourceVersion, version) {
		s.client.History.Restored()
		return errRestored
	}
	return err
}

// maxRecent is how many of a watch's last changes are kept. They are the first that a restore undoes.
const maxRecent = 64

// revision is the version at which an object was changed or deleted.
type revision struct {
	key     kube.Key
	version string
}
