package rig

import (
	"encoding/base64"
	"fmt"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// KubeconfigText returns a kubeconfig with one context, named "rig".
func KubeconfigText(server string, ca []byte, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: rig
contexts: [{name: rig, context: {cluster: rig, user: rig}}]
clusters: [{name: rig, cluster: {server: %q, certificate-authority-data: %q}}]
users: [{name: rig, user: {token: %q}}]
`, server, base64.StdEncoding.EncodeToString(ca), token)
}

func writeKubeconfig(t T, server string, ca []byte, token string) string {
	return WriteFile(t, filepath.Join(t.TempDir(), "kubeconfig"), KubeconfigText(server, ca, token))
}

// KubeconfigFor returns the path of a kubeconfig that uses token.
func (c *Cluster) KubeconfigFor(token string) string { return writeKubeconfig(c.t, c.URL, c.CA, token) }

// ConfigFor returns a client configuration that uses token, with no rate limit.
func (c *Cluster) ConfigFor(token string) *rest.Config {
	return &rest.Config{
		Host:            c.URL,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CA},
		QPS:             -1,
		UserAgent:       "rig",
		WarningHandler:  rest.NoWarnings{},
	}
}

// ServiceAccountToken returns a token for an existing ServiceAccount.
func (c *Cluster) ServiceAccountToken(namespace, name string) string {
	c.t.Helper()
	request := Parse(c.t, "{apiVersion: authentication.k8s.io/v1, kind: TokenRequest, metadata: {name: %q}, spec: {expirationSeconds: 86400}}", name)
	reply, err := c.Resource("v1", "ServiceAccount").Namespace(namespace).Create(c.t.Context(), request, metav1.CreateOptions{}, "token")
	Must(c.t, err)
	return Field(reply, "status", "token")
}

// User is a ServiceAccount in the default namespace, with a ClusterRole of its own.
type User struct {
	Name       string // of both; the API server knows it as system:serviceaccount:default:NAME
	Token      string
	Kubeconfig string // path

	c *Cluster
}

// User makes a user who may do what rules allow: a YAML list of RBAC rules.
func (c *Cluster) User(rules string) *User {
	c.t.Helper()
	u := &User{Name: UniqueName("user"), c: c}
	c.Create(Ref("v1", "ServiceAccount", "default", u.Name))
	u.SetRules(rules)
	c.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]`, u.Name)
	u.Token = c.ServiceAccountToken("default", u.Name)
	u.Kubeconfig = c.KubeconfigFor(u.Token)
	return u
}

// SetRules replaces what the user may do. The authorizer follows within moments.
func (u *User) SetRules(rules string) {
	u.c.t.Helper()
	role := Ref("rbac.authorization.k8s.io/v1", "ClusterRole", "", u.Name)
	role.Object["rules"] = parseValue(u.c.t, rules)
	u.c.ApplyObject(role)
}

// KeepsState also lets the user read and write the state in SystemNamespace, without which a process deletes nothing,
// and keep a bin there.
func (u *User) KeepsState() *User {
	u.c.t.Helper()
	u.c.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: %[2]s, name: %[1]s}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [tidemark-state], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, list, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[2]s, name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]`, u.Name, SystemNamespace)
	return u
}
