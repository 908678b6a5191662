package external_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestDataFollowsItsOwnerFromTheWatchWithTheLeastRights(t *testing.T) {
	c, disk := newDisk(t)
	owners := disk.own("run-1", "run-10", "run-1-old")
	user := c.User(`[{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]},
  {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}]`).KeepsState()
	d := start(c, rig.DaemonOptions{Config: disk.config("every: 0s, grace: 3s"), Kubeconfig: user.Kubeconfig})
	d.WaitLog("Adopted the root")
	if marker := rig.ReadFile(t, filepath.Join(disk.root, markerName)); !strings.Contains(marker, identity(c)) {
		t.Errorf("the marker is %s", marker)
	}

	before := time.Now()
	c.Delete(owners[0])
	disk.waitGone("run-1")
	if waited := time.Since(before); waited < 3*time.Second {
		t.Errorf("the data went after %s", waited)
	}
	disk.expect("run-10", "run-1-old")
	d.WaitMetric(1, "tidemark_external_deleted_total", "rule=scratch")
	d.WaitMetric(2, "tidemark_external_items")
	d.WaitMetric(0, "tidemark_external_orphans")
	d.WaitMetric(0, "tidemark_external_rounds_total")
}

func TestARoundFindsWhatWasMissedAndSparesProtectedNamespaces(t *testing.T) {
	c, disk := newDisk(t)
	disk.own("a", "b")
	disk.fill("missed", "../kube-system/missed")
	says(t, c.Tidemark(disk.config(rounds), "plan"), 0, disk.namespace+"/missed", "does not exist")

	p := c.Proxy()
	d := start(c, rig.DaemonOptions{Config: disk.config(rounds), Kubeconfig: p.Kubeconfig})
	disk.waitGone("missed")
	waitRounds(d, 2)
	disk.expect("a", "b", "../kube-system/missed")
	if reads := p.Requests(rig.Match{Verb: "get", Resource: "configmaps"}); len(reads) != 1 || reads[0].Name != "missed" {
		t.Errorf("%d live reads, want one of the orphan's owner", len(reads))
	}
}

func TestOnlyAnAnswerAboutThisVeryObjectDeletes(t *testing.T) {
	const notFound = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404,"details":{"name":%q,"kind":%q}}`
	c, disk := newDisk(t)
	disk.own("a", "b")
	disk.fill("gone")
	p := c.Proxy()
	once := func() rig.Result {
		return rig.Tidemark(t, rig.DaemonOptions{Config: disk.config("grace: 1ms"), Kubeconfig: p.Kubeconfig, Args: []string{"once"}})
	}
	for verb, faults := range map[string][]rig.Fault{
		"get": {
			{Status: 401}, {Status: 403}, {Status: 500}, {Status: 504}, {Drop: true},
			{Status: 404, Body: "404 page not found"},
			{Status: 404, Body: fmt.Sprintf(notFound, "", "")},
			{Status: 404, Body: fmt.Sprintf(notFound, "gone", "namespaces")},
		},
		"list": {
			{Status: 403}, {Status: 404}, {Status: 503}, {LoseReply: true},
			{Status: 200, Body: `{}`},
			{Status: 200, Body: `{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"a"}}`},
		},
	} {
		for _, fault := range faults {
			heal := p.Inject(rig.Match{Verb: verb, Resource: "configmaps"}, fault)
			if result := once(); result.Code == 0 || !disk.has("gone") {
				t.Fatalf("%s with %+v: exit code %d, and the data is there: %t", verb, fault, result.Code, disk.has("gone"))
			}
			heal()
		}
	}
	says(t, once(), 0, "Deleted outside data")
	disk.waitGone("gone")
}

func TestRemovingTheOwnersKindDeletesNothingEvenWhenItReturns(t *testing.T) {
	c, disk := newDisk(t)
	crd := rig.CRD{APIVersion: "fleeting.example.org/v1", Kind: "Run"}
	definition, all := c.InstallCRD(crd), numbered(12)
	for _, name := range all {
		c.Create(rig.Ref(crd.APIVersion, crd.Kind, disk.namespace, name))
	}
	disk.fill(all...)
	config := strings.Replace(disk.config("every: 1s, startupDelay: 0s, grace: 1h"), "v1, kind: ConfigMap", crd.APIVersion+", kind: Run", 1)
	d := start(c, rig.DaemonOptions{Config: config})
	d.WaitMetric(12, "tidemark_external_items")

	c.Delete(definition)
	c.WaitGone(definition)
	d.WaitLog("Rule is not ready", "serves no kind Run")
	d.WaitMetricAtLeast(1, "tidemark_external_rounds_total", "result=failure")
	d.WaitMetricAtLeast(1, "tidemark_errors_total", "rule=scratch", "reason=list")
	d.WaitMetric(0, "tidemark_external_orphans")
	c.InstallCRD(crd)
	d.WaitMetric(1, "tidemark_external_halted")
	disk.expect(all...)
}

func TestReplacingTheOwnersKindFasterThanItIsMissedTripsTheBrake(t *testing.T) {
	c, disk := newDisk(t)
	crd := rig.CRD{APIVersion: "replaced.example.org/v1", Kind: "Run"}
	definition, all, p := c.InstallCRD(crd), numbered(12), c.Proxy()
	for _, name := range all {
		c.Create(rig.Ref(crd.APIVersion, crd.Kind, disk.namespace, name))
	}
	disk.fill(all...)
	config := strings.Replace(disk.config("every: 1s, startupDelay: 0s, grace: 1h"), "v1, kind: ConfigMap", crd.APIVersion+", kind: Run", 1)
	d := start(c, rig.DaemonOptions{Config: config, Kubeconfig: p.Kubeconfig})
	d.WaitMetric(12, "tidemark_external_items")
	watches := rig.Match{Verb: "watch", Resource: "runs"}
	rig.Eventually(t, "a watch", func() bool { return p.Count(watches) > 0 })

	gate := p.Hold(watches)
	c.Delete(definition)
	c.WaitGone(definition)
	c.InstallCRD(crd)
	gate.Release()
	d.WaitMetric(1, "tidemark_external_halted")
	disk.expect(all...)
}

func TestARootThatMayBeAnotherClustersHaltsAndSaysHowToAdoptIt(t *testing.T) {
	c, disk := newDisk(t)
	disk.own("a")
	disk.fill("b")
	adopt := fmt.Sprintf(`{"version":1,"cluster":%q}`, identity(c))
	says(t, c.Tidemark(disk.config(rounds), "once"), 1, "no marker", "1 of its 2 items", "once --rule scratch --force")

	disk.mark("another")
	says(t, c.Tidemark(disk.config(rounds), "once", "--rule", "scratch", "--force"), 1, "belongs to cluster another", filepath.Join(disk.root, markerName))
	d := c.Daemon(rig.DaemonOptions{Config: disk.config(rounds)})
	d.WaitMetric(1, "tidemark_external_halted")
	var report struct{ Externals []struct{ Halted string } }
	if d.Report(&report); !strings.Contains(report.Externals[0].Halted, adopt) {
		t.Errorf("the report is %+v", report)
	}
	waitRounds(d, 3)
	disk.expect("b")

	rig.WriteFile(t, filepath.Join(disk.root, markerName), adopt)
	disk.waitGone("b")
	d.WaitMetric(0, "tidemark_external_halted")
}

func TestTheBrakeHoldsAcrossARestartUntilForced(t *testing.T) {
	c, disk := newDisk(t)
	all := numbered(12)
	disk.fill(all...)
	disk.mark(identity(c))
	d := c.Daemon(rig.DaemonOptions{Config: disk.config(rounds)})
	d.WaitMetric(1, "tidemark_external_halted")
	d.Stop()

	disk.own(all[:8]...)
	d.Restart()
	d.WaitMetric(1, "tidemark_external_halted")
	waitRounds(d, 3)
	d.WaitMetric(0, "tidemark_rule_ready", "rule=scratch")
	if lines := d.LogLines("12 of 12 items looked ownerless"); len(lines) != 1 {
		t.Errorf("the halt is logged as %q, want once", lines)
	}
	says(t, c.Tidemark(disk.config(rounds), "once"), 1, "halted")
	says(t, c.Tidemark(disk.config(rounds), "plan"), 0, "halted")
	disk.expect(all...)

	c.Tidemark(disk.config(rounds), "once", "--rule", "scratch", "--force").OK()
	disk.waitGone(all[8:]...)
	disk.expect(all[:8]...)
	d.WaitMetric(0, "tidemark_external_halted")
}

func TestWatchedDeletionsPassTheBrakeAndAReloadOfAnotherRule(t *testing.T) {
	c, disk := newDisk(t)
	all := numbered(15)
	owners := disk.own(all...)
	config := disk.config("every: 1s, startupDelay: 0s, grace: 5s, undo: 0s")
	d := start(c, rig.DaemonOptions{Config: config})
	d.WaitMetric(15, "tidemark_external_items")
	for _, owner := range owners {
		c.Delete(owner)
	}
	d.Reload(config + "\nttl: [{name: other, apiVersion: v1, kind: Secret, namespaces: [" + disk.namespace + "]}]")
	d.WaitMetric(15, "tidemark_external_deleted_total")
	if entries, _ := os.ReadDir(disk.root); len(entries) != 1 || len(d.LogLines("Halted")) > 0 {
		t.Errorf("the root holds %v, and the log %q", entries, d.LogLines("Halted"))
	}
}

func TestAnOwnerRestoredWithANewUIDHoldsItsData(t *testing.T) {
	c, disk := newDisk(t)
	owner := c.Create(rig.ConfigMap(disk.namespace, "db"))
	path := "db/" + string(owner.GetUID())
	disk.fill(path)
	disk.mark(identity(c))
	c.Delete(owner)
	c.Create(rig.ConfigMap(disk.namespace, "db"))

	d := start(c, rig.DaemonOptions{Config: strings.Replace(disk.config(rounds), "{name}", "{name}/{uid}", 1)})
	d.WaitMetric(1, "tidemark_external_held_items")
	d.WaitLog(path, "another UID")
	waitRounds(d, 3)
	disk.expect(path)
}

func TestALayoutThatCannotNameAnOwnerOfTheKindDeletesNothing(t *testing.T) {
	c, disk := newDisk(t)
	disk.fill("a")
	disk.mark(identity(c))
	says(t, c.Tidemark(strings.Replace(disk.config(rounds), "{namespace}/", "", 1), "once"), 1, "add {namespace} to the layout")
	says(t, c.Tidemark(strings.Replace(disk.config(rounds), "ConfigMap", "Node", 1), "once"), 1, "not in any namespace")
	says(t, c.Tidemark(strings.Replace(disk.config(rounds), "ConfigMap", "ConfigMap, namespace: kube-system", 1), "once"), 1, "is protected")
	disk.expect("a")
}

func TestTheDirectoryExampleStartsAsADryRunThatWritesNothing(t *testing.T) {
	c, disk := newDisk(t)
	for _, name := range []string{"a", "b"} {
		c.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %s},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, disk.namespace, name)
	}
	disk.fill("a", "b", "gone")
	dry, live := example(t, "directory.yaml", "/var/lib/scratch", disk.root)
	says(t, c.Tidemark(dry, "once"), 0, "Would delete", disk.namespace+"/gone")
	says(t, c.Tidemark(live, "once", "--dry-run"), 0, "Would delete")
	disk.expect("gone")
	if _, err := os.Stat(filepath.Join(disk.root, markerName)); err == nil {
		t.Error("a dry run wrote the marker")
	}
	c.Tidemark(live, "once").OK()
	disk.waitGone("gone")
	disk.expect("a", "b")
}
