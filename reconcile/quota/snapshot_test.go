package quota

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const expirePods = "apiVersion: v1, kind: Pod, since: creation, after: 1h"

// state returns what a snapshot has of a quota, a few seconds on.
func (l *leading) state(name string) Status {
	pass(3 * time.Second)
	all := l.Snapshot().Quotas
	return all[slices.IndexFunc(all, func(s Status) bool { return s.Name == name })]
}

func TestASnapshotSharesNoFigureWithTheLeader(t *testing.T) {
	withRule(t, expirePods, func(l *leading, _ *ttl.Engine) {
		l.store(kube.Pods, 2, "p1")
		l.quota("size", "limit: 9, options: {emitMetricPerClaimUsage: true}, "+sizeOfPods)
		for range 2 {
			s := l.state("size")
			for _, figure := range []*amount.Amount{&s.Used, &s.Forecast.Total, &s.Forecast.Steps[0].Freed, &s.Claims[0].Usage, &s.Namespaces[0].Used} {
				if figure.String() != "2" {
					t.Errorf("a figure reads %s in %+v", figure, s)
				}
				figure.Set(7)
			}
		}
	})
}

// The bubble's clock starts at midnight, UTC.
func TestARejectionSaysWhatWasAskedAndWhenItWillFit(t *testing.T) {
	for _, test := range []struct {
		overrides string
		requested int
		want      string
		denial    string
	}{
		{"", 4, "1 short, fits at 01:00", "3 will be freed by expiry at 01:00"},
		{"", 8, "5 short, fits at 01:20", "7 will be freed by expiry at 01:21"},
		{"", 11, "8 short, fits at 00:00", "8 short"},
		{"{limit: 7, until: '2000-01-01T00:40:00Z'}", 2, "2 short, fits at 00:40", "it will fit when an override ends at 00:40"},
		{"{limit: 7, until: '2000-01-01T00:40:00Z'}", 4, "4 short, fits at 01:00", "3 will be freed by expiry at 01:00"},
		{"{limit: 12, until: '2000-01-01T00:40:00Z'}", 7, "2 short, fits at 01:20", "7 will be freed by expiry at 01:21"},
	} {
		withRule(t, expirePods, func(l *leading, _ *ttl.Engine) {
			l.store(kube.Pods, 3, "p1")
			pass(20 * time.Minute)
			l.store(kube.Pods, 4, "p2")
			l.quota("size", "limit: 10, overrides: ["+test.overrides+"], "+sizeOfPods)
			asked := time.Now()
			if denial := l.review(sized("a", "big", test.requested)).Result.Message; !strings.Contains(denial, test.denial) {
				t.Errorf("%v: the denial is %s", test, denial)
			}
			s := l.state("size")
			r := s.Rejection
			if got := fmt.Sprintf("%s short, fits at %s", &r.Short, r.FitsAt.UTC().Format("15:04")); got != test.want ||
				!r.At.Equal(asked) || r.Namespace != "a" || r.Requested.Value() != int64(test.requested) {
				t.Errorf("%v: %s in %+v", test, got, r)
			}
			if overridden := test.overrides != ""; overridden != (s.UsualLimit != nil) || overridden && (s.UsualLimit.Value() != 10 || s.LimitUntil.IsZero()) {
				t.Errorf("%v: the limit is %s until %s, and then %s", test, &s.Limit, s.LimitUntil, s.UsualLimit)
			}
		})
	}
}

func TestARejectionCostsFewWritesAndEndsWhenTheRequestIsStored(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		l.create("p1")
		l.create("p2")
		l.expect("pods", "2+0")
		if l.admits("p1") || l.state("pods").Rejection != nil {
			t.Error("a name that is taken counts as a rejection by the quota")
		}
		writes := l.Count("update", spec.Ledgers.Name)
		for range 120 {
			l.admits("p3")
			pass(250 * time.Millisecond)
		}
		if writes = l.Count("update", spec.Ledgers.Name) - writes; writes > 4 || l.state("pods").Rejection.Short.Value() != 1 {
			t.Errorf("retries for 30 s cost %d writes, and show as %+v", writes, l.state("pods").Rejection)
		}
		l.Delete(kube.Pods, "a", "p1")
		if l.expect("pods", "1+0"); !l.state("pods").Rejection.Short.IsZero() {
			t.Error("it is still short although there is room")
		}
		l.create("p3")
		if l.expect("pods", "2+0"); l.state("pods").Rejection != nil {
			t.Error("the rejection outlasts its request")
		}
	})
}
