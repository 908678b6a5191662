package histogram

import (
	"testing"
	"time"
)

func TestADurationCountsWithinEachBoundThatItDoesNotPass(t *testing.T) {
	var first, second Counts
	first.Observe(Review, time.Millisecond)
	second.Observe(Review, 6*time.Second)
	second.Observe(Review, time.Minute)
	first.Add(second)
	if want := (Counts{3, 66.001, [14]uint64{0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2}}); first != want {
		t.Errorf("got %v, want %v", first, want)
	}
}
