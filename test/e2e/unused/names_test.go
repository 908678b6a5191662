package unused

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// It is not parallel: the roles of other tests would not cover its API group.
func TestWhatIsNamedAnywhereStaysWithNoRightToSecrets(t *testing.T) {
	c := rig.Shared(t)
	ns, proxy := c.Namespace(), c.Proxy()
	c.WaitFor(c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: machines.vm.example.org},
 spec: {group: vm.example.org, scope: Namespaced, names: {kind: Machine, plural: machines},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`),
		"established", func(*rig.Object) bool { return c.Kubectl("get", "machines.vm.example.org").Code == 0 })
	c.Apply(`
{apiVersion: vm.example.org/v1, kind: Machine, metadata: {namespace: %[1]s, name: stopped}, spec: {disks: [{claim: disk}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %[1]s, name: reader},
 rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [by-role], verbs: [get]}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
 spec: {policyName: none, validationActions: [Audit], paramRef: {namespace: %[1]s, name: by-policy, parameterNotFoundAction: Allow}}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %[1]s}, provisioner: example.org/a, parameters: {settings: by-class}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
 hostPath: {path: /data}, claimRef: {namespace: %[1]s, name: data}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: %[1]s, name: web}, spec: {volumes: [{name: data, emptyDir: {}}],
 containers: [{name: data, image: example.invalid/data, args: [--settings=%[1]s/by-flag], volumeMounts: [{name: data, mountPath: /data}]}]}}`, ns)
	for _, name := range []string{"by-role", "by-policy", "by-class", "by-flag", "leftover"} {
		c.Create(rig.ConfigMap(ns, name))
	}
	for _, name := range []string{"disk", "data"} {
		c.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %s},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, ns, name)
	}
	config := func(after string) string {
		return approved + fmt.Sprintf(`
ttl:
  - {name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [%[1]s], unused: true, after: %[2]s}
  - {name: claims, apiVersion: v1, kind: PersistentVolumeClaim, namespaces: [%[1]s], unused: true, after: %[2]s}`, ns, after)
	}
	user := leastRights(t, config("1h"))
	if answer := c.Kubectl("--kubeconfig="+user.Kubeconfig, "auth", "can-i", "list", "secrets", "-n", ns); !strings.HasPrefix(answer.Stdout, "no") {
		t.Errorf("the roles open Secrets:\n%s", answer.Output())
	}
	kubeconfig := proxy.KubeconfigFor(user.Token)
	for _, after := range []string{"1h", "0s"} {
		rig.Tidemark(t, rig.DaemonOptions{Config: config(after), Args: []string{"once"}, Kubeconfig: kubeconfig}).OK()
	}
	wantDeleted(t, proxy, "data leftover")
	if got := c.Tidemark(config("0s"), "explain", "pvc/disk", "-n", ns).OK(); !strings.Contains(got, `Machine stopped, at "spec.disks.claim"`) {
		t.Errorf("the explanation lacks the place:\n%s", got)
	}
}

func TestAConfigMapThatHelmLeftBehindIsUnusedAndOneOfALiveReleaseIsNot(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	helm := helmIn(t, ns, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {helm.sh/resource-policy: keep}}}")
	config := approved + "ttl: [{name: r, apiVersion: v1, kind: ConfigMap, namespaces: [" + ns + "], unused: true, after: 1h}]"
	want := func(held string, leftover bool) {
		t.Helper()
		if x := explanation(t, c.Tidemark(config, "explain", "cm/settings", "-n", ns, "-o", "json")); x.Held != held || x.Rule != "r" {
			t.Errorf("it is held by %q, want %q: %+v", x.Held, held, x)
		}
		if report := c.Tidemark("", "scan", "-n", ns).OK(); strings.Contains(report, "Unused ConfigMaps") != leftover {
			t.Errorf("the scan says:\n%s", report)
		}
	}
	helm("upgrade")
	want(`the Helm release "shop" declares it`, false)
	helm("uninstall", "--keep-history")
	want("", true)
}
