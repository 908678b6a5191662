package state

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/kube"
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
	changed := make(chan struct{}, 1)
	defer c.Notify(changed)()
	var written map[string]string
	for failures := 0; ctx.Err() == nil; {
		r := c.gather()
		// Two processes that both lead, with different configs, must not answer each other's writes for good.
		own := r.applyTo(&State{}).over(nil)
		if !r.known || maps.Equal(own, written) && !r.contradicted() {
			select {
			case <-ctx.Done():
			case <-changed:
			}
			continue
		}
		err := c.store.update(ctx, r.read, func(s *State) error {
			c.warnOfOverflow(r.applyTo(s))
			return nil
		})
		if ctx.Err() != nil {
			return
		}
		c.setRecording(true, err)
		pause := recordPause
		if failures++; err == nil {
			written, failures = own, 0
		} else {
			pause = kube.Backoff(failures, maxRecordPause, err)
		}
		kube.Sleep(ctx, pause)
	}
}

// RecordAccepted stores which rules had passed their brake when a single pass closed their guards.
// It leaves a daemon's rules to that daemon.
func (c *Control) RecordAccepted(ctx context.Context) error {
	if c.cache == nil {
		return nil
	}
	return c.store.Update(ctx, func(s *State) error {
		c.mu.Lock()
		own := maps.Clone(c.closed)
		c.mu.Unlock()
		maps.DeleteFunc(own, func(name string, _ acceptance) bool { return slices.Contains(s.Names, name) })
		if len(own) > 0 {
			own.applyTo(s)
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

// acceptances say, by name, how far the rules have got past their brakes.
type acceptances map[string]acceptance

type acceptance struct {
	rule brake.Rule
	// ran and passed are true if that holds on some cluster. unsettled is true if it has not passed on some, and asks if it is halted there.
	ran, passed, unsettled, asks bool
}

func (a acceptances) add(g *Guard) {
	one := a[g.id.Rule]
	one.rule = g.control.installed.Brakes[g.id.Rule]
	current := one.rule.Version == g.rule.Version
	passed := current && g.mode != DryRun && g.ran()
	one.ran, one.passed = one.ran || current && g.ran(), one.passed || passed
	one.unsettled, one.asks = one.unsettled || !passed, one.asks || g.reported != nil
	a[g.id.Rule] = one
}

func (a acceptances) applyTo(s *State) {
	accepted, terms := map[string]string{}, map[string]brake.Terms{}
	maps.Copy(accepted, s.Accepted)
	maps.Copy(terms, s.Terms)
	for name, one := range a {
		if !one.unsettled {
			accepted[name] = one.rule.Version
		} else if one.ran && !one.rule.Is(accepted[name]) {
			delete(accepted, name)
		}
		if one.passed && !one.asks && one.rule.Terms != nil {
			terms[name] = *one.rule.Terms
		} else if one.passed && !one.asks {
			delete(terms, name)
		}
	}
	s.Accepted, s.Terms = accepted, terms
}

// report is what a leader has to record.
type report struct {
	Installed
	// read is the state as it was last seen. Nothing is written unless that is known.
	read          *State
	known, exists bool
	// halts are the standing ones. clear is true for a rule that has none, and false while it is being counted.
	halts    map[ID]Halt
	clear    map[ID]bool
	accepted acceptances
	tenants  map[string]Tenants
}

func (c *Control) gather() report {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := report{
		Installed: c.installed, read: c.read, known: c.unknown == nil, exists: c.exists,
		halts: map[ID]Halt{}, clear: map[ID]bool{}, accepted: acceptances{}, tenants: maps.Clone(c.tenants),
	}
	for g := range c.guards {
		r.accepted.add(g)
		others, shared := r.clear[g.id]
		r.clear[g.id] = (others || !shared) && g.reported == nil && g.ran() && (g.mirrored || !g.rule.External || g.mode != Live)
		if g.reported != nil {
			r.halts[g.id] = joinHalts(*g.reported, r.halts[g.id])
		}
	}
	for _, t := range c.tenants {
		for _, halt := range t.Halts {
			r.halts[halt.ID] = joinHalts(halt, r.halts[halt.ID])
		}
	}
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

// outdates reports whether a stored halt has ended.
func (r report) outdates(h Halt) bool {
	_, stands := r.halts[h.ID]
	return r.clear[h.ID] || h.OfTenant() && r.tenants[h.Cluster].Complete && !stands
}

func (r report) applyTo(s *State) *State {
	s.install(r.Installed)
	s.Halts = slices.DeleteFunc(s.Halts, r.outdates)
	for _, halt := range r.halts {
		if old, _ := s.Halt(halt.ID); !old.Approves(halt) {
			s.SetHalt(halt)
		}
	}
	s.Halts = r.follow(s.Halts)
	if len(r.tenants) > 0 {
		s.Tenancies, s.LeftOut = s.Tenancies.with(r.tenants)
	}
	r.accepted.applyTo(s)
	return s
}

// contradicted reports whether the stored state must be written even though this process has no news.
func (r report) contradicted() bool {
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
