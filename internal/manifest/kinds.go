package manifest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

// builtIn has what a manifest cannot show of Kubernetes' own kinds: their short names, and that some are in no namespace.
// It also has the kinds that rules read beside their own.
var builtIn = []struct{ apiVersion, namespaced, clusterScoped string }{
	{
		"v1", "Pod:po ConfigMap:cm Secret Service:svc ServiceAccount:sa PersistentVolumeClaim:pvc ReplicationController:rc Endpoints:ep Event:ev LimitRange:limits ResourceQuota:quota",
		"Namespace:ns Node:no PersistentVolume:pv",
	},
	{"apps/v1", "Deployment:deploy ReplicaSet:rs StatefulSet:sts DaemonSet:ds ControllerRevision", ""},
	{"batch/v1", "Job CronJob:cj", ""},
	{"autoscaling/v2", "HorizontalPodAutoscaler:hpa", ""},
	{"policy/v1", "PodDisruptionBudget:pdb", ""},
	{"networking.k8s.io/v1", "Ingress:ing NetworkPolicy:netpol", "IngressClass"},
	{"rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"},
	{"storage.k8s.io/v1", "", "StorageClass:sc CSIDriver CSINode VolumeAttachment"},
	{"scheduling.k8s.io/v1", "", "PriorityClass:pc"},
	{"certificates.k8s.io/v1", "", "CertificateSigningRequest:csr"},
	{"admissionregistration.k8s.io/v1", "", "ValidatingWebhookConfiguration MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"},
	{"apiextensions.k8s.io/v1", "", "CustomResourceDefinition:crd"},
	{"apiregistration.k8s.io/v1", "", "APIService"},
	{"tidemark.dev/v1alpha1", "CustomQuota:cq ExpiryRule", "GlobalCustomQuota:gcq"},
}

type catalog []kube.Served

func newCatalog(manifests []*Manifest) (c catalog) {
	for _, group := range builtIn {
		for i, kinds := range []string{group.namespaced, group.clusterScoped} {
			for kind := range strings.FieldsSeq(kinds) {
				names := strings.Split(kind, ":")
				c = append(c, guess(schema.FromAPIVersionAndKind(group.apiVersion, names[0]), i == 0, names[1:]))
			}
		}
	}
	for _, m := range manifests {
		if m.GetKind() == "CustomResourceDefinition" {
			c = append(c, defined(m)...)
		}
	}
	for _, m := range manifests {
		if len(c) > maxKinds {
			break
		}
		gvk := m.GroupVersionKind()
		if _, known := c.find(gvk); known {
			continue
		}
		kind := guess(gvk, true, nil)
		if i := slices.IndexFunc(c, func(s kube.Served) bool { return s.Group == gvk.Group && s.Kind == gvk.Kind }); i >= 0 {
			kind = c[i]
			kind.Version = gvk.Version
		}
		c = append(c, kind)
	}
	return c
}

func (c catalog) find(gvk schema.GroupVersionKind) (kube.Served, bool) {
	i := slices.IndexFunc(c, func(s kube.Served) bool { return s.Group == gvk.Group && s.Version == gvk.Version && s.Named(gvk.Kind) })
	if i < 0 {
		return kube.Served{}, false
	}
	return c[i], true
}

func guess(gvk schema.GroupVersionKind, namespaced bool, shortNames []string) kube.Served {
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	return kube.Served{
		Resource: kube.Resource{Group: gvk.Group, Version: gvk.Version, Name: plural.Resource, Kind: gvk.Kind, Namespaced: namespaced},
		Singular: singular.Resource, ShortNames: shortNames,
		Verbs: []string{"get", "list", "watch", "patch", "delete", "deletecollection"}, // As on a cluster, so that rules accept the kind.
	}
}

// defined returns the kind of a CustomResourceDefinition, in each of its versions.
func defined(crd *Manifest) (kinds []kube.Served) {
	text := func(object map[string]any, path ...string) string {
		value, _, _ := unstructured.NestedString(object, path...)
		return value
	}
	spec, _ := crd.Object["spec"].(map[string]any)
	versions, _ := spec["versions"].([]any)
	shortNames, _, _ := unstructured.NestedStringSlice(spec, "names", "shortNames")
	for _, version := range versions {
		version, _ := version.(map[string]any)
		gvk := schema.GroupVersionKind{Group: text(spec, "group"), Version: text(version, "name"), Kind: text(spec, "names", "kind")}
		kind := guess(gvk, text(spec, "scope") != "Cluster", shortNames)
		if kind.Name = text(spec, "names", "plural"); kind.Name != "" {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
