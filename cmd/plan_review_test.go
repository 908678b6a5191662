package cmd

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/test/rig"
)

// Each begins with the command that runs it.
func TestTheTestsAmongTheExamplesPass(t *testing.T) {
	files, _ := filepath.Glob(rig.Root(t, "examples", "*", "test", "*.yaml"))
	if files = slices.DeleteFunc(files, func(file string) bool { return filepath.Base(file) == "objects.yaml" }); len(files) < 3 {
		t.Fatalf("found only %q", files)
	}
	for _, file := range files {
		t.Chdir(filepath.Dir(file))
		command, _, _ := strings.Cut(strings.TrimPrefix(rig.ReadFile(t, file), "# tidemark "), "\n")
		if code, _, stderr := runOffline(t, strings.Fields(command)...); code != 0 || !strings.HasSuffix(command, "--expect "+filepath.Base(file)) {
			t.Errorf("%s gives %d: %s", command, code, stderr)
		}
	}
}

func TestAPlanTestsRules(t *testing.T) {
	example := func(path string) string { return rig.Root(t, "examples", path) }
	run := func(expect string) (int, string) {
		code, _, stderr := runOffline(t, "plan", "--config.file="+example("ttl/jobs.yaml"), "--objects", example("ttl/test/objects.yaml"), "--at=2026-03-03", "--expect", expect)
		return code, stderr
	}
	text := rig.ReadFile(t, example("ttl/test/expect.yaml"))
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n")} {
		if code, stderr := run(fileWith(t, saved)); code != 0 {
			t.Errorf("the example gives %d: %s", code, stderr)
		}
	}
	for _, c := range [][3]string{
		{"state: due", "state: none", "Job etl/extract: its state is due, not none (1d from its finish"},
		{"state: none", "state: due", "Job etl/running: its state is none, not due"},
		{"rule: failed-jobs", "rule: jobs", "its rule is failed-jobs, not jobs"},
		{"2026-03-08", "2026-03-09", "its deadline is 2026-03-08T00:00:00Z"},
		{"name: running", "name: runner", "no manifest is Job etl/runner"},
		{"state: none", "state: kept", "item 3 needs"},
		{"rule:", "rules:", `unknown field "rules"`},
		{"- {kind: Job, namespace: etl, name: running, state: none}", "---\n- {kind: Job, namespace: etl, name: running, state: due}", "is none, not due"},
		{text, "", "it expects nothing"},
	} {
		if code, stderr := run(fileWith(t, strings.Replace(text, c[0], c[1], 1))); code != exitFailed || !strings.Contains(stderr, c[2]) {
			t.Errorf("%s gives %d: %s", c[1], code, stderr)
		}
	}
}

// twoTeams has twelve ConfigMaps from the first of March in each team's namespace.
func twoTeams(t *testing.T) string {
	var text strings.Builder
	for _, team := range []string{"a", "b"} {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: %[1]s}}}\n", team)
		for i := range 12 {
			fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: m%d, creationTimestamp: 2026-03-01T00:00:00Z}}\n", team, i)
		}
	}
	return "--objects=" + fileWith(t, text.String())
}

func mapsAfter(t *testing.T, keys string) string {
	return fileWith(t, "ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, after: "+keys+"}]")
}

func TestAComparisonSaysWhetherAnythingGoesSoonerAndWhetherTheBrakeWouldHalt(t *testing.T) {
	for _, c := range []struct {
		old, new string
		code     int
		halts    bool
	}{
		{"30d", "30m", exitSooner, true},
		{"30d", "30m, maxNewlyOverdue: 24", exitSooner, false},
		{"30d", "29d", exitSooner, false},
		{"30d", "31d", 0, false},
		{"1d", "30m", 0, false},
		{"30m, dryRun: true", "30m", exitSooner, true},
		{"30d, dryRun: true", "30m, dryRun: true", 0, false},
	} {
		code, stdout, stderr := runOffline(t, "plan", twoTeams(t), "--at=2026-03-03", "--detailed-exitcode", "--against", mapsAfter(t, c.old), "--config.file", mapsAfter(t, c.new))
		if code != c.code || strings.Contains(stdout, "The brake would halt rule maps, because a change made more than half") != c.halts {
			t.Errorf("%+v gives %d: %s%s", c, code, stdout, stderr)
		}
	}
}

func TestAWrongFlagIsNotTakenForSomethingThatGoesSooner(t *testing.T) {
	for _, args := range [][]string{{"--versus=old.yaml"}, {"--against="}, {"--against=absent.yaml"}, {}} {
		if code, _, stderr := runOffline(t, append([]string{"plan", twoTeams(t), "--detailed-exitcode"}, args...)...); code != exitFailed {
			t.Errorf("%q gives %d: %s", args, code, stderr)
		}
	}
}

func TestAPlanOfOneTeam(t *testing.T) {
	_, p := planOf(t, twoTeams(t), "--at=2026-03-03", "--config.file", mapsAfter(t, "1d"), "--namespace-selector=team=b")
	if len(p.Items) != 12 || p.Items[0].Namespace != "b" || p.Totals[0] != (plan.Total{Rule: "maps", Due: 12, Matched: 12}) {
		t.Errorf("got %+v", p)
	}
}

func TestTenantsMayWriteExpiryRulesAndOnlyReadQuotas(t *testing.T) {
	_, stdout, _ := runOffline(t, "rbac", "-o", "tenants")
	var got []string
	for _, role := range rig.ParseAll(t, "%s", stdout) {
		got = append(got, fmt.Sprint(role.GetLabels(), role.Object["rules"]))
	}
	const label, group = "map[rbac.authorization.k8s.io/aggregate-to-", ":true] [map[apiGroups:[tidemark.dev] "
	if !slices.Equal(got, []string{
		label + "view" + group + "resources:[customquotas expiryrules] verbs:[get list watch]]]",
		label + "edit" + group + "resources:[expiryrules] verbs:[create update patch delete deletecollection]]]",
	}) {
		t.Errorf("got %q", got)
	}
}
