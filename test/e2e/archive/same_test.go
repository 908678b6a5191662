package archive

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: shop}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: shop, name: default, annotations: {example.org/role: reader}}
imagePullSecrets: [{name: pull}]
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: small}, spec: {hard: {pods: "4"}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: stock}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: manual,
  persistentVolumeReclaimPolicy: Retain, hostPath: {path: /a}}`

const shopWorkloads = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: store}
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: store}}
  template: {metadata: {labels: {app: store}}, spec: {containers: [{name: c, image: example.invalid/store}]}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: manual, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: front}
spec:
  replicas: 10
  selector: {matchLabels: {app: front}}
  template: {metadata: {labels: {app: front}}, spec: {containers: [{name: c, image: example.invalid/front}]}}`

func isTheOneThatWent(t *testing.T, c *rig.Cluster) {
	ref := func(apiVersion, kind, name string) *rig.Object { return rig.Ref(apiVersion, kind, "shop", name) }
	namespace, quota := rig.Ref("v1", "Namespace", "", "shop"), ref("v1", "ResourceQuota", "small")
	claim, settings := ref("v1", "PersistentVolumeClaim", "data-store-0"), ref("v1", "ConfigMap", "settings")
	applySettings := func(data string) rig.Result {
		text := "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}, data: " + data + "}"
		return c.Kubectl("apply", "--server-side", "--field-manager=helm", "-f", rig.WriteFile(t, filepath.Join(t.TempDir(), "a.yaml"), text))
	}
	c.Apply(shop)
	c.WaitFor(quota, "to be in force", func(o *rig.Object) bool { return rig.Field(o, "status", "hard", "pods") == "4" })
	c.Apply(shopWorkloads)
	applySettings("{size: s, old: gone}").OK()
	database := c.Apply("{apiVersion: example.org/v1, kind: Database, metadata: {namespace: shop, name: main}}")
	password := c.Apply(`{apiVersion: v1, kind: Secret, stringData: {password: once}, metadata: {namespace: shop, name: main,
		ownerReferences: [{apiVersion: example.org/v1, kind: Database, name: main, uid: %s, controller: true}]}}`, database.GetUID())
	rig.Eventually(t, "the StatefulSet's claim to be bound", func() bool {
		o := c.Get(claim)
		return o != nil && rig.Field(o, "status", "phase") == "Bound"
	})

	recipient, identity := newIdentity(t)
	config := fmt.Sprintf(`
brake: none
archive: {directory: %q, recipients: [%s]}
ttl: [{name: shops, apiVersion: v1, kind: Namespace, selector: env=shop, after: 0s}]`, t.TempDir(), recipient)
	c.Tidemark(config, "once").OK()
	c.WaitGone(namespace)

	// Without the right to patch, a restore ends as one that is broken off does. The next one completes it.
	restore := []string{"restore", "ns/shop", "--identity", identity, "--no-keep"}
	limited := c.User(`[{apiGroups: ["*"], resources: ["*"], verbs: [get, create]}]`).Kubeconfig
	says(t, rig.Tidemark(t, rig.DaemonOptions{Config: config, Kubeconfig: limited, Args: restore}), 1, "ConfigMap shop/settings in part")
	restored := c.Tidemark(config, restore...)
	says(t, restored, 0, "Restored Secret shop/main", "Restored PersistentVolumeClaim shop/data-store-0", "4 Pod")
	t.Log(restored.Output())

	applySettings("{size: l}").OK()
	c.WaitFor(quota, "to be full", func(o *rig.Object) bool { return rig.Field(o, "status", "used", "pods") == "4" })
	account := c.Kubectl("get", "sa/default", "-n", "shop", "-o=jsonpath={.imagePullSecrets} {.metadata.annotations}").OK()
	for what, holds := range map[string]bool{
		"an apply removes what it has dropped": fmt.Sprint(c.Get(settings).Object["data"]) == "map[size:l]",
		"the account is as it was":             strings.Contains(account, "pull") && strings.Contains(account, "reader"),
		"the quota has held":                   len(c.List("v1", "Pod", "shop")) <= 4,
		"the claim is for its old volume":      rig.Field(c.Get(claim), "spec", "volumeName") == "stock",
		"the password is the old one":          rig.Field(c.Get(password), "data", "password") == "b25jZQ==",
		"the password has its owner":           c.Get(password).GetOwnerReferences()[0].UID == c.Get(database).GetUID(),
		"nothing is marked to keep":            c.Kubectl("get", "cm,secret,deploy", "-n", "shop", "-l=tidemark.dev/keep", "-o=name").OK() == "",
		"the Namespace has its TTL again":      c.Get(namespace).GetLabels()["tidemark.dev/keep"] == "",
	} {
		if !holds {
			t.Errorf("it is not so that %s", what)
		}
	}
}
