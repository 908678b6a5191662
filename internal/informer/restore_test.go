package informer

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestARestoreIsNoticedAndEverythingIsListedAgain(t *testing.T) {
	for name, bump := range map[string]bool{"the revision goes back": false, "the revision is bumped": true} {
		t.Run(name, func(t *testing.T) {
			inScene(t, func(s *scene) {
				s.pod("a", "x")
				l, restore, history := s.listen(Want{}), s.Backup(), s.client.History.Current()
				defer s.Namespaces.Watch(func(Change[Namespace]) {})()
				l.hears("listing +x synced")
				s.Delete(kube.Pods, "a", "x")
				s.Put(kube.Namespaces, "{metadata: {name: undone}}")
				l.hears("-x")

				failed := false
				s.Hook(func(_ context.Context, r kubetest.Request) int {
					if r.Resource == "pods" && !failed {
						failed = true
						return http.StatusServiceUnavailable
					}
					return 0
				})
				restore(bump)
				l.hears("broken broken listing +x synced")
				if _, stale := s.Namespaces.Get(kube.Key{Name: "undone"}); stale || history.Err() == nil {
					t.Errorf("the cache has an object that was undone: %t; the restore was noticed: %t", stale, history.Err() != nil)
				}
			})
		})
	}
}

func TestAnOutageOrAnExpiredWatchIsNoRestore(t *testing.T) {
	inScene(t, func(s *scene) {
		l, history := s.listen(Want{}), s.client.History.Current()
		l.hears("listing synced")
		s.pod("a", "x")
		l.hears("+x")
		s.refuse("watch", http.StatusServiceUnavailable, http.StatusGone)
		s.CutWatches()
		if l.hears("broken broken listing +x synced"); history.Err() != nil {
			t.Error("it passed for a restore")
		}
	})
}

func TestAListOfOnesOwnDoesNotHideThatTheWatchIsDown(t *testing.T) {
	inScene(t, func(s *scene) {
		first := s.listen(Want{})
		first.hears("listing synced")
		mended := make(chan struct{})
		failed := false
		s.Hook(func(ctx context.Context, r kubetest.Request) int {
			switch {
			case r.Verb != "watch":
			case !failed:
				failed = true
				return http.StatusInternalServerError
			default:
				select {
				case <-mended:
				case <-ctx.Done():
				}
			}
			return 0
		})
		s.CutWatches()
		time.Sleep(time.Second)
		second := s.listen(Want{})
		second.hears("listing synced broken")
		close(mended)
		second.hears("resumed")
	})
}

func TestAListOfOnesOwnDoesNotHideARestore(t *testing.T) {
	inScene(t, func(s *scene) {
		s.pod("a", "x")
		first, restore, history := s.listen(Want{}), s.Backup(), s.client.History.Current()
		first.hears("listing +x synced")
		s.Delete(kube.Pods, "a", "x")
		first.hears("-x")

		s.refuse("watch", http.StatusServiceUnavailable)
		restore(false)
		s.listen(Want{}) // Its list comes before the watch is tried again.
		first.hears("broken listing +x synced")
		if history.Err() == nil {
			t.Error("the restore was not noticed")
		}
	})
}
