package daemon

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/setup"
	"github.com/tidemark/tidemark/test/rig"
)

// age waits for a task to be timed, and makes it older. A wait for a lock would stop the clock of synctest.
func age(t *testing.T, w *watchdog) {
	rig.Eventually(t, "the watchdog to time its task", func() bool { return w.since.Load() != nil })
	w.since.Store(new(time.Now().Add(-stuckAfter - time.Second)))
}

func TestLivenessFailsWhileWorkIsStuck(t *testing.T) {
	for task, hang := range map[string]func(d *Daemon, mended chan struct{}) *watchdog{
		"locks of the work loops": func(d *Daemon, mended chan struct{}) *watchdog {
			d.options.DroppedLogLines = func() uint64 { <-mended; return 0 }
			return &d.reading
		},
		"work to stop": func(d *Daemon, mended chan struct{}) *watchdog {
			term, lose := context.WithCancel(t.Context())
			go d.election.run(term)
			go d.election.during(t.Context(), leading, func(context.Context) { lose(); <-mended })
			return &d.election.stopping
		},
	} {
		// Its kubeconfig names a server that is never contacted.
		options := Options{Options: setup.Options{Kubeconfig: "testdata/kubeconfig", Namespace: "tidemark-system", Shard: fleet.Shard{Total: 1}}}
		d, err := New(options, slog.New(slog.DiscardHandler))
		rig.Must(t, err)
		mended := make(chan struct{})
		timed := hang(d, mended)
		rig.Must(t, d.healthy())
		age(t, timed)
		if err := d.healthy(); err == nil || !strings.Contains(err.Error(), task) {
			t.Errorf("got %v, want %q", err, task)
		}
		close(mended)
		rig.Until(t, d.healthy)
	}
}
