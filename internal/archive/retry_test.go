package archive

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestUnansweredAttemptsAreForgottenByAgeAndNotByNumber(t *testing.T) {
	var r retries
	for i := range 5000 {
		r.change(noon, func() { r.unanswered[types.UID(fmt.Sprint(i))] = &attempt{shared: Header{Time: noon}} })
	}
	if r.change(noon.Add(retryMemory), func() {}); r.take("0") == nil {
		t.Error("the next attempt would leave a second record")
	}
	if r.change(noon.Add(retryMemory+2*time.Minute), func() {}); len(r.unanswered) > 0 {
		t.Errorf("%d are remembered for good", len(r.unanswered))
	}
}
