package quota_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestExamples(t *testing.T) {
	c := use(t)
	const ns = "research"
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {tenant: research}}}", ns)
	object := func(c *installation, apiVersion, kind, name, spec string, args ...any) *rig.Object {
		return rig.Parse(c.t, "{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}", apiVersion, kind, name, ns, fmt.Sprintf(spec, args...))
	}

	checks := map[string]func(c *installation, quota *rig.Object){
		"gpus.yaml": func(c *installation, quota *rig.Object) {
			with := func(name string, gpus int, extra ...string) string {
				return fmt.Sprintf("{name: %s, image: a, resources: {limits: {nvidia.com/gpu: %d}}, %s}", name, gpus, strings.Join(extra, ""))
			}
			const sidecar = "restartPolicy: Always"
			pod := func(name, spec string, args ...any) *rig.Object { return object(c, "v1", "Pod", name, spec, args...) }
			c.Create(pod("sum", "containers: [%s, %s], initContainers: [%s]", with("a", 2), with("b", 1), with("c", 2)))
			c.waitUsage(quota, "3", "0")
			c.Create(pod("sidecar", "containers: [%s], initContainers: [%s, %s]", with("a", 2), with("b", 2), with("c", 1, sidecar)))
			c.waitUsage(quota, "6", "0")
			peak := c.Create(pod("peak", "containers: [%s], initContainers: [%s, %s]", with("a", 1), with("b", 2, sidecar), with("c", 8)))
			c.waitUsage(quota, "16", "0")

			c.Create(rig.Pod(ns, "no-gpu"))
			more := pod("more", "containers: [%s]", with("a", 1))
			c.cannotCreate(more, "GlobalCustomQuota research-gpus", "1 short")
			c.SetStatus(peak, "phase: Succeeded")
			c.waitUsage(quota, "6", "0")
			c.Create(more)
		},
		"storage.yaml": func(c *installation, _ *rig.Object) {
			claim := func(name, class, size string) *rig.Object {
				return object(c, "v1", "PersistentVolumeClaim", name, "storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}", class, size)
			}
			c.Create(claim("a", "fast", "400Gi"))
			c.Create(claim("b", "slow", "4Ti"))
			c.cannotCreate(claim("c", "fast", "101Gi"), "1Gi short")
		},
		"replicas.yaml": func(c *installation, _ *rig.Object) {
			const spec = "replicas: %d, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}"
			c.Create(object(c, "apps/v1", "Deployment", "a", spec, 15))
			set := c.Create(object(c, "apps/v1", "StatefulSet", "a", spec, 5))
			c.denied(errorOf(c.TryPatch(set, "spec: {replicas: 6}", "scale")), "1 short")
		},
		"count.yaml": func(c *installation, _ *rig.Object) {
			service := func(name, kind string) *rig.Object {
				return object(c, "v1", "Service", name, "type: %s, ports: [{port: 80}]", kind)
			}
			c.Create(service("a", "LoadBalancer"))
			c.Create(service("b", "LoadBalancer"))
			inner := c.Create(service("c", "ClusterIP"))
			c.denied(errorOf(c.TryPatch(inner, "spec: {type: LoadBalancer}")), "1 short")
			c.Patch(inner, "{metadata: {labels: {network: internal}}, spec: {type: LoadBalancer}}")
		},
	}

	files, err := filepath.Glob(rig.Root(t, "examples", "quotas", "*"))
	if err != nil || len(files) != len(checks) {
		t.Fatalf("found the examples %v (%v); each needs a check", files, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			c := c.with(t)
			quota := c.waitReason(c.Create(rig.Parse(t, rig.ReadFile(t, file))), "Enforcing")
			t.Cleanup(func() { shared.Delete(quota) })
			if rig.Field(quota, "spec", "enforcement") == "Deny" {
				t.Error("an example must refuse nothing as it stands")
			}
			c.edit(quota, "enforcement: Deny")
			checks[filepath.Base(file)](c, quota)
		})
	}
}

func TestAPathCountsAMissingFieldAsZeroAndStatusHasNoHook(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	quota := c.enforce(ns, `limit: 1, sources: [{kind: Pod, path: '.spec.containers[*].resources.limits.nvidia\.com/gpu',
		selectors: [{fieldSelectors: [".status.phase!=Succeeded", ".status.phase!=Failed"]}]}]`)
	pod := func(name string) *rig.Object {
		return rig.Parse(t, "{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s}, spec: {containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]}}", name, ns)
	}
	first := c.Create(pod("first"))
	c.Create(rig.Pod(ns, "no-gpu"))
	c.cannotCreate(pod("second"), "1 short")
	c.SetStatus(first, "phase: Failed")
	c.waitUsage(quota, "0", "0")
	c.Create(pod("second"))

	resources := c.Kubectl("get", "validatingwebhookconfiguration", "tidemark", "-o", "jsonpath={.webhooks[*].rules[*].resources}").OK()
	if !strings.Contains(resources, "pods/resize") || strings.Contains(resources, "status") || strings.Contains(resources, "*") {
		t.Errorf("the webhooks match %s", resources)
	}
}
