package deploy_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/test/manual"
	"github.com/tidemark/tidemark/test/rig"
)

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(rig.Root(t, pattern))
	rig.Must(t, err)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func wantDryRun(t *testing.T, name, text string) *config.Config {
	t.Helper()
	loaded, err := config.Parse(name, []byte(text))
	rig.Must(t, err)
	for _, rule := range loaded.Rules() {
		if !rule.DryRun {
			t.Errorf("%s: rule %s deletes", name, rule.Name)
		}
	}
	return loaded
}

func TestEveryExampleStartsInDryRunAndSuitsTheChart(t *testing.T) {
	t.Parallel()
	isManifest := regexp.MustCompile(`(?m)^apiVersion:`)
	for _, path := range glob(t, "examples/*/*.yaml") {
		text := rig.ReadFile(t, path)
		if isManifest.MatchString(text) {
			for _, o := range rig.ParseAll(t, text) {
				if mode := rig.Field(o, "spec", "enforcement"); strings.HasSuffix(o.GetKind(), "CustomQuota") && mode != "Warn" && mode != "Audit" {
					t.Errorf("%s: quota %s denies", path, o.GetName())
				}
			}
			continue
		}
		loaded := wantDryRun(t, path, text)
		all := render(t, `
quotas: {enabled: false}
deployment:
  volumes: [{name: data, emptyDir: {}}, {name: clusters, emptyDir: {}}]
  volumeMounts: [{name: data, mountPath: /var/lib}, {name: clusters, mountPath: /etc/tidemark/clusters}]`, "--set-file=config="+path)
		if rig.Field(all.one(t, "ConfigMap"), "data", "tidemark.yaml") != text {
			t.Errorf("the chart changes %s", path)
		}
		if loaded.Clusters == nil && !strings.Contains(text, `kind: "*"`) {
			wantSameRights(t, all)
		}
	}
}

func TestTheValuesInTheDocsRender(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"install", "security"} {
		blocks := manual.Blocks(rig.ReadFile(t, rig.Root(t, "docs", page+".md")), "yaml")
		if len(blocks) == 0 {
			t.Errorf("%s has no values", page)
		}
		for _, values := range blocks {
			_, err := config.Parse(page, []byte(rig.Field(render(t, values).ofKind("ConfigMap")[0], "data", "tidemark.yaml")))
			rig.Must(t, err)
		}
	}
}

func TestThePlainManifestsApplyRunAndGo(t *testing.T) {
	parallelBut(t, &annotations, &quotas)
	c := rig.Shared(t)
	deployment, daemonSet := rig.Root(t, "deploy", "deployment.yaml"), rig.Root(t, "deploy", "daemonset.yaml")
	central, onNodes := objects(rig.ParseAll(t, rig.ReadFile(t, deployment))), objects(rig.ParseAll(t, rig.ReadFile(t, daemonSet)))
	apply := func() { c.Kubectl("apply", "--validate=strict", "-f", deployment, "-f", daemonSet).OK() }
	c.Kubectl("apply", "--server-side", "--force-conflicts", "-f", rig.Root(t, "deploy", "crds")).OK()
	apply()
	awaitRoles(t, append(central, onNodes...))
	wantDryRun(t, daemonSet, rig.Field(onNodes.one(t, "ConfigMap"), "data", "tidemark.yaml"))

	replica, node := startPod(t, central.one(t, "Deployment")), startPod(t, onNodes.one(t, "DaemonSet"))
	tenant := c.Namespace()
	c.WaitGone(c.Annotate(c.Create(rig.ConfigMap(tenant, "due")), "tidemark.dev/ttl", "0s"))
	quota := countQuota(c, tenant, "Pod")
	defer c.Delete(quota)
	wantEnforced(t, quota, podsIn(tenant))
	node.WaitMetric(1, "tidemark_rule_ready", "rule=finished-pods")
	replica.wantNoRefusal()
	node.wantNoRefusal()

	webhooks := c.Get(central.one(t, webhooksKind))
	apply()
	if c.Get(webhooks).GetGeneration() != webhooks.GetGeneration() {
		t.Error("applying again changes the webhooks")
	}

	roles := c.Tidemark("ttl: [{name: secrets, apiVersion: v1, kind: Secret}]",
		"rbac", "--leader-elect", "--webhook.listen-address=:9443", "--webhook.configuration=tidemark").OK()
	if applied := c.Kubectl("apply", "-f", file(t, roles)).OK(); strings.Contains(applied, "created") {
		t.Errorf("the command's roles do not replace the manifest's:\n%s", applied)
	}
	awaitAccess(t, account(rig.SystemNamespace, "tidemark"), right{verb: "delete", resource: "secrets"}, true)

	replica.Kill()
	c.Kubectl("delete", "--wait=false", "-f", daemonSet, "-f", deployment).OK()
	c.WaitGone(webhooks)
	rig.Until(t, func() error { return tryDry(t, rig.Pod(tenant, "second")) })
	c.DeleteNamespace(rig.SystemNamespace, rig.Ref("coordination.k8s.io/v1", "Lease", rig.SystemNamespace, "tidemark"))
}
