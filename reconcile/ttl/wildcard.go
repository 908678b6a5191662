package ttl

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

// weighty are the kinds whose deletion takes much else with it. Only a rule that names them touches them.
var weighty = []string{"namespaces", "nodes", "persistentvolumes", "customresourcedefinitions.apiextensions.k8s.io"}

const ownGroup = "tidemark.dev"

// aliases are resources that show the objects of another.
var aliases = map[string]string{
	"events.events.k8s.io":                           "events",
	"projects.project.openshift.io":                  "namespaces",
	"roles.authorization.openshift.io":               "roles.rbac.authorization.k8s.io",
	"rolebindings.authorization.openshift.io":        "rolebindings.rbac.authorization.k8s.io",
	"clusterroles.authorization.openshift.io":        "clusterroles.rbac.authorization.k8s.io",
	"clusterrolebindings.authorization.openshift.io": "clusterrolebindings.rbac.authorization.k8s.io",
}

// stored is the resource under which the objects of r are kept.
func stored(r kube.Resource) schema.GroupResource {
	if original, aliased := aliases[r.String()]; aliased {
		return schema.ParseGroupResource(original)
	}
	return r.GroupResource()
}

func deletable(kind kube.Served) bool {
	return slices.Contains(kind.Verbs, "list") && slices.Contains(kind.Verbs, "watch") && slices.Contains(kind.Verbs, "delete")
}

// covers reports whether a rule for every kind includes this one.
func (r *rule) covers(kind kube.Served) bool {
	if !deletable(kind) || kind.Group == ownGroup || slices.Contains(weighty, stored(kind.Resource).String()) {
		return false
	}
	if r.scoped() && !kind.Namespaced {
		return false
	}
	return !slices.ContainsFunc(r.ExcludeKinds, func(excluded string) bool {
		name, group, qualified := strings.Cut(excluded, ".")
		named := kube.Resource{Group: strings.ToLower(group), Name: kind.Name}
		return kind.Named(name) && (!qualified || stored(named) == stored(kind.Resource))
	})
}

// optional reports whether only rules for every kind want the policy's kind, so that it may be skipped.
func (p *policy) optional() bool {
	return !slices.ContainsFunc(p.rules, func(r *rule) bool { return r.active && !r.wildcard() })
}
