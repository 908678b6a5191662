package page_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const config = `
brake: none
ttl:
  - {name: failed-jobs, preset: job, outcome: failed, after: 7d}
  - {name: jobs, preset: job, after: 1d}
  - {name: notebooks, apiVersion: v1, kind: Pod, since: creation, selector: app=notebook, after: 8h}
  - {name: previews, apiVersion: v1, kind: Namespace, selector: env=preview, after: 3d, dryRun: true}
sweeps:
  - {name: flyte, preset: flyteworkflow, after: 3d, every: 1h}
externals:
  - name: scratch
    owner: {apiVersion: v1, kind: ConfigMap, namespace: etl}
    directory: {root: %q, layout: "{name}"}
    startupDelay: 0s
    grace: 1h
`

const quotas = `
{apiVersion: tidemark.dev/v1alpha1, kind: GlobalCustomQuota, metadata: {name: research-gpus}, spec: {limit: "16", sources: [{kind: Pod, path: '.spec.containers[*].resources.limits.nvidia\.com/gpu'}]}}
---
{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {namespace: etl, name: jobs}, spec: {limit: "200", sources: [{apiVersion: batch/v1, kind: Job, op: count}]}}
---
{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {namespace: vision, name: memory}, spec: {limit: 256Gi, enforcement: Warn, sources: [{kind: Pod, path: '.spec.containers[*].resources.limits.memory'}]}}`

// scene is a leader and a standby on a cluster in everyday use. The leader shows names, and the standby gets every review.
type scene struct {
	*rig.Cluster
	t               *testing.T
	leader, standby *rig.Daemon
	config          string
}

func newScene(t *testing.T) scene {
	s := scene{Cluster: rig.StartCluster(t, rig.ClusterOptions{}), t: t}
	s.ApplyFiles("deploy/crds/*.yaml")
	for _, name := range []string{"etl", "vision"} {
		s.Create(rig.Ref("v1", "Namespace", "", name))
	}
	s.addExpiring()
	s.addWorkflows()
	root := t.TempDir()
	for i := range 14 {
		if rig.WriteFile(t, filepath.Join(root, fmt.Sprint("run-", i), "data"), ""); i < 12 {
			s.Create(rig.ConfigMap("etl", fmt.Sprint("run-", i)))
		}
	}
	s.Apply(quotas)

	s.config = fmt.Sprintf(config, root)
	service := rig.StartBalancer(t)
	replica := func(address string, args ...string) *rig.Daemon {
		return s.Daemon(rig.DaemonOptions{Config: s.config, Args: append(args, "--leader-elect", "--quota.reservation-ttl=1h",
			"--webhook.drain=0s", "--webhook.listen-address="+address, "--webhook.url=https://"+service.Address)})
	}
	s.leader = replica(rig.Address(t), "--web.show-object-names")
	s.leader.WaitMetric(1, "tidemark_leader")
	address := rig.Address(t)
	s.standby = replica(address)
	service.Add(address)
	s.leader.WaitMetric(3, "tidemark_quota_ready")

	// A name that is taken passes admission and then fails, which leaves what it would have added reserved.
	if _, err := s.TryCreate(notebook(t, "explore", 0, "80Gi")); err == nil {
		t.Fatal("a second Pod of one name was stored")
	}
	return s
}

func (s scene) addExpiring() {
	now := time.Now()
	for _, batch := range []struct {
		name    string
		count   int
		outcome rig.Outcome
		age     time.Duration
	}{
		{"stale", 17, rig.Succeeded, 30 * time.Hour},
		{"export", 2, rig.Succeeded, 24*time.Hour - 14*time.Minute},
		{"hourly", 21, rig.Succeeded, 20 * time.Hour},
		{"extract", 46, rig.Succeeded, 2 * time.Hour},
		{"backfill", 12, rig.Failed, 5 * 24 * time.Hour},
		{"transform", 24, rig.Failed, 24 * time.Hour},
	} {
		s.CreateMany(batch.count, func(i int) *rig.Object {
			job := rig.Job("etl", fmt.Sprintf("%s-%d", batch.name, i+1))
			job.Object["status"] = rig.JobStatus(batch.outcome, now.Add(time.Duration(i)*25*time.Second-batch.age))
			return job
		})
	}
	for i := range 8 {
		s.Label(s.Create(rig.Ref("v1", "Namespace", "", fmt.Sprint("preview-", i))), "env", "preview")
	}
	s.Annotate(s.Create(notebook(s.t, "explore", 4, "32Gi")), "tidemark.dev/ttl", "45m")
	s.Annotate(s.Create(notebook(s.t, "tuning", 2, "16Gi")), "tidemark.dev/ttl", "55m")
	s.Annotate(s.Create(notebook(s.t, "baseline", 8, "48Gi")), "tidemark.dev/ttl", "14d")
	s.Create(notebook(s.t, "draft", 1, "8Gi"))
}

func notebook(t *testing.T, name string, gpus int, memory string) *rig.Object {
	return rig.Parse(t, "{apiVersion: v1, kind: Pod, metadata: {namespace: vision, name: %s, labels: {app: notebook}}, "+
		"spec: {containers: [{name: main, image: example.org/notebook, resources: {limits: {nvidia.com/gpu: %d, memory: %s}}}]}}", name, gpus, memory)
}

func (s scene) addWorkflows() {
	s.InstallCRD(rig.CRD{APIVersion: "flyte.lyft.com/v1alpha1", Kind: "FlyteWorkflow"})
	s.CreateMany(40, func(i int) *rig.Object {
		o := rig.Ref("flyte.lyft.com/v1alpha1", "FlyteWorkflow", "etl", fmt.Sprint("run-", i))
		o.SetLabels(map[string]string{"termination-status": "terminated", "completed-time": time.Now().UTC().AddDate(0, 0, -7).Format("2006-01-02.15")})
		return o
	})
}
