package restore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/undo"
)

// lookUp returns nil for an object that does not exist.
func (r *Restorer) lookUp(ctx context.Context, apiVersion, kind string, key kube.Key) (*kube.Object, error) {
	if r.Cluster == nil {
		return nil, errors.New("there is no cluster to ask")
	}
	resource, err := r.Cluster.Discovery.Resolve(ctx, apiVersion, kind)
	if err != nil {
		return nil, err
	}
	object, err := r.Cluster.Client.Get(ctx, resource, key)
	if kube.IsGone(err, resource, key.Name) {
		return nil, nil
	}
	return object, err
}

// linkOwners adds the references to owners that exist. With any other, the garbage collector would delete the object again.
// It leaves in t.owners those that are still to be restored.
func (r *Restorer) linkOwners(ctx context.Context, t *task) {
	later, now := shared.Partition(t.owners, func(o metav1.OwnerReference) bool {
		return r.pending[identity{o.UID, o.Kind, o.Name}] && !r.PrepareOnly
	})
	t.owners = later
	for _, reference := range now {
		owner, err := r.lookUp(ctx, reference.APIVersion, reference.Kind, kube.Key{Namespace: t.Namespace, Name: reference.Name})
		if owner == nil || owner.Terminating || !standsFor(owner, reference.UID) {
			t.note("it is no longer owned by %s %s: %v", reference.Kind, reference.Name, cmp.Or(err, errors.New("that is gone")))
			continue
		}
		// The owner's UID is also the key of its reference among the managed fields.
		for _, manager := range t.managers {
			if fields := manager.FieldsV1; fields != nil && reference.UID != "" {
				text, _ := fields.MarshalJSON() // It returns what it holds.
				_ = fields.UnmarshalJSON(bytes.ReplaceAll(text, []byte(reference.UID), []byte(owner.UID)))
			}
		}
		if reference.UID = owner.UID; reference.Kind == "CronJob" {
			reference.Controller = nil // A CronJob warns of each unfinished Job of its own that it has not started.
		}
		t.SetOwnerReferences(append(t.GetOwnerReferences(), reference))
	}
}

// standsFor reports whether an object has this UID, or is the restored copy of the one that had.
func standsFor(object *kube.Object, uid types.UID) bool {
	return object.UID == uid || object.Annotations[kube.RestoredKey] == string(uid)
}

// linkVolume keeps a claim's volume, if that still has its data. It returns the volume if createOnVolume is to bind it.
func (r *Restorer) linkVolume(ctx context.Context, t *task) (retained string) {
	name, _ := t.field("spec.volumeName").(string)
	if name == "" || t.kind() != "PersistentVolumeClaim" {
		return ""
	}
	var volume corev1.PersistentVolume
	object, err := r.lookUp(ctx, kinds.Volumes.APIVersion(), kinds.Volumes.Kind, kube.Key{Name: name})
	if object != nil {
		err = object.Decode(&volume)
	}
	claim := cmp.Or(volume.Spec.ClaimRef, &corev1.ObjectReference{Namespace: t.Namespace, Name: t.Name})
	taken := claim.Namespace != t.Namespace || claim.Name != t.Name
	doomed := claim.UID != "" && volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
	switch {
	case err != nil:
		t.lack("it stays Pending if its volume %s is gone, which is not known: %v", name, err)
	case object == nil || object.Terminating || taken || doomed:
		t.remove("spec.volumeName")
		t.lack("its volume %s is gone, so it comes back %s", name, r.refill(ctx, t))
	case undo.IsRetainedFor(object, t.UID) && !r.PrepareOnly:
		return name
	case claim.UID != "":
		t.lack(`it gets its data back once you run: kubectl patch pv %s -p '{"spec":{"claimRef":{"uid":null}}}'`, name)
	}
	return ""
}

// createOnVolume creates a claim and gives it its old volume. If that fails the claim stays Pending,
// which keeps its workload from starting with an empty one.
func (r *Restorer) createOnVolume(ctx context.Context, t *task, volume string) error {
	unbound := undo.Reserve(ctx, r.Cluster.Client, volume, t.UID)
	if err := r.create(ctx, t); err != nil || t.uid == "" || t.uid == t.UID {
		return err
	}
	if unbound == nil {
		unbound = undo.Rebind(ctx, r.Cluster.Client, volume, t.UID, t.uid)
	}
	if unbound != nil {
		t.lack("it lacks its data until you run this again, with the right to patch volumes: volume %s: %v", volume, unbound)
	} else {
		t.outcome = restored
		t.note("it has its data back, on volume %s", volume)
	}
	return nil
}

// refill says what a claim that gets a new volume will hold. It removes a source that is gone, for which the claim would wait for good.
func (r *Restorer) refill(ctx context.Context, t *task) string {
	text := func(key string) string {
		value, _ := cmp.Or(t.field("spec.dataSourceRef."+key), t.field("spec.dataSource."+key)).(string)
		return value
	}
	group, kind, key := text("apiGroup"), text("kind"), kube.Key{Namespace: cmp.Or(text("namespace"), t.Namespace), Name: text("name")}
	if kind == "" {
		return "empty"
	}
	catalog, _ := r.Cluster.Discovery.Catalog(ctx) // A group that does not answer cannot fill it either.
	if i := slices.IndexFunc(catalog.Served, func(s kube.Served) bool { return s.Group == group && s.Kind == kind }); i >= 0 {
		// A source that was restored itself has nothing of the old one's data.
		object, err := r.lookUp(ctx, catalog.Served[i].APIVersion(), kind, key)
		if err != nil || object != nil && !object.Terminating && object.Annotations[kube.RestoredKey] == "" {
			return fmt.Sprintf("as it began, with the data of %s %s", kind, key.Name)
		}
	}
	t.remove("spec.dataSource", "spec.dataSourceRef")
	return fmt.Sprintf("empty, and without its source, %s %s", kind, key.Name)
}
