package external

import (
	"bytes"
	"testing"
)

func FuzzAMarkerThatOpensCanBeWrittenAndOpenedAgain(f *testing.F) {
	f.Add([]byte(`{"version":1,"cluster":"a","halted":{"at":"2026-03-01T00:00:00Z","ownerless":3,"items":4}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decodeMarker(data)
		if err != nil {
			return
		}
		if again, err := decodeMarker(m.encode()); err != nil || !bytes.Equal(again.encode(), m.encode()) {
			t.Errorf("%q is written as %q: %v", data, m.encode(), err)
		}
	})
}
