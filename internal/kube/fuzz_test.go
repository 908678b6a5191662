package kube

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzAListThatIsCutShortIsRefused(f *testing.F) {
	f.Add([]byte(`{"kind":"List","metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"a"}},{"spec":[1,"]}"]}]}`), uint8(1))
	f.Add([]byte(`{"items":null}`), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, missing uint8) {
		read := func(data []byte) error {
			_, err := decodeList(bytes.NewReader(data), func(item members) error {
				_, _ = newObject(item)
				if raw := (&Object{members: item}).JSON(); !json.Valid(raw) {
					t.Errorf("an item is %q", raw)
				}
				return nil
			})
			return err
		}
		cut := data[:max(0, len(bytes.TrimSpace(data))-1-int(missing))]
		if read(data) == nil && json.Valid(data) && read(cut) == nil {
			t.Errorf("%q passes for a whole list", cut)
		}
	})
}
