package daemon

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/test/rig"
)

// stuckArea hangs in describe until it is mended.
type stuckArea struct{ mended chan struct{} }

func (stuckArea) lead(context.Context, *member) {}

func (a stuckArea) describe(*collector.State) { <-a.mended }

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
		"locks of the work loops": func(d *Daemon, mended chan struct{}) { d.areas = []area{stuckArea{mended}} },
		"work to stop": func(d *Daemon, mended chan struct{}) {
			term, lose := context.WithCancel(t.Context())
			go d.election.run(term)
			go d.election.whileLeading(t.Context(), func(context.Context) { lose(); <-mended })
		},
	} {
		// Its kubeconfig names a server that is never contacted.
		options := Options{Kubeconfig: "testdata/kubeconfig", Namespace: "tidemark-system", Fleet: FleetOptions{TotalShards: 1}}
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
