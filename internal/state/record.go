package state

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

// recordPause is the least time between two writes, and maxRecordPause the most between two attempts.
const recordPause, maxRecordPause = 100 * time.Millisecond, 10 * time.Second

// Record writes the installed rules and how the brakes stand to the store, until ctx ends. It is the leader's work.
func (c *Control) Record(ctx context.Context) {
	if c.cache == nil {
		return
	}
	c.setRecording(true, nil)
	defer c.setRecording(false, nil)
	changed := shared.NewSignal()
	defer c.Notify(changed)()
	var written map[string]string
	for failures := 0; ctx.Err() == nil; {
		r := c.gather()
		// Two processes that both lead, with different configs, must not answer each other's writes for good.
		own := r.applyTo((&State{}).clone()).over(nil)
		if !r.known || maps.Equal(own, written) && !r.contradicted() {
			changed.Wait(ctx, nil)
			continue
		}
		err := c.store.update(ctx, r.read, func(s *State) error {
			if c.logged.Began("overflow", r.applyTo(s).LeftOut > 0) {
				c.log.Warn("The state is full", "err", s.Overflow())
			}
			return nil
		})
		if ctx.Err() != nil {
			return
		}
		c.setRecording(true, err)
		if failures++; err == nil {
			written, failures = own, 0
			kube.Sleep(ctx, recordPause)
		} else {
			kube.Sleep(ctx, kube.Backoff(failures, maxRecordPause, err))
		}
	}
}

// RecordPass stores how the brakes stood when a single pass closed their guards. Beside a daemon it adds only
// which rules have passed, and leaves the daemon's own to it.
func (c *Control) RecordPass(ctx context.Context) error {
	if c.cache == nil {
		return nil
	}
	return c.store.Update(ctx, func(s *State) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		r := c.closed
		maps.DeleteFunc(r.rules, func(name string, _ progress) bool { return slices.Contains(s.Names, name) })
		if r.tenants = c.tenants; len(s.Names) == 0 {
			r.store(s)
		} else if len(r.rules) > 0 {
			r.accept(s)
		}
		return nil
	})
}

func (c *Control) setRecording(recording bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.recording != recording || (c.unwritten == nil) != (err == nil)
	if c.recording, c.unwritten = recording, kube.WithHint(err); changed {
		c.refresh() // The commands that end a halt are now others.
	}
	if !kube.IsUnreachable(err) && c.logged.Began("unwritten", err != nil) {
		c.log.Warn("Cannot keep the state, so no halt can be approved, and a restart counts anew; check that --namespace exists", "err", c.unwritten)
	}
}

type report struct {
	// halts are the standing ones. clear is true for a rule that has none, and false while it is being counted.
	halts   map[ID]Halt
	clear   map[ID]bool
	rules   map[string]progress
	tenants map[string]Tenants
}

// progress is how far a rule has got past its brake.
type progress struct {
	rule brake.Rule
	// ran and passed are true if that holds on some cluster. unsettled is true if it has not passed on some, and asks if it is halted there.
	ran, passed, unsettled, asks bool
}

func newReport() report {
	return report{halts: map[ID]Halt{}, clear: map[ID]bool{}, rules: map[string]progress{}}
}

func (r report) add(g *Guard) {
	one := r.rules[g.id.Rule]
	one.rule = g.control.installed.Brakes[g.id.Rule]
	ran := one.rule.Version == g.rule.Version && g.ran()
	passed := ran && g.mode != DryRun
	r.rules[g.id.Rule] = progress{one.rule, one.ran || ran, one.passed || passed, one.unsettled || !passed, one.asks || g.reported != nil}
	others, shared := r.clear[g.id]
	r.clear[g.id] = (others || !shared) && g.reported == nil && g.ran() && (g.mirrored || !g.rule.External || g.mode != Live)
	if g.reported != nil {
		r.halts[g.id] = joinHalts(*g.reported, r.halts[g.id])
	}
}

// accept stores which rules have passed their brakes.
func (r report) accept(s *State) {
	if s.Terms == nil {
		s.Terms = map[string]brake.Terms{}
	}
	for name, one := range r.rules {
		if !one.unsettled {
			s.Accepted[name] = one.rule.Version
		} else if one.ran && !one.rule.Is(s.Accepted[name]) {
			delete(s.Accepted, name)
		}
		if one.passed && !one.asks && one.rule.Terms != nil {
			s.Terms[name] = *one.rule.Terms
		} else if one.passed && !one.asks {
			delete(s.Terms, name)
		}
	}
}

// store also stores the halts, the clusters and the tenants.
func (r report) store(s *State) {
	halts, clusters := maps.Clone(r.halts), sets.New[string]()
	for _, t := range r.tenants {
		for _, halt := range t.Halts {
			halts[halt.ID] = joinHalts(halt, halts[halt.ID])
		}
	}
	s.Halts = slices.DeleteFunc(s.Halts, func(h Halt) bool {
		_, stands := halts[h.ID]
		return r.clear[h.ID] || h.OfTenant() && r.tenants[h.Cluster].Complete && !stands
	})
	for _, halt := range halts {
		if old, _ := s.Halt(halt.ID); !old.Approves(halt) {
			s.SetHalt(halt)
		}
	}
	if len(r.tenants) > 0 {
		s.Tenancies, s.LeftOut = s.Tenancies.with(r.tenants)
	}
	for id := range r.clear {
		clusters.Insert(id.Cluster)
	}
	before, joined := maps.Clone(s.Accepted), slices.ContainsFunc(clusters.UnsortedList(), s.lacks)
	if joined {
		clear(s.Accepted) // A rule is accepted again once it has passed there too.
	}
	if r.accept(s); len(clusters) > 0 && (joined || s.Clusters == nil || !maps.Equal(before, s.Accepted)) {
		s.Clusters = sets.List(clusters)
	}
}

// record is all that a leader has to write.
type record struct {
	report
	Installed
	edits editTimes
	// read is the state as it was last seen. Nothing is written unless that is known.
	read          *State
	known, exists bool
}

func (c *Control) gather() record {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := record{newReport(), c.installed, maps.Clone(c.edits), c.read, c.unknown == nil, c.exists}
	for g := range c.guards {
		r.add(g)
	}
	r.tenants = maps.Clone(c.tenants)
	return r
}

// joinHalts adds up the halts of one ID, which kcp has one of for each shard.
func joinHalts(a, b Halt) Halt {
	if a.First() && !b.First() || a.First() == b.First() && b.Since.After(a.Since) {
		a, b = b, a
	}
	a.Objects += b.Objects
	return a
}

func (r record) applyTo(s *State) *State {
	r.store(s.install(r.Installed))
	if s.Halts = r.follow(s.Halts); len(r.edits) > 0 {
		s.Edits = s.Edits.with(r.edits)
	}
	return s
}

// contradicted reports whether the stored state must be written even though this process has no news.
func (r record) contradicted() bool {
	for id := range r.halts {
		if _, stored := r.read.Halt(id); !stored && r.Brakes[id.Rule].Version != "" {
			return true
		}
	}
	want := r.applyTo(r.read.clone())
	same := r.read.Rules == want.Rules && slices.Equal(r.read.Names, want.Names)
	return !r.exists || len(r.read.Names) == 0 && len(r.Names) > 0 ||
		same && (len(want.Halts) != len(r.read.Halts) || toJSON(want.Pauses) != toJSON(r.read.Pauses) && len(want.Pauses) > 0)
}
