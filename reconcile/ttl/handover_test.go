package ttl

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

func TestTheNextLeaderRemembersWhatItWasLeftAndSinceWhen(t *testing.T) {
	t.Parallel()
	for _, deletions := range []int{0, 11, 3000} {
		old, next, elected := NewHistory(midnight), NewHistory(midnight), midnight.Add(time.Hour)
		for i := range deletions {
			old.add(Deleted{Kind: "Job", Key: kube.Key{Namespace: "etl", Name: fmt.Sprint("job-", i)}, At: midnight.Add(time.Duration(i) * time.Second)})
		}
		next.Inherit(old.Leave(), elected)
		got, since := next.Recent(), next.Report(Snapshot{}).Since
		want := slices.DeleteFunc(old.Recent(), func(d Deleted) bool { return d.At.Before(since) })
		if !slices.Equal(got, want) || len(got) < min(deletions, 400) || len(old.Leave()) > maxHandover {
			t.Errorf("of %d deletions it has %d since %v, and there were %d", deletions, len(got), since, len(want))
		}
		if next.Inherit("", elected); !next.Report(Snapshot{}).Since.Equal(elected) {
			t.Errorf("after a crash it claims to remember since %v", next.Report(Snapshot{}).Since)
		}
	}
}
