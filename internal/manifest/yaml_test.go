package manifest

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestAFileCostsNoMoreThanItsSize(t *testing.T) {
	large := yamlB + "a: &a " + strings.Repeat("x", 1<<20) + "\n"
	for name, c := range map[string]struct{ text, want string }{
		"a large string, often aliased": {large + "b: [" + strings.Repeat("*a, ", 3000) + "]", "excessive aliasing"},
		"the same as a key":             {large + "b: [" + strings.Repeat("{*a : 1}, ", 3000) + "]", "excessive aliasing"},
		"the same in many documents":    {large + strings.Repeat("---\n"+yamlB+"b: *a\n", 3000), "excessive aliasing"},
		"an alias of itself":            {yamlB + "a: &a [*a]", "excessive aliasing"},
		"a repeated key":                {yamlB + strings.Repeat("key: 1\n", 2000), `f:5: not YAML: mapping key "key" already defined`},
		"many keys":                     {yamlB + numbered("k%d: a\n", 50_000), "<nil>"},
		"many kinds":                    {numbered("---\n{apiVersion: g%d/v1, kind: K, metadata: {name: a}}\n", maxKinds), "5000 kinds"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		manifests, err := Parse("f", []byte(c.text))
		if err == nil {
			_, err = NewServer(manifests, "default", time.Now())
		}
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; !strings.Contains(fmt.Sprint(err), c.want) || used > 200 {
			t.Errorf("%s: %d MiB, and %.200v", name, used, err)
		}
	}
}

func TestAliasesAndMergesAreExpanded(t *testing.T) {
	got, err := Parse("f", []byte(yamlB+"one: &one {a: 1, b: 1}\ntwo: &two {b: 2, c: 2}\nspec: {a: 0, <<: [*one, *two], d: *two, e: ~}"))
	if err != nil || fmt.Sprint(got[0].Object["spec"]) != "map[a:0 b:1 c:2 d:map[b:2 c:2] e:<nil>]" {
		t.Errorf("%v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		yamlA + "---\n" + yamlB, jsonA + jsonB, "kind: List\nitems:\n" + item(yamlB), yamlB + "a: &a {b: 1}\nc: {<<: *a}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		manifests, err := Parse("f", data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Errorf("an error names no file: %v", err)
			}
			return
		}
		for _, m := range manifests {
			if m.GetKind() == "" || m.GetName()+m.GetGenerateName() == "" || m.Line < 1 {
				t.Errorf("accepted %v", m)
			}
		}
		_, _ = NewServer(manifests, "default", time.Now())
	})
}
