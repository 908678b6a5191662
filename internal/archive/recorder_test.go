package archive

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestUnansweredAttemptsAreForgottenByAgeAndNotByNumber(t *testing.T) {
	r := NewRecorder(nil)
	for i := range 5000 {
		r.remember(types.UID(fmt.Sprint(i)), failure{at: noon, unanswered: &attempt{}})
	}
	if r.remember("other", failure{at: noon.Add(failureMemory)}); r.failureOf("0").unanswered == nil {
		t.Error("the next attempt would leave a second record")
	}
	if r.remember("other", failure{at: noon.Add(failureMemory + 2*time.Minute)}); len(r.failures) > 0 {
		t.Errorf("%d are remembered for good", len(r.failures))
	}
}
