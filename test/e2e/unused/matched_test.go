package unused

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func scaledDownDeployment(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, proxy := c.Namespace(), c.Proxy()
	config := approved + "ttl: [{name: idle, apiVersion: apps/v1, kind: Deployment, namespaces: [" + ns + "], when: object.spec.replicas == 0, since: matched, after: 1h}]"
	atOnce := strings.Replace(config, "1h", "0s", 1)
	kubeconfig := proxy.KubeconfigFor(leastRights(t, config).Token)
	run := func(config string, args ...string) rig.Result {
		return rig.Tidemark(t, rig.DaemonOptions{Config: config, Args: args, Kubeconfig: kubeconfig})
	}
	web := deploy(c, ns, 0, "a", "1")

	run(atOnce, "once", "--dry-run").OK()
	if p := wantPlan(t, run(atOnce, "plan", "-o", "json"), "web waiting"); !strings.Contains(p.Items[0].Reason, "clock has not started") {
		t.Errorf("%+v", p.Items)
	}

	d := c.Daemon(rig.DaemonOptions{Config: config, Kubeconfig: kubeconfig})
	first := stampOf(c.WaitFor(web, "a stamp", hasStamp))
	rig.Eventually(t, "the controller to copy the stamp", func() bool { return hasStamp(&c.List("apps/v1", "ReplicaSet", ns)[0]) })
	deploy(c, ns, 0, "a", "1")
	d.Restart()
	d.WaitMetric(1, "tidemark_ttl_tracked_objects")
	wantPlan(t, run(atOnce, "plan", "-o", "json"), "web due")
	if writes, sets := proxy.Count(rig.Match{Verb: "patch"}), c.List("apps/v1", "ReplicaSet", ns); stampOf(c.Get(web)) != first || writes > 2 || len(sets) != 1 {
		t.Fatalf("after a sync and a restart: %d writes, %d ReplicaSets, and the stamp %s", writes, len(sets), stampOf(c.Get(web)))
	}

	deploy(c, ns, 1, "b", "2")
	c.WaitFor(web, "no stamp", func(o *rig.Object) bool { return !hasStamp(o) })
	d.Stop()
	c.Kubectl("rollout", "undo", "deployment/web", "-n", ns).OK()
	c.Kubectl("scale", "deployment/web", "--replicas=0", "-n", ns).OK()
	duplicate := c.Get(web)
	if stampOf(duplicate) != first {
		t.Fatalf("the rollback brought back %q", stampOf(duplicate))
	}
	duplicate.SetName("copy")
	duplicate.SetResourceVersion("")
	c.Create(duplicate)
	wantPlan(t, run(atOnce, "plan", "-o", "json"), "copy waiting, web waiting")

	// A deadline within the second of a rollback would get that rollback's grace.
	undone := time.Now()
	rig.Eventually(t, "the next second", func() bool { return time.Since(undone) > time.Second })
	// A pass does not wait for the watch, so a write that meets the controller's is left to the next.
	rig.Eventually(t, "once to start both clocks", func() bool {
		run(config, "once").OK()
		return stampOf(c.Get(web)) != first && stampOf(c.Get(duplicate)) != first
	})
	wantDeleted(t, proxy, "")
	run(atOnce, "once").OK()
	wantDeleted(t, proxy, "copy web")
}

func TestARuleThatCannotWriteItsStampSaysSo(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	limits := c.Create(rig.Ref("v1", "LimitRange", ns, "limits"))
	config := approved + "ttl: [{name: r, apiVersion: v1, kind: LimitRange, namespaces: [" + ns + "], since: matched, after: 0s}]"
	user := leastRights(t, strings.Replace(config, "matched", "creation", 1))

	if result := rig.Tidemark(t, rig.DaemonOptions{Config: config, Args: []string{"once"}, Kubeconfig: user.Kubeconfig}); result.Code != 1 ||
		!strings.Contains(result.Stderr, "withholds the verb patch") {
		t.Errorf("once without the right:\n%s", result.Output())
	}
	d := c.Daemon(rig.DaemonOptions{Config: config, Kubeconfig: user.Kubeconfig, NoWait: true})
	d.WaitLog("withholds the verb patch")
	d.WaitMetric(0, "tidemark_rule_ready")
	d.WaitMetricAtLeast(1, "tidemark_errors_total", "reason=patch")
	user.SetRules(`[{apiGroups: [""], resources: [limitranges], verbs: [get, list, watch, patch, delete]}]`)
	c.WaitGone(limits)
	d.WaitMetric(1, "tidemark_rule_ready")
}
