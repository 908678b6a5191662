package ttl

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/test/rig"
)

func (s *scene) run(config string, args ...string) rig.Result {
	return rig.Tidemark(s.t, rig.DaemonOptions{Config: config, Args: args, Kubeconfig: s.proxy.Kubeconfig})
}

// plan returns "NAME STATE [CHANGE]" for each item, and the plan.
func (s *scene) plan(config string, args ...string) (string, plan.Plan) {
	var p plan.Plan
	rig.Must(s.t, json.Unmarshal([]byte(s.run(config, append([]string{"plan", "-o", "json"}, args...)...).OK()), &p))
	var items []string
	for _, item := range p.Items {
		items = append(items, strings.TrimSpace(item.Name+" "+string(item.State)+" "+string(item.Change)))
	}
	return strings.Join(items, ", "), p
}

func TestPlanSaysWhatGoesWhenAndWhyAndWritesNothing(t *testing.T) {
	s := newScene(t)
	s.job("due", rig.Succeeded, 3*time.Hour)
	s.job("soon", rig.Succeeded, time.Hour)
	s.job("failed", rig.Failed, time.Hour)
	s.Annotate(s.job("bad", rig.Succeeded, 0), ttlKey, "soon")
	s.Create(rig.Job(s.ns, "running"))
	config := s.config("name: failed, preset: job, HERE, outcome: failed, after: 7d", "name: jobs, preset: job, HERE, after: 2h")

	if got, _ := s.plan(config); got != "due due, soon scheduled, failed scheduled, bad invalid" {
		t.Errorf("plan: %s", got)
	}
	got, p := s.plan(config, "--until=24h")
	if got != "due due, soon scheduled, bad invalid" || p.Totals[0] != (plan.Total{Rule: "failed", Matched: 2, Waiting: 1}) || p.Totals[1] != (plan.Total{Rule: "jobs", Due: 1, Scheduled: 1, Invalid: 1, Matched: 3}) {
		t.Errorf("plan --until: %s, %+v", got, p.Totals)
	}
	table := s.run(config, "plan")
	contains(t, table.OK(), "WHEN", "2h from its finish, by the rule", "7d from its finish")
	if table.Stderr != "" || strings.Contains(table.Stdout, "\x1b") {
		t.Errorf("output in a pipe is not plain: %q", table.Output())
	}

	contains(t, s.run(config, "plan", "--namespace", s.ns).Output(), "It does not narrow the rules", "Nothing to delete")

	old := rig.WriteFile(t, filepath.Join(t.TempDir(), "old.yaml"), s.config("name: jobs, preset: job, HERE, outcome: succeeded, after: 2h"))
	if got, _ := s.plan(s.config("name: jobs, preset: job, HERE, outcome: failed, after: 1m"), "--against", old); got != "failed due newly deleted, due held spared, soon held spared" {
		t.Errorf("plan --against: %s", got)
	}
	if writes := s.proxy.Requests(rig.Match{Writes: true}); len(writes) > 0 {
		t.Errorf("plan wrote: %+v", writes)
	}
}

func TestAnIncompletePlanSaysSoAndFails(t *testing.T) {
	s := newScene(t)
	s.configMap("a")
	config := s.config("name: typo, apiVersion: batch/v1, kind: Jbo", "name: maps, MAPS, after: 0s")
	result := s.run(config, "plan")
	contains(t, result.Output(), "due", "incomplete", "rule typo", "did you mean Job?")
	s.proxy.Down()
	down := s.run(config, "plan")
	contains(t, down.Stderr, "cannot reach the API server")
	if result.Code != 1 || down.Code != 1 {
		t.Errorf("exit codes %d and %d", result.Code, down.Code)
	}
}

func TestPlanShowsProgressOnATerminal(t *testing.T) {
	s := newScene(t)
	script, err := exec.LookPath("script")
	if err != nil {
		t.Skip("needs script, from util-linux, for a terminal")
	}
	s.configMap("a")
	dir := t.TempDir()
	config, screen := rig.WriteFile(t, filepath.Join(dir, "config.yaml"), s.config("name: maps, MAPS, after: 0s")), filepath.Join(dir, "screen")
	gate := s.proxy.Hold(rig.Match{Verb: "list"})
	p := rig.Start(t, rig.Command{Path: script, Env: []string{"KUBECONFIG=" + s.proxy.Kubeconfig, "TERM=xterm"},
		Args: []string{"-qfc", rig.Binary(t) + " plan --config.file " + config, screen}})
	shows := func(text string) func() bool {
		return func() bool { content, _ := os.ReadFile(screen); return strings.Contains(string(content), text) }
	}
	rig.Eventually(t, "the progress line", shows("Reading: 0 objects"))
	gate.Release()
	p.Wait()
	rig.Eventually(t, "the table on the erased line", shows("\r\x1b[KWHEN"))
}

func TestExplainTracesTheDecision(t *testing.T) {
	s := newScene(t)
	job := s.Annotate(s.job("nightly", rig.Succeeded, time.Hour), ttlKey, "3d")
	s.Label(s.configMap("kept"), keepKey, "true")
	s.Create(rig.Job(s.ns, "running"))
	config := s.config("name: gold, preset: job, selector: tier=gold, after: 9d", "name: failed, preset: job, HERE, outcome: failed, after: 7d",
		"name: jobs, preset: job, HERE, after: 1h, maxAfter: 1d", "name: maps, MAPS, after: 1h")
	finished, err := time.Parse(time.RFC3339, rig.Field(job, "status", "completionTime"))
	rig.Must(t, err)

	contains(t, s.run(config, "explain", "job/nightly", "-n", s.ns).OK(),
		"gold, because its labels do not match `selector`", "failed, because it has succeeded", "its finish, at "+rig.Timestamp(finished),
		"1d from its finish, by maxAfter, which caps tidemark.dev/ttl", rig.Timestamp(finished.Add(24*time.Hour)))
	for args, want := range map[string]string{
		"Jobs.Batch running --namespace " + s.ns: "none, because it is waiting for its finish",
		"cm/kept -n " + s.ns:                     "none, because it is marked tidemark.dev/keep",
		"cm/kept -o json -n " + s.ns:             `"rule": "maps"`,
		"ns/default":                             "no TTL rule covers namespaces",
		"job/absent -n " + s.ns:                  "there is no Job " + s.ns + "/absent",
		"deploymnt/a":                            "did you mean deployment?",
		"job":                                    "name one object as KIND/NAME",
	} {
		contains(t, s.run(config, append([]string{"explain"}, strings.Fields(args)...)...).Output(), want)
	}
}

func TestOnceDeletesWhatIsDueAndExits(t *testing.T) {
	s := newScene(t)
	job, later, stuck := s.job("a", rig.Succeeded, time.Hour), s.configMap("later", ttlKey, "1h"), s.configMap("stuck")
	held := s.Label(s.configMap("held"), "tier", "gold")
	config := s.config("name: jobs, preset: job, HERE, after: 0s", "name: gold, MAPS, selector: tier=gold, after: 1h", "name: maps, MAPS, after: 0s")

	heal := s.proxy.Inject(deletes, rig.Fault{Status: 500})
	if result := s.run(config, "once", "--rule=maps"); result.Code != 1 || !strings.Contains(result.Stderr, "1 of configmaps could not be deleted") {
		t.Errorf("exit %d: %s", result.Code, result.Stderr)
	}
	heal()
	s.stillThere(job)
	s.run(config, "once").OK()
	if s.Exists(job) || s.Exists(stuck) {
		t.Error("something due is left")
	}
	s.stillThere(later, held)
	contains(t, s.run(config, "once", "--rule=mpas").Stderr, `did you mean "maps"?`)
}

func TestBadInputGivesCauseCureAndExitCode(t *testing.T) {
	t.Parallel()
	file := func(text string) string { return rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), text) }
	bad := file("ttl:\n- name: a\n  preset: job\n  aftr: 1h\n")
	problem := bad + `:4: ttl[0].aftr: unknown key; did you mean "after"?`
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"check " + bad, 1, problem},
		{"run --config.file " + bad, 1, problem},
		{"check " + file("ttl: [{name: a, kind: '*', after: 1h}]"), 1, "honours only what is written on objects"},
		{"check " + file(strings.Repeat("#", 2<<20)), 1, "larger than 1 MiB"},
		{"check " + file("x-a: &a [*a, *a]"), 1, "use fewer aliases"},
		{"check " + file("ttl: [{name: a, preset: job}, {name: b, preset: job}]"), 0, "rule b never applies"},
		{"plan", 1, "no cluster to work on"},
		{"plan --until tomorrow", 2, "not a duration"},
		{"plan --config.file=", 2, "--config.file is empty"},
		{"plan --delete.rate=-1", 2, "--delete.rate must be"},
		{"--no-such-flag", 2, "see tidemark --help"},
		{"--version", 0, "tidemark, version"},
	} {
		if result := rig.Tidemark(t, rig.DaemonOptions{Args: strings.Fields(c.args)}); result.Code != c.code || !strings.Contains(result.Output(), c.want) {
			t.Errorf("tidemark %s: exit %d: %s", c.args, result.Code, result.Output())
		}
	}
}

func TestBashCompletesCommandsAndFlags(t *testing.T) {
	t.Parallel()
	script := rig.Tidemark(t, rig.DaemonOptions{Args: []string{"completion", "bash"}}).OK()
	for words, want := range map[string]string{"ex); COMP_CWORD=1": "explain", "plan --un); COMP_CWORD=2": "--until"} {
		got := rig.Exec(t, rig.Command{Path: "bash", Stdin: script + "COMP_WORDS=(" + rig.Binary(t) + " " + words + `; _tidemark; echo "${COMPREPLY[*]}"`}).OK()
		if strings.TrimSpace(got) != want {
			t.Errorf("%s completes to %q, want %q", words, got, want)
		}
	}
}

func TestTheExamplesPlanInDryRun(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, rig.StartCluster(t, rig.ClusterOptions{}))
	s.job("old", rig.Succeeded, 48*time.Hour)
	s.configMap("switched", "janitor/ttl", "1d")
	preview := s.Namespace("env=preview")
	for file, want := range map[string]string{"jobs.yaml": "old due", "previews.yaml": preview + " scheduled", "switching.yaml": "switched scheduled"} {
		got, p := s.plan(rig.ReadFile(t, rig.Root(t, "examples", "ttl", file)))
		if got != want || !p.Items[0].DryRun {
			t.Errorf("%s: got %+v, want %s in dry run", file, p.Items, want)
		}
	}
}
