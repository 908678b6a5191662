package archive

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const (
	undoConfig = `
brake: none
ttl:
  - {name: previews, apiVersion: v1, kind: Namespace}
  - {name: sets, apiVersion: apps/v1, kind: StatefulSet}
  - {name: claims, apiVersion: v1, kind: PersistentVolumeClaim}
  - {name: maps, apiVersion: v1, kind: ConfigMap, undo: 1s}`
	ttlKey, markKey = "tidemark.dev/ttl", "tidemark.dev/retained"
)

// disk is a bound claim with a file on its volume, which the controller manager destroys once that is released.
type disk struct {
	t             *testing.T
	c             *rig.Cluster
	claim, volume *rig.Object
	file          string
}

func newDisk(t *testing.T, c *rig.Cluster, namespace string) disk {
	dir, err := os.MkdirTemp("/tmp", "tidemark-volume-") //nolint:usetesting // The controller manager deletes host paths only there.
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	d := disk{t: t, c: c, file: rig.WriteFile(t, filepath.Join(dir, "data"), "precious")}
	d.volume = c.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %[1]s,
  capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete, hostPath: {path: %q}}}`, namespace, dir)
	d.claim = c.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: data},
  spec: {storageClassName: %[1]s, volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, namespace)
	d.await("Bound Delete")
	return d
}

// await waits for a phase and a policy, and checks the data.
func (d disk) await(want string) {
	d.t.Helper()
	d.c.WaitFor(d.volume, "to be "+want, func(o *rig.Object) bool {
		return rig.Field(o, "status", "phase")+" "+rig.Field(o, "spec", "persistentVolumeReclaimPolicy") == want
	})
	rig.ReadFile(d.t, d.file)
}

func (d disk) isBack() {
	d.t.Helper()
	d.await("Bound Delete")
	claim := d.c.WaitFor(d.claim, "to be bound", func(o *rig.Object) bool { return rig.Field(o, "status", "phase") == "Bound" })
	if v := d.c.Get(d.volume); rig.Field(v, "spec", "claimRef", "uid") != string(claim.GetUID()) || v.GetLabels()[markKey] != "" {
		d.t.Errorf("the volume is %v", v)
	}
}

func TestUndoNeedsNothingSetUpAndOutlastsACrashAtEachStep(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t, rig.ClusterOptions{})
	c.ControllerManager("namespace-controller,garbage-collector-controller,persistentvolume-binder-controller,"+
		"persistentvolumeclaim-protection-controller,persistentvolume-protection-controller",
		"--kube-api-qps=500", "--kube-api-burst=500", "--pvclaimbinder-sync-period=1s")
	proxy := c.Proxy()
	c.Create(rig.Ref("v1", "ServiceAccount", rig.SystemNamespace, "tidemark"))
	c.Apply(c.Tidemark(undoConfig, "rbac").OK())
	d := c.Daemon(rig.DaemonOptions{Config: undoConfig, Kubeconfig: proxy.KubeconfigFor(c.ServiceAccountToken(rig.SystemNamespace, "tidemark"))})
	// crashAt kills the daemon at each request in turn: before the server has it, and then once the server has acted on it.
	crashAt := func(begin func(), requests ...rig.Match) {
		for _, m := range requests {
			for _, after := range []bool{false, true} {
				reached, killed := make(chan struct{}), make(chan struct{})
				stop := sync.OnceFunc(func() { close(reached); <-killed })
				heal := proxy.Hook(func(r rig.Request) *rig.Fault {
					if !m.Matches(r) {
						return nil
					} else if after {
						return &rig.Fault{After: func(int) { stop() }, LoseReply: true}
					}
					stop()
					return &rig.Fault{Drop: true}
				})
				begin()
				rig.Eventually(t, fmt.Sprintf("%+v", m), func() bool {
					select {
					case <-reached:
						return true
					default:
						return false
					}
				})
				d.Kill()
				heal()
				close(killed)
				begin = d.Restart
			}
		}
		d.Restart()
	}
	patches := rig.Match{Verb: "patch", Resource: "persistentvolumes"}

	t.Log("A Namespace comes back with its passwords and its data.")
	ns := c.Namespace()
	preview := newDisk(t, c, ns)
	secret := c.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: db}, stringData: {password: hunter2}}", ns)
	crashAt(func() { c.Annotate(rig.Ref("v1", "Namespace", "", ns), ttlKey, "0s") },
		patches, rig.Match{Verb: "create", Resource: "secrets", WithState: true}, rig.Match{Verb: "delete", Resource: "namespaces"})
	preview.await("Released Retain")
	d.WaitMetric(1<<30, "tidemark_undo_retained_bytes")
	says(t, c.Tidemark("", "status"), 0, "KiB of records", "of claim "+ns+"/data is retained until", "kubectl patch pv "+ns)
	says(t, c.Tidemark("", "history"), 0, "previews", ns)
	// A restore writes the volume thrice: to reserve it, to point it at the new claim, and to put its policy back.
	for _, step := range []struct {
		fails  rig.Match
		after  int64
		leaves string
	}{
		{rig.Match{Verb: "create", Resource: "persistentvolumeclaims"}, 0, "Released Retain"},
		{patches, 0, "Released Retain"},
		{patches, 1, "Released Retain"},
		{patches, 2, "Bound Retain"},
	} {
		var seen atomic.Int64
		broken := c.Proxy()
		broken.Hook(func(r rig.Request) *rig.Fault {
			if step.fails.Matches(r) && seen.Add(1) > step.after {
				return &rig.Fault{Drop: true}
			}
			return nil
		})
		says(t, rig.Tidemark(t, rig.DaemonOptions{Kubeconfig: broken.Kubeconfig, Args: []string{"restore", "ns/" + ns}}), 1, "run this again")
		preview.await(step.leaves)
	}
	says(t, c.Tidemark("", "restore", "ns/"+ns), 0, "it has its data back")
	if preview.isBack(); rig.Field(c.Get(secret), "data", "password") != "aHVudGVyMg==" {
		t.Error("the password is not back")
	}

	t.Log("So does a claim that went with its owner.")
	ns = c.Namespace()
	owned := newDisk(t, c, ns)
	set := c.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: %s, name: db}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: example.invalid/db}]}}}}`, ns)
	c.Patch(owned.claim, "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: %s, controller: true}]}", set.GetUID())
	c.Annotate(set, ttlKey, "0s")
	owned.await("Released Retain")
	says(t, c.Tidemark("", "restore", "sts/db", "-n", ns), 0, "it has its data back")
	owned.isBack()

	t.Log("A crash while a refused DELETE is reverted loses neither the data nor the policy.")
	refused := newDisk(t, c, c.Namespace())
	heal := proxy.Inject(rig.Match{Verb: "delete", Resource: "persistentvolumeclaims"}, rig.Fault{Status: 403})
	reverts := proxy.Count(patches)
	c.Annotate(refused.claim, ttlKey, "0s")
	rig.Eventually(t, "a revert", func() bool { return proxy.Count(patches) >= reverts+2 })
	d.Kill()
	heal()
	d.Restart()
	refused.await("Released Retain")
	says(t, c.Tidemark("", "restore", "pvc/data", "-n", refused.claim.GetNamespace()), 0, "it has its data back")
	refused.isBack()

	t.Log("When its time is up a volume is destroyed, but not during a pause.")
	expired := newDisk(t, c, c.Namespace())
	c.Annotate(expired.claim, ttlKey, "0s")
	expired.await("Released Retain")
	c.Tidemark("", "pause").OK()
	d.WaitMetric(1, "tidemark_paused")
	mark := c.Get(expired.volume).GetAnnotations()[markKey]
	c.Annotate(expired.volume, markKey, regexp.MustCompile(`"until":"\d{4}`).ReplaceAllString(mark, `"until":"2021`))
	rig.Consistently(t, 2*time.Second, "it stays retained", func() bool { return c.Get(expired.volume).GetLabels()[markKey] != "" })
	crashAt(func() { c.Tidemark("", "resume").OK() }, patches)
	c.WaitGone(expired.volume)
	if _, err := os.Stat(expired.file); err == nil {
		t.Error("the disk has leaked")
	}
	d.WaitMetric(0, "tidemark_undo_retained_volumes")

	t.Log("A record leaves the bin too.")
	c.WaitGone(c.Annotate(c.Create(rig.ConfigMap(ns, "brief")), ttlKey, "0s"))
	d.WaitMetric(1, "tidemark_archive_writes_total", "rule=maps", "result=success")
	rig.Eventually(t, "its removal", func() bool {
		return !slices.ContainsFunc(c.List("v1", "Secret", rig.SystemNamespace), func(secret rig.Object) bool {
			return strings.Contains(secret.GetAnnotations()["tidemark.dev/bin"], `"rule":"maps"`)
		})
	})
	says(t, c.Tidemark("", "restore", "cm/brief"), 1, "no record", "in the bin")
	d.WaitMetric(0, "tidemark_undo_unrecorded_total")
}
