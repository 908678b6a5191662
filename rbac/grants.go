package rbac

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/reconcile/ttl"
)

// Grants are the verbs that are allowed on each target.
type Grants map[target]sets.Set[string]

// target is one object of a resource, or all of them if name is empty. A resource that begins with a slash is a URL.
type target struct{ group, resource, name string }

func (g Grants) add(resource schema.GroupResource, name string, verbs ...string) {
	t := target{resource.Group, resource.Resource, name}
	g[t] = sets.New(verbs...).Union(g[t])
}

// own allows keeping one object. RBAC cannot limit a create to a name.
func (g Grants) own(resource schema.GroupResource, name string) {
	g.add(resource, "", "create")
	g.add(resource, name, "get", "update")
}

// rules has one for each target, in a stable order, so that a change makes a small diff.
func (g Grants) rules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{}
	for _, t := range slices.SortedFunc(maps.Keys(g), func(a, b target) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.resource, b.resource), cmp.Compare(a.name, b.name))
	}) {
		r := rbacv1.PolicyRule{APIGroups: []string{t.group}, Resources: []string{t.resource}, ResourceNames: strings.Fields(t.name)}
		if strings.HasPrefix(t.resource, "/") {
			r = rbacv1.PolicyRule{NonResourceURLs: r.Resources}
		}
		r.Verbs = sets.List(g[t])
		rules = append(rules, r)
	}
	return rules
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

// WriteManifests writes the roles, and binds them to the ServiceAccount of the same name.
func (r Rights) WriteManifests(w io.Writer, namespace, name string) error {
	var objects []metav1.Object
	grant := func(kind string, metadata metav1.ObjectMeta, grants Grants) {
		if len(grants) > 0 {
			objects = append(objects, &rbacv1.Role{TypeMeta: typeOf(kind), ObjectMeta: metadata, Rules: grants.rules()}, &rbacv1.RoleBinding{
				TypeMeta: typeOf(kind + "Binding"), ObjectMeta: metadata,
				RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: namespace}},
			})
		}
	}
	grant("ClusterRole", metav1.ObjectMeta{Name: name}, r.Cluster)
	grant("Role", metav1.ObjectMeta{Name: name, Namespace: namespace}, r.Namespace)
	return write(w, objects...)
}

// WriteTenantRoles writes the roles that Kubernetes adds to its own view, edit and admin.
func WriteTenantRoles(w io.Writer, name string) error {
	role := func(into string, resources []string, verbs ...string) rbacv1.Role {
		labels := map[string]string{"rbac.authorization.k8s.io/aggregate-to-" + into: "true"}
		return rbacv1.Role{
			TypeMeta: typeOf("ClusterRole"), ObjectMeta: metav1.ObjectMeta{Name: name + "-tenants-" + into, Labels: labels},
			Rules: []rbacv1.PolicyRule{{APIGroups: []string{ttl.ExpiryRules.Group}, Resources: resources, Verbs: verbs}},
		}
	}
	return write(w,
		role("view", []string{"customquotas", ttl.ExpiryRules.Name}, "get", "list", "watch"),
		role("edit", []string{ttl.ExpiryRules.Name}, "create", "update", "patch", "delete", "deletecollection"))
}

// WriteValues writes the chart's rbac.extraRules, or its rbac.extraNodeRules for the DaemonSet.
func (r Rights) WriteValues(w io.Writer, onNode bool) error {
	key := "extraRules"
	if onNode {
		key = "extraNodeRules"
	}
	return write(w, map[string]map[string][]rbacv1.PolicyRule{"rbac": {key: r.Discovered.rules()}})
}

func write[T any](w io.Writer, documents ...T) error {
	var texts []string
	for _, document := range documents {
		text, _ := yaml.Marshal(document) // These have only strings.
		texts = append(texts, string(text))
	}
	_, err := io.WriteString(w, strings.Join(texts, "---\n"))
	return err
}
