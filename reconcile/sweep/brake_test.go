package sweep

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestASweepIsHaltedByWhatWasNotDueBefore(t *testing.T) {
	for _, c := range []struct {
		what, top, before, keys string
		dry, halts              bool
	}{
		{what: "a first start", halts: true},
		{what: "an edit", before: "90d", halts: true},
		{what: "an edit that finds a backlog", before: "2h"},
		{what: "the end of a dry run", before: "2h", dry: true, halts: true},
		{what: "a limit of its own", keys: "maxNewlyOverdue: 12"},
		{what: "no brake", top: "brake: none"},
		{what: "no brake but its own", top: "brake: none", keys: "maxNewlyOverdue: 11", halts: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)))
			server := kubetest.New(t, kube.Pods)
			home, _ := cluster.New(server.Config(), cluster.Options{})
			control := state.NewControl(state.Commands{}, home.Log)
			sweeper := func(after string) *Sweeper {
				const text = "%s\nsweeps: [{name: s, apiVersion: v1, kind: Pod, since: {label: ended, layout: 2006-01-02.15}, after: %s, %s}]"
				parsed, err := config.Parse("test", fmt.Appendf(nil, text, c.top, after, c.keys))
				if err != nil {
					t.Fatal(err)
				}
				control.Install(parsed.Installed())
				return New(home, &parsed.Sweeps[0], parsed, parsed.Brakes()["s"], control)
			}
			var old *Sweeper
			if c.before != "" {
				if old = sweeper(c.before); old.Once(t.Context(), false) != nil {
					t.Fatal("an empty cluster halts")
				}
			}
			for i := range 12 {
				server.Put(kube.Pods, "{metadata: {namespace: a, name: p%d, labels: {ended: '2026-02-01.00'}}}", i)
			}
			if c.dry {
				rehearsal := sweeper("2h, dryRun: true")
				rehearsal.Succeed(old)
				old = rehearsal
			}
			s := sweeper("1h")
			if old != nil {
				s.Succeed(old)
			}
			err := s.Once(t.Context(), false)
			if status := s.Status(); status.Halted != c.halts || (len(server.Objects(kube.Pods)) == 12) != c.halts || (err != nil) != c.halts {
				t.Errorf("%s: the sweep is %+v: %v", c.what, status, err)
			}
		})
	}
}
