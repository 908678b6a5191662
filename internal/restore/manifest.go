package restore

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark/tidemark/internal/kube"
)

// restoredKey is the annotation with the UID of the object that was deleted.
const restoredKey = "tidemark.dev/restored-from"

// manifest is a deleted object on its way to being one that can be created.
type manifest struct {
	*unstructured.Unstructured
	// notes say how it differs from what was deleted.
	notes []string
	// runsAgain is true if creating it may repeat work, and nothing is known to prevent that.
	runsAgain bool
}

// newManifest makes the changes that need no look at the cluster. It takes over the object.
func newManifest(deleted *unstructured.Unstructured) *manifest {
	m := &manifest{Unstructured: deleted}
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
	case "Namespace":
		m.remove("spec")
	default:
		m.holdRun()
	}
	m.set("metadata.labels", kube.KeepKey, "true")
	m.set("metadata.annotations", restoredKey, string(m.GetUID()))
	m.remove("status", "metadata.uid", "metadata.resourceVersion", "metadata.generation", "metadata.creationTimestamp", "metadata.selfLink",
		"metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds", "metadata.finalizers", "metadata.managedFields")
	m.removeAnnotations(kube.WorkspaceAnnotation)
	return m
}

// kind is as in "Job.batch".
func (m *manifest) kind() string { return m.GroupVersionKind().GroupKind().String() }

func (m *manifest) note(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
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
	fields := strings.Split(path, ".")
	if _, isMapping := m.field(path).(map[string]any); !isMapping {
		unstructured.RemoveNestedField(m.Object, fields...)
	}
	_ = unstructured.SetNestedField(m.Object, value, append(fields, key)...) // What is above the last field is a mapping by now.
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
			delete(port, "nodePort")
		}
	}
	if !m.setByUser("f:healthCheckNodePort") {
		m.remove("spec.healthCheckNodePort")
	}
}

// setByUser reports whether any manager owns a field of the spec. None owns what the API server has filled in.
func (m *manifest) setByUser(path ...string) bool {
	for _, manager := range m.items("metadata.managedFields") {
		if _, owns, _ := unstructured.NestedFieldNoCopy(manager, append([]string{"fieldsV1", "f:spec"}, path...)...); owns {
			return true
		}
	}
	return false
}

// madeByCluster reports whether a Namespace gets this object without being given it.
func (m *manifest) madeByCluster() bool {
	switch m.kind() {
	case "Secret":
		if m.field("type") == "kubernetes.io/service-account-token" {
			return true
		}
	case "ConfigMap":
		if m.GetName() == "kube-root-ca.crt" {
			return true
		}
	case "Endpoints":
		if m.GetLabels()["endpoints.kubernetes.io/managed-by"] != "" || m.GetAnnotations()["endpoints.kubernetes.io/last-change-trigger-time"] != "" {
			return true
		}
	}
	return metav1.GetControllerOfNoCopy(m) != nil
}
