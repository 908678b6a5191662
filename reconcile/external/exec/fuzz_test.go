package exec

import (
	"encoding/json"
	"testing"
)

func FuzzOnlyAWholeAnswerIsAccepted(f *testing.F) {
	for _, seed := range []string{`{"items": []}`, `{"items": [{"id": "a"}]}`, `{"items": null}`, `{"items": []} {}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, out []byte) {
		if items, err := decodeItems(out); err == nil && (items == nil || !json.Valid(out)) {
			t.Errorf("accepted %q", out)
		}
	})
}
