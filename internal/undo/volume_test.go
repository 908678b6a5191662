package undo

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/test/kubetest"
)

const retained = "Retain, marked"

// bind creates the claim data, whose UID is old, on the volume disk.
func (w *world) bind(policy, owners string) {
	w.Put(kinds.Claims, "{metadata: {namespace: app, name: data, uid: old, ownerReferences: [%s]}, spec: {volumeName: disk}}", owners)
	w.Put(kinds.Volumes, `{metadata: {name: disk}, status: {phase: Bound},
  spec: {persistentVolumeReclaimPolicy: %s, claimRef: {namespace: app, name: data, uid: old}}}`, policy)
}

func (w *world) edit(part, key string, value any) {
	w.must(w.cluster.Client.Patch(w.t.Context(), kinds.Volumes, kube.Key{Name: "disk"}, map[string]map[string]any{part: {key: value}}, nil))
}

func (w *world) volumeIs(want string) {
	w.t.Helper()
	v, err := readVolume(w.t.Context(), w.cluster.Client, "disk")
	w.must(err)
	got := string(v.Spec.PersistentVolumeReclaimPolicy)
	if len(v.Labels)+len(v.Annotations) > 0 {
		got += ", marked"
	}
	if got != want {
		w.t.Errorf("the volume is %q, want %q", got, want)
	}
}

func TestAVolumeIsRetainedBeforeTheDeleteAndForAsLongAsWasPromised(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.bind("Delete", "")
		w.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "delete" && r.Resource == kinds.Claims.Name {
				w.volumeIs(retained)
			}
			return 0
		})
		w.must(w.delete(kinds.Claims, "data"))
		w.edit("status", "phase", "Released")
		w.held(kinds.Volumes, "disk", "it is retained until")
		w.configure("undo: 1m")
		w.restart()
		w.after(4*times.Day - time.Second)
		w.volumeIs(retained)
		w.after(time.Second)
		w.volumeIs("Delete")
	})
}

func TestAVolumeGoesWithItsNamespaceItsOwnerAndTheOwnerOfItsStatefulSet(t *testing.T) {
	for _, c := range []struct {
		resource              kube.Resource
		name, volume, records string
	}{
		{kube.Namespaces, "app", retained, "app data operator set stranger"},
		{kinds.StatefulSets, "set", retained, "data set"},
		{kinds.ConfigMaps, "operator", retained, "data operator"},
		{kinds.ConfigMaps, "stranger", "Delete", "stranger"},
	} {
		inWorld(t, "", func(w *world) {
			w.Put(kube.Namespaces, "{metadata: {name: app}}")
			w.add(kinds.ConfigMaps, "operator", 1)
			w.add(kinds.ConfigMaps, "stranger", 1)
			w.Put(kinds.StatefulSets, "{metadata: {namespace: app, name: set, uid: set, ownerReferences: [{uid: operator}]}}")
			w.bind("Delete", "{apiVersion: apps/v1, kind: StatefulSet, uid: set}")
			w.must(w.delete(c.resource, c.name))
			w.volumeIs(c.volume)
			w.has(w.bin(), c.records)
		})
	}
}

var (
	crds      = kube.Resource{Group: "apiextensions.k8s.io", Version: "v1", Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}
	apps      = kube.Resource{Group: "platform.example.org", Version: "v1", Name: "apps", Kind: "App", Namespaced: true}
	databases = kube.Resource{Group: "db.example.org", Version: "v1", Name: "databases", Kind: "Database", Namespaced: true}
	shards    = kube.Resource{Group: "db.example.org", Version: "v1", Name: "shards", Kind: "Shard", Namespaced: true}
)

// chain makes the claim's owners: a StatefulSet, a Shard, a Database and an App, each named after its kind. The last two own each other.
func (w *world) chain() {
	reference := func(r kube.Resource) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, uid: %[2]s}", r.APIVersion(), r.Kind)
	}
	w.bind("Delete", reference(kinds.StatefulSets))
	for child, owner := range map[kube.Resource]kube.Resource{kinds.StatefulSets: shards, shards: databases, databases: apps, apps: databases} {
		w.Put(child, "{metadata: {namespace: app, name: %s, uid: %[1]s, ownerReferences: [%s]}}", child.Kind, reference(owner))
	}
}

func TestAVolumeGoesWithAnOwnerAtAnyHeightAndWithItsCRD(t *testing.T) {
	for _, c := range []struct {
		resource     kube.Resource
		name, volume string
	}{
		{databases, "Database", retained},
		{apps, "App", retained},
		{crds, "databases.db.example.org", retained},
		{crds, "backups.db.example.org", "Delete"},
	} {
		inWorld(t, "", func(w *world) {
			w.chain()
			w.Put(crds, "{metadata: {name: %s}}", c.name)
			w.must(w.delete(c.resource, c.name))
			w.volumeIs(c.volume)
		})
	}
}

func TestAnOwnerThatCannotBeFollowedCountsOnlyInTheGroupOfWhatGoes(t *testing.T) {
	for resource, unrecorded := range map[kube.Resource]uint64{databases: 1, apps: 0} {
		inWorld(t, "", func(w *world) {
			w.chain()
			w.refuse(http.StatusForbidden, "list", shards)
			if w.must(w.delete(resource, resource.Kind)); w.keeper.Status().Unrecorded != unrecorded {
				t.Errorf("%s: the status is %+v", resource.Kind, w.keeper.Status())
			}
		})
	}
}

func TestThatNoClaimHasAnOwnerIsTrustedOnlyForASecond(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for _, name := range []string{"a", "b", "owner"} {
			w.add(kinds.ConfigMaps, name, 1)
		}
		w.must(w.delete(kinds.ConfigMaps, "a"))
		if w.must(w.delete(kinds.ConfigMaps, "b")); w.Count("list", kinds.Claims.Name) != 1 {
			t.Error("the claims were listed again")
		}
		w.bind("Delete", "{apiVersion: v1, kind: ConfigMap, uid: owner}")
		time.Sleep(claimsLifetime)
		w.must(w.delete(kinds.ConfigMaps, "owner"))
		w.volumeIs(retained)
	})
}

func TestAFailedPatchHoldsARefusalRevertsAndNoAnswerDoesNot(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.bind("Delete", "")
		w.refuse(http.StatusForbidden, "patch", kinds.Volumes)
		w.held(kinds.Claims, "data", "cannot retain volume disk")
		for _, c := range []struct {
			status int
			want   string
		}{{http.StatusForbidden, "Delete"}, {http.StatusGatewayTimeout, retained}, {http.StatusForbidden, retained}} {
			w.refuse(c.status, "delete", kinds.Claims)
			if w.delete(kinds.Claims, "data") == nil {
				t.Fatal("it was deleted")
			}
			w.volumeIs(c.want)
		}
		// The claim was never deleted, so its volume is as it was in the end.
		w.after(4 * times.Day)
		w.volumeIs("Delete")
	})
}

func TestARefusedAttemptDoesNotRevertWhatAnotherReliesOn(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.Put(kube.Namespaces, "{metadata: {name: app}}")
		w.bind("Delete", "")
		w.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "delete" && r.Resource == kube.Namespaces.Name {
				w.must(w.delete(kinds.Claims, "data"))
				return http.StatusForbidden
			}
			return 0
		})
		_ = w.delete(kube.Namespaces, "app")
		w.volumeIs(retained)
	})
}

func TestAVolumeThatIsSomeoneElsesToKeepIsNeverLetGo(t *testing.T) {
	for policy, claim := range map[string]any{"Retain": "old", "Delete": "another"} {
		inWorld(t, "", func(w *world) {
			w.bind(policy, "")
			w.must(w.delete(kinds.Claims, "data"))
			w.edit("spec", "claimRef", map[string]any{"uid": claim})
			w.after(5 * times.Day)
			w.volumeIs("Retain")
		})
	}
}

func TestARestoreOutlastsTheDeadlineAndPutsThePolicyBackOnlyOnceBound(t *testing.T) {
	inWorld(t, "", func(w *world) {
		ctx, client := w.t.Context(), w.cluster.Client
		w.bind("Delete", "")
		w.must(w.delete(kinds.Claims, "data"))
		w.edit("status", "phase", "Released")
		w.after(4*times.Day - time.Second)
		w.must(Reserve(ctx, client, "disk", "old"))
		w.after(time.Minute)
		w.Put(kinds.Claims, "{metadata: {namespace: app, name: data, uid: new}, spec: {volumeName: disk}}")
		if Rebind(ctx, client, "disk", "old", "new") == nil {
			t.Error("it did not wait for Bound")
		}
		w.volumeIs(retained)
		w.edit("status", "phase", "Bound")
		w.must(Rebind(ctx, client, "disk", "old", "new"))
		w.volumeIs("Delete")
	})
}
