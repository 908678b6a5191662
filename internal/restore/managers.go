package restore

import (
	"bytes"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// interimManager owns the fields of an object from its creation until finish. So it also marks what a broken restore has left.
const interimManager = "tidemark-restore"

// creator is the field manager in whose name the object is created. A create makes that the owner of every field, whatever
// managedFields says, so only an object that had one plain writer is complete with one request.
func (m *manifest) creator() string {
	if len(m.managers) != 1 || len(m.owners) > 0 {
		return interimManager
	}
	only := m.managers[0]
	// When these move to server-side apply they drop each field of theirs that the manifest lacks, and so would drop the mark.
	losesMark := m.kept && (strings.HasPrefix(only.Manager, "kubectl") || strings.HasPrefix(only.Manager, "helm"))
	if only.Operation != metav1.ManagedFieldsOperationUpdate || only.Manager == "" || losesMark {
		return interimManager
	}
	return only.Manager
}

// finish gives an object the owners that were restored after it, and then its field managers. In one patch,
// interimManager would be left owning the references.
func (r *Restorer) finish(ctx context.Context, t *task) {
	resource, err := r.Cluster.Discovery.Resolve(ctx, t.APIVersion, t.Kind)
	patch := func(metadata metav1.ObjectMeta) error {
		metadata.UID = t.uid // The server refuses to change it, so the patch reaches no namesake.
		return patiently(ctx, func() error {
			return r.Cluster.Client.PatchAs(ctx, resource, t.key(), interimManager, metav1.PartialObjectMetadata{ObjectMeta: metadata})
		})
	}
	r.linkOwners(ctx, t.manifest)
	if owners := t.GetOwnerReferences(); err == nil && len(owners) > 0 {
		err = patch(metav1.ObjectMeta{OwnerReferences: owners})
	}
	if len(t.managers) == 0 {
		t.managers = []metav1.ManagedFieldsEntry{{}} // An empty list would change nothing.
	}
	if err == nil {
		err = patch(metav1.ObjectMeta{ManagedFields: t.managers})
	}
	if err != nil {
		t.lack("it lacks its field managers, and any owner that came after it, until you run this again: %v", err)
	}
}

// specManagers are an object's field managers, apart from those of its status.
func specManagers(object metav1.Object) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(object.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" })
}

// renameOwner follows an owner to its new UID, which is the key of its reference among the managed fields.
func (m *manifest) renameOwner(old, restored types.UID) {
	for _, manager := range m.managers {
		if fields := manager.FieldsV1; fields != nil && old != "" {
			text, _ := fields.MarshalJSON() // It returns what it holds.
			_ = fields.UnmarshalJSON(bytes.ReplaceAll(text, []byte(old), []byte(restored)))
		}
	}
}
