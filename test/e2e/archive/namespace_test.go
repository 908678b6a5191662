package archive

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const controllers = "namespace-controller,garbage-collector-controller,serviceaccount-controller,root-ca-certificate-publisher-controller," +
	"deployment-controller,replicaset-controller,job-controller,endpoints-controller,endpointslice-controller," +
	"persistentvolume-binder-controller,persistentvolumeclaim-protection-controller," +
	"statefulset-controller,resourcequota-controller"

const preview = `
{apiVersion: v1, kind: Namespace, metadata: {name: preview, labels: {env: preview}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: preview, name: web}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: preview, name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: preview, name: web}]
---
{apiVersion: v1, kind: Secret, metadata: {namespace: preview, name: db, labels: {tidemark.dev/keep: "true"}}, stringData: {password: hunter2}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Retain, hostPath: {path: /data}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: preview, name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: preview, name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{name: a, port: 80, nodePort: 30080}, {name: b, port: 81}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: preview, name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {serviceAccountName: web, containers: [{name: web, image: example.invalid/web}]}
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: preview, name: migrate}
spec: {template: {spec: {serviceAccountName: web, restartPolicy: Never, containers: [{name: main, image: example.invalid/migrate}]}}}`

func TestARestoredNamespace(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t, rig.ClusterOptions{})
	c.InstallCRD(rig.CRD{APIVersion: "example.org/v1", Kind: "Database"})
	c.ControllerManager(controllers, "--kube-api-qps=500", "--kube-api-burst=500", "--pvclaimbinder-sync-period=1s")
	for name, test := range map[string]func(*testing.T, *rig.Cluster){
		"works again": worksAgain, "is the one that went": isTheOneThatWent, "takes the next helm upgrade": takesTheNextHelmUpgrade,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c.For(t))
		})
	}
}

func worksAgain(t *testing.T, c *rig.Cluster) {
	c.Apply(preview)
	ref := func(apiVersion, kind, name string) *rig.Object { return rig.Ref(apiVersion, kind, "preview", name) }
	namespace, job, claim := rig.Ref("v1", "Namespace", "", "preview"), ref("batch/v1", "Job", "migrate"), ref("v1", "PersistentVolumeClaim", "data")
	pods := func(label, value string) []rig.Object {
		return slices.DeleteFunc(c.List("v1", "Pod", "preview"), func(o rig.Object) bool { return o.GetLabels()[label] != value })
	}
	works := func() {
		t.Helper()
		rig.Eventually(t, "the Deployment's Pods", func() bool { return len(pods("app", "web")) == 2 })
		rig.Eventually(t, "the Service's EndpointSlice", func() bool { return len(c.List("discovery.k8s.io/v1", "EndpointSlice", "preview")) == 1 })
		c.WaitFor(claim, "to be bound", func(o *rig.Object) bool { return rig.Field(o, "status", "phase") == "Bound" })
	}
	works()
	database := c.Apply("{apiVersion: example.org/v1, kind: Database, metadata: {namespace: preview, name: db}, spec: {size: 3}}")
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: preview, name: owned, ownerReferences: [{apiVersion: example.org/v1, kind: Database, name: db, uid: %s}]}}", database.GetUID())
	rig.Eventually(t, "the Job's Pod", func() bool { return len(pods("job-name", "migrate")) == 1 })
	c.SetStatus(&pods("job-name", "migrate")[0], "phase: Succeeded")
	c.WaitFor(job, "to complete", func(o *rig.Object) bool { return rig.IsTrue(o, "Complete") })

	recipient, identity := newIdentity(t)
	config := fmt.Sprintf(`
archive: {directory: %q, recipients: [%s]}
ttl: [{name: previews, apiVersion: v1, kind: Namespace, selector: env=preview, after: 0s, keepHolds: true}]`, t.TempDir(), recipient)
	says(t, c.Tidemark(config, "plan"), 0, "held", "1 Deployment", "Secret/db (holding the Namespace)")
	d := c.Daemon(rig.DaemonOptions{Config: config, Kubeconfig: leastRights(c, t, config)})
	c.Approve("previews")
	d.WaitMetric(1, "tidemark_ttl_held_objects", "reason=kept")
	c.Label(ref("v1", "Secret", "db"), "tidemark.dev/keep", "false")
	d.WaitMetric(1, "tidemark_ttl_deleted_objects_total")

	_, another := newIdentity(t)
	says(t, c.Tidemark(config, "restore", "ns/preview"), 1, "give --identity")
	says(t, c.Tidemark(config, "restore", "ns/preview", "--identity", another), 1, "encrypted to other keys")
	says(t, c.Tidemark(config, "history", "deploy/web"), 0, "with its Namespace")

	restored := c.Tidemark(config, "restore", "ns/preview", "--identity", identity)
	says(t, restored, 0, "Restored Namespace preview", "it has its data back, on volume data", "tidemark.dev/keep=true")
	t.Log(restored.Output())
	works()
	c.WaitFor(job, "to be held back by its controller", func(o *rig.Object) bool { return rig.IsTrue(o, "Suspended") })
	for what, holds := range map[string]bool{
		"the Job has not run again":       len(pods("job-name", "migrate")) == 0,
		"there is one ReplicaSet":         len(c.List("apps/v1", "ReplicaSet", "preview")) == 1,
		"the Secret has its data":         rig.Field(c.Get(ref("v1", "Secret", "db")), "data", "password") == "aHVudGVyMg==",
		"the chosen node port is back":    c.Kubectl("get", "svc/web", "-n", "preview", "-o=jsonpath={.spec.ports[0].nodePort}").OK() == "30080",
		"the owner is the restored one":   c.Get(ref("v1", "ConfigMap", "owned")).GetOwnerReferences()[0].UID == c.Get(database).GetUID(),
		"the account has its rights back": c.Kubectl("auth", "can-i", "get", "secrets", "-n", "preview", "--as=system:serviceaccount:preview:web").Code == 0,
	} {
		if !holds {
			t.Errorf("it is not so that %s", what)
		}
	}
	rig.Consistently(t, time.Second, "the rule leaves the Namespace", func() bool { return c.Get(namespace).GetDeletionTimestamp() == nil })
	says(t, c.Tidemark(config, "restore", "ns/preview", "--identity", identity), 1, "Left Deployment preview/web alone", "nothing was restored")
}
