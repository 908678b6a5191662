package restore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

func namespaced(group, kind string) kube.Resource {
	return kube.Resource{Group: group, Version: "v1", Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: true}
}

var (
	configMaps, secrets = namespaced("", "ConfigMap"), namespaced("", "Secret")
	claims, snapshots   = namespaced("", "PersistentVolumeClaim"), namespaced("snapshot.storage.k8s.io", "VolumeSnapshot")
	databases, members  = namespaced("example.org", "Database"), namespaced("example.org", "Member")
	imageTags           = namespaced("image.openshift.io", "ImageStreamTag")
	jobs, cronJobs      = namespaced("batch", "Job"), namespaced("batch", "CronJob")
)

// world is a cluster in memory, and the archive of its Namespace "a", which lived for an hour.
type world struct {
	*kubetest.Server
	t      *testing.T
	root   string
	filter archive.Filter
	noKeep bool
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.New(t, kube.Namespaces, kube.Pods, kinds.Volumes, configMaps, secrets, claims, snapshots, databases, members, imageTags,
			jobs, cronJobs)
		w := &world{Server: server, t: t, root: t.TempDir()}
		w.record(kube.Namespaces, "a", "metadata: {annotations: {tidemark.dev/expires: '1999-12-31T12:00:00Z'}}")
		test(w)
	})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// record stores an object of the Namespace. Its UID is its name, unless it has one.
func (w *world) record(resource kube.Resource, name, fields string) {
	w.t.Helper()
	o := &unstructured.Unstructured{}
	const head = "{apiVersion: %s, kind: %s, %s}"
	w.must(yaml.Unmarshal(fmt.Appendf(nil, head, resource.APIVersion(), resource.Kind, fields), o))
	path := "1999-12-31/_cluster/120000_Namespace_a_AAAAAAAAAA"
	if o.SetName(name); resource.Namespaced {
		o.SetNamespace("a")
		path += fmt.Sprintf("/%s_%s_AAAAAAAAAA", resource.Kind, strings.ReplaceAll(name, ":", "-"))
	}
	if o.GetUID() == "" {
		o.SetUID(types.UID(name))
	}
	w.must(unstructured.SetNestedField(o.Object, "1999-12-31T11:00:00Z", "metadata", "creationTimestamp"))
	body, err := json.Marshal(o.Object)
	w.must(err)
	file, err := json.Marshal(map[string]any{
		"tidemarkArchive": 1, "time": "1999-12-31T12:00:00Z", "apiVersion": resource.APIVersion(), "kind": resource.Kind,
		"resource": resource.Name, "namespace": o.GetNamespace(), "name": name, "uid": o.GetUID(),
		"sha256": fmt.Sprintf("%x", sha256.Sum256(body)), "object": json.RawMessage(body),
	})
	w.must(err)
	path = filepath.Join(w.root, path+".json")
	w.must(os.MkdirAll(filepath.Dir(path), 0o700))
	w.must(os.WriteFile(path, file, 0o600))
}

// restore brings the Namespace back, and checks that the output, with any error or "exit 0" at its end, has each of parts.
func (w *world) restore(parts ...string) {
	w.t.Helper()
	a, err := archive.Open(&config.Archive{Directory: w.root})
	w.must(err)
	entries, err := a.Find(w.t.Context(), w.filter, w.must)
	w.must(err)
	c, err := cluster.New(w.Config(), cluster.Options{})
	w.must(err)
	var out strings.Builder
	r := &Restorer{Archive: a, Cluster: c, NoKeep: w.noKeep, Named: true, Stdout: &out, Stderr: &out, Skipped: w.must}
	if err := r.Run(w.t.Context(), entries); err != nil {
		out.WriteString(err.Error())
	} else {
		out.WriteString("exit 0")
	}
	for _, part := range parts {
		if !strings.Contains(out.String(), part) {
			w.t.Fatalf("want %q in:\n%s", part, &out)
		}
	}
}

func controlledBy(resource kube.Resource, name string) string {
	const format = "metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %[3]s, controller: true}]}"
	return fmt.Sprintf(format, resource.APIVersion(), resource.Kind, name)
}

func TestWhatAControllerWouldMakeAnewComesBackBeforeIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(databases, "db", "status: {phase: Error}")
		w.record(members, "first", controlledBy(databases, "db"))
		w.record(secrets, "password", controlledBy(members, "first"))
		w.record(kube.Pods, "server", controlledBy(members, "first"))
		var (
			mu    sync.Mutex
			order []string
		)
		w.Hook(func(_ context.Context, r kubetest.Request) int {
			mu.Lock()
			defer mu.Unlock()
			if r.Verb == "create" {
				order = append(order, r.Resource)
			}
			return 0
		})
		w.restore("Left to the cluster to make again: 1 Pod", "kubectl label namespaces/a tidemark.dev/keep-", "exit 0")
		if want := []string{"namespaces", "secrets", "members", "databases"}; !slices.Equal(order, want) {
			t.Errorf("created %q, want %q", order, want)
		}
		for child, owner := range map[kube.Resource]kube.Resource{secrets: members, members: databases} {
			got := w.Objects(child)[0]
			if refs := got.GetOwnerReferences(); len(refs) != 1 || refs[0].UID != w.Objects(owner)[0].GetUID() || len(got.GetLabels()) > 0 {
				t.Errorf("got %v", got)
			}
		}
	})
}

func TestOwnersInACircleComeBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(members, "hen", controlledBy(members, "egg"))
		w.record(members, "egg", controlledBy(members, "hen"))
		w.restore("Objects restored: 3", "exit 0")
	})
}

func TestObjectsThatShareAUIDAllComeBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.record(imageTags, "app:1", "metadata: {uid: stream}")
		w.record(imageTags, "app:2", "metadata: {uid: stream}")
		w.restore("app:1", "app:2", "exit 0")
		a, _ := archive.Open(&config.Archive{Directory: w.root})
		if entries, _ := a.Find(t.Context(), archive.Filter{Namespace: "a"}, w.must); len(entries) != 3 {
			t.Errorf("history has %v", entries)
		}
	})
}

func TestEachDifferenceIsNamedAndFails(t *testing.T) {
	inWorld(t, func(w *world) {
		const from = "spec: {volumeName: gone, dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: %s}}"
		w.Put(snapshots, "{metadata: {namespace: a, name: golden}}")
		w.record(claims, "lost", fmt.Sprintf(from, "missing"))
		w.record(claims, "seeded", fmt.Sprintf(from, "golden"))
		w.Put(configMaps, "{metadata: {namespace: a, name: same}, data: {a: b}}")
		w.Put(configMaps, "{metadata: {namespace: a, name: other}, data: {a: c}}")
		w.record(configMaps, "same", "data: {a: b}")
		w.record(configMaps, "other", "data: {a: b}")
		w.record(kube.Pods, "bare", "spec: {}")
		w.restore("comes back empty, and without its source, VolumeSnapshot missing", "with the data of VolumeSnapshot golden",
			"a/same alone: it exists", "a/other alone: it is not the one that went", "Did not create Pod a/bare", "not as they were: 4")
		if got := w.Objects(claims); fmt.Sprint(got[0].Object["spec"]) != "map[]" || !strings.Contains(fmt.Sprint(got[1]), "golden") {
			t.Errorf("the claims are %v", got)
		}
	})
}

func TestWithNoKeepAPreviewLivesAsLongAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.noKeep = true
		w.restore("exit 0")
		got := w.Objects(kube.Namespaces)[0]
		if len(got.GetLabels()) > 0 || got.GetAnnotations()[expiresKey] != time.Now().Add(time.Hour).UTC().Format(time.RFC3339) {
			t.Errorf("got %v", got)
		}
	})
}

func TestManyObjectsComeBackSideBySideWithOneRequestEach(t *testing.T) {
	inWorld(t, func(w *world) {
		const n = 2 * batchSize
		for i := range n {
			w.record(configMaps, fmt.Sprint("c", i), "metadata: {managedFields: [{manager: ci, operation: Update}]}")
		}
		w.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "create" {
				time.Sleep(time.Second)
			}
			return 0
		})
		began := time.Now()
		w.restore("Progress: 257 objects done, 256 to go", "exit 0")
		requests := w.Count("create", configMaps.Name) + w.Count("get", configMaps.Name) + w.Count("patch", configMaps.Name)
		if took := time.Since(began); took > (n/maxRequests+1)*time.Second || requests != n {
			t.Errorf("it took %s and %d requests", took, requests)
		}
	})
}

func TestAJobStaysWithItsCronJobButNotUnderItsControl(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Put(cronJobs, "{metadata: {namespace: a, name: nightly, uid: nightly}}")
		w.record(jobs, "nightly-1", controlledBy(cronJobs, "nightly")+", "+complete)
		w.filter = archive.Filter{Kind: "job", Name: "nightly-1"}
		w.restore("suspended", "exit 0")
		if refs := w.Objects(jobs)[0].GetOwnerReferences(); len(refs) != 1 || refs[0].UID != "nightly" || refs[0].Controller != nil {
			t.Errorf("its owners are %v", refs)
		}
	})
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "create" && w.Count("create", r.Resource) < 3 {
				return http.StatusTooManyRequests
			}
			return 0
		})
		w.restore("exit 0")
	})
}

func TestADeepManifestIsPrintedInStepWithItsSize(t *testing.T) {
	nested := map[string]any{}
	for range 5000 {
		nested = map[string]any{"a": nested}
	}
	var out strings.Builder
	(&Restorer{PrepareOnly: true, Stdout: &out}).print(nested)
	if out.Len() < 30_000 || out.Len() > 31_000 {
		t.Errorf("printed %d bytes for 30 KB", out.Len())
	}
}
