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
func age(t *testing.T, w *watchdog, task string) {
	rig.Eventually(t, "the watchdog to time "+task, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		for name, since := range w.since {
			if strings.Contains(name, task) {
				w.since[name] = since.Add(-stuckAfter - time.Second)
				return true
			}
		}
		return false
	})
}

func TestLivenessFailsWhileWorkIsStuck(t *testing.T) {
	for task, hang := range map[string]func(d *Daemon, mended chan struct{}){
		"locks of the work loops": func(d *Daemon, mended chan struct{}) {
			d.options.DroppedLogLines = func() uint64 { <-mended; return 0 }
		},
		"work to stop": func(d *Daemon, mended chan struct{}) {
			term, lose := context.WithCancel(t.Context())
			go d.election.run(term)
			go d.election.whileLeading(t.Context(), func(context.Context) { lose(); <-mended })
		},
	} {
		// Its kubeconfig names a server that is never contacted.
		options := Options{Options: setup.Options{Kubeconfig: "testdata/kubeconfig", Namespace: "tidemark-system", Shard: fleet.Shard{Total: 1}}}
		d, err := New(options, slog.New(slog.DiscardHandler))
		rig.Must(t, err)
		mended := make(chan struct{})
		hang(d, mended)
		rig.Must(t, d.healthy())
		age(t, &d.election.watchdog, task)
		if err := d.healthy(); err == nil || !strings.Contains(err.Error(), task) {
			t.Errorf("got %v, want %q", err, task)
		}
		close(mended)
		rig.Until(t, d.healthy)
	}
}
