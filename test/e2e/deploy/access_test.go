package deploy_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

// right is one verb on one resource or URL. An empty namespace or name means all.
type right struct{ verb, group, resource, namespace, name string }

func account(namespace, name string) string { return "system:serviceaccount:" + namespace + ":" + name }

func (all objects) bindings() objects {
	return slices.Concat(all.ofKind("RoleBinding"), all.ofKind("ClusterRoleBinding"))
}

// granted returns, sorted, what the bindings among all give to the ServiceAccount of that name.
func granted(t *testing.T, all objects, serviceAccount string) (rights []right) {
	for _, o := range all.bindings() {
		binding := as[rbacv1.RoleBinding](t, o)
		for _, role := range all.ofKind(binding.RoleRef.Kind) {
			if binding.Subjects[0].Name == serviceAccount && role.GetName() == binding.RoleRef.Name {
				rights = append(rights, flatten(as[rbacv1.Role](t, role))...)
			}
		}
	}
	slices.SortFunc(rights, func(a, b right) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return slices.Compact(rights)
}

func flatten(role rbacv1.Role) (rights []right) {
	for _, rule := range role.Rules {
		if rule.ResourceNames == nil {
			rule.ResourceNames = []string{""}
		}
		for _, url := range rule.NonResourceURLs {
			rights = append(rights, right{verb: strings.Join(rule.Verbs, ","), resource: url})
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, name := range rule.ResourceNames {
					for _, verb := range rule.Verbs {
						rights = append(rights, right{verb, group, resource, role.Namespace, name})
					}
				}
			}
		}
	}
	return rights
}

// awaitAccess waits until the API server's authorizer gives the wanted answer.
func awaitAccess(t *testing.T, user string, r right, want bool) {
	t.Helper()
	c := rig.Shared(t)
	resource, subresource, _ := strings.Cut(r.resource, "/")
	review := rig.Parse(t, `{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, spec: {user: %q,
		resourceAttributes: {verb: %q, group: %q, resource: %q, subresource: %q, namespace: %q, name: %q}}}`,
		user, r.verb, r.group, resource, subresource, r.namespace, r.name)
	if resource == "" {
		review.Object["spec"] = map[string]any{"user": user, "nonResourceAttributes": map[string]any{"verb": r.verb, "path": r.resource}}
	}
	rig.Eventually(t, fmt.Sprintf("it to be %t that %s may %v", want, user, r), func() bool {
		return rig.Field(c.Create(review), "status", "allowed") == strconv.FormatBool(want)
	})
}

// awaitRoles waits until the authorizer has caught up, so that any refusal afterwards is a fault.
func awaitRoles(t *testing.T, all objects) {
	t.Helper()
	subjects := map[rbacv1.Subject]bool{}
	for _, o := range all.bindings() {
		subjects[as[rbacv1.RoleBinding](t, o).Subjects[0]] = true
	}
	for subject := range subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			continue
		}
		for _, r := range granted(t, all, subject.Name) {
			awaitAccess(t, account(subject.Namespace, subject.Name), r, true)
		}
	}
}

// tryDry asks admission about an object, and stores nothing.
func tryDry(t *testing.T, o *rig.Object) error {
	_, err := rig.Shared(t).Client(o).Create(t.Context(), o, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
