package state

import (
	"cmp"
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
	Fix string `json:"cure"`
}

// HaltStatus is a standing halt, with the command that gets past it.
type HaltStatus struct {
	Halt
	Fix string `json:"cure"`
}

// Paused reports whether a pause covers the rule.
func (s Stops) Paused(rule string) bool {
	return slices.ContainsFunc(s.Pauses, func(p PauseStatus) bool { return p.Rule == "" || p.Rule == rule })
}

// Snapshot makes no request. Its halts are those of the rules that this process runs.
func (c *Control) Snapshot() Stops {
	halts := c.gather().halts
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Stops{Available: c.cache != nil, Pauses: []PauseStatus{}, Halts: []HaltStatus{}}
	if problem := cmp.Or(c.unknown, c.unwritten); problem != nil {
		s.Available, s.Problem = false, problem.Error()
	} else if !s.Available {
		s.Problem = "there is no cluster to hold the state; give --kubeconfig"
	}
	for _, p := range c.view.PausesAt(time.Now()) {
		s.Pauses = append(s.Pauses, PauseStatus{p, c.Resume(p)})
	}
	for g := range c.guards {
		if halt, stands := halts[g.id]; stands && g.reported != nil {
			s.Halts = append(s.Halts, HaltStatus{halt, g.fix()})
			delete(halts, g.id)
		}
	}
	slices.SortFunc(s.Halts, func(a, b HaltStatus) int { return a.Compare(b.ID) })
	return s
}
