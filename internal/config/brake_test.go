package config

import (
	"maps"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/brake"
)

func parsed(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAVersionChangesWithWhatDecidesForTheRule(t *testing.T) {
	const jobs = "{name: jobs, preset: job, after: 1d}"
	base := parsed(t, "ttl: ["+jobs+"]").Brakes()["jobs"].Version
	for text, same := range map[string]bool{
		"ttl: [{name: jobs, after: 24h, preset: job}]":              true,
		"ttl: [{name: a, preset: pod}, " + jobs + "]":               true,
		"ttl: [" + jobs + ", {name: a, preset: job}]":               true,
		"ttl: [{name: a, preset: job}, " + jobs + "]":               false,
		`ttl: [{name: a, kind: "*"}, ` + jobs + "]":                 false,
		"{protectedNamespaces: [a], ttl: [" + jobs + "]}":           false,
		"ttl: [{name: jobs, preset: job, after: 1d, dryRun: true}]": false,
	} {
		if (parsed(t, text).Brakes()["jobs"].Version == base) != same {
			t.Errorf("%s: want the same version to be %t", text, same)
		}
	}
}

func TestThePublicPartSaysTheSameOfRulesAndNothingElse(t *testing.T) {
	c := parsed(t, `
# The password is hunter2.
x-shared: &shared {apiVersion: v1, kind: ConfigMap, selector: "!a,b in (1)", namespaces: ["*-ci", "007"]}
x-url: https://hunter2@example.org
brake: strict
ttl:
  - {<<: *shared, name: a, after: 1d} # hunter2
  - name: "null"
    preset: job
    when: |
      !has(object.spec.suspend) &&
        object.metadata.name != "a: #b"
sweeps: [{name: b, preset: flyteworkflow, after: 1d}]
externals: [{name: c, owner: {apiVersion: v1, kind: Pod}, exec: {list: [ls, hunter2], delete: [rm]}}]`)
	if again := parsed(t, c.Public); strings.Contains(c.Public, "hunter2") || len(again.Externals) > 0 || !maps.Equal(again.versions(), c.versions()) {
		t.Errorf("got\n%s", c.Public)
	}
}

func TestWhichEditsNeedAnotherApproval(t *testing.T) {
	const approved = "name: r, after: 7d, namespaces: [a, b], excludeNamespaces: [c], keepLast: {count: 2}, selector: x=y"
	terms := func(keys string) brake.Terms {
		return *parsed(t, "ttl: [{apiVersion: v1, kind: PersistentVolumeClaim, since: matched, "+keys+"}]").Brakes()["r"].Terms
	}
	for _, c := range []struct {
		old, new string
		covered  bool
	}{
		{"7d", "8d", true}, {"7d", "7d, notifyBefore: 1h", true}, {"[a, b]", "[a]", true}, {"[c]", "[c, d]", true}, {"count: 2", "count: 3", true},
		{"7d", "6d", false}, {"7d", "7d, maxAfter: 30d", false}, {"7d", "7d, delegate: {maxAfter: 30d}", false}, {"7d", "7d, unused: true", false},
		{"7d", "7d, keepHolds: false", false},
		{"[a, b]", "[a, z]", false}, {"namespaces: [a, b],", "", false}, {"[c]", "[d]", false}, {"count: 2", "count: 1", false}, {"x=y", "x=z", false},
	} {
		if terms(approved).Covers(terms(strings.Replace(approved, c.old, c.new, 1))) != c.covered {
			t.Errorf("%+v", c)
		}
	}
}

func TestWhichRulesNeedAnApproval(t *testing.T) {
	for rule, needs := range map[string]bool{
		"apiVersion: v1, kind: Namespace, selector: a=b, after: 1d":                 true,
		"apiVersion: v1, kind: pvc, since: creation, after: 1d":                     true,
		"apiVersion: v1, kind: persistentvolumes, matchAll: true, after: 1d":        true,
		"apiVersion: apiextensions.k8s.io/v1, kind: crd, matchAll: true, after: 1d": true,
		"apiVersion: v1, kind: Secret, after: 1d":                                   true,
		"apiVersion: v1, kind: ConfigMap, unused: true, after: 1d":                  true,
		"apiVersion: v1, kind: ConfigMap, since: matched, after: 1d":                true,
		"apiVersion: v1, kind: ConfigMap, after: 1d":                                false,
		"apiVersion: v1, kind: Namespace":                                           false,
		"preset: helm-release, after: 1d":                                           false,
		"preset: job, after: 1d":                                                    false,
	} {
		if (parsed(t, "ttl: [{name: r, "+rule+"}]").Brakes()["r"].Terms != nil) != needs {
			t.Errorf("%s: want %t", rule, needs)
		}
	}
}
