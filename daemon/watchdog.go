package daemon

import (
	"fmt"
	"sync"
	"time"
)

// stuckAfter is far longer than anything that the watchdog times should take. None of it waits for a server.
const stuckAfter = 2 * time.Minute

// watchdog fails the liveness probe when something that must end does not. The zero value is ready for use.
type watchdog struct {
	mu    sync.Mutex
	since map[string]time.Time
}

// begin starts to time a task, and reports false if that is already being timed.
func (w *watchdog) begin(task string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, open := w.since[task]; open {
		return false
	}
	if w.since == nil {
		w.since = map[string]time.Time{}
	}
	w.since[task] = time.Now()
	return true
}

func (w *watchdog) end(task string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.since, task)
}

// check starts probe in the background, unless the last one is still running, and says what is stuck.
func (w *watchdog) check(probe func()) error {
	const task = "waiting for the locks of the work loops"
	if w.begin(task) {
		go func() {
			defer w.end(task)
			probe()
		}()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for task, since := range w.since {
		if time.Since(since) > stuckAfter {
			return fmt.Errorf("it has been %s for %v; restart it", task, time.Since(since).Round(time.Second))
		}
	}
	return nil
}

// healthy is the liveness probe. Reading the state takes the lock of every work loop.
func (d *Daemon) healthy() error {
	err := d.election.watchdog.check(func() { d.state() })
	if d.logged.Began("stuck", err != nil) {
		d.log.Error("This replica is stuck, and fails its liveness probe", "err", err)
	}
	return err
}
