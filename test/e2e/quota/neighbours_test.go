package quota_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark/tidemark/test/rig"
)

// These steps share an API server with few seats, real controllers, and a daemon that is a ServiceAccount, as in a Pod.
func TestBesideTheRestOfACluster(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t, rig.ClusterOptions{Flags: []string{"--max-requests-inflight=20", "--max-mutating-requests-inflight=10"}})
	c.ApplyFiles("deploy/crds/*.yaml")
	for _, o := range rig.ParseAll(t, rig.ReadFile(t, rig.Root(t, "deploy", "deployment.yaml"))) {
		if slices.Contains([]string{"ServiceAccount", "PriorityLevelConfiguration", "FlowSchema"}, o.GetKind()) {
			c.Create(o)
		}
	}
	c.Kubectl("create", "clusterrolebinding", "tidemark", "--clusterrole=cluster-admin", "--serviceaccount="+rig.SystemNamespace+":tidemark").OK()
	in := &installation{Cluster: c, t: t, webhook: rig.Address(t)}
	in.daemon = c.Daemon(rig.DaemonOptions{
		Config: "{}", Kubeconfig: c.KubeconfigFor(c.ServiceAccountToken(rig.SystemNamespace, "tidemark")),
		Args: []string{"--leader-elect", "--webhook.listen-address=" + in.webhook, "--webhook.url=https://" + in.webhook, "--webhook.drain=0s"},
	})
	c.ControllerManager("job,replicaset")
	unreached := in.enforce(c.Namespace(), "limit: 1, "+count)

	for _, step := range []struct {
		name string
		run  func(*testing.T, *installation)
	}{
		{"a burst that takes every seat of its priority level is admitted", burstTakesEverySeat},
		{"a controller's rejected retries leave room for a neighbour", retriesLeaveRoom},
		{"a burst of large objects takes bounded memory", largeObjectsAtOnce},
		{"a quota warns although the one that denies is skipped", warnsWithoutTheEnforcingWebhook},
		// These end the daemon, and so come last.
		{"with the daemon dead, what cannot add usage goes on", outageStopsOnlyGrowth},
		{"an unreachable webhook is said to refuse, once", func(t *testing.T, c *installation) { webhookIsUnreachable(t, c, unreached) }},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, in.with(t)) })
	}
}

func burstTakesEverySeat(t *testing.T, c *installation) {
	const creates = 150
	ns, user := c.Namespace(), c.User("[{apiGroups: [''], resources: [configmaps], verbs: [create]}]")
	quota := c.enforce(ns, "limit: 165, "+count)
	client, err := dynamic.NewForConfig(c.ConfigFor(user.Token))
	rig.Must(t, err)
	create := func(i int, dryRun ...string) error {
		configMaps := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(ns)
		return errorOf(configMaps.Create(t.Context(), numbered(ns, i), metav1.CreateOptions{DryRun: dryRun}))
	}
	rig.Until(t, func() error { return create(0, metav1.DryRunAll) })

	if got := burst(creates, creates, func(i int) error { return create(i) }); got.stored != creates {
		t.Errorf("%d of %d were stored and %d denied; the others failed, as with %v", got.stored, creates, got.denied, got.others[:min(1, len(got.others))])
	}
	c.waitUsage(quota, "150", "0")
	server := c.Metrics()
	if server.Sum("apiserver_flowcontrol_request_queue_length_after_enqueue_sum", "priority_level=workload-low") <= creates/10 {
		t.Error("the burst did not have to queue, so this shows nothing")
	}
	for _, flow := range []string{"tidemark-lease", "tidemark-reviews"} {
		if server.Sum("apiserver_flowcontrol_dispatched_requests_total", "flow_schema="+flow, "priority_level=tidemark") == 0 {
			t.Errorf("no request matched %s", flow)
		}
	}
}

const podTemplate = "{metadata: {labels: {a: b}}, spec: {restartPolicy: %s, containers: [{name: main, image: example.invalid/work, resources: {limits: {%s}}}]}}"

func retriesLeaveRoom(t *testing.T, c *installation) {
	one, two := c.Namespace("tenant=shared"), c.Namespace("tenant=shared")
	quota := c.enforce("", "limit: 10, namespaceSelectors: [{matchLabels: {tenant: shared}}], sources: [{kind: Pod, op: count}]")
	builtIn := c.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: %s}, spec: {hard: {pods: '0'}}}", one)
	c.SetStatus(builtIn, "{hard: {pods: '0'}, used: {pods: '0'}}")
	retrying := c.Apply("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: three, namespace: %s}, spec: {replicas: 3, selector: {matchLabels: {a: b}}, template: "+podTemplate+"}}", one, "Always", "")
	defer c.Delete(retrying)

	c.daemon.WaitLog("admitted and never stored", one)
	rig.Eventually(t, "the controller to be told to wait", func() bool {
		return slices.ContainsFunc(c.Events(retrying), func(event rig.Object) bool {
			message := rig.Field(&event, "message")
			return strings.Contains(message, "exceeded quota: GlobalCustomQuota "+quota.GetName())
		})
	})
	for range 5 {
		c.Create(rig.Pod(two, rig.UniqueName("neighbour")))
	}
}

func largeObjectsAtOnce(t *testing.T, c *installation) {
	const api, mib = "load.example.org/v1", 1 << 20
	c.InstallCRD(rig.CRD{APIVersion: api, Kind: "Load"})
	ns := c.Namespace()
	// One quota reads a number beside the maps, and the other would have to decode them all.
	c.enforce(ns, "limit: 1, enforcement: Audit, sources: [{apiVersion: %s, kind: Load, path: .spec.size}]", api)
	c.enforce(ns, "limit: 1, sources: [{apiVersion: %s, kind: Load, cel: 'size(object.spec.items)'}]", api)

	// The reviews are posted directly, since an API server needs seconds of CPU for each such object.
	post, review := c.caller("loads"), fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "request": {"uid": "1", "operation": "CREATE", "dryRun": true,
		"namespace": %q, "kind": {"group": "load.example.org", "version": "v1", "kind": "Load"},
		"object": {"metadata": {"name": "large", "uid": "1"}, "spec": {"size": 2, "items": [%s{}]}}}}`, ns, strings.Repeat(`{"a":1},`, 180_000))
	decided := func() error {
		if _, answer, err := post(review); !strings.Contains(answer, "would take over 16 MiB") {
			return errors.Join(errors.New(answer), err)
		}
		return nil
	}
	// On a busy machine those of a burst can run out of time, which must leave the daemon fit for the next.
	t.Logf("%d of the burst were decided", burst(12, 12, func(int) error { return decided() }).stored)
	rig.Until(t, decided)
	// The race detector's own memory is in the RSS, and not in the runtime's.
	taken := c.daemon.Metric("go_memstats_sys_bytes")
	t.Logf("the runtime took %.0f MiB, and the RSS peaked at %.0f MiB", taken/mib, c.daemon.PeakRSS()/mib)
	if taken > 128*mib {
		t.Error("with the binary's own pages, that is over 160 MiB")
	}
}

func warnsWithoutTheEnforcingWebhook(t *testing.T, c *installation) {
	ns := c.Namespace()
	c.enforce(ns, "limit: 0, "+size)
	warning := c.enforce(ns, "limit: 0, enforcement: Warn, "+count)
	mentions(t, c.Kubectl("create", "configmap", "sizeless", "-n", ns).Output(), "Warning", warning.GetName(), "created")
	c.cannotCreate(sized(ns, "sized", "1"), "exceeded quota")
	c.waitUsage(warning, "1", "0")
}

func outageStopsOnlyGrowth(t *testing.T, c *installation) {
	const gpu = "nvidia.com/gpu: 1"
	ns := c.Namespace()
	c.enforce(ns, "limit: 8, sources: [{kind: Pod, resource: requests.nvidia.com/gpu}]")
	c.enforce(ns, `limit: 8, sources: [{kind: Pod, path: '.spec.containers[*].resources.limits.nvidia\.com/gpu'}]`)
	c.enforce(ns, "limit: 8Gi, sources: [{kind: PersistentVolumeClaim, resource: fast.storageclass.storage.k8s.io/requests.storage}]")
	claim := func(class string) *rig.Object {
		return rig.Parse(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, namespace: %s},
			spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, rig.UniqueName("claim"), ns, class)
	}
	kept := c.Create(claim("fast"))
	job := c.Apply("{apiVersion: batch/v1, kind: Job, metadata: {name: train, namespace: %s}, spec: {template: "+podTemplate+"}}", ns, "Never", gpu)
	rig.Eventually(t, "the Job's Pod", func() bool { return len(c.List("v1", "Pod", ns)) == 1 })
	pod := &c.List("v1", "Pod", ns)[0]

	c.daemon.Kill()
	c.SetStatus(pod, "{phase: Succeeded, startTime: %q}", rig.Timestamp(time.Now()))
	c.WaitFor(job, "to complete", func(o *rig.Object) bool { return rig.IsTrue(o, "Complete") })
	c.Label(kept, "tidemark.dev/keep", "true")
	c.Annotate(kept, "tidemark.dev/keep", "true")
	c.Create(rig.Pod(ns, "no-gpu"))
	c.Create(claim("slow"))

	another := rig.Pod(ns, "another-gpu")
	another.Object["spec"] = pod.Object["spec"]
	for _, o := range []*rig.Object{another, claim("fast")} {
		if _, err := c.TryCreate(o); err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			t.Errorf("creating %s gave %v, want it to need the webhook", o.GetName(), err)
		}
	}
}

func webhookIsUnreachable(t *testing.T, c *installation, quota *rig.Object) {
	// Nothing listens at the second address.
	proxy := c.Proxy()
	c.Daemon(rig.DaemonOptions{Config: "{}", Kubeconfig: proxy.Kubeconfig, Args: webhookFlags(rig.Address(t), rig.Address(t))})
	quota = c.waitStatus(quota, "the probe to fail", func(o *rig.Object) bool { return strings.Contains(ready(o, "message"), "did not reach") })
	mentions(t, ready(quota, "message"), "has to review are refused")
	if message := ready(quota, "message"); strings.Contains(message, ".secret-") {
		t.Errorf("the status shows the webhook's secret: %s", message)
	}
	writes := rig.Match{Verb: "update", Resource: "customquotas", Namespace: quota.GetNamespace()}
	before := proxy.Count(writes)
	rig.Consistently(t, 5*time.Second, "the status to rest", func() bool { return proxy.Count(writes) <= before+1 })
}
