package page

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

func TestADeadlineFallsInOneColumn(t *testing.T) {
	for deadline, want := range map[time.Time]string{
		{}: "Due", now: "Due", now.Add(1): "0–15m", now.Add(day): "6–24h", now.Add(day + 1): "1–3d", now.AddDate(7000, 0, 0): "Later",
	} {
		for _, c := range leader(ttl.Expiry{Deadline: deadline}).view().Timeline.Columns {
			if (c.Going == 1) != (c.Label == want) {
				t.Errorf("%v belongs under %s, and %s has %d", deadline, want, c.Label, c.Going)
			}
		}
	}
}

func TestOneObjectIsVisibleBesideThousands(t *testing.T) {
	rehearsed := expiry("trial", "a", -day)
	rehearsed.DryRun = true
	all := slices.Concat(slices.Repeat([]ttl.Expiry{rehearsed}, 3000), slices.Repeat([]ttl.Expiry{expiry("jobs", "b", 0)}, 1000))
	got := leader(append(all, expiry("jobs", "c", time.Minute))...).view().Timeline
	want := []column{{"Due", 0, 1000, 3000, 0, 75}, {"0–15m", 15 * time.Minute, 1, 0, 98, 98}, {"15–60m", time.Hour, 0, 0, 100, 100}}
	if !slices.Equal(got.Columns[:3], want) || got.WithinDay != 1001 || got.rules[rehearsed.ID].lag > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestNextIsTheHeadOfTheSortedWhole(t *testing.T) {
	for seed := range uint64(200) {
		random, named := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		all := make([]ttl.Expiry, random.IntN(60))
		for i := range all {
			rule := random.IntN(12)
			all[i] = expiry(fmt.Sprint("rule-", rule), fmt.Sprint("job-", i), time.Duration(random.IntN(20)-5)*time.Hour)
			all[i].DryRun = rule < 3
		}
		s := leader(all...)
		s.ShowNames = named
		got := s.view().Timeline.Next

		var lines, want []next
		for _, e := range all {
			lines = append(lines, next{line{e.ID, e.Kind, map[bool]string{true: "dry run"}[e.DryRun]}, e.Key, e.Deadline, 1})
		}
		for _, n := range slices.SortedFunc(slices.Values(lines), next.compare) {
			if !named {
				n.Key = kube.Key{}
			}
			if i := slices.IndexFunc(want, func(w next) bool { return !named && w.Rule == n.Rule }); i >= 0 {
				want[i].Count++
			} else if len(want) < maxNext {
				want = append(want, n)
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("seed %d:\ngot  %v\nwant %v", seed, got, want)
		}
	}
}

func TestNothingGoesSoonerThanThePageSays(t *testing.T) {
	for left, want := range map[time.Duration]string{
		-time.Hour: "now", 2*time.Minute - 1: "in 119 s", 2*time.Hour - 1: "in 119 min", 2*day - 1: "in 47 h", 3*day - 1: "in 2 days",
	} {
		if got := until(now, now.Add(left)); got != want {
			t.Errorf("%v is %q, want %q", left, got, want)
		}
	}
}
