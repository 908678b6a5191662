package undo

import (
	"context"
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
	w.Put(Volumes, `{metadata: {name: disk}, status: {phase: Bound},
  spec: {persistentVolumeReclaimPolicy: %s, claimRef: {namespace: app, name: data, uid: old}}}`, policy)
}

func (w *world) edit(part, key string, value any) {
	w.must(w.cluster.Client.Patch(w.t.Context(), Volumes, kube.Key{Name: "disk"}, map[string]map[string]any{part: {key: value}}, nil))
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
		w.held(Volumes, "disk", "it is retained until")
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
		{StatefulSets, "set", retained, "data set"},
		{kinds.ConfigMaps, "operator", retained, "data operator"},
		{kinds.ConfigMaps, "stranger", "Delete", "stranger"},
	} {
		inWorld(t, "", func(w *world) {
			w.Put(kube.Namespaces, "{metadata: {name: app}}")
			w.add(kinds.ConfigMaps, "operator", 1)
			w.add(kinds.ConfigMaps, "stranger", 1)
			w.Put(StatefulSets, "{metadata: {namespace: app, name: set, uid: set, ownerReferences: [{uid: operator}]}}")
			w.bind("Delete", "{kind: StatefulSet, uid: set}")
			w.must(w.delete(c.resource, c.name))
			w.volumeIs(c.volume)
			w.has(w.bin(), c.records)
		})
	}
}

func TestAFailedPatchHoldsARefusalRevertsAndNoAnswerDoesNot(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.bind("Delete", "")
		w.refuse(http.StatusForbidden, "patch", Volumes)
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
		ctx, client, key := w.t.Context(), w.cluster.Client, kube.Key{Namespace: "app", Name: "data"}
		w.bind("Delete", "")
		w.must(w.delete(kinds.Claims, "data"))
		w.edit("status", "phase", "Released")
		w.after(4*times.Day - time.Second)
		w.must(Reserve(ctx, client, "disk", "old"))
		w.after(time.Minute)
		w.Put(kinds.Claims, "{metadata: {namespace: app, name: data, uid: new}, spec: {volumeName: disk}}")
		if Rebind(ctx, client, key, "old") == nil {
			t.Error("it did not wait for Bound")
		}
		w.volumeIs(retained)
		w.edit("status", "phase", "Bound")
		w.must(Rebind(ctx, client, key, "old"))
		w.volumeIs("Delete")
	})
}
