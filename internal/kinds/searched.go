package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

// builtInSearch has Kubernetes' own kinds in which a name is looked for, and whether that takes more than their
// metadata. Secrets are left out, so that the search needs no right to them. The chart has the same list.
var builtInSearch = map[string]bool{
	"pods": true, "podtemplates": true, "replicationcontrollers": true, "configmaps": true, "persistentvolumes": true,
	"persistentvolumeclaims": false, "services": false, "serviceaccounts": false, "namespaces": false, "nodes": false,

	"deployments.apps": true, "replicasets.apps": true, "statefulsets.apps": true, "daemonsets.apps": true,
	"controllerrevisions.apps": true, "jobs.batch": true, "cronjobs.batch": true,

	"roles.rbac.authorization.k8s.io": true, "clusterroles.rbac.authorization.k8s.io": true,
	"ingresses.networking.k8s.io": false, "ingressclasses.networking.k8s.io": true,
	"storageclasses.storage.k8s.io": true, "volumeattributesclasses.storage.k8s.io": true,

	"validatingadmissionpolicybindings.admissionregistration.k8s.io": true,
	"mutatingadmissionpolicybindings.admissionregistration.k8s.io":   true,
	"validatingwebhookconfigurations.admissionregistration.k8s.io":   false,
	"mutatingwebhookconfigurations.admissionregistration.k8s.io":     false,
	"customresourcedefinitions.apiextensions.k8s.io":                 false,
	"apiservices.apiregistration.k8s.io":                             false,
}

// knownGroups are Kubernetes' own API groups, less their ending .k8s.io. Some others that end so are made of CRDs.
// The chart has the same list.
var knownGroups = strings.Fields(`admissionregistration apiextensions apiregistration authentication authorization certificates
	coordination discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling
	storage storagemigration metrics custom.metrics external.metrics`)

// SearchedWhole reports whether every kind of an API group is searched, since nothing is known of its fields.
func SearchedWhole(group string) bool {
	stem, official := strings.CutSuffix(group, ".k8s.io")
	return strings.Contains(group, ".") && group != "tidemark.dev" && (!official || !slices.Contains(knownGroups, stem))
}

// Searched reports whether names are looked for in a resource, and whether that takes whole objects.
func Searched(r kube.Resource) (searched, content bool) {
	if SearchedWhole(r.Group) {
		return !IsAlias(r), true
	}
	content, searched = builtInSearch[r.String()]
	return searched, content
}

// SearchedBuiltIn lists the resources that are searched outside the groups of SearchedWhole.
func SearchedBuiltIn() (resources []schema.GroupResource) {
	for name := range builtInSearch {
		resources = append(resources, schema.ParseGroupResource(name))
	}
	return resources
}
