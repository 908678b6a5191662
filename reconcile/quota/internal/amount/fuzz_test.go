package amount

import (
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"10Gi", "250m", "1e3", "1e-999999999", "9223372036854775807", "-1", "."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(Text(a)); err != nil || Compare(a, again) != 0 {
			t.Errorf("%q is written as %q, which reads as %q: %v", text, Text(a), Text(again), err)
		}
	})
}
