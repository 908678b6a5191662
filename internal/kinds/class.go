// Package kinds has what Tidemark knows of particular kinds: which hold data, how runs report that they have
// finished, which parents would run a child again, and what refers to a claim, a ConfigMap or a Secret.
// It makes no request.
package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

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

func findData(group, name string) (dataKind, bool) {
	name = strings.ToLower(name)
	for _, kind := range dataKinds {
		if kind.group == group && (slices.Contains(kind.names, name) || slices.Contains(kind.names, strings.TrimSuffix(name, "s"))) {
			return kind, true
		}
	}
	return dataKind{}, false
}

// HoldsData reports whether a kind, under any of kubectl's names, is of the class data.
// What a preset matches is of the class finished all the same, as Helm's old revisions are.
func HoldsData(group, name string) bool {
	_, found := findData(group, name)
	return found
}

// Cascades reports whether a rule for every kind must leave a kind alone.
func Cascades(r kube.Resource) bool {
	kind, _ := findData(r.Group, r.Name)
	return kind.cascades
}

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
