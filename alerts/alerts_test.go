// Package alerts_test runs the alerts' promtool tests, and holds the runbook to the alerts.
package alerts_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/test/rig"
)

type alert struct {
	Name        string `yaml:"alert"`
	For         string
	Labels      map[string]string
	Annotations map[string]string
}

func alerts(t *testing.T) (all []alert) {
	var file struct{ Groups []struct{ Rules []alert } }
	rig.Must(t, yaml.Unmarshal([]byte(rig.ReadFile(t, "tidemark.yaml")), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("there are no alerts")
	}
	return all
}

func testFiles(t *testing.T) []string {
	paths, err := filepath.Glob(rig.Root(t, "alerts", "tests", "*.yaml"))
	rig.Must(t, err)
	for _, path := range paths {
		rig.ReadFile(t, path) // Go's test cache does not see what promtool reads.
	}
	return paths
}

func TestPromtoolAcceptsTheRulesAndTheirTestsPass(t *testing.T) {
	promtool := rig.Program(t, "promtool")
	alerts(t)
	for _, args := range [][]string{
		{"check", "rules", "--lint=all", "--lint-fatal", rig.Root(t, "alerts", "tidemark.yaml")},
		append([]string{"test", "rules"}, testFiles(t)...),
	} {
		if result := rig.Exec(t, rig.Command{Path: promtool, Args: args}); result.Code != 0 {
			t.Errorf("promtool %s rules:\n%s", args[0], result.Output())
		}
	}
}

func TestEveryAlertIsShownFiringAndQuiet(t *testing.T) {
	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, path := range testFiles(t) {
		var file struct {
			Tests []struct {
				Checks []struct {
					Name     string `yaml:"alertname"`
					Expected []any  `yaml:"exp_alerts"`
				} `yaml:"alert_rule_test"`
			}
		}
		rig.Must(t, yaml.Unmarshal([]byte(rig.ReadFile(t, path)), &file))
		for _, test := range file.Tests {
			for _, check := range test.Checks {
				firing[check.Name] = firing[check.Name] || len(check.Expected) > 0
				quiet[check.Name] = quiet[check.Name] || len(check.Expected) == 0
			}
		}
	}
	for _, a := range alerts(t) {
		if !firing[a.Name] || !quiet[a.Name] {
			t.Errorf("%s is shown firing: %t, and quiet: %t", a.Name, firing[a.Name], quiet[a.Name])
		}
		delete(quiet, a.Name)
	}
	for name := range quiet {
		t.Errorf("a test names %s, which is no alert and so is always quiet", name)
	}
}

func TestEveryAlertHasASeverityAndARunbookSection(t *testing.T) {
	sections := map[string]string{}
	for _, section := range strings.Split(rig.ReadFile(t, rig.Root(t, "docs", "runbook.md")), "\n## ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		sections[name] = text
	}
	for _, a := range alerts(t) {
		if severity := a.Labels["severity"]; !slices.Contains([]string{"critical", "warning", "info"}, severity) {
			t.Errorf("%s has the severity %q", a.Name, severity)
		}
		if got, want := a.Annotations["runbook_url"], "docs/runbook.md#"+strings.ToLower(a.Name); got != want {
			t.Errorf("%s links to %q, want %q", a.Name, got, want)
		}
		for _, part := range []string{"*" + a.Labels["severity"] + ", " + a.For + "*", "**Cause.**", "**Check.**", "**Cure.**"} {
			if !strings.Contains(sections[a.Name], part) {
				t.Errorf("the runbook has no %s under %s", part, a.Name)
			}
		}
		delete(sections, a.Name)
	}
	for name := range sections {
		t.Errorf("the runbook has a section %s, which is no alert", name)
	}
}
