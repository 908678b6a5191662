package sweep

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestAFreezeThatBeginsDuringARoundStopsItUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		midnight := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
		from, until := midnight.Add(time.Second), midnight.Add(70*time.Minute)
		time.Sleep(time.Until(midnight))
		c, err := config.Parse("test", []byte(`
freezes: [{from: "2026-03-01 00:00:01", until: "2026-03-01 01:10"}]
sweeps: [{name: s, apiVersion: v1, kind: Pod, since: {label: ended, layout: "2006-01-02.15"}, after: 1h, every: 30m}]`))
		if err != nil {
			t.Fatal(err)
		}
		server := kubetest.New(t, kube.Pods)
		server.Put(kube.Pods, "{metadata: {namespace: a, name: x, labels: {ended: '2026-02-01.00'}}}")
		server.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "list" && r.Namespace == "a" { // The last before the deletion.
				time.Sleep(time.Until(from))
			}
			return 0
		})
		home, _ := cluster.New(server.Config(), cluster.Options{})
		s := New(home, &c.Sweeps[0], c, c.Brakes()["s"], state.NewControl(state.Commands{}, home.Log))
		ctx, cancel := context.WithCancel(t.Context())
		var work sync.WaitGroup
		defer work.Wait()
		defer cancel()
		work.Go(func() { s.Run(ctx, health.NewBoard(home.Log)) })

		time.Sleep(time.Until(until) - time.Second)
		if status := s.Status(); server.Count("deletecollection", "pods") > 0 || status.Due > 0 || status.FailedRounds > 0 {
			t.Errorf("in the freeze the sweep is %+v", status)
		}
		if items, err := s.Plan(ctx, &plan.Statistics{Seen: func() {}}); len(items) != 1 || items[0].State != plan.Scheduled || !items[0].Deadline.Equal(until) {
			t.Errorf("the plan is %+v, %v", items, err)
		}
		time.Sleep(time.Second)
		if synctest.Wait(); s.Status().Deleted != 1 {
			t.Error("no round came at the end of the freeze")
		}
	})
}
