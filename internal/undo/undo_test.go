package undo

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/test/kubetest"
)

// world is a keeper on a server in memory. Its bin is in the namespace own, and all else in app.
type world struct {
	*kubetest.Server
	t       *testing.T
	cluster *cluster.Cluster
	config  *config.Config
	keeper  *Keeper
}

func inWorld(t *testing.T, settings string, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, Server: kubetest.New(t, kinds.Secrets, kinds.ConfigMaps, kinds.Claims, kinds.Volumes, kinds.StatefulSets, kube.Namespaces,
			crds, apps, databases, shards)}
		var err error
		w.cluster, err = cluster.New(w.Config(), cluster.Options{Now: time.Now})
		w.must(err)
		defer w.cluster.Close()
		w.configure(settings)
		w.restart()
		test(w)
	})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) configure(settings string) {
	var err error
	w.config, err = config.Parse("test.yaml", []byte(settings+"\nttl: [{name: r, apiVersion: v1, kind: ConfigMap}]"))
	w.must(err)
}

func (w *world) restart() {
	w.keeper = New(w.cluster, Options{
		Namespace: "own", Config: func() *config.Config { return w.config },
		Control:  state.NewControl(state.Commands{}, slog.New(slog.DiscardHandler)),
		Recorder: archive.NewRecorder(func() *config.Archive { return w.config.Archive }),
	})
}

// after lets some time pass, and then the keeper look.
func (w *world) after(d time.Duration) {
	time.Sleep(d)
	w.keeper.Expire(w.t.Context())
}

// add creates an object whose UID is its name, with some bytes that cannot be compressed.
func (w *world) add(resource kube.Resource, name string, size int) {
	noise := make([]byte, size)
	_, _ = rand.Read(noise)
	w.Put(resource, "{metadata: {namespace: app, name: %q, uid: %[1]q}, data: {key: %q}}", name, base64.StdEncoding.EncodeToString(noise))
}

func (w *world) request(resource kube.Resource, name string) deletion.Request {
	i := slices.IndexFunc(w.Objects(resource), func(o *unstructured.Unstructured) bool { return o.GetName() == name })
	o := w.Objects(resource)[i]
	target := deletion.Object{Resource: resource, Key: kube.Key{Namespace: o.GetNamespace(), Name: name}, UID: o.GetUID(), ResourceVersion: o.GetResourceVersion()}
	safeguard := w.keeper.Safeguard(target, &w.config.TTL[0], archive.Cause{Rule: "r"})
	return deletion.Request{Target: target, Gate: func() *deletion.Hold { return nil }, Safeguards: []deletion.Safeguard{safeguard}}
}

func (w *world) delete(resource kube.Resource, name string) error {
	_, err := w.cluster.Deleter.Delete(w.t.Context(), w.request(resource, name))
	return err
}

func (w *world) held(resource kube.Resource, name, cause string) {
	w.t.Helper()
	before := w.Count("delete", resource.Name)
	if hold := deletion.HoldIn(w.delete(resource, name)); hold == nil || !strings.Contains(hold.Message, cause) || w.Count("delete", resource.Name) > before {
		w.t.Fatalf("%s has the hold %v, want %q and no DELETE", name, hold, cause)
	}
}

func (w *world) refuse(status int, verb string, resource kube.Resource) {
	w.Hook(func(_ context.Context, r kubetest.Request) int {
		if r.Verb == verb && r.Resource == resource.Name {
			return status
		}
		return 0
	})
}

func (w *world) bin() *archive.Archive {
	bin, err := archive.OpenBin(w.t.Context(), w.cluster.Client, "own", func(err error) { w.t.Error(err) })
	w.must(err)
	return bin
}

// has checks the names of the records, and that each is whole. It returns their objects.
func (w *world) has(a *archive.Archive, want string) (objects []*unstructured.Unstructured) {
	w.t.Helper()
	entries, err := a.Find(w.t.Context(), archive.Filter{Namespace: "app"}, func(err error) { w.t.Error(err) })
	w.must(err)
	slices.SortFunc(entries, func(a, b archive.Entry) int { return strings.Compare(a.Name, b.Name) })
	var names []string
	for _, e := range entries {
		object, err := a.Object(w.t.Context(), e, nil)
		w.must(err)
		names, objects = append(names, e.Name), append(objects, object)
	}
	if got := strings.Join(names, " "); got != want {
		w.t.Fatalf("the records are %q, want %q", got, want)
	}
	return objects
}

func TestDeletionsShareASecretAndOneThatIsRefusedLeavesNoRecord(t *testing.T) {
	inWorld(t, "", func(w *world) {
		first := make(chan struct{})
		w.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "delete" && r.Name == "c" {
				return http.StatusForbidden
			} else if r.Verb == "list" && r.Resource == kinds.Claims.Name {
				<-first
			}
			return 0
		})
		var deletions sync.WaitGroup
		var want []string
		for name := range strings.SplitSeq("abcdefghijklmnopqrstuvwxyz", "") {
			w.add(kinds.ConfigMaps, name, 10)
			request := w.request(kinds.ConfigMaps, name)
			deletions.Go(func() { _, _ = w.cluster.Deleter.Delete(w.t.Context(), request) })
			if name != "c" {
				want = append(want, name)
			}
		}
		synctest.Wait()
		close(first)
		deletions.Wait()
		w.has(w.bin(), strings.Join(want, " "))
		if lists := w.Count("list", kinds.Claims.Name); lists != 2 {
			t.Errorf("the claims were listed %d times", lists)
		}
		if w.after(4 * times.Day); len(w.Objects(kinds.Secrets)) > 0 || w.keeper.Status() != (Status{}) {
			t.Errorf("the bin is not empty: %+v", w.keeper.Status())
		}
	})
}

func TestARecordStaysForWhatWasPromisedAndThroughAFreeze(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.add(kinds.Secrets, "large", 1<<20)
		w.must(w.delete(kinds.Secrets, "large"))
		if parts := len(w.Objects(kinds.Secrets)); parts != 2 {
			t.Errorf("it has %d parts", parts)
		}
		w.configure("undo: 1h\nfreezes: [{from: 2000-01-05, until: 2000-01-06}]")
		w.restart()
		w.after(4*times.Day - time.Second)
		w.after(time.Hour)
		if data, _, _ := unstructured.NestedString(w.has(w.bin(), "large")[0].Object, "data", "key"); len(data) < 1<<20 {
			t.Error("the Secret lacks its data")
		}
		w.after(2 * times.Day)
		w.has(w.bin(), "")
	})
}

func TestAFullBinDropsOnlyOldRecordsThatAreNotOfData(t *testing.T) {
	inWorld(t, "binSize: 100Ki", func(w *world) {
		const third = 28 << 10
		for _, name := range []string{"a", "b", "c", "d"} {
			w.add(kinds.ConfigMaps, name, third)
			w.add(kinds.Secrets, "secret-"+name, third)
		}
		w.must(w.delete(kinds.Secrets, "secret-a"))
		for _, name := range []string{"a", "b", "c"} {
			time.Sleep(time.Minute)
			w.must(w.delete(kinds.ConfigMaps, name))
		}
		w.held(kinds.Secrets, "secret-b", "the bin is full")
		w.has(w.bin(), "a b secret-a")
		time.Sleep(time.Hour)
		w.must(w.delete(kinds.Secrets, "secret-b"))
		w.has(w.bin(), "b secret-a secret-b")
		if s := w.keeper.Status(); s.Unrecorded != 1 || s.BinBytes > 100<<10 {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestOnlyALastingRefusalLetsAnObjectGoUnrecordedAndNeverData(t *testing.T) {
	for verb, resource := range map[string]kube.Resource{"create": kinds.Secrets, "list": kinds.Claims} {
		inWorld(t, "", func(w *world) {
			w.add(kinds.ConfigMaps, "map", 1)
			w.add(kinds.StatefulSets, "set", 1)
			w.refuse(http.StatusInternalServerError, verb, resource)
			w.held(kinds.ConfigMaps, "map", "so it stays")
			w.refuse(http.StatusForbidden, verb, resource)
			w.held(kinds.StatefulSets, "set", "tidemark rbac")
			if w.must(w.delete(kinds.ConfigMaps, "map")); w.keeper.Status().Unrecorded != 1 {
				t.Errorf("the status is %+v", w.keeper.Status())
			}
		})
	}
}

func TestANamespaceIsWrittenOnceOrNotAtAll(t *testing.T) {
	inWorld(t, "binSize: 20Ki", func(w *world) {
		w.Put(kube.Namespaces, "{metadata: {name: app}}")
		w.add(kinds.ConfigMaps, "a", 12<<10)
		w.add(kinds.ConfigMaps, "b", 12<<10)
		w.held(kube.Namespaces, "app", "the bin is full")
		w.configure("")
		w.must(w.delete(kube.Namespaces, "app"))
		if w.has(w.bin(), "a app b"); w.Count("create", kinds.Secrets.Name) != 1 {
			t.Errorf("it took %d writes", w.Count("create", kinds.Secrets.Name))
		}
	})
}

func TestBesideAnArchiveWithoutRecipientsTheBinHasOnlySecrets(t *testing.T) {
	inWorld(t, fmt.Sprintf("archive: {directory: %q}", t.TempDir()), func(w *world) {
		w.Put(kube.Namespaces, "{metadata: {name: app}}")
		w.add(kinds.ConfigMaps, "map", 9)
		w.add(kinds.Secrets, "alone", 9)
		w.add(kinds.Secrets, "inside", 9)
		w.must(w.delete(kinds.Secrets, "alone"))
		w.must(w.delete(kube.Namespaces, "app"))
		w.Delete(kinds.Secrets, "app", "inside")
		w.has(w.bin(), "alone")
		stored, err := archive.Open(w.config.Archive)
		w.must(err)
		joined := *stored
		joined.Bin = func() (*archive.Archive, error) { return w.bin(), nil }
		for a, whole := range map[*archive.Archive]bool{stored: false, &joined: true} {
			for _, o := range w.has(a, "alone app inside map") {
				if o.GetKind() == "Secret" && (o.Object["data"] != nil) != whole {
					t.Errorf("with the bin (%t) there is %v", whole, o)
				}
			}
		}
	})
}

func TestVersion1OfTheBinAndOfTheMarkCanBeRead(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for file, resource := range map[string]kube.Resource{"testdata/bin-v1.json": kinds.Secrets, "testdata/volume-v1.yaml": kinds.Volumes} {
			text, err := os.ReadFile(file)
			w.must(err)
			w.Put(resource, "%s", text)
		}
		w.has(w.bin(), "kept")
		w.after(0)
		if s := w.keeper.Status(); s.BinBytes == 0 || s.Volumes != 1 || s.VolumeBytes != 5<<30 || s.Until.Year() != 2026 {
			t.Errorf("the status is %+v", s)
		}
		w.after(27 * 366 * times.Day)
		w.has(w.bin(), "")
		w.volumeIs("Delete")
	})
}
