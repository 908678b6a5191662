package ttl

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const paused = "tidemark_paused"

// installed is a scene with a namespace for Tidemark, so that no other test shares its state.
type installed struct {
	*scene
	home, flag string
}

func newInstalled(t *testing.T) installed {
	s := newScene(t)
	home := s.Namespace()
	return installed{s, home, "--namespace=" + home}
}

func (in installed) run(config string, args ...string) rig.Result {
	return in.Tidemark(config, append(args, in.flag)...)
}

func (in installed) state() *rig.Object { return rig.ConfigMap(in.home, "tidemark-state") }

func (in installed) awaitStatus(part string) string {
	var out string
	rig.Eventually(in.t, "status to say "+part, func() bool {
		out = in.run("", "status").Stdout
		return strings.Contains(out, part)
	})
	return out
}

// paste gives the last command that a text quotes to a shell.
func (in installed) paste(text string) string {
	in.t.Helper()
	commands := regexp.MustCompile("`(tidemark [^`]*)`").FindAllStringSubmatch(text, -1)
	if len(commands) == 0 {
		in.t.Fatalf("no command in %q", text)
	}
	dir := in.t.TempDir()
	rig.Must(in.t, os.Symlink(rig.Binary(in.t), filepath.Join(dir, "tidemark")))
	return rig.Exec(in.t, rig.Command{
		Path: "/bin/sh", Args: []string{"-c", `PATH="$0"; ` + commands[len(commands)-1][1], dir}, Env: []string{"KUBECONFIG=" + in.Kubeconfig},
	}).OK()
}

func (in installed) fails(result rig.Result, parts ...string) {
	in.t.Helper()
	if result.Code != 1 {
		in.t.Errorf("the exit code is %d", result.Code)
	}
	contains(in.t, result.Stderr, parts...)
}

// sweep is for the scene's ServiceAccounts, of which accounts makes some that ended two days ago.
func (in installed) sweep(keys string) string {
	return fmt.Sprintf(`sweeps: [{name: accounts, apiVersion: v1, kind: ServiceAccount, namespaces: [%s], since: {label: ended, layout: "2006-01-02"}, %s}]`+"\n", in.ns, keys)
}

func (in installed) accounts(n int) (all []*rig.Object) {
	for range n {
		o := rig.Ref("v1", "ServiceAccount", in.ns, rig.UniqueName("account"))
		o.SetLabels(map[string]string{"ended": time.Now().UTC().AddDate(0, 0, -2).Format(time.DateOnly)})
		all = append(all, in.Create(o))
	}
	return all
}

func TestAHaltOutlastsACrashAndBindsOnceUntilItIsApproved(t *testing.T) {
	in := newInstalled(t)
	maps, accounts := in.configMaps(3), in.accounts(3)
	config := func(after string) string {
		return in.config("name: maps, MAPS, maxNewlyOverdue: 2, after: "+after) + in.sweep("maxNewlyOverdue: 2, after: "+after)
	}
	d := in.start(config("7d"), in.flag)
	d.WaitMetric(3, tracked)
	d.WaitMetric(1, "tidemark_sweep_rounds_total")
	d.SetConfig(config("1ms"))
	in.awaitStatus("rule maps is halted")
	in.awaitStatus("rule accounts is halted")

	d.Restart()
	d.WaitMetric(3, overdue)
	d.WaitMetric(1, halted)
	d.WaitMetric(1, "tidemark_sweep_halted")
	in.fails(in.run(config("1ms"), "once"), "rule maps: halted", "rule accounts: halted", "deleted=0")
	contains(t, in.run("", "plan", "--live").Output(), "map-2", accounts[0].GetName(), "rule maps is halted")
	in.fails(in.run("", "approve", "mpas"), "no halt")
	in.stillThere(append(maps, accounts...)...)

	contains(t, in.paste(d.WaitLog("Halted", "rule=maps")), "3 objects")
	in.WaitGone(maps...)
	d.WaitLog("halt has ended", "rule=maps", "approved")
	in.stillThere(accounts...)
	contains(t, in.paste(d.WaitLog("Halted", "rule=accounts")), "3 objects")
	in.WaitGone(accounts...)
	in.awaitStatus("no halted")
}

func TestTheBrakeHaltsOnceAtFourNamespacesAndPrintsACommandThatPassesIt(t *testing.T) {
	in := newInstalled(t)
	var names []string
	for range 4 {
		names = append(names, in.Namespace())
	}
	rule := "ttl: [{name: previews, apiVersion: v1, kind: Namespace, after: 0s, namespaces: [" + strings.Join(names, ",") + "]}]"
	file := rig.WriteFile(t, filepath.Join(t.TempDir(), "it's $mine.yaml"), rule)
	result := in.run("", "once", "-A", "--config.file="+file)
	in.fails(result, "more than 3 namespaces", "deleted=0")
	in.paste(result.Stderr)
	if in.Get(rig.Ref("v1", "Namespace", "", names[3])).GetDeletionTimestamp() == nil {
		t.Error("the printed command deleted nothing")
	}
}

func TestAPauseStopsEveryAreaAndNodeAndOutlastsARestart(t *testing.T) {
	in, disk := newInstalled(t), t.TempDir()
	config := in.config("name: maps, MAPS, notifyBefore: 2h", "name: pods, preset: pod, HERE, runOn: node") + in.sweep("after: 1h, every: 1s") +
		fmt.Sprintf(`externals: [{name: disk, owner: {apiVersion: v1, kind: Service}, directory: {root: %q, layout: "{namespace}/{name}"}, every: 1s, startupDelay: 0s, grace: 1s}]`, disk)
	d, node := in.start(config, in.flag), in.start(config, in.flag, "--node=a")
	d.WaitMetricAtLeast(1, "tidemark_external_rounds_total")
	in.awaitStatus("maps, pods, accounts, disk")
	if rules := rig.Field(in.Get(in.state()), "data", "rules"); strings.Contains(rules, disk) || !strings.Contains(rules, "maps") {
		t.Errorf("the state has the rules\n%s", rules)
	}
	in.Approve("disk", in.flag)
	in.fails(in.run("", "pause", "--rule=mpas"), "maps")

	in.run("", "pause", "--reason=a test").OK()
	d.WaitMetric(1, paused)
	node.WaitMetric(1, "tidemark_rule_paused", "rule=pods")
	due := append(in.accounts(1), in.configMap("due", ttlKey, "0s"))
	orphan := rig.WriteFile(t, filepath.Join(disk, in.ns, "orphan", "data"), "")
	onDisk := func() bool { _, err := os.Stat(orphan); return err == nil }
	d.Restart()
	in.configMap("soon", ttlKey, "1h")
	rig.Eventually(t, "a warning", func() bool { return len(in.List("v1", "Event", in.ns)) > 0 })
	d.WaitMetric(1, "tidemark_external_orphans")
	d.WaitMetricAtLeast(4, "tidemark_sweep_rounds_total")
	in.fails(in.run(config, "once", "--rule=maps", "--force"), "paused", "a test")
	if in.stillThere(due...); !onDisk() || d.Metric("tidemark_errors_total") > 0 {
		t.Error("the external went on, or the pause counts as a failure")
	}

	in.run("", "pause", "--rule=maps").OK()
	contains(t, in.paste(d.WaitLog("Paused", "all rules")), "resumed", "Still: rule maps is paused")
	in.WaitGone(due[0])
	rig.Eventually(t, "the orphan to go", func() bool { return !onDisk() })
	in.stillThere(due[1])
	in.run("", "resume", "--rule=maps").OK()
	in.WaitGone(due[1])

	in.Kubectl("patch", "configmap", "tidemark-state", "-n", in.home, "-p", `{"data":{"paused":"true"}}`).OK()
	node.WaitMetric(1, paused)
}

func TestAPauseReachesEveryShardAndItsClusters(t *testing.T) {
	in, dir := newInstalled(t), t.TempDir()
	rig.WriteFile(t, filepath.Join(dir, "eu.yaml"), rig.ReadFile(t, in.proxy.Kubeconfig))
	config := in.config("name: maps, MAPS") + fmt.Sprintf("clusters: {kubeconfigDir: %q}", dir)
	shards := []*rig.Daemon{in.start(config, in.flag, "--total-shards=2"), in.start(config, in.flag, "--total-shards=2", "--shard=1")}
	rig.Eventually(t, "both states", func() bool { return len(in.List("v1", "ConfigMap", in.home)) == 2 })
	in.run("", "pause").OK()
	for _, d := range shards {
		d.WaitMetric(1, paused)
	}
	o := in.configMap("due", ttlKey, "0s")
	rig.Eventually(t, "it to be overdue", func() bool { return shards[0].Metric(overdue)+shards[1].Metric(overdue) == 1 })
	in.stillThere(o)
	in.run("", "resume").OK()
	in.WaitGone(o)
}

func TestADamagedStateStopsDeletionAndIsNotOverwritten(t *testing.T) {
	in := newInstalled(t)
	const cut = `[{"rule":"maps","dig`
	state := in.state()
	state.Object["data"] = map[string]any{"version": "1", "halts": cut}
	in.Create(state)
	o, config := in.configMap("due"), in.config("name: maps, MAPS, after: 0s")
	d := in.start(config, in.flag)
	d.WaitLog("damaged", "kubectl delete configmap tidemark-state -n "+in.home)
	d.WaitMetric(1, overdue)
	d.WaitMetric(0, "tidemark_state_available")
	for _, command := range []string{"once", "resume", "status"} {
		in.fails(in.run(config, command), "damaged")
	}
	if in.stillThere(o); rig.Field(in.Get(state), "data", "halts") != cut {
		t.Error("it was overwritten")
	}
	in.Delete(state)
	in.WaitGone(o)
}

func TestWithoutItsNamespaceItWorksAndWarnsOnce(t *testing.T) {
	s := newScene(t)
	d := s.start(s.config("name: jobs, preset: job, HERE, after: 1s"), "--namespace=absent")
	s.WaitGone(s.job("done", rig.Succeeded, 0))
	d.WaitMetric(0, "tidemark_state_available")
	if d.Stop(); len(d.LogLines("level=WARN", "state")) != 1 {
		t.Errorf("it logs\n%s", d.Logs())
	}
	contains(t, s.Tidemark("", "once", "-A", "--dry-run", "--namespace=absent").Stderr, "built-in rules")
	contains(t, s.Tidemark("", "plan", "--live", "--namespace=absent").Stderr, "no daemon has recorded")
}

func TestWithoutTheRightToTheStateNothingIsDeletedButADryRunWorks(t *testing.T) {
	s := newScene(t)
	user := s.User(`[{apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, delete]}]`)
	job := s.job("done", rig.Succeeded, time.Minute)
	// To follow kept ConfigMaps it would need a right that also shows it the state.
	options := rig.DaemonOptions{Config: s.config("name: jobs, preset: job, HERE, after: 1s, keepHolds: false"), Kubeconfig: user.Kubeconfig}
	d := s.Daemon(options)
	d.WaitLog("Deleting nothing", "tidemark-state", "tidemark rbac")
	d.WaitMetric(1, overdue)
	d.WaitMetric(0, "tidemark_state_available")
	options.Args = []string{"once", "--dry-run"}
	contains(t, rig.Tidemark(t, options).Stderr, "Would delete")
	s.stillThere(job)
	user.KeepsState()
	s.WaitGone(job)
}

func TestAFileIsComparedWithTheInstalledRules(t *testing.T) {
	in := newInstalled(t)
	all, config := in.configMaps(11), in.config("name: maps, MAPS, after: 30d")
	in.start(config, in.flag)
	in.awaitStatus("maps")
	contains(t, in.run(config, "plan", "--against-live", "--detailed-exitcode").OK(), "delete the same")
	result := in.run(strings.Replace(config, "30d", "0s", 1), "plan", "--against-live", "--detailed-exitcode")
	if contains(t, result.Stdout, "sooner", "The brake would halt rule maps"); result.Code != 2 {
		t.Errorf("the exit code is %d", result.Code)
	}
	in.stillThere(all...)
}

func TestOnceKeepsToANamespaceAndRefusesTheFlagThatLooksLikeThat(t *testing.T) {
	in := newInstalled(t)
	other := in.Namespace()
	here, there := append(in.accounts(1), in.configMap("due")), in.Create(rig.ConfigMap(other, "due"))
	config := in.config("name: maps, apiVersion: v1, kind: cm, after: 0s, namespaces: ["+in.ns+", "+other+"]") + in.sweep("after: 1h")
	in.fails(in.Tidemark(config, "once", "--namespace", in.ns), "-n "+in.ns, "nothing was deleted")
	in.fails(in.Tidemark("", "plan", "--namespace", in.ns), "-n "+in.ns)
	in.stillThere(append(here, there)...)

	in.run(config, "once", "-n", other).OK()
	if in.stillThere(here...); in.Exists(there) || in.Exists(in.state()) {
		t.Error("it deleted nothing, or took the whole rule for accepted")
	}
	in.run(config, "once", "-n", in.ns).OK()
	in.WaitGone(here...)
}

func TestWithoutAFileCommandsTakeTheInstalledRules(t *testing.T) {
	in := newInstalled(t)
	config := in.config("name: maps, MAPS, after: 3h") + "protectedNamespaces: [prod-*]\n"
	d := in.start(config, in.flag)
	in.awaitStatus("maps")
	d.Stop()
	protected := rig.UniqueName("prod-a")
	in.Create(rig.Ref("v1", "Namespace", "", protected))
	soon, asked := in.configMap("soon"), in.Annotate(in.Create(rig.ConfigMap(protected, "asked")), ttlKey, "0s")
	contains(t, in.run("", "plan", "-n", in.ns).OK(), "soon", "3h from its creation")
	in.run("", "once", "-n", protected).OK()
	in.stillThere(soon, asked)
	tenant := rig.DaemonOptions{Kubeconfig: in.User("[]").Kubeconfig, Args: []string{"plan", "-n", in.ns, in.flag}}
	in.fails(rig.Tidemark(t, tenant), "may not read the installed rules")

	in.start(config+fmt.Sprintf("archive: {directory: %q}", t.TempDir()), in.flag)
	rig.Eventually(t, "the new rules", func() bool { return strings.Contains(rig.Field(in.Get(in.state()), "data", "rules"), "archive") })
	in.fails(in.run("", "once"), "through an archive")
}

func TestAKeptPodHoldsItsJobUnderThePrintedRights(t *testing.T) {
	s := newScene(t)
	config := s.config("name: jobs, preset: job, HERE, after: 0s")
	var rules []any
	for _, o := range rig.ParseAll(t, s.Tidemark(config, "rbac").OK()) {
		if o.GetKind() == "ClusterRole" {
			rules = o.Object["rules"].([]any)
		}
	}
	text, err := json.Marshal(rules)
	rig.Must(t, err)
	job := s.Create(rig.Job(s.ns, "held"))
	pod := s.Apply(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]},
		metadata: {namespace: %s, name: p, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: held, uid: %q}]}}`, s.ns, job.GetUID())
	s.Label(pod, keepKey, "true")
	d := s.Daemon(rig.DaemonOptions{Config: "brake: none\n" + config, Kubeconfig: s.User(string(text)).KeepsState().Kubeconfig})
	s.WaitGone(s.job("plain", rig.Succeeded, time.Minute))
	s.FinishJob(job, rig.Succeeded, time.Now().Add(-time.Minute))
	d.WaitLog("Keeping an object", "it owns Pod p")
	s.stillThere(job)
	s.Kubectl("label", "pod", "p", "-n", s.ns, keepKey+"-").OK()
	s.WaitGone(job)
}
