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
	Claims     = namespaced("v1", "PersistentVolumeClaim")
	ConfigMaps = namespaced("v1", "ConfigMap")
	Secrets    = namespaced("v1", "Secret")
	CronJobs   = namespaced("batch/v1", "CronJob")

	jobs              = namespaced("batch/v1", "Job")
	deployments       = namespaced("apps/v1", "Deployment")
	replicaSets       = namespaced("apps/v1", "ReplicaSet")
	statefulSets      = namespaced("apps/v1", "StatefulSet")
	daemonSets        = namespaced("apps/v1", "DaemonSet")
	taskRuns          = namespaced("tekton.dev/v1", "TaskRun")
	pipelineRuns      = namespaced("tekton.dev/v1", "PipelineRun")
	workflows         = namespaced("argoproj.io/v1alpha1", "Workflow")
	sparkApplications = namespaced("sparkoperator.k8s.io/v1beta2", "SparkApplication")

	volumes = kube.Resource{Version: "v1", Name: "persistentvolumes", Kind: "PersistentVolume"}
	crds    = kube.Resource{Group: "apiextensions.k8s.io", Version: "v1", Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}
)

func namespaced(apiVersion, kind string) kube.Resource {
	plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	return kube.Resource{Group: plural.Group, Version: plural.Version, Name: plural.Resource, Kind: kind, Namespaced: true}
}

// IsCRDs reports whether a resource is that of CustomResourceDefinitions.
func IsCRDs(r kube.Resource) bool { return r.GroupResource() == crds.GroupResource() }

// dataKind is a kind whose deletion takes data, or much else, with it.
type dataKind struct {
	group string
	// names are kubectl's, in the singular.
	names []string
	// cascades is true if whole applications go with it, so that only a rule which names the kind touches it.
	cascades bool
}

var dataKinds = []dataKind{
	{"", []string{"namespace", "ns"}, true},
	{"project.openshift.io", []string{"project"}, true},
	{"", []string{"node", "no"}, true},
	{"", []string{"persistentvolume", "pv"}, true},
	{"apiextensions.k8s.io", []string{"customresourcedefinition", "crd"}, true},
	{"", []string{"persistentvolumeclaim", "pvc"}, false},
	{"", []string{"secret"}, false},
	{"apps", []string{"statefulset", "sts"}, false},
	{"snapshot.storage.k8s.io", []string{"volumesnapshot", "vs"}, false},
	{"snapshot.storage.k8s.io", []string{"volumesnapshotcontent", "vsc"}, false},
}

// findData returns the zero dataKind for any other.
func findData(group, name string) dataKind {
	name = strings.ToLower(name)
	for _, kind := range dataKinds {
		if kind.group == group && (slices.Contains(kind.names, name) || slices.Contains(kind.names, strings.TrimSuffix(name, "s"))) {
			return kind
		}
	}
	return dataKind{}
}

// HoldsData reports whether a kind, under any of kubectl's names, is of the class data.
// What a preset matches is of the class finished all the same, as Helm's old revisions are.
func HoldsData(group, name string) bool { return findData(group, name).names != nil }

// Cascades reports whether a rule for every kind must leave a kind alone.
func Cascades(r kube.Resource) bool { return findData(r.Group, r.Name).cascades }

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
