package ttl

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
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

// isNamespaces also holds for OpenShift's projects, so that a protected Namespace cannot go under that name.
func isNamespaces(r kube.Resource) bool {
	return !r.Namespaced && stored(r) == kube.Namespaces.GroupResource()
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
	return !slices.ContainsFunc(r.ExcludeKinds, func(excluded string) bool { return names(excluded, kind) })
}

// apiVersion is the version in kubectl's KIND.VERSION.GROUP. An exclusion holds in every version.
var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// names reports whether an item of excludeKinds means the kind.
func names(excluded string, kind kube.Served) bool {
	name, group, qualified := strings.Cut(strings.ToLower(excluded), ".")
	inGroup := func(group string) bool {
		return stored(kube.Resource{Group: group, Name: kind.Name}) == stored(kind.Resource)
	}
	return kind.Named(name) && (!qualified || inGroup(group) || inGroup(apiVersion.ReplaceAllString(group, "")))
}

// warnOfIdleExclusions logs each item of excludeKinds that names nothing. Its CRD may be yet to
// come, but if it is misspelt, the kind that it was to spare is covered.
func warnOfIdleExclusions(log *slog.Logger, rules []*rule, served []kube.Served) {
	var kinds []string
	for _, kind := range served {
		kinds = append(kinds, kind.Kind)
	}
	for _, r := range rules {
		for _, excluded := range r.ExcludeKinds {
			if !r.active || slices.ContainsFunc(served, func(kind kube.Served) bool { return names(excluded, kind) }) {
				continue
			}
			name, _, _ := strings.Cut(excluded, ".")
			log.Warn("An item of excludeKinds names no kind of this cluster; "+suggest.Kind(name, kinds), "rule", r.Name, "item", excluded)
		}
	}
}

// optional reports whether only rules for every kind want the policy's kind, so that it may be skipped.
func (p *policy) optional() bool {
	return !slices.ContainsFunc(p.rules, func(r *rule) bool { return r.active && !r.wildcard() })
}
