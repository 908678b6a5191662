package restore

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

const expiresKey = "tidemark.dev/expires"

// manifest is a deleted object on its way to being one that can be created.
type manifest struct {
	*unstructured.Unstructured
	// notes say how it differs from what was deleted.
	notes []string
	// incomplete is true if a note tells of a loss, and kept if it was marked to keep.
	incomplete, kept bool
	// runsAgain is true if creating it may repeat work, and nothing is known to prevent that.
	runsAgain bool
	// controller, created and managers are the deleted object's. owners are those that it has yet to be linked to.
	controller *metav1.OwnerReference
	created    time.Time
	managers   []metav1.ManagedFieldsEntry
	owners     []metav1.OwnerReference
}

// newManifest makes the changes that need no look at the cluster. It takes over the object.
func newManifest(deleted *unstructured.Unstructured) *manifest {
	m := &manifest{
		Unstructured: deleted, controller: metav1.GetControllerOf(deleted), created: deleted.GetCreationTimestamp().Time,
		managers: slices.DeleteFunc(deleted.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" }),
		owners:   deleted.GetOwnerReferences(),
	}
	switch m.kind() {
	case "Job.batch":
		m.prepareJob()
	case "Service":
		m.prepareService()
	case "PersistentVolumeClaim":
		m.removeAnnotations("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node",
			"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")
	case "PersistentVolume":
		// Reserved for a claim that is gone, it would be released at once, and perhaps wiped.
		m.remove("spec.claimRef.uid", "spec.claimRef.resourceVersion")
	case "Secret":
		if m.isAccountToken() {
			m.remove("data")
			m.removeAnnotations("kubernetes.io/service-account.uid")
			m.lack("it gets a new token, since the old one ended with its account")
		}
	case "VolumeSnapshot.snapshot.storage.k8s.io":
		if claim := m.field("spec.source.persistentVolumeClaimName"); claim != nil {
			m.lack("it is a new snapshot of the claim %v, not the old one", claim)
		}
	case "Namespace":
		m.remove("spec")
	default:
		m.holdRun()
	}
	m.set("metadata.annotations", kube.RestoredKey, string(m.GetUID()))
	m.remove("status", "metadata.uid", "metadata.resourceVersion", "metadata.generation", "metadata.creationTimestamp", "metadata.selfLink",
		"metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds", "metadata.finalizers", "metadata.managedFields",
		"metadata.ownerReferences")
	m.removeAnnotations(kube.WorkspaceAnnotation)
	return m
}

// kind is as in "Job.batch".
func (m *manifest) kind() string { return m.GroupVersionKind().GroupKind().String() }

func (m *manifest) note(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
}

func (m *manifest) lack(format string, args ...any) {
	m.note(format, args...)
	m.incomplete = true
}

// renewExpiry gives an object whose own date has passed as long again as it had lived, as a TTL would.
func (m *manifest) renewExpiry(deleted time.Time) {
	renew := func(path, old, renewed string) {
		if at, err := times.ParseTime(old); err == nil && at.Before(time.Now()) {
			m.set(path, expiresKey, renewed)
			m.note("its %s had passed, and is now %s", expiresKey, renewed)
		}
	}
	until := time.Now().Add(deleted.Sub(m.created)).UTC()
	renew("metadata.annotations", m.GetAnnotations()[expiresKey], until.Format(time.RFC3339))
	renew("metadata.labels", m.GetLabels()[expiresKey], until.Add(times.Day).Format(time.DateOnly)) // A label has no room for a colon.
}

// field is nil if there is nothing at a dotted path.
func (m *manifest) field(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(m.Object, strings.Split(path, ".")...)
	return value
}

// items returns the mappings in the list at a path. Changing one changes the manifest.
func (m *manifest) items(path string) (items []map[string]any) {
	list, _ := m.field(path).([]any)
	for _, item := range list {
		if mapping, ok := item.(map[string]any); ok {
			items = append(items, mapping)
		}
	}
	return items
}

func (m *manifest) set(path, key string, value any) {
	if _, isMapping := m.field(path).(map[string]any); !isMapping {
		m.remove(path)
	}
	_ = unstructured.SetNestedField(m.Object, value, append(strings.Split(path, "."), key)...) // What is above the key is a mapping by now.
}

func (m *manifest) remove(paths ...string) {
	for _, path := range paths {
		unstructured.RemoveNestedField(m.Object, strings.Split(path, ".")...)
	}
}

func (m *manifest) removeAnnotations(keys ...string) {
	for _, key := range keys {
		unstructured.RemoveNestedField(m.Object, "metadata", "annotations", key)
	}
}

// prepareService gives up what the cluster had assigned, which another Service may have by now.
func (m *manifest) prepareService() {
	if m.field("spec.clusterIP") != "None" {
		m.remove("spec.clusterIP", "spec.clusterIPs")
	}
	for _, port := range m.items("spec.ports") {
		if !m.setByUser("f:ports", fmt.Sprintf(`k:{"port":%v,"protocol":%q}`, port["port"], port["protocol"]), "f:nodePort") {
			if old := port["nodePort"]; old != nil {
				m.note("it gets a new node port in place of %v", old)
			}
			delete(port, "nodePort")
		}
	}
	if !m.setByUser("f:healthCheckNodePort") {
		m.remove("spec.healthCheckNodePort")
	}
}

// setByUser reports whether any manager owns a field of the spec. None owns what the API server has filled in.
func (m *manifest) setByUser(path ...string) bool {
	return slices.ContainsFunc(m.managers, func(manager metav1.ManagedFieldsEntry) bool {
		_, listed, _ := unstructured.NestedFieldNoCopy(fieldsOf(manager), append([]string{"f:spec"}, path...)...)
		return listed
	})
}

func fieldsOf(manager metav1.ManagedFieldsEntry) (fields map[string]any) {
	text, _ := json.Marshal(manager.FieldsV1)
	_ = json.Unmarshal(text, &fields) // What cannot be read owns nothing.
	return fields
}

// owns reports whether a manager's fields are known to take in all of a value, so that applying it would give that manager no more.
func owns(fields, value map[string]any) bool {
	for key, item := range value {
		below, listed := fields["f:"+key].(map[string]any)
		owned := listed && len(below) == 0 || slices.Contains([]string{"apiVersion", "kind", "namespace", "name", kube.RestoredKey}, key)
		if mapping, _ := item.(map[string]any); len(mapping) > 0 {
			owned = owns(below, mapping)
		}
		if !owned {
			return false
		}
	}
	return true
}

// isAccountToken reports whether the cluster fills this Secret with the token of an account that it names.
func (m *manifest) isAccountToken() bool {
	return m.field("type") == "kubernetes.io/service-account-token" && m.GetAnnotations()["kubernetes.io/service-account.name"] != ""
}

// madeByCluster reports whether a Namespace gets the like of this object without being given it. To have a controller is
// not enough: that would make another password, or an empty claim.
func (m *manifest) madeByCluster(resource string) bool {
	_, triggered := m.GetAnnotations()["endpoints.kubernetes.io/last-change-trigger-time"]
	isEndpoints := m.kind() == "Endpoints" && (triggered || m.GetLabels()["endpoints.kubernetes.io/managed-by"] != "")
	isAuthority := m.kind() == "ConfigMap" && (m.GetName() == "kube-root-ca.crt" || m.GetName() == "openshift-service-ca.crt")
	if isEndpoints || isAuthority || kinds.IsAlias(kube.Resource{Group: m.GroupVersionKind().Group, Name: resource}) {
		return true
	}
	if m.controller == nil {
		return false
	}
	// A controller starts its own runs. What belongs to one Pod, or to one account's tokens, is of no use to the next.
	isRun := m.runsAgain || runKind.MatchString(m.GetKind()) && !scheduleKind.MatchString(m.GetKind())
	return isRun || m.kind() == "EndpointSlice.discovery.k8s.io" || m.controller.Kind == "Pod" || m.controller.Kind == "ServiceAccount"
}
