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

// finish gives an object its field managers back, and the owners that were restored after it.
func (r *Restorer) finish(ctx context.Context, t *task) {
	var patch struct {
		Metadata struct {
			// The server refuses to change a UID, so the patch reaches no namesake.
			UID      types.UID                   `json:"uid"`
			Owners   []metav1.OwnerReference     `json:"ownerReferences,omitempty"`
			Managers []metav1.ManagedFieldsEntry `json:"managedFields"`
		} `json:"metadata"`
	}
	r.linkOwners(ctx, t.manifest)
	patch.Metadata.UID, patch.Metadata.Owners, patch.Metadata.Managers = t.uid, t.GetOwnerReferences(), t.managers
	if len(t.managers) == 0 {
		patch.Metadata.Managers = []metav1.ManagedFieldsEntry{{}} // An empty list would change nothing.
	}
	resource, err := r.Cluster.Discovery.Resolve(ctx, t.APIVersion, t.Kind)
	if err == nil {
		err = patiently(ctx, func() error { return r.Cluster.Client.PatchAs(ctx, resource, t.key(), interimManager, patch) })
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
