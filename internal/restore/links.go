package restore

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
)

var (
	volumes      = kube.Resource{Version: "v1", Name: "persistentvolumes", Kind: "PersistentVolume"}
	errNoCluster = errors.New("there is no cluster to ask")
)

// lookUp returns nil for an object that does not exist.
func (r *Restorer) lookUp(ctx context.Context, apiVersion, kind string, key kube.Key) (*kube.Object, error) {
	if r.Cluster == nil {
		return nil, errNoCluster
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

// linkOwners keeps the references to owners that exist. With any other, the garbage collector would delete the object again.
func (r *Restorer) linkOwners(ctx context.Context, m *manifest) {
	var linked []metav1.OwnerReference
	for _, reference := range m.GetOwnerReferences() {
		r.restore(ctx, reference.UID)
		owner, err := r.lookUp(ctx, reference.APIVersion, reference.Kind, kube.Key{Namespace: m.GetNamespace(), Name: reference.Name})
		if owner == nil || owner.Terminating || !standsFor(owner, reference.UID) {
			m.note("it is no longer owned by %s %s: %v", reference.Kind, reference.Name, cmp.Or(err, errors.New("that is gone")))
			continue
		}
		reference.UID = owner.UID
		linked = append(linked, reference)
	}
	m.SetOwnerReferences(linked)
}

// standsFor reports whether an object has this UID, or is the restored copy of the one that had.
func standsFor(object *kube.Object, uid types.UID) bool {
	return object.UID == uid || object.Annotations[restoredKey] == string(uid)
}

// linkVolume keeps a claim's volume, if that still has its data.
func (r *Restorer) linkVolume(ctx context.Context, m *manifest) {
	name, _ := m.field("spec.volumeName").(string)
	if name == "" {
		return
	}
	var volume corev1.PersistentVolume
	object, err := r.lookUp(ctx, volumes.APIVersion(), volumes.Kind, kube.Key{Name: name})
	if object != nil {
		err = object.Decode(&volume)
	}
	claim := cmp.Or(volume.Spec.ClaimRef, &corev1.ObjectReference{Namespace: m.GetNamespace(), Name: m.GetName()})
	taken := claim.Namespace != m.GetNamespace() || claim.Name != m.GetName()
	doomed := claim.UID != "" && volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
	switch {
	case err != nil:
		m.note("it stays Pending if its volume %s is gone, which is not known: %v", name, err)
	case object == nil || object.Terminating || taken || doomed:
		m.remove("spec.volumeName")
		m.note("its volume %s is gone, so it comes back empty", name)
	case claim.UID != "":
		m.note(`it gets its data back once you run: kubectl patch pv %s -p '{"spec":{"claimRef":{"uid":null}}}'`, name)
	}
}
