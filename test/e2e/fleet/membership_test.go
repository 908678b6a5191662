package fleet_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/test/rig"
)

const tracked = "tidemark_ttl_tracked_objects"

func clustersJoinAndLeave(w *world) {
	d := w.daemon(w.ttlConfig())
	d.WaitMetric(0, "tidemark_clusters")
	d.WaitLog("No cluster to serve", w.dir)
	due, namesake := w.eu.Create(w.configMap("same", "0s")), w.us.Create(w.configMap("same", "1h"))
	proxy := w.us.Proxy()
	w.join("eu", w.eu.Kubeconfig)
	w.join("us", proxy.Kubeconfig)
	w.eu.WaitGone(due)
	d.WaitMetric(1, "tidemark_ttl_deleted_objects_total", "cluster=eu")
	d.WaitMetric(1, tracked, "cluster=us")
	d.WaitMetric(2, "tidemark_cluster_up")

	w.leave("us")
	waitForgotten(w.t, d, "us")
	d.WaitMetric(1, "tidemark_clusters")
	d.WaitLog("Cluster left", "cluster=us")
	rig.Eventually(w.t, "the watches to close", func() bool { return proxy.Watches(rig.Match{}) == 0 })
	proxy.Forget()
	w.us.Annotate(namesake, "tidemark.dev/ttl", "0s")
	rig.Consistently(w.t, 6*time.Second, "a departed cluster gets no request", func() bool { return proxy.Count(rig.Match{}) == 0 })

	w.join("us", proxy.Kubeconfig)
	w.us.WaitGone(namesake)
	w.leave("us")
	w.expectNoLeak(d, tracked)
}

func newCredentials(w *world) {
	const rights = "[{apiGroups: [''], resources: [configmaps, namespaces], verbs: [get, list, watch, delete]}]"
	first, second := w.eu.User(rights), w.eu.User(rights)
	w.join("eu", first.Kubeconfig)
	d := w.daemon(w.ttlConfig())
	w.eu.WaitGone(w.eu.Create(w.configMap("before", "0s")))

	first.SetRules("[]")
	w.join("eu", second.Kubeconfig)
	d.WaitLog("Using new credentials")
	w.eu.WaitGone(w.eu.Create(w.configMap("after", "0s")))
	d.WaitMetric(2, "tidemark_ttl_deleted_objects_total", "cluster=eu")

	w.join("eu", w.eu.KubeconfigFor("revoked"))
	d.WaitMetric(0, "tidemark_cluster_up", "cluster=eu")
	waitCause(w.t, d, "eu", "renew the credentials")
	w.join("eu", second.Kubeconfig)
	d.WaitMetric(1, "tidemark_cluster_up", "cluster=eu")
}

func brokenCluster(w *world) {
	hanging, refusing := w.us.Proxy(), w.us.Proxy()
	gate := hanging.Hold(rig.Match{})
	refusing.Down()
	w.join("a-hangs", hanging.Kubeconfig)
	w.join("a-hangs-too", hanging.Kubeconfig)
	w.join("b-refuses", refusing.Kubeconfig)
	w.join("eu", w.eu.Kubeconfig)
	d := w.daemon(w.ttlConfig())
	gate.Wait()
	w.eu.WaitGone(w.eu.Create(w.configMap("due", "0s")))
	d.WaitMetric(1, "tidemark_cluster_up", "cluster=eu")
	d.WaitMetric(0, "tidemark_cluster_up", "cluster=a-hangs")
	d.WaitMetric(0, "tidemark_cluster_up", "cluster=b-refuses")
	d.WaitLog("not answering", "cluster=b-refuses")
	d.WaitLog("Two kubeconfigs name one server", "cluster=a-hangs ", "other=a-hangs-too")
	w.leave("a-hangs-too")
	waitForgotten(w.t, d, "a-hangs-too")

	due := w.us.Create(w.configMap("due", "0s"))
	gate.Release()
	refusing.Up()
	d.WaitMetric(3, "tidemark_cluster_up")
	w.us.WaitGone(due)
}

func hungPlugin(w *world) {
	dir := w.t.TempDir()
	// It answers once its token is there, and gives up with the test.
	plugin := rig.WriteFile(w.t, filepath.Join(dir, "plugin"), fmt.Sprintf(`cd %q
until [ -e token ]; do [ -e plugin ] || exit 1; sleep 1; done
echo "{\"apiVersion\": \"client.authentication.k8s.io/v1\", \"kind\": \"ExecCredential\", \"status\": {\"token\": \"$(cat token)\"}}"`, dir))
	kubeconfig, err := clientcmd.LoadFromFile(w.us.Kubeconfig)
	rig.Must(w.t, err)
	for _, user := range kubeconfig.AuthInfos {
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "/bin/sh", Args: []string{plugin}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	}
	withPlugin := filepath.Join(dir, "kubeconfig")
	rig.Must(w.t, clientcmd.WriteToFile(*kubeconfig, withPlugin))
	w.join("us", withPlugin)
	w.join("leaves", withPlugin)
	w.join("eu", w.eu.Kubeconfig)
	d, stopping := w.daemon(w.ttlConfig()), w.daemon(w.ttlConfig())
	w.eu.WaitGone(w.eu.Create(w.configMap("due", "0s")))
	waitCause(w.t, d, "us", "credential plugin /bin/sh")
	w.leave("leaves")
	d.WaitLog("Cluster left", "cluster=leaves")
	if code := stopping.Stop(); code != 0 {
		w.t.Errorf("exit code %d", code)
	}

	rig.WriteFile(w.t, filepath.Join(dir, "token"), w.us.Token)
	w.us.WaitGone(w.us.Create(w.configMap("due", "0s")))
	d.WaitMetric(1, "tidemark_cluster_up", "cluster=us")
}

// waitCause waits until the report says why a cluster is down.
func waitCause(t *testing.T, d *rig.Daemon, cluster, cause string) {
	t.Helper()
	rig.Until(t, func() error {
		var report struct{ Fleet fleet.Snapshot }
		d.Report(&report)
		if !slices.ContainsFunc(report.Fleet.Clusters, func(c fleet.Cluster) bool { return c.Name == cluster && strings.Contains(c.Cause, cause) }) {
			return fmt.Errorf("%s is not down with %q: %v", cluster, cause, report.Fleet.Clusters)
		}
		return nil
	})
}

func unreadableFile(w *world) {
	rig.WriteFile(w.t, filepath.Join(w.dir, "us.yaml"), "users: [{token: hunter2")
	w.join("eu", w.eu.Kubeconfig)
	d := w.daemon(w.ttlConfig())
	w.eu.WaitGone(w.eu.Create(w.configMap("due", "0s")))
	d.WaitMetric(1, "tidemark_fleet_problems")
	d.WaitMetric(1, "tidemark_cluster_up")
	var report struct{ Fleet fleet.Snapshot }
	d.Report(&report)
	if got := fmt.Sprint(report.Fleet); !strings.HasPrefix(got, "{[{eu true }] [skipping ") {
		w.t.Errorf("the report has %s", got)
	}

	w.join("us", w.us.Kubeconfig)
	d.WaitMetric(2, "tidemark_cluster_up")
	d.WaitMetric(0, "tidemark_fleet_problems")
	if len(d.LogLines("us.yaml", "not a kubeconfig")) != 1 || strings.Contains(d.Logs(), "hunter2") {
		w.t.Error("the file should be logged once, without its contents")
	}
}

func planAndOnce(w *world) {
	inEU, inUS := w.eu.Create(w.configMap("in-eu", "0s")), w.us.Create(w.configMap("in-us", "0s"))
	w.joinBoth()
	run := func(args ...string) rig.Result {
		return rig.Tidemark(w.t, rig.DaemonOptions{Config: w.ttlConfig(), Args: args})
	}
	plan := strings.Join(strings.Fields(run("plan", "-o", "json").OK()), "")
	for _, want := range []string{`"cluster":"eu"`, `"cluster":"us"`, "in-eu", "in-us"} {
		if !strings.Contains(plan, want) {
			w.t.Errorf("the plan lacks %s: %s", want, plan)
		}
	}
	if explained := run("explain", "configmap/in-us", "-n", w.namespace).OK(); !strings.Contains(strings.Join(strings.Fields(explained), " "), "Cluster: us") {
		w.t.Errorf("explain does not name the cluster:\n%s", explained)
	}

	down := w.us.Proxy()
	down.Down()
	w.join("down", down.Kubeconfig)
	rig.WriteFile(w.t, filepath.Join(w.dir, "garbled"), "{")
	for _, command := range []string{"plan", "once"} {
		if result := run(command); result.Code == 0 || !strings.Contains(result.Output(), "cluster down") || !strings.Contains(result.Output(), "garbled") {
			w.t.Errorf("%s should fail, naming what it missed; exit code %d:\n%s", command, result.Code, result.Output())
		}
	}
	if w.eu.Exists(inEU) || w.us.Exists(inUS) {
		w.t.Error("once left something in a cluster that answers")
	}
}

func shards(w *world) {
	var names []string
	for i := range 8 {
		names = append(names, fmt.Sprintf("cluster-%d", i))
		w.join(names[i], w.us.Kubeconfig)
	}
	home := w.eu.Namespace()
	for index, lease := range []string{"tidemark", "tidemark-shard-1"} {
		d := w.eu.Daemon(rig.DaemonOptions{Config: w.ttlConfig(), Args: []string{
			"--leader-elect", "--namespace=" + home, "--total-shards=2", fmt.Sprintf("--shard=%d", index),
		}})
		owned := 0
		for _, name := range names {
			if (fleet.Shard{Index: index, Total: 2}).Owns(name) {
				owned++
				d.WaitMetric(1, "tidemark_cluster_up", "cluster="+name)
			}
		}
		d.WaitMetric(float64(owned), "tidemark_clusters")
		if owned == 0 || !w.eu.Exists(rig.Ref("coordination.k8s.io/v1", "Lease", home, lease)) {
			w.t.Errorf("shard %d should have clusters, and the Lease %s", index, lease)
		}
	}

	for want, options := range map[string]rig.DaemonOptions{
		"must be from 0 to 1":    {Config: w.ttlConfig(), Args: []string{"--shard=2", "--total-shards=2"}},
		"has no `clusters`":      {Args: []string{"--total-shards=2"}},
		"cluster for its Lease":  {Config: w.ttlConfig(), Args: []string{"--leader-elect"}},
		"cannot go with --node":  {Args: []string{"--leader-elect", "--node=a"}},
		"must not have `cluster": {Config: w.ttlConfig(), Args: []string{"--node=a"}},
	} {
		if result := rig.Tidemark(w.t, options); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			w.t.Errorf("%v: exit code %d, want an error with %q:\n%s", options.Args, result.Code, want, result.Stderr)
		}
	}
}
