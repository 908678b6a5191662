package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const clean = `ttl:
  - name: failed
    preset: job
    outcome: failed
    after: 7d
  - name: rest
    preset: job
    after: 1h
`

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":    clean,
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":      "\ufeff" + clean,
		"UTF-16":   string(wide),
		"markers":  "# Rules\n---\n" + clean + "...\n",
		"trailing": "---\n" + clean + "---\n# nothing more\n",
		"case":     strings.NewReplacer("job", "Job", "outcome: failed", "outcome: Failed", "7d", "1 Week").Replace(clean),
		"JSON":     `{"ttl": [{"name": "failed", "preset": "job", "outcome": "failed", "after": "7d"}, {"name": "rest", "preset": "job", "after": "1h"}]}`,
		"anchors":  "x-job: &job {preset: job, after: 1h}\nttl:\n- {name: failed, outcome: failed, after: 7d, <<: *job}\n- {<<: [*job], name: rest}\n",
	} {
		c, err := Parse(name, []byte(text))
		if err != nil {
			t.Errorf("%v", err)
			continue
		}
		var got []string
		for _, r := range c.TTL {
			got = append(got, fmt.Sprintf("%s %s/%s %q %s", r.Name, r.APIVersion, r.Kind, r.Outcome, r.After))
		}
		if want := `failed batch/v1/Job "failed" 7d; rest batch/v1/Job "" 1h`; strings.Join(got, "; ") != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestMistakesNameLineKeyAndCure(t *testing.T) {
	const rule = "ttl:\n- name: a\n  apiVersion: v1\n  kind: Pod\n"
	for text, want := range map[string]string{
		rule + "  aftr: 1h":                        `f:5: ttl[0].aftr: unknown key; did you mean "after"?`,
		rule + "  after: 30":                       `f:5: ttl[0].after: "30": a number has no unit`,
		rule + "  after: 1M":                       `f:5: ttl[0].after: "1M": the unit M could be months or minutes`,
		rule + "  after: 1h\n  after: 2h":          `f:6: ttl[0].after: is already given on line 5`,
		rule + "  after:":                          `f:5: ttl[0].after: is empty`,
		rule + "  selector: ' '":                   `f:5: ttl[0].selector: is empty`,
		rule + "  selector: !keep":                 `f:5: ttl[0].selector: YAML takes a leading ! for a tag`,
		rule + "  selector: &s ! keep":             `YAML takes a leading !`,
		rule + "  when: ! has(object.spec)":        `YAML takes a leading !`,
		rule + "  when: !has(object.spec) == true": `f:5: ttl[0].when: YAML takes a leading !`,
		rule + "  selector: {app: web}":            `f:5: ttl[0].selector: must be one piece of text`,
		rule + "  selector: a==b==c":               `is not a label selector`,
		rule + "  namespaces: []":                  `f:5: ttl[0].namespaces: is empty`,
		rule + "  namespaces: etl":                 `f:5: ttl[0].namespaces: must be a list`,
		rule + "  excludeNamespaces: ['a, b']":     `f:5: ttl[0].excludeNamespaces[0]: "a, b": no namespace can match it`,
		rule + "  dryRun: maybe":                   `f:5: ttl[0].dryRun: must be true or false`,
		rule + "  when: object.spec +":             `is not valid CEL`,
		rule + "  when: 1 + 1":                     `it gives int`,
		rule + "  outcome: failed":                 `f:5: ttl[0].outcome: needs a preset`,
		rule + "  propagation: Backgrund":          `did you mean "Background"?`,
		rule + "  since: {label: a, field: .b}":    `f:5: ttl[0].since: give exactly one of`,
		rule + "  since: {label: a, layout: 15}":   `ttl[0].since.layout: "15": it does not hold a year`,
		rule + "  since: {conditions: [A=Yes]}":    `use one of True, False, Unknown`,
		rule + "  since: {cel: '1'}":               `must give a timestamp`,
		rule + "  afterField: spec.ttl":            `a path starts with a dot`,
		rule + "  after: 2d\n  maxAfter: 1d":       `f:6: ttl[0].maxAfter: 1d is shorter than after (2d)`,
		rule + "  keepLast: {count: 2}":            "f:5: ttl[0].keepLast: spares objects from `after`",
		rule + "  keepLast: {count: 0}":            `ttl[0].keepLast.count: must be 1 or more`,
		rule + "  excludeKinds: [Secret]":          `goes with kind "*"`,
		rule + "\tafter: 1h":                       `indent with spaces, not tabs`,
		"ttl:\n- name:\u00a0a\n  preset: job":      `replace the no-break space`,
		rule + "- {name: a, preset: job}":          `f:5: ttl[1].name: "a" already names the rule on line 2`,
		rule + "---\nttl: []":                      `f:5: a second YAML document`,

		"tll: []":                                          `f:1: tll: unknown key; did you mean "ttl"?`,
		"- name: a":                                        `f:1: must be a mapping`,
		"protectedNamespaces: []":                          `f:1: protectedNamespaces: is empty`,
		"compat: [janitor]":                                `f:1: compat[0]: "janitor": unknown value`,
		"ttl: [{preset: job}]":                             `f:1: ttl[0].name: is missing`,
		"ttl: [{name: a}]":                                 `f:1: ttl[0].kind: is missing`,
		"ttl: [{name: a, kind: Job}]":                      `f:1: ttl[0].apiVersion: is missing`,
		"ttl: [{name: a, preset: jobs}]":                   `did you mean "job"?`,
		"ttl: [{name: a, preset: job, kind: Pod}]":         `the preset job supplies it`,
		"ttl: [{name: a, preset: job, runOn: node}]":       `only a rule for Pods can run on a node`,
		"ttl: [{name: a, kind: '*', after: 1h}]":           `honours only what is written on objects`,
		"ttl: [{name: a, kind: '*', when: has(object.a)}]": `sees only metadata`,
		"ttl: [{name: a, kind: *}]":                        `starts with * ! { [ or &`,
		"ttl:\n- {name: a, preset: tekton-taskrun}\n- {name: b, preset: tekton-taskrun, apiVersion: tekton.dev/v1beta1}": `f:3: ttl[1].apiVersion: rule a reads this kind as tekton.dev/v1`,
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave: %v\nwant: %s", text, err, want)
		}
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	_, err := Parse("f", []byte("ttl:\n- {name: a, preset: job, after: x}\n- {name: b, preset: job, aftr: 1h}"))
	if problems, _ := errors.AsType[Problems](err); len(problems) != 2 {
		t.Errorf("got %v", err)
	}
}

func aliasBomb() string {
	lines := []string{"x-0: &a0 [x, x, x, x, x, x, x, x, x, x]"}
	for i := 1; i < 20; i++ {
		lines = append(lines, fmt.Sprintf("x-%d: &a%d [%s]", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10)))
	}
	return strings.Join(lines, "\n")
}

func TestConfigsPastTheLimitsAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"size":       {clean + strings.Repeat("#", MaxBytes), "larger than 1 MiB"},
		"bomb":       {aliasBomb(), "aliases expanded"},
		"cycle":      {"ttl: &a [*a]", "aliases expanded"},
		"merge loop": {"ttl: [&a {<<: *a}]", "aliases expanded"},
		"long alias": {"x-a: &a " + strings.Repeat("a", 600_000) + "\ncompat: [*a, *a]", "aliases expanded"},
	} {
		if _, err := Parse("f", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
}

func TestTheDefaultConfigDeletesOnlyWhatIsAnnotated(t *testing.T) {
	c, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for _, r := range c.TTL {
		kinds = append(kinds, r.Kind)
		if r.After != nil || r.AfterField != nil || r.SkipControlled == (r.Kind == "Job") {
			t.Errorf("rule %s: %+v", r.Name, r)
		}
	}
	if got := strings.Join(kinds, " "); got != "Job Pod Deployment StatefulSet Service ConfigMap" {
		t.Errorf("kinds: %s", got)
	}
	if !c.Protecting("own").ProtectedNamespaces.Match("own") || !c.ProtectedNamespaces.Match("kube-system") || c.ProtectedNamespaces.Match("own") {
		t.Errorf("protected: %v", c.ProtectedNamespaces)
	}
}

func TestDigestIgnoresLayoutButNotContent(t *testing.T) {
	digestOf := func(text string) string {
		c, err := Parse("f", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return Digest(&c.TTL[0])
	}
	flow := digestOf("ttl: [{name: a, preset: job, after: 1h}]")
	if flow != digestOf("# note\nttl:\n- name: 'a'\n  preset: job\n  after: 1h") || flow == digestOf("ttl: [{name: a, preset: job, after: 2h}]") {
		t.Error("the digest does not follow what the rule says")
	}
}

func TestDigestTellsEveryKeyAndIsTheSameInEveryProcess(t *testing.T) {
	const base = "ttl: [{name: a, apiVersion: v1, kind: Service, after: 1h, %s}]"
	seen := map[string]string{}
	for _, keys := range []string{
		"dryRun: true", "namespaces: [a]", "namespaces: [a, b]", "excludeNamespaces: [a]", "selector: a=b", "selector: a=c", "namespaceSelector: a=b",
		"since: creation, when: object.a == 1", "since: creation, when: object.a == 2", "keepHolds: false", "since: {field: .a}", "since: {field: .b}", "since: {cel: object.a}", "since: {conditions: [A]}",
		"since: {conditions: [A=False]}", "afterField: .a", "overrides: false", "keepLast: {count: 1}", "keepLast: {count: 1, groupBy: {label: a}}",
		"maxNewlyOverdue: 0", "maxAfter: 2h", "propagation: Orphan",
	} {
		var digests [2]string
		for i := range digests {
			c, err := Parse("f", fmt.Appendf(nil, base, keys))
			if err != nil {
				t.Fatal(err)
			}
			digests[i] = Digest(&c.TTL[0])
		}
		if digests[0] != digests[1] || seen[digests[0]] != "" {
			t.Errorf("%q has the digests %v, and %q the first of them", keys, digests, seen[digests[0]])
		}
		seen[digests[0]] = keys
	}
}

func TestAnUnreadableFileNamesItself(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "absent.yaml")} {
		if _, err := Load(path); err == nil || !strings.HasPrefix(err.Error(), path+": cannot read") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add(defaultConfig)
	f.Add([]byte(aliasBomb()))
	examples, _ := filepath.Glob("../../examples/*/*.yaml")
	for _, example := range examples {
		data, _ := os.ReadFile(example)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse("f", data)
		if err != nil {
			problems, _ := errors.AsType[Problems](err)
			if len(problems) == 0 || problems[0].Line < 1 {
				t.Errorf("an error has no line: %v", err)
			}
			return
		}
		for _, r := range c.TTL {
			if r.Name == "" || r.Kind == "" || r.After != nil && time.Duration(*r.After) < 0 || r.Selector != nil && r.Selector.Empty() {
				t.Errorf("accepted %+v", r)
			}
		}
	})
}
