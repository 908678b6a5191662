package state

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Stops is all that keeps a process from deleting, at one moment.
type Stops struct {
	// Available is false if the state cannot be used, and Problem then says why.
	Available bool          `json:"available"`
	Problem   string        `json:"problem,omitempty"`
	Pauses    []PauseStatus `json:"pauses"`
	Halts     []HaltStatus  `json:"halts"`
}

// PauseStatus is a pause that holds, with the command that ends it.
type PauseStatus struct {
	Pause
	Cure string `json:"cure"`
}

// HaltStatus is a standing halt, with the command that gets past it.
type HaltStatus struct {
	Halt
	Cure string `json:"cure"`
}

// Paused reports whether a pause covers the rule.
func (s Stops) Paused(rule string) bool {
	return slices.ContainsFunc(s.Pauses, func(p PauseStatus) bool { return p.Rule == "" || p.Rule == rule })
}

// Snapshot makes no request. Its halts are those of the rules that this process runs.
func (c *Control) Snapshot() Stops {
	v := c.view.Load()
	c.mu.Lock()
	problem := cmp.Or(v.unknown, v.withheld, c.unwritten)
	c.mu.Unlock()
	s := Stops{Available: problem == nil, Pauses: []PauseStatus{}, Halts: []HaltStatus{}}
	if problem != nil {
		s.Problem = problem.Error()
	}
	for _, p := range v.PausesAt(time.Now()) {
		s.Pauses = append(s.Pauses, PauseStatus{p, c.Resume(p)})
	}
	halts := c.gather().halts
	for _, id := range slices.SortedFunc(maps.Keys(halts), ID.Compare) {
		s.Halts = append(s.Halts, HaltStatus{halts[id], c.pass(id)})
	}
	return s
}
