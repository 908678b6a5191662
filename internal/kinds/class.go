// Package kinds has what Tidemark knows of particular kinds: which hold data, how runs report that they have
// finished, which parents would run a child again, and what refers to a claim, a ConfigMap or a Secret.
package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

// The kinds that several tables name.
var (
	Volumes = kube.Resource{Version: "v1", Name: "persistentvolumes", Kind: "PersistentVolume"}
	CRDs    = kube.Resource{Group: "apiextensions.k8s.io", Version: "v1", Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}

	Claims       = namespaced("v1", "PersistentVolumeClaim")
	ConfigMaps   = namespaced("v1", "ConfigMap")
	Secrets      = namespaced("v1", "Secret")
	CronJobs     = namespaced("batch/v1", "CronJob")
	StatefulSets = namespaced("apps/v1", "StatefulSet")

	jobs              = namespaced("batch/v1", "Job")
	deployments       = namespaced("apps/v1", "Deployment")
	replicaSets       = namespaced("apps/v1", "ReplicaSet")
	daemonSets        = namespaced("apps/v1", "DaemonSet")
	taskRuns          = namespaced("tekton.dev/v1", "TaskRun")
	pipelineRuns      = namespaced("tekton.dev/v1", "PipelineRun")
	workflows         = namespaced("argoproj.io/v1alpha1", "Workflow")
	sparkApplications = namespaced("sparkoperator.k8s.io/v1beta2", "SparkApplication")
)

func namespaced(apiVersion, kind string) kube.Resource {
	plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	return kube.Resource{Group: plural.Group, Version: plural.Version, Name: plural.Resource, Kind: kind, Namespaced: true}
}

func IsCRDs(r kube.Resource) bool { return r.GroupResource() == CRDs.GroupResource() }

// kindNames are kubectl's, in the singular, by API group.
type kindNames map[string][]string

func (k kindNames) has(group, name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(k[group], name) || slices.Contains(k[group], strings.TrimSuffix(name, "s"))
}

// cascading kinds take whole applications with them, and stateful ones take data.
var (
	cascading = kindNames{
		"":                     {"namespace", "ns", "node", "no", "persistentvolume", "pv"},
		"project.openshift.io": {"project"},
		"apiextensions.k8s.io": {"customresourcedefinition", "crd"},
	}
	stateful = kindNames{
		"":                        {"persistentvolumeclaim", "pvc", "secret"},
		"apps":                    {"statefulset", "sts"},
		"snapshot.storage.k8s.io": {"volumesnapshot", "vs", "volumesnapshotcontent", "vsc"},
	}
)

// HoldsData reports whether a kind, under any of kubectl's names, is of the class data.
// What a preset matches is of the class finished all the same, as Helm's old revisions are.
func HoldsData(group, name string) bool {
	return cascading.has(group, name) || stateful.has(group, name)
}

// Cascades reports whether a rule for every kind must leave a kind alone.
func Cascades(r kube.Resource) bool { return cascading.has(r.Group, r.Name) }

// aliases are resources that show the objects of another.
var aliases = map[string]string{
	"events.events.k8s.io":                           "events",
	"projects.project.openshift.io":                  "namespaces",
	"roles.authorization.openshift.io":               "roles.rbac.authorization.k8s.io",
	"rolebindings.authorization.openshift.io":        "rolebindings.rbac.authorization.k8s.io",
	"clusterroles.authorization.openshift.io":        "clusterroles.rbac.authorization.k8s.io",
	"clusterrolebindings.authorization.openshift.io": "clusterrolebindings.rbac.authorization.k8s.io",
}

// Stored is the resource under which the objects of r are kept.
func Stored(r kube.Resource) schema.GroupResource {
	if original, aliased := aliases[r.String()]; aliased {
		return schema.ParseGroupResource(original)
	}
	return r.GroupResource()
}

// IsNamespaces also holds for OpenShift's projects, so that a protected Namespace cannot go under that name.
func IsNamespaces(r kube.Resource) bool {
	return !r.Namespaced && Stored(r) == kube.Namespaces.GroupResource()
}

// IsAlias reports whether a resource only shows the objects of another.
func IsAlias(r kube.Resource) bool { return Stored(r) != r.GroupResource() }
