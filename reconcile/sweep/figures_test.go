package sweep

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestTheFiguresOfARoundAgreeWithThePlansBeforeAndAfterIt(t *testing.T) {
	for _, c := range []struct{ keys, failing string }{{}, {keys: "dryRun: true"}, {failing: "b"}} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)))
			server := kubetest.New(t, kube.Pods)
			for _, namespace := range []string{"a", "b"} {
				for i, labels := range []string{"2026-02-01.00", "2026-02-02.00", "2026-02-28.23", "2026-02-01.00, tidemark.dev/keep: 'true'", "garbled"} {
					server.Put(kube.Pods, "{metadata: {namespace: %s, name: p%d, labels: {ended: %s}}}", namespace, i, labels)
				}
			}
			server.Hook(func(_ context.Context, r kubetest.Request) int {
				if r.Verb == "deletecollection" && r.Namespace == c.failing {
					return http.StatusInternalServerError
				}
				return 0
			})
			home, _ := cluster.New(server.Config(), cluster.Options{})
			const sweep = "sweeps: [{name: s, apiVersion: v1, kind: Pod, since: {label: ended, layout: 2006-01-02.15}, after: 5h, "
			parsed, err := config.Parse("test", []byte(sweep+c.keys+"}]"))
			if err != nil {
				t.Fatal(err)
			}
			s := New(home, &parsed.Sweeps[0], parsed, parsed.Brakes()["s"], state.NewControl(state.Commands{}, home.Log))
			planned := func() map[plan.State]int {
				items, err := s.Plan(t.Context(), &plan.Statistics{Seen: func() {}})
				if err != nil {
					t.Fatal(err)
				}
				states := map[plan.State]int{}
				for _, item := range items {
					states[item.State]++
				}
				return states
			}

			before := planned()
			if err := s.Once(t.Context(), false); (err != nil) != (c.failing != "") {
				t.Fatalf("%+v: %v", c, err)
			}
			after, status, upcoming := planned(), s.Status(), 0
			for _, count := range status.Upcoming {
				upcoming += count
			}
			if before[plan.Due] != 4 || status.Due != 4 || status.Kept != before[plan.Held] || status.Invalid != before[plan.Invalid] ||
				int(status.Deleted) != before[plan.Due]-after[plan.Due] || upcoming != after[plan.Due]+after[plan.Scheduled] {
				t.Errorf("%+v: the round has %+v, between the plans %v and %v", c, status, before, after)
			}
		})
	}
}
