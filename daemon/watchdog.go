package daemon

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"
)

// stuckAfter is far longer than anything that a watchdog times should take. None of it waits for a server.
const stuckAfter = 2 * time.Minute

// watchdog times a task that must end.
type watchdog struct{ since atomic.Pointer[time.Time] }

// begin reports false if the task is already being timed.
func (w *watchdog) begin() bool { return w.since.CompareAndSwap(nil, new(time.Now())) }

func (w *watchdog) end() { w.since.Store(nil) }

func (w *watchdog) stuck(awaited string) error {
	if since := w.since.Load(); since != nil && time.Since(*since) > stuckAfter {
		return fmt.Errorf("it has been waiting for %s for %v; restart it", awaited, time.Since(*since).Round(time.Second))
	}
	return nil
}

// healthy is the liveness probe. Reading the state takes the lock of every work loop.
func (d *Daemon) healthy() error {
	if d.reading.begin() {
		go func() {
			defer d.reading.end()
			d.state()
		}()
	}
	err := cmp.Or(d.reading.stuck("the locks of the work loops"), d.election.stopping.stuck("the leader's work to stop"))
	if d.logged.Began("stuck", err != nil) {
		d.log.Error("This replica is stuck, and fails its liveness probe", "err", err)
	}
	return err
}
