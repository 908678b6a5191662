package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const (
	yamlA = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  annotations: {tidemark.dev/expires: 2026-12-31, 80: x}\n"
	yamlB = "apiVersion: v1\nkind: Pod\nmetadata: {name: b}\n"
	jsonA = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": {"tidemark.dev\/expires": "2026-12-31"}}}`
	jsonB = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}`
)

func item(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

func TestTheSameObjectsAreReadHoweverTheyWereSaved(t *testing.T) {
	documents := yamlA + "---\n" + yamlB
	for form, text := range map[string]string{
		"documents":         documents,
		"CRLF and a mark":   "\ufeff" + strings.ReplaceAll(documents, "\n", "\r\n"),
		"UTF-16":            "\xff\xfe" + strings.Join(strings.Split(documents, ""), "\x00") + "\x00",
		"comments and gaps": "# one\n---\n---\n" + yamlA + "--- # two\n# Source: chart\n---\n" + yamlB + "---\n",
		"kubectl's YAML":    "apiVersion: v1\nitems:\n" + item(yamlA) + item(yamlB) + "kind: List\n",
		"kubectl's JSON":    "{\n\t\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [" + jsonA + "," + jsonB + "]}",
		"the server's list": `{"apiVersion": "v1", "kind": "PodList", "items": [` + jsonA + `, {"metadata": {"name": "b"}}]}`,
		"jq's values":       jsonA + "\n" + jsonB,
		"jq's array":        "[\n  " + jsonA + "," + jsonB + "]",
		"an empty list too": documents + "---\napiVersion: v1\nkind: List\nitems: []\n",
		"a kustomization":   "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n---\n" + documents,
	} {
		got, err := Parse("f", []byte(text))
		if err != nil || len(got) != 2 || got[0].GetAnnotations()["tidemark.dev/expires"] != "2026-12-31" || got[1].GetKind()+got[1].GetName() != "Podb" {
			t.Errorf("%s: %v, %v", form, got, err)
		}
	}
}

func TestScalarsMeanWhatTheyMeanToKubectl(t *testing.T) {
	got, err := Parse("f", []byte(yamlB+"spec: {a: yes, b: 'yes', c: Off, d: 9007199254740993, e: 2026-12-31}"))
	want := map[string]any{"a": true, "b": "yes", "c": false, "d": int64(9007199254740993), "e": "2026-12-31"}
	if err != nil || !reflect.DeepEqual(got[0].Object["spec"], want) {
		t.Errorf("%v, %v", got, err)
	}
}

func TestABrokenFileIsNamedWithItsLine(t *testing.T) {
	bomb := []byte("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := range 12 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for text, want := range map[string]string{
		yamlB + "---\nkind: Pod\n  name: x\n":                "f:6: not YAML",
		yamlB + "kind: Job\n":                                "f:4: not YAML: mapping key \"kind\" already defined",
		strings.Replace(yamlB, "Pod", "Pod.", 1):             `f:1: this has the kind "Pod."`,
		"```yaml\n" + yamlB + "```\n":                        "remove the lines with Markdown",
		yamlB + "---\nreplicas: 3\n":                         "f:5: this is not a Kubernetes object",
		yamlB + "---\njust words\n":                          "f:5: this is not a Kubernetes object",
		"apiVersion: v1\nkind: Pod\n":                        "f:1: this is a Pod without a name",
		"kind: List\nitems:\n" + item(yamlB) + "- {a: b}\n":  "f:6: item 2 is not a Kubernetes object",
		jsonA + "\n{\n\"kind\": Pod}":                        "f:3: not JSON",
		jsonA + "\n\n{\"kind\":":                             "f:3: not JSON",
		jsonA + "\n\n{\"kind\": \"Pod\"}":                    "f:3: this is not a Kubernetes object",
		yamlB + "---\n" + yamlB:                              "f:5: Pod default/b is also at f:1",
		strings.Replace(yamlB, "}", ", labels: {a: 1}}", 1):  "f:1: Pod b: reading an object's metadata",
		strings.Replace(yamlB, "b}", "{{ .Values.x }} }", 1): "f:3: not YAML",
		"apiVersion: v1\nkind: Pod\nmetadata:\n\tname: b\n":  "f:4: not YAML: found character that cannot start any token; indent with spaces",
		"apiVersion:\u00a0v1\nkind: Pod\n":                   "f:1: not YAML: mapping values are not allowed in this context; replace the no-break space",
		string(bomb):                                         "excessive aliasing",
	} {
		manifests, err := Parse("f", []byte(text))
		if err == nil {
			_, err = NewServer(manifests, "default", time.Now())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestAFolderIsReadWithoutItsHiddenAndOtherFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"a.yml": yamlA, "sub/b.JSON": jsonB, "README.md": "# Notes: a: b", ".github/ci.yaml": "on: push", ".lint.yaml": "a: b"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	got, err := Read([]string{dir, Stdin}, strings.NewReader(yamlB))
	if err != nil || len(got) != 3 || got[1].File != filepath.Join(dir, "sub/b.JSON") || got[2].File != "standard input" {
		t.Errorf("%v, %v", got, err)
	}
	if _, err := Read([]string{t.TempDir()}, nil); err == nil {
		t.Error("an empty folder was accepted")
	}
}
