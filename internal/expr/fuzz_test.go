package expr

import (
	"testing"
)

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{
		".spec.items[*].name", `{.metadata.labels.a\.b/c}`, `.spec.items[?(@.name=="a")].size`, "..name", ".spec.items[0,1:]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParsePath(text)
		if err != nil {
			return
		}
		items := []any{map[string]any{"name": "a", "size": int64(1)}, nil, "text", []any{true}}
		if values, err := path.Values(map[string]any{"spec": map[string]any{"items": items}}); err != nil && len(values) > 0 {
			t.Errorf("%q gives both %v and %v", text, values, err)
		}
	})
}
