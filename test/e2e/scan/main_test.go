// Package scan tests `tidemark scan`, narrowed plans and the presets for revisions, against a real API server, Helm and controllers.
package scan

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// recipe returns a config of the cookbook, out of dry run and narrowed to a namespace.
func recipe(t *testing.T, name, namespace string) string {
	text := rig.ReadFile(t, rig.Root(t, "examples", "ttl", name))
	return strings.ReplaceAll(text, "dryRun: true", "namespaces: ["+namespace+"]")
}

func planOf(t *testing.T, result rig.Result) (p plan.Plan) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(result.OK()), &p))
	return p
}

func names(objects []rig.Object) (all []string) {
	for _, o := range objects {
		all = append(all, o.GetName())
	}
	slices.Sort(all)
	return all
}

func file(t *testing.T, text string) string {
	return rig.WriteFile(t, filepath.Join(t.TempDir(), "file.yaml"), text)
}

// namespaceAdmin returns the token of someone who has Kubernetes' role admin in one namespace, and no right elsewhere.
func namespaceAdmin(c *rig.Cluster, t *testing.T, namespace string) string {
	c.ControllerManager("clusterrole-aggregation-controller")
	c.Apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %[1]s, name: admin}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: admin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: admin}]`, namespace)
	token := c.ServiceAccountToken(namespace, "admin")
	rig.Eventually(t, "the RoleBinding to work", func() bool {
		return c.Kubectl("get", "jobs", "-n", namespace, fmt.Sprintf("--as=system:serviceaccount:%s:admin", namespace)).Code == 0
	})
	return token
}
