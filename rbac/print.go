package rbac

import (
	"io"

	"go.yaml.in/yaml/v3"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tidemark/tidemark/reconcile/ttl"
)

// object is a role or a binding.
type object struct {
	APIVersion string      `yaml:"apiVersion"`
	Kind       string      `yaml:"kind"`
	Metadata   reference   `yaml:"metadata"`
	Rules      []rule      `yaml:"rules,omitempty"`
	RoleRef    reference   `yaml:"roleRef,flow,omitempty"`
	Subjects   []reference `yaml:"subjects,omitempty"`
}

type reference struct {
	APIGroup  string            `yaml:"apiGroup,omitempty"`
	Kind      string            `yaml:"kind,omitempty"`
	Name      string            `yaml:"name"`
	Namespace string            `yaml:"namespace,omitempty"`
	Labels    map[string]string `yaml:"labels,omitempty"`
}

// WriteManifests writes the roles, and binds them to the ServiceAccount of the same name.
func (r Rights) WriteManifests(w io.Writer, namespace, name string) error {
	version := rbacv1.SchemeGroupVersion.String()
	var objects []object
	grant := func(kind string, metadata reference, grants Grants) {
		if len(grants) > 0 {
			objects = append(objects, object{APIVersion: version, Kind: kind, Metadata: metadata, Rules: grants.rules()}, object{
				APIVersion: version, Kind: kind + "Binding", Metadata: metadata,
				RoleRef:  reference{APIGroup: rbacv1.GroupName, Kind: kind, Name: name},
				Subjects: []reference{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: namespace}},
			})
		}
	}
	grant("ClusterRole", reference{Name: name}, r.Cluster)
	grant("Role", reference{Name: name, Namespace: namespace}, r.Namespace)
	if len(objects) == 0 {
		_, err := io.WriteString(w, "# This config needs no rights.\n")
		return err
	}
	return write(w, objects...)
}

// WriteTenantRoles writes the roles that Kubernetes adds to its own view, edit and admin.
func WriteTenantRoles(w io.Writer, name string) error {
	role := func(into string, resources []string, verbs ...string) object {
		return object{
			APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole",
			Metadata: reference{Name: name + "-tenants-" + into, Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-" + into: "true"}},
			Rules:    []rule{{APIGroups: []string{ttl.ExpiryRules.Group}, Resources: resources, Verbs: verbs}},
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
	return write(w, map[string]map[string][]rule{"rbac": {key: r.Discovered.rules()}})
}

func write[T any](w io.Writer, documents ...T) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return err
		}
	}
	return encoder.Close()
}
