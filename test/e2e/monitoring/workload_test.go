package monitoring_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/test/rig"
)

const config = `
archive: {directory: %q}
storage: {limit: 256Mi}
ttl:
  - {name: jobs, preset: job, after: 7d, delegate: {maxAfter: 30d}, reclaim: {after: 1d}}
  - {name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [etl]}
  - {name: trial, apiVersion: v1, kind: ConfigMap, namespaces: [web], after: 0s, dryRun: true}
  - {name: absent, apiVersion: example.org/v1, kind: Absent, after: 1h}
sweeps:
  - {name: flyte, preset: flyteworkflow, after: 1d, every: 1s}
externals:
  - name: scratch
    owner: {apiVersion: v1, kind: ConfigMap, namespace: runs}
    directory: {root: %q, layout: "{name}"}
    every: 1s
    startupDelay: 0s
    grace: 1h
    brake: {percent: 50, items: 10}
`

// installation is two replicas behind one webhook address.
type installation struct {
	*rig.Cluster
	t        *testing.T
	proxy    *rig.Proxy
	replicas []*rig.Daemon // the leader first
}

// install leaves three owned directories and two orphans, and four quotas: one with room, one of 0 that is exceeded,
// a global one, and one with two groups.
func install(t *testing.T) *installation {
	in := &installation{Cluster: rig.StartCluster(t, rig.ClusterOptions{Flags: []string{"--etcd-count-metric-poll-period=2s"}}), t: t}
	in.proxy = in.Proxy()
	in.ApplyFiles("deploy/crds/*.yaml")
	in.InstallCRD(rig.CRD{APIVersion: "flyte.lyft.com/v1alpha1", Kind: "FlyteWorkflow"})
	for _, name := range []string{"etl", "web", "runs"} {
		in.Create(rig.Ref("v1", "Namespace", "", name))
	}
	archive, root := t.TempDir(), t.TempDir()
	for i := range 5 {
		rig.WriteFile(t, filepath.Join(root, fmt.Sprint("run-", i), "data"), "")
	}
	for i := range 3 {
		in.Create(rig.ConfigMap("runs", fmt.Sprint("run-", i)))
		in.Create(rig.ConfigMap("web", fmt.Sprint("old-", i)))
	}

	service := rig.StartBalancer(t)
	for range 2 {
		address := rig.Address(t)
		in.replicas = append(in.replicas, in.Daemon(rig.DaemonOptions{Config: fmt.Sprintf(config, archive, root), Kubeconfig: in.proxy.Kubeconfig, Args: []string{
			"--leader-elect", "--collector.namespaces", "--webhook.drain=0s",
			"--webhook.listen-address=" + address, "--webhook.url=https://" + service.Address,
		}}))
		service.Add(address)
		in.replicas[0].WaitMetric(1, "tidemark_leader")
	}
	const quota = "{apiVersion: tidemark.dev/v1alpha1, kind: %s, metadata: {namespace: %q, name: %s}, spec: {limit: '%d', sources: [{kind: %s, op: count}]}}"
	in.Apply(quota, "CustomQuota", "etl", "maps", 100, "ConfigMap")
	in.Apply(quota, "CustomQuota", "web", "maps", 0, "ConfigMap")
	in.Apply(quota, "GlobalCustomQuota", "", "pods", 2, "Pod")
	in.Apply(`{apiVersion: tidemark.dev/v1alpha1, kind: GlobalCustomQuota, metadata: {name: jobs},
		spec: {limit: 10, per: {namespaceLabel: team}, sources: [{apiVersion: batch/v1, kind: Job, op: count}]}}`)
	in.Label(rig.Ref("v1", "Namespace", "", "etl"), "team", "red")
	in.Label(rig.Ref("v1", "Namespace", "", "web"), "team", "blue")
	in.replicas[0].WaitMetric(2*10, "tidemark_quota_limit", "quota=jobs")
	in.replicas[0].WaitMetric(4, "tidemark_quota_ready")
	return in
}

// work leaves the figures that headlines has.
func (in *installation) work() {
	expiring := func(name, ttl string, finalizers ...string) {
		o := rig.ConfigMap("etl", name)
		o.SetAnnotations(map[string]string{"tidemark.dev/ttl": ttl})
		o.SetFinalizers(finalizers)
		in.Create(o)
	}
	in.proxy.Inject(rig.Match{Verb: "delete", Name: "stubborn"}, rig.Fault{Status: http.StatusInternalServerError})
	expiring("stubborn", "0s")
	expiring("garbled", "soon")
	expiring("finalized", "0s", "example.org/hold")
	for i := range 3 {
		expiring(fmt.Sprint("brief-", i), "0s")
	}
	for i := range 5 {
		expiring(fmt.Sprint("lasting-", i), "1d")
	}

	// A tenant's rule halts, and so holds this Job past its deadline.
	in.FinishJob(in.Create(rig.Job("web", "done")), rig.Succeeded, time.Now().Add(-time.Hour))
	in.replicas[0].WaitMetric(1, "tidemark_ttl_tracked_objects", "rule=jobs")
	in.Apply("{apiVersion: tidemark.dev/v1alpha1, kind: ExpiryRule, metadata: {name: brief, namespace: web}, spec: {kind: Job, after: 1m, maxNewlyOverdue: 0}}")
	// This one can be reclaimed in time.
	in.FinishJob(in.Create(rig.Job("etl", "done")), rig.Succeeded, time.Now())

	workflow := rig.Ref("flyte.lyft.com/v1alpha1", "FlyteWorkflow", "etl", "done")
	workflow.SetLabels(map[string]string{"termination-status": "terminated", "completed-time": time.Now().UTC().AddDate(0, 0, -7).Format("2006-01-02.15")})
	in.WaitGone(in.Create(workflow))

	in.Create(rig.Pod("etl", "first"))
	in.Create(rig.Pod("web", "second"))
	for range 3 {
		if _, err := in.TryCreate(rig.Pod("etl", "third")); !apierrors.IsForbidden(err) {
			in.t.Fatalf("a third Pod got %v", err)
		}
	}
}
