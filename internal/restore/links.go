package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/undo"
)

var errNoCluster = errors.New("there is no cluster to ask")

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

func (m *manifest) ownerIdentities() (owners []identity) {
	for _, reference := range m.owners {
		owners = append(owners, identity{reference.UID, reference.Kind, reference.Name})
	}
	return owners
}

// linkOwners adds the references to owners that exist. With any other, the garbage collector would delete the object again.
// It leaves in m.owners those that are still to be restored.
func (r *Restorer) linkOwners(ctx context.Context, m *manifest) {
	var later []metav1.OwnerReference
	for _, reference := range m.owners {
		if r.pending[identity{reference.UID, reference.Kind, reference.Name}] && !r.PrepareOnly {
			later = append(later, reference)
			continue
		}
		owner, err := r.lookUp(ctx, reference.APIVersion, reference.Kind, kube.Key{Namespace: m.GetNamespace(), Name: reference.Name})
		if owner == nil || owner.Terminating || !standsFor(owner, reference.UID) {
			m.note("it is no longer owned by %s %s: %v", reference.Kind, reference.Name, cmp.Or(err, errors.New("that is gone")))
			continue
		}
		m.renameOwner(reference.UID, owner.UID)
		reference.UID = owner.UID
		if reference.Kind == "CronJob" {
			reference.Controller = nil // A CronJob warns of each unfinished Job of its own that it has not started.
		}
		m.SetOwnerReferences(append(m.GetOwnerReferences(), reference))
	}
	m.owners = later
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
	object, err := r.lookUp(ctx, undo.Volumes.APIVersion(), undo.Volumes.Kind, kube.Key{Name: name})
	if object != nil {
		err = object.Decode(&volume)
	}
	claim := cmp.Or(volume.Spec.ClaimRef, &corev1.ObjectReference{Namespace: m.GetNamespace(), Name: m.GetName()})
	taken := claim.Namespace != m.GetNamespace() || claim.Name != m.GetName()
	doomed := claim.UID != "" && volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
	switch {
	case err != nil:
		m.lack("it stays Pending if its volume %s is gone, which is not known: %v", name, err)
	case object == nil || object.Terminating || taken || doomed:
		m.remove("spec.volumeName")
		m.lack("its volume %s is gone, so it comes back %s", name, r.refill(ctx, m))
	case undo.IsRetained(object) && !r.PrepareOnly:
		m.retained = name
	case claim.UID != "":
		m.note(`it gets its data back once you run: kubectl patch pv %s -p '{"spec":{"claimRef":{"uid":null}}}'`, name)
	}
}

// refill says what a claim that gets a new volume will hold. It removes a source that is gone, for which the claim would wait for good.
func (r *Restorer) refill(ctx context.Context, m *manifest) string {
	source, _ := m.field("spec.dataSourceRef").(map[string]any)
	if source == nil {
		source, _ = m.field("spec.dataSource").(map[string]any)
	}
	text := func(key string) string {
		value, _ := source[key].(string)
		return value
	}
	if source == nil {
		return "empty"
	}
	key := kube.Key{Namespace: cmp.Or(text("namespace"), m.GetNamespace()), Name: text("name")}
	catalog, _ := r.Cluster.Discovery.Catalog(ctx) // A group that does not answer cannot fill it either.
	for _, served := range catalog.Served {
		if served.Group != text("apiGroup") || served.Kind != text("kind") {
			continue
		}
		// A source that was restored itself has nothing of the old one's data.
		object, err := r.lookUp(ctx, served.APIVersion(), served.Kind, key)
		if err != nil || object != nil && !object.Terminating && object.Annotations[restoredKey] == "" {
			return fmt.Sprintf("as it began, with the data of %s %s", served.Kind, key.Name)
		}
	}
	m.remove("spec.dataSource", "spec.dataSourceRef")
	return fmt.Sprintf("empty, and without its source, %s %s", text("kind"), key.Name)
}
