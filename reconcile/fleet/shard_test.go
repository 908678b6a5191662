package fleet

import (
	"fmt"
	"slices"
	"testing"
)

func owner(t *testing.T, cluster string, total int) int {
	t.Helper()
	var owners []int
	for index := range total {
		if (Shard{index, total}).Owns(cluster) {
			owners = append(owners, index)
		}
	}
	if len(owners) != 1 {
		t.Fatalf("%s belongs to the shards %v of %d", cluster, owners, total)
	}
	return owners[0]
}

func TestShardsAreEvenAndANewOneMovesNothingElse(t *testing.T) {
	sizes := make([]int, 5)
	for i := range 2000 {
		name := fmt.Sprintf("cluster-%d", i)
		before, after := owner(t, name, 4), owner(t, name, 5)
		if after != before && after != 4 {
			t.Fatalf("%s moved from shard %d to %d", name, before, after)
		}
		sizes[after]++
	}
	if slices.Min(sizes) < 340 || slices.Max(sizes) > 460 {
		t.Errorf("uneven shards: %v", sizes)
	}
}

func TestTheHashNeverChanges(t *testing.T) {
	var got []int
	for _, name := range []string{"eu", "us", "prod", "staging", "root:tenants:a", "root:tenants:b"} {
		got = append(got, owner(t, name, 7))
	}
	if want := []int{1, 2, 5, 1, 2, 2}; !slices.Equal(got, want) {
		t.Errorf("got the shards %v, want %v", got, want)
	}
}
