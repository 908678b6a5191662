// Package unused tests since: matched, unused and since.activity against a real API server, controllers and Helm.
package unused

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/test/rig"
)

const matchedKey = "tidemark.dev/matched"

func TestMain(m *testing.M) { rig.Main(m) }

// These share one controller manager, since two would compete.
func TestWithRealControllers(t *testing.T) {
	t.Parallel()
	rig.Shared(t).ControllerManager("deployment-controller,replicaset-controller,statefulset-controller," +
		"root-ca-certificate-publisher-controller,clusterrole-aggregation-controller")
	t.Run("a scaled down Deployment's clock is its own", scaledDownDeployment)
	t.Run("a hashed ConfigMap stays while a rollback needs it", hashedConfigMaps)
	t.Run("a tenant's deploys and renewals keep her preview", previewNamespace)
	t.Run("a deploy that reuses a revision is activity", reusedRevisions)
}

// approved takes the place of an approval, since these tests share one state.
const approved = "brake: none\n"

// recipe returns a config of the cookbook, out of dry run and narrowed to a namespace.
func recipe(t *testing.T, name, namespace string) string {
	return approved + strings.ReplaceAll(rig.ReadFile(t, rig.Root(t, "examples", "ttl", name)), "dryRun: true", "namespaces: ["+namespace+"]")
}

// leastRights is a user with the ClusterRole that `tidemark rbac` prints for a config.
func leastRights(t *testing.T, config string) *rig.User {
	t.Helper()
	c := rig.Shared(t)
	printed := rig.ParseAll(t, c.Tidemark(config, "rbac").OK())
	role := printed[slices.IndexFunc(printed, func(o *rig.Object) bool { return o.GetKind() == "ClusterRole" })]
	rules, err := json.Marshal(role.Object["rules"])
	rig.Must(t, err)
	return c.User(string(rules)).KeepsState()
}

// wantPlan checks "NAME STATE" of each item.
func wantPlan(t *testing.T, result rig.Result, want string) (p plan.Plan) {
	t.Helper()
	rig.Must(t, json.Unmarshal([]byte(result.OK()), &p))
	var items []string
	for _, item := range p.Items {
		items = append(items, item.Name+" "+string(item.State))
	}
	if got := strings.Join(items, ", "); got != want {
		t.Fatalf("the plan has %q, want %q", got, want)
	}
	return p
}

func explanation(t *testing.T, result rig.Result) ttl.Explanation {
	t.Helper()
	var clusters []struct{ TTL ttl.Explanation }
	rig.Must(t, json.Unmarshal([]byte(result.OK()), &clusters))
	return clusters[0].TTL
}

func stampOf(o *rig.Object) string { return o.GetAnnotations()[matchedKey] }

func hasStamp(o *rig.Object) bool { return stampOf(o) != "" }

func wantDeleted(t *testing.T, proxy *rig.Proxy, want string) {
	t.Helper()
	var names []string
	for _, request := range proxy.Requests(rig.Match{Verb: "delete"}) {
		names = append(names, request.Name)
	}
	if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " "); got != want {
		t.Fatalf("deleted %q, want %q", got, want)
	}
}

// deploy applies a Deployment as a GitOps tool would, and waits for its revision.
func deploy(c *rig.Cluster, namespace string, replicas int, configMap, revision string) *rig.Object {
	return c.WaitFor(c.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: web}
spec:
  replicas: %d
  revisionHistoryLimit: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: example.invalid/web, envFrom: [{configMapRef: {name: %s}}]}]}`, namespace, replicas, configMap),
		"revision "+revision, func(o *rig.Object) bool { return o.GetAnnotations()["deployment.kubernetes.io/revision"] == revision })
}
