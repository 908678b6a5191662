package quota_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

func TestReclaim(t *testing.T) {
	t.Parallel()
	config := strings.ReplaceAll(rig.ReadFile(t, rig.Root(t, "examples", "reclaim", "config.yaml")), "dryRun: true", "") + "\narchive: {directory: " + t.TempDir() + "}"
	c := install(t, rig.DaemonOptions{Config: "ttl: [{name: jobs, preset: job, after: 7d, reclaim: {after: 30m, above: 90, until: 20}}]"})
	t.Run("a change of leader does not halt a busy rule", func(t *testing.T) { leaderChangesWhileBusy(t, c.with(t)) })
	t.Run("the brake counts a change once, and not the growth that follows it", func(t *testing.T) { changeTakesItsTime(t, c.with(t)) })
	c.daemon.Stop()
	c.daemon.SetConfig(config)
	c.daemon.Restart()
	c.ControllerManager("resourcequota-controller,garbage-collector-controller")
	reclaimable := func(c *installation, quota *rig.Object, want string) {
		c.waitStatus(quota, want+" to be reclaimable", func(o *rig.Object) bool { return rig.Field(o, "status", "forecast", "reclaimable") == want })
	}

	t.Run("the cookbook's quota in Audit makes room in a ResourceQuota", func(t *testing.T) {
		c := c.with(t)
		c.Create(rig.Ref("v1", "Namespace", "", "ci"))
		jobs := finished(c, "ci", 18)
		c.ApplyFiles("examples/reclaim/quota.yaml")
		builtInHas := func(want string) {
			c.WaitFor(rig.Ref("v1", "ResourceQuota", "ci", "jobs"), want+" Jobs", func(o *rig.Object) bool { return rig.Field(o, "status", "used", "count/jobs.batch") == want })
		}
		builtInHas("18")
		reclaimable(c, rig.Ref("tidemark.dev/v1alpha1", "CustomQuota", "ci", "jobs"), "18")
		mentions(t, c.Tidemark(config, "explain", "job/old-0", "-n", "ci").OK(), "Reclaim:", "over 90% full")
		mentions(t, c.Tidemark(config, "plan").OK(), "it may go early")

		c.Create(rig.Job("ci", "new"))
		c.WaitGone(jobs[:4]...)
		builtInHas("15")
		c.daemon.WaitMetric(4, "tidemark_ttl_reclaimed_objects_total")
		c.daemon.WaitMetric(14, "tidemark_quota_reclaimable")
		c.daemon.WaitLog(`reclaimed_for="CustomQuota ci/jobs"`)
		mentions(t, c.Tidemark(config, "history", "job/old-0", "-n", "ci").OK(), "reclaimed before its deadline, to make room in CustomQuota ci/jobs")
	})

	t.Run("a rejected claim gets the room of a Job's, which a finalizer holds", func(t *testing.T) {
		c := c.with(t)
		ns := c.Namespace()
		quota := c.enforce(ns, "limit: 100Gi, sources: [{kind: PersistentVolumeClaim, resource: requests.storage}]")
		claim := func(name, size, owners string) *rig.Object {
			return rig.Parse(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, namespace: %s, finalizers: [example.com/hold], ownerReferences: [%s]},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}`, name, ns, owners, size)
		}
		jobs := finished(c, ns, 4)
		var claims []*rig.Object
		for _, job := range jobs[1:] {
			claims = append(claims, c.Create(claim(job.GetName(), "25Gi", fmt.Sprintf("{apiVersion: batch/v1, kind: Job, name: %s, uid: %s}", job.GetName(), job.GetUID()))))
		}
		reclaimable(c, quota, "75Gi")

		wanted := claim("new", "40Gi", "")
		c.cannotCreate(claim("huge", "101Gi", ""))
		c.denied(errorOf(c.Client(wanted).Create(t.Context(), claim("dry", "90Gi", ""), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})))
		c.cannotCreate(wanted, "75Gi can be reclaimed")
		c.WaitFor(claims[0], "the garbage collector", func(o *rig.Object) bool { return o.GetDeletionTimestamp() != nil })
		c.cannotCreate(wanted)
		reclaimable(c, quota, "50Gi")
		c.Patch(claims[0], "metadata: {finalizers: null}")
		c.waitUsage(quota, "50Gi", "0")
		c.Create(wanted)
		c.waitUsage(quota, "90Gi", "0")
		if deletes := c.proxy.Count(rig.Match{Verb: "delete", Resource: "jobs", Namespace: ns}); deletes != 1 {
			t.Errorf("%d Jobs were deleted, and one was enough", deletes)
		}
	})

	t.Run("a quota whose groups change during a pause goes on admitting", func(t *testing.T) {
		c := c.with(t)
		label := rig.UniqueName("team")
		ns := c.Namespace(label + "=a")
		quota := c.enforce("", "limit: 5, namespaceSelectors: [{matchLabels: {%s: a}}], per: {namespaceLabel: %[1]s}, "+count, label)
		c.Create(numbered(ns, 0))
		c.Tidemark("", "pause").OK()
		defer c.Tidemark("", "resume")
		c.daemon.WaitMetric(1, "tidemark_paused")
		c.edit(quota, "per: {namespaceLabel: kubernetes.io/metadata.name}")
		rig.Until(t, func() error { return errorOf(c.TryCreate(numbered(ns, 1))) })
	})

	t.Run("a low limit that is set during a pause waits for approval, also across a restart", func(t *testing.T) {
		c := c.with(t)
		ns := c.Namespace()
		jobs := finished(c, ns, 28)
		c.Tidemark("", "pause").OK()
		c.daemon.WaitMetric(1, "tidemark_paused")
		c.enforce(ns, "limit: 4, enforcement: Audit, sources: [{apiVersion: batch/v1, kind: Job, op: count}]")
		c.Tidemark("", "resume").OK()
		c.daemon.WaitMetric(1, "tidemark_ttl_halted")
		c.daemon.Restart()
		c.daemon.WaitMetric(25, "tidemark_ttl_overdue_objects")
		rig.Eventually(t, "the halt to be stored", func() bool { return strings.Contains(c.Tidemark("", "status").Stdout, "25 are waiting") })
		deletes := rig.Match{Verb: "delete", Resource: "jobs", Namespace: ns}
		if sent := c.proxy.Count(deletes); sent != 0 {
			t.Fatalf("%d Jobs were deleted without approval", sent)
		}
		mentions(t, c.Tidemark("", "approve", "jobs").OK(), "25 objects")
		c.WaitGone(jobs[:25]...)
		rig.Consistently(t, time.Second, "three Jobs stay", func() bool { return c.proxy.Count(deletes) == 25 })
	})
}

// finished creates Jobs that ended an hour apart, the oldest first.
func finished(c *installation, namespace string, count int) (jobs []*rig.Object) {
	for i := range count {
		jobs = append(jobs, c.FinishJob(c.Create(rig.Job(namespace, fmt.Sprint("old-", i))), rig.Succeeded, time.Now().Add(time.Duration(i-count)*time.Hour)))
	}
	return jobs
}

func leaderChangesWhileBusy(t *testing.T, c *installation) {
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 20, sources: [{apiVersion: batch/v1, kind: Job, op: count}]")
	jobs := finished(c, ns, 18)
	rig.Eventually(t, "the new quota to be found harmless", func() bool { return rig.Field(c.ledger(quota), "status", "changed") != "true" })
	// The old leader goes when the quota has grown, and before it has made room.
	heal := c.proxy.Inject(rig.Match{Verb: "delete", Resource: "jobs"}, rig.Fault{Status: http.StatusGatewayTimeout})
	c.Create(rig.Job(ns, "new"))
	c.waitUsage(quota, "19", "0")
	c.daemon.Stop()
	heal()
	c.daemon.Restart()
	c.WaitGone(jobs[:15]...)
	if lines := c.daemon.LogLines("Halted"); len(lines) > 0 {
		t.Errorf("it logs %q", lines)
	}
}

func changeTakesItsTime(t *testing.T, c *installation) {
	ns := c.Namespace()
	jobs := finished(c, ns, 10)
	// The new quota takes eight, which the brake lets pass. The first of them hangs, and keeps the change under way.
	slow := c.proxy.Hold(rig.Match{Verb: "delete", Resource: "jobs", Namespace: ns, Name: jobs[0].GetName()})
	defer slow.Release()
	quota := c.enforce(ns, "limit: 10, enforcement: Audit, sources: [{apiVersion: batch/v1, kind: Job, op: count}]")
	c.WaitGone(jobs[1:8]...)
	for i := range 8 {
		jobs = append(jobs, c.FinishJob(c.Create(rig.Job(ns, fmt.Sprint("new-", i))), rig.Succeeded, time.Now().Add(time.Duration(i-50)*time.Minute)))
		rig.Eventually(t, "a Job to make room, or a halt", func() bool { return !c.Exists(jobs[8+i]) || len(c.daemon.LogLines("Halted")) > 0 })
	}
	if lines := c.daemon.LogLines("Halted"); len(lines) > 0 {
		t.Fatalf("it logs %q", lines)
	}
	slow.Release()
	c.waitUsage(quota, "2", "0")
	// They would count among the rule's objects, of which a later case takes just over half.
	c.Delete(jobs[16])
	c.Delete(jobs[17])
}
