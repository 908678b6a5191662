package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/kube"
)

func TestASizeFollowsWhatTheWriterChose(t *testing.T) {
	size := func(metadata, rest string) int64 {
		object, err := kube.ParseObject(fmt.Appendf(nil, `{"metadata":{"name":"a"%s},"results":[1,2]%s}`, metadata, rest))
		if err != nil {
			t.Fatal(err)
		}
		read := Read(object).size()
		if len(read.Faults) > 0 {
			t.Errorf("%s: %+v", metadata+rest, read)
		}
		return read.Amount.Value()
	}
	plain, text := size("", ""), strings.Repeat("x", 5000)
	if want := envelopeBytes + len(`a"results":[1,2],`); plain != int64(want) {
		t.Errorf("got %d, want %d", plain, want)
	}
	for _, c := range []struct {
		metadata, rest string
		more           int
	}{
		{`,"resourceVersion":"12","generation":3,"managedFields":[{"manager":"a"}]`, `,"kind":"Report","apiVersion":"v1"`, 0},
		{`,"labels":{"tidemark.dev/keep":"true"},"finalizers":["example.org/hold"]`, "", 0},
		{"", `,"status":"` + text + `"`, 5000 + len(`,"status":""`)},
		{`,"annotations":{"a":"` + text + `"}`, "", 5000 + len(`,"a":""`)},
		{`,"annotations":{"tidemark.dev/a":"` + text + `"}`, "", 5000 + len(`,"tidemark.dev/a":""`) - freeBytes},
	} {
		if got := size(c.metadata, c.rest) - plain; got != int64(c.more) {
			t.Errorf("%.60s adds %d, want %d", c.metadata+c.rest, got, c.more)
		}
	}
}
