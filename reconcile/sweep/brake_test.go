package sweep

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/kube/kubetest"
	"github.com/tidemark/tidemark/internal/state"
)

func TestAnEditHaltsASweepOnlyOnAClusterThatHadJoinedBeforeIt(t *testing.T) {
	parse := func(after string) *config.Config {
		c, err := config.Parse("test", []byte(`sweeps: [{name: s, apiVersion: v1, kind: Pod, since: {label: ended, layout: "2006-01-02.15"}, maxNewlyOverdue: 1, after: `+after+`}]`))
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	old, edited := parse("90d"), parse("1h")
	for joinedWith, halts := range map[*config.Config]bool{old: true, edited: false} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)))
			server := kubetest.New(t, kube.Pods)
			for _, name := range []string{"x", "y"} {
				server.Put(kube.Pods, "{metadata: {namespace: a, name: %q, labels: {ended: '2026-02-01.00'}}}", name)
			}
			home, _ := cluster.New(server.Config(), cluster.Options{})
			guard := Guard{Control: state.NewControl(state.Commands{}, home.Log), Baselines: &Baselines{}, Config: edited, Initial: joinedWith}
			s := New(home, &edited.Sweeps[0], nil).GuardBy(guard)
			err := s.Once(t.Context(), false)
			if status := s.Status(); status.Halted != halts || (len(server.Objects(kube.Pods)) == 2) != halts || (err != nil) != halts {
				t.Errorf("joined with after: %s, the sweep is %+v: %v", joinedWith.Sweeps[0].After, status, err)
			}
		})
	}
}
