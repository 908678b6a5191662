package ttl

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

const previews = "name: r, apiVersion: v1, kind: Namespace, namespaces: [a], after: 1m"

// archiving is an engine with an archive.
type archiving struct {
	*observed
	root string
}

func withArchive(t *testing.T, test func(archiving)) {
	t.Helper()
	spec := &config.Archive{Directory: filepath.Join(t.TempDir(), "archive")}
	withObserved(t, nil, func(o *observed) {
		o.engine.Recorder = archive.NewRecorder(func() *config.Archive { return spec })
		test(archiving{o, spec.Directory})
	})
}

// holds checks how many files the archive has.
func (a archiving) holds(want int) {
	a.t.Helper()
	var files []string
	_ = filepath.WalkDir(a.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path != a.root {
			files = append(files, path)
		}
		return nil
	})
	if len(files) != want {
		a.t.Fatalf("the archive has %q, want %d files", files, want)
	}
}

func (a archiving) records(f archive.Filter) []archive.Entry {
	a.t.Helper()
	opened, _ := a.engine.Recorder.Archive()
	entries, err := opened.Find(a.t.Context(), f, func(err error) { a.t.Error(err) })
	if err != nil {
		a.t.Fatal(err)
	}
	return entries
}

// on calls do for each request with a verb and a resource. It returns the status with which to refuse that, or 0.
func (r *running) on(verb string, resource kube.Resource, do func() int) {
	r.Hook(func(_ context.Context, request kubetest.Request) int {
		if request.Verb == verb && request.Resource == resource.Name {
			return do()
		}
		return 0
	})
}

func TestTheRecordIsStoredBeforeTheDeleteAndSaysWhy(t *testing.T) {
	t.Parallel()
	withArchive(t, func(a archiving) {
		a.thing("a", "x")
		a.thing("b", "y")
		var before []archive.Entry
		a.on("delete", things, func() int { before = a.records(archive.Filter{}); return 0 })
		a.load("name: r, THINGS, namespaces: [a], after: 1m, announce: true", "name: plain, THINGS, after: 1h, archive: false")
		pass(2 * time.Minute)
		deadline := midnight.Add(time.Minute)
		want := archive.Cause{Rule: "r", Reason: "1m from its creation, by the rule", Deadline: deadline}
		if a.sent("x"); len(before) != 1 || before[0].Cause != want || !before[0].Time.Equal(deadline) {
			t.Errorf("before the DELETE the archive had %+v", before)
		}
		pass(time.Hour)
		a.sent("x y")
		if a.holds(1); a.Count("get", things.Name) != 1 {
			t.Error("the rule without an archive read its object")
		}
		if got := a.raised("Deleted"); len(got) != 1 || got[0] != "x: Tidemark has deleted this object (rule r): "+want.Reason+"." {
			t.Errorf("the Events are %q", got)
		}
	})
}

func TestAnObjectThatChangesAtTheLastMomentHasNoRecordOfItsOldVersion(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"get", "delete"} {
		withArchive(t, func(a archiving) {
			a.thing("a", "x")
			var changed atomic.Bool
			a.on(verb, things, func() int {
				if !changed.Swap(true) {
					a.Put(things, "{metadata: {namespace: a, name: x, annotations: {tidemark.dev/ttl: 1h}}}")
				}
				return 0
			})
			a.load("name: r, THINGS, after: 1m")
			pass(30 * time.Minute)
			a.holds(0)
			version := a.Objects(things)[0].GetResourceVersion()
			pass(time.Hour)
			if got := a.records(archive.Filter{}); a.left("a") > 0 || len(got) != 1 || got[0].ResourceVersion != version {
				t.Errorf("%s: the records are %+v", verb, got)
			}
		})
	}
}

func TestADeleteThatKeepsFailingLeavesARecordOnlyIfItMayHaveLanded(t *testing.T) {
	t.Parallel()
	withArchive(t, func(a archiving) {
		a.thing("a", "x")
		a.load("name: r, THINGS, after: 1m")
		for _, phase := range []struct{ status, files int }{
			{http.StatusForbidden, 0}, {http.StatusGatewayTimeout, 1}, {http.StatusForbidden, 1}, {0, 1},
		} {
			a.on("delete", things, func() int { return phase.status })
			pass(10 * time.Minute)
			a.holds(phase.files)
		}
		if a.left("a") > 0 {
			t.Error("it was never deleted")
		}
	})
}

func TestAnArchiveThatFailsKeepsEverythingAndSaysWhyUntilItWorks(t *testing.T) {
	t.Parallel()
	withArchive(t, func(a archiving) {
		if err := os.WriteFile(a.root, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for i := range 50 {
			a.thing("a", fmt.Sprint("x", i))
		}
		a.load("name: r, THINGS, after: 0s")
		pass(10 * time.Minute)
		a.sent("")
		status := a.engine.Health.Snapshot("")[0]
		if !strings.Contains(status.Cause, "archive.directory must be a directory") || a.count().Held["archive"] != 50 || a.logged("Rule is not ready") != 1 {
			t.Errorf("the rule is %+v with %+v, after %d log lines", status, a.count(), a.logged("Rule is not ready"))
		}
		if reads := a.Count("get", things.Name); reads > 400 {
			t.Errorf("it read %d objects meanwhile", reads)
		}

		options, c := a.engine.Options, a.engine.config
		options.Health = health.NewBoard(options.Cluster.Log)
		if err := Once(a.t.Context(), options, c); err == nil || !strings.Contains(err.Error(), "cannot archive Thing") {
			t.Errorf("once returned %v", err)
		}

		if err := os.Remove(a.root); err != nil {
			t.Fatal(err)
		}
		pass(time.Minute)
		if a.holds(50); a.left("a") > 0 || !a.engine.Health.Snapshot("")[0].Ready {
			t.Error("it has not recovered")
		}
	})
}

func TestANamespaceGoesOnlyOnceAllInItIsStored(t *testing.T) {
	t.Parallel()
	withArchive(t, func(a archiving) {
		a.Put(kube.Namespaces, "{metadata: {name: a}}")
		a.thing("a", "x")
		a.thing("b", "other")
		a.Put(kube.Pods, "{metadata: {namespace: a, name: p}}")
		a.on("list", kube.Pods, func() int { return http.StatusForbidden })
		a.load(previews)
		pass(10 * time.Minute)
		if a.holds(0); a.Count("delete", "namespaces") > 0 {
			t.Fatal("it was deleted")
		}
		a.Hook(nil)
		pass(time.Minute)
		a.holds(3)
		if got := a.records(archive.Filter{}); a.Count("delete", "namespaces") != 1 || len(got) != 1 || got[0].Contents != 2 {
			t.Errorf("the records are %+v", got)
		}
		if got := a.records(archive.Filter{Kind: "po", Name: "p"}); len(got) != 1 || !got[0].WithNamespace {
			t.Errorf("the Pod's records are %+v", got)
		}
	})
}

func TestAnObjectThatIsKeptWhileItsNamespaceIsArchivedHoldsIt(t *testing.T) {
	t.Parallel()
	withArchive(t, func(a archiving) {
		a.Put(kube.Namespaces, "{metadata: {name: a}}")
		a.on("get", kube.Namespaces, func() int {
			a.Put(things, "{metadata: {namespace: a, name: x, labels: {tidemark.dev/keep: 'true'}}}")
			return 0
		})
		a.load(previews + ", keepHolds: true")
		pass(10 * time.Minute)
		if a.holds(0); a.Count("delete", "namespaces") > 0 {
			t.Error("it was deleted")
		}
	})
}
