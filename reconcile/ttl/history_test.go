package ttl

import (
	"fmt"
	"testing"
	"time"
)

func TestTheReportListsFortyKindsAndCountsAll(t *testing.T) {
	t.Parallel()
	h := NewHistory(midnight)
	for i := range 50 {
		h.add(Deleted{Kind: fmt.Sprintf("Kind%02d", 49-i), At: midnight.Add(time.Duration(i) * time.Second)})
	}
	r := h.Report(Snapshot{Counts: []Count{{Tracked: 2}, {Tracked: 3}}})
	last := midnight.Add(49 * time.Second)
	if len(r.Deleted) != 40 || r.Deleted[0] != (DeletedKind{"Kind00", 1, last}) || r.DeletedTotal != 50 || r.Tracked != 5 || !r.SampledAt.Equal(last) {
		t.Errorf("got %+v", r)
	}
}
