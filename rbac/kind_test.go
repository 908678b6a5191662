package rbac

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const quotaText = `apiVersion: tidemark.dev/v1alpha1
kind: CustomQuota
metadata: {name: q}
spec:
  sources: [{kind: Pod}, {apiVersion: apps/v1, kind: Deployment}]
`

func readText(t *testing.T, text string) ([]Kind, error) {
	path := filepath.Join(t.TempDir(), "quotas.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadQuotaKinds(path)
}

func TestQuotaKindsAreReadHoweverTheFileWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"plain":             quotaText,
		"CRLF":              strings.ReplaceAll(quotaText, "\n", "\r\n"),
		"a byte order mark": "\ufeff" + quotaText,
		"UTF-16":            "\xff\xfe" + strings.Join(strings.Split("{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n---\n"+quotaText, ""), "\x00") + "\x00",
		"among others":      "---\n# none\n---\n{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {sources: [{kind: Other}]}}\n---\n" + quotaText,
		"beside odd shapes": "{apiVersion: example.org/v1, kind: Feed, metadata: {name: a}, items: 3, spec: {sources: [rss]}}\n---\n" + quotaText,
		"a list":            "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(quotaText, "\n", "\n  "),
	} {
		if kinds, err := readText(t, text); err != nil || !slices.Equal(kinds, []Kind{{"v1", "Pod"}, {"apps/v1", "Deployment"}}) {
			t.Errorf("%s: have %v, %v", name, kinds, err)
		}
	}
}

func TestABadQuotaFileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "has no quota",
		strings.Replace(quotaText, "tidemark.dev", "capsule.clastix.io", 1): "has no quota",
		"a: [": "not YAML",
		strings.Replace(quotaText, "{kind: Pod}", "Pod", 1): "cannot be read",
		strings.Replace(quotaText, "Pod", `"*"`, 1):         "name one kind",
		strings.Replace(quotaText, "apps/v1", `"*/v1"`, 1):  "name one kind",
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: have %v, want %q", text, err, want)
		}
	}
}

func TestAQuotaFileWhoseAliasesMultiplyIsRefused(t *testing.T) {
	var text strings.Builder
	text.WriteString("l0: &l0 {apiVersion: v1, kind: List, items: []}\n")
	for i := range 7 {
		fmt.Fprintf(&text, "l%d: &l%[1]d {apiVersion: v1, kind: List, items: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*l%d, ", i), 9))
	}
	if _, err := readText(t, text.String()+"apiVersion: v1\nkind: List\nitems: [*l7]\n"); err == nil || !strings.Contains(err.Error(), "aliases") {
		t.Errorf("have %v", err)
	}
}
