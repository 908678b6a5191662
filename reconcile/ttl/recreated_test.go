package ttl

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	expiredLongAgo = "annotations: {tidemark.dev/expires: '2026-01-01'}"
	controlled     = "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: u, controller: true}]"
)

// replenish keeps some things in namespace a for a while, as a controller would.
func (o *observed) replenish(replicas int, during time.Duration, metadata func(serial int) string) {
	for serial, end := 0, time.Now().Add(during); time.Now().Before(end); pass(100 * time.Millisecond) {
		for range replicas - o.left("a") {
			serial++
			o.Put(things, "{metadata: {namespace: a, %s}}", metadata(serial))
		}
	}
}

func TestWhatComesBackExpiredIsDeletedLessAndLessOften(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		replicas    int
		metadata    func(int) string
		about, cure string
	}{
		"by its controller": {5, func(i int) string { return fmt.Sprintf("name: web-%d, %s, %s", i, expiredLongAgo, controlled) }, "web: ", "template"},
		"by name": {1, func(int) string {
			return "name: x, labels: {kustomize.toolkit.fluxcd.io/name: apps}, " + expiredLongAgo
		}, "x: ", "Flux manages it"},
	} {
		t.Run(name, func(t *testing.T) {
			withObserved(t, nil, func(o *observed) {
				o.load("name: r, THINGS")
				o.replenish(c.replicas, time.Minute, c.metadata)
				if n := o.Count("delete", things.Name); n < 2*c.replicas || n > 7*c.replicas {
					t.Errorf("%d deletions in a minute", n)
				}
				if events := o.raised("Recreated"); len(events) == 0 || !strings.HasPrefix(events[0], c.about) || !strings.Contains(events[0], c.cure) {
					t.Errorf("the Events are %q", events)
				}
				if count := o.count(); count.Recreated != c.replicas || count.Overdue != 0 || len(count.Held) > 0 {
					t.Errorf("got %+v", count)
				}

				o.Put(things, "{metadata: {namespace: b, name: x, %s}}", expiredLongAgo)
				if pass(time.Millisecond); o.left("b") > 0 {
					t.Error("another object waits too")
				}
				if pass(time.Hour); o.left("a") > 0 || o.count().Recreated != 0 {
					t.Error("the last ones were never deleted")
				}
				o.Put(things, "{metadata: {namespace: a, %s}}", c.metadata(0))
				if pass(time.Millisecond); o.left("a") > 0 {
					t.Error("the loop was never forgotten")
				}
			})
		})
	}
}

func TestAControllersObjectsThatLiveAWhileAreNoLoop(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		o.load("name: r, THINGS, after: 5s")
		o.replenish(1, time.Minute, func(i int) string { return fmt.Sprintf("name: web-%d, %s", i, controlled) })
		if n := o.Count("delete", things.Name); n < 11 || o.raised("Recreated") != nil {
			t.Errorf("%d deletions in a minute", n)
		}
	})
}
