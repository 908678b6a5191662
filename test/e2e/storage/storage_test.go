// Package storage_test fills a real etcd that has a small quota.
package storage_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark/tidemark/test/rig"
)

// quota is in MiB, and the writer stores one a second. The benchmark `runaway` has the full scale.
const quota = 30

const anyConfigMap = `[{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]`

func configMap(namespace, name string, version, size int) *rig.Object {
	o := rig.ConfigMap(namespace, name)
	o.Object["data"] = map[string]any{"a": fmt.Sprintf("%06d", version) + strings.Repeat("x", size)}
	return o
}

func reviewed(c *rig.Cluster) bool {
	return strings.Contains(fmt.Sprint(c.List("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "")), "runaway.storage")
}

func TestARunawayIsNamedAndStoppedBeforeEtcdIsFull(t *testing.T) {
	t.Parallel()
	t.Run("creates", func(t *testing.T) { t.Parallel(); runAway(t, "creates") })
	t.Run("rewrites", func(t *testing.T) {
		t.Parallel()
		c := runAway(t, "rewrites")
		t.Run("and without Tidemark the runbook is right", func(t *testing.T) { fillEtcd(t, c.For(t)) })
	})
}

func runAway(t *testing.T, verb string) *rig.Cluster {
	c := rig.StartCluster(t, rig.ClusterOptions{EtcdQuota: quota << 20})
	c.ApplyFiles("deploy/crds/*.yaml")
	ns, user, service := c.Namespace(), c.User(anyConfigMap), rig.StartBalancer(t)
	config := func(mebibytes int64) string { return fmt.Sprintf("storage: {limit: %dMi, runaway: deny}", mebibytes) }
	var replicas []*rig.Daemon
	for range 2 {
		address := rig.Address(t)
		replicas = append(replicas, c.Daemon(rig.DaemonOptions{Config: config(quota), Args: []string{
			"--leader-elect", "--webhook.drain=0s", "--webhook.listen-address=" + address, "--webhook.url=https://" + service.Address,
		}}))
		replicas[0].WaitMetric(1, "tidemark_leader")
		// Only the standby gets reviews.
		if len(replicas) == 2 {
			service.Add(address)
		}
	}
	leader, standby := replicas[0], replicas[1]
	rig.Eventually(t, "status to know the limit", func() bool { r := c.Tidemark("", "status"); return strings.Contains(r.Stdout, "%)") })

	client, err := dynamic.NewForConfig(c.ConfigFor(user.Token))
	rig.Must(t, err)
	maps := client.Resource(rig.ConfigMap("", "").GroupVersionKind().GroupVersion().WithResource("configmaps")).Namespace(ns)
	c.Create(configMap(ns, "report", 0, 1))
	version := 0
	write := func() (err error) {
		if version++; verb == "creates" {
			_, err = maps.Create(t.Context(), configMap(ns, fmt.Sprint("report-", version), version, 256<<10), metav1.CreateOptions{})
		} else {
			_, err = maps.Update(t.Context(), configMap(ns, "report", version, 256<<10), metav1.UpdateOptions{})
		}
		return err
	}

	var denial error
	for denials, pace := 0, time.Tick(time.Second/4); denials < 12; <-pace {
		if err := write(); apierrors.IsForbidden(err) {
			denials, denial = denials+1, err
		} else {
			rig.Must(t, err) // Such as NOSPACE.
		}
		c.Create(configMap(ns, fmt.Sprint("neighbour-", version), version, 1<<10))
	}
	t.Log(denial)
	finding := fmt.Sprintf("system:serviceaccount:default:%s %s configmaps in namespace %s", user.Name, verb, ns)
	if !strings.Contains(denial.Error(), "exceeded quota: etcd holds") || !strings.Contains(denial.Error(), finding) {
		t.Errorf("the denial: %v", denial)
	}
	standby.WaitMetric(1, "tidemark_storage_runaway", "namespace="+ns, "resource=configmaps")
	standby.WaitMetricAtLeast(12, "tidemark_storage_denied_total")
	rig.Eventually(t, "an Event for the writer", func() bool { return strings.Contains(fmt.Sprint(c.List("v1", "Event", ns)), finding) })
	if status := c.Tidemark("", "status"); status.Code != 1 || !strings.Contains(status.Stdout, finding) {
		t.Errorf("status exits %d:\n%s", status.Code, status.Output())
	}
	if _, page := standby.Get("/"); !strings.Contains(page, finding) {
		t.Errorf("the page:\n%s", page)
	}
	_, err = maps.Update(t.Context(), configMap(ns, "report", 0, 0), metav1.UpdateOptions{})
	rig.Must(t, err)
	rig.Must(t, maps.Delete(t.Context(), "neighbour-1", metav1.DeleteOptions{}))

	standby.Reload(config(quota * 2))
	rig.Until(t, write)
	if !reviewed(c) {
		t.Error("the denial has ended only because nothing is reviewed")
	}
	leader.Reload("{}")
	rig.Eventually(t, "reviews to end", func() bool { return !reviewed(c) })
	leader.Kill()
	standby.Kill()
	return c
}

func TestRulesMakeRoomInEtcdAndForbiddenMetricsStopNothing(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t, rig.ClusterOptions{Flags: []string{"--etcd-count-metric-poll-period=2s"}})
	ns := c.Namespace()
	const rights = `{apiGroups: [""], resources: [configmaps, events, secrets], verbs: ["*"]}`
	user := c.User("[" + rights + "]").KeepsState()
	// Reclaiming starts at 7.2 MiB of live bytes, and ends at 6.
	d := c.Daemon(rig.DaemonOptions{Kubeconfig: user.Kubeconfig, Config: fmt.Sprintf(`
storage: {limit: 10Mi}
ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [%s], after: 7d, reclaim: {after: 0s}, maxNewlyOverdue: 12}]`, ns)})
	d.WaitLog("Cannot tell how full etcd is", "nonResourceURL")
	d.WaitMetric(0, "tidemark_storage_readable")
	c.WaitGone(c.Annotate(c.Create(rig.ConfigMap(ns, "brief")), "tidemark.dev/ttl", "0s"))

	c.Multiply(c.Create(configMap(ns, "report"+rig.First, 0, 128<<10)), 64)
	rig.Eventually(t, "the API server to measure them", func() bool {
		return c.Metrics().Sum("apiserver_resource_size_estimate_bytes", "resource=configmaps") > 8<<20
	})
	user.SetRules("[" + rights + ", {nonResourceURLs: [/metrics], verbs: [get]}]")
	// The brake counts all that may have to go, and yet only a round of 10 goes before the next measurement.
	d.WaitMetric(1, "tidemark_ttl_halted")
	c.Approve("maps")
	d.WaitMetricAtLeast(10, "tidemark_ttl_reclaimed_objects_total")
	d.WaitLog("Deleted", "reclaimed_for=etcd")
	rig.Consistently(t, 3*time.Second, "the others stay", func() bool { return d.Metric("tidemark_ttl_reclaimed_objects_total") == 10 })
	if left := len(c.List("v1", "ConfigMap", ns)); left != 54 {
		t.Errorf("%d of 64 are left", left)
	}
	if live := d.Metric("tidemark_storage_live_bytes", "resource=configmaps"); live < 5<<20 || live > 9<<20 {
		t.Errorf("%v bytes are live", live)
	}
}
