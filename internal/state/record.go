package state

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// maxRulesBytes leaves half of a ConfigMap for halts and pauses.
	maxRulesBytes = 512 << 10
	// recordPause is the least time between two writes, and maxRecordPause the most between two attempts.
	recordPause    = 100 * time.Millisecond
	maxRecordPause = 10 * time.Second
)

// Installed is what the state says of the leader's config.
type Installed struct {
	// Names are those of all its rules, and Rules is the part of it that anyone may read.
	Names []string
	Rules string
	// Braked are the names of the rules that have a Brake in this process.
	Braked []string
}

// Reinstalled tells Record that the config has changed.
func (c *Control) Reinstalled() { wake(c.reported) }

// Record writes the installed rules and what the brakes report to the store, until ctx ends. It is the leader's work.
func (c *Control) Record(ctx context.Context, installed func() Installed) {
	if c.cache == nil {
		return
	}
	c.setRecording(true, nil)
	defer c.setRecording(false, nil)
	defer c.Notify(c.reported)()
	var written map[string]string
	for failures := 0; ctx.Err() == nil; {
		v, r := c.view.Load(), c.gather()
		if r.Installed = installed(); len(r.Rules) > maxRulesBytes {
			r.Rules = ""
		}
		// Two processes that both lead, with different configs, must not answer each other's writes for good.
		own := r.applyTo(&State{}).over(nil)
		if v.unknown != nil || v.withheld != nil || maps.Equal(own, written) && !r.contradict(v) {
			select {
			case <-ctx.Done():
			case <-c.reported:
			}
			continue
		}
		err := c.store.update(ctx, v.State, func(s *State) error { r.applyTo(s); return nil })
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

func (c *Control) setRecording(recording bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recording, c.unwritten = recording, kube.WithHint(err)
	if !kube.IsUnreachable(err) && c.logged.Began("unwritten", err != nil) {
		c.log.Warn("Cannot keep the state, so a restart ends a halt; check that --namespace exists", "err", c.unwritten)
	}
}

// reports is what a leader has to record.
type reports struct {
	Installed
	// halts are the standing ones, and passed the rules that have none. A rule that is being checked is in neither.
	halts  map[ID]Halt
	passed map[ID]bool
	// versions are those of the rules that have passed everywhere.
	versions map[string]string
	// counting has the clusters on which the effect of a change is being counted.
	counting  []string
	tenancies Tenancies
}

func (c *Control) gather() reports {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := reports{halts: map[ID]Halt{}, passed: map[ID]bool{}, versions: map[string]string{}, tenancies: maps.Clone(c.tenancies)}
	for b := range c.brakes {
		if b.checked && b.halt == nil {
			r.passed[b.id], r.versions[b.id.Rule] = true, b.version
		}
	}
	for b := range c.brakes {
		if !b.checked || b.halt != nil {
			delete(r.passed, b.id)
		}
		if !b.checked || b.halt != nil || r.versions[b.id.Rule] != b.version {
			delete(r.versions, b.id.Rule)
		}
		if !b.checked && b.counting {
			r.counting = append(r.counting, b.id.Cluster)
		}
		if b.checked && b.halt != nil {
			r.halts[b.id] = joinHalts(*b.halt, r.halts[b.id])
		}
	}
	return r
}

// joinHalts adds up the halts of one ID, which kcp has one of for each shard.
func joinHalts(a, b Halt) Halt {
	if b.Since.After(a.Since) {
		a, b = b, a
	}
	a.Objects += b.Objects
	return a
}

// outdates reports whether a stored halt has ended.
func (r reports) outdates(h Halt) bool {
	if slices.Contains(r.Braked, h.Rule) {
		return r.passed[h.ID]
	}
	// The halt of a rule that is gone stays until the others are checked, since one may be that rule by another name.
	return h.Approved || r.complete(h.Cluster)
}

// complete reports whether every rule has been checked on a cluster.
func (r reports) complete(cluster string) bool {
	return !slices.ContainsFunc(r.Braked, func(name string) bool {
		_, halted := r.halts[ID{cluster, name}]
		return !halted && !r.passed[ID{cluster, name}]
	})
}

func (r reports) applyTo(s *State) *State {
	s.Names, s.Rules, s.Tenancies = r.Names, r.Rules, s.Tenancies.with(r.tenancies)
	s.Halts = slices.DeleteFunc(s.Halts, r.outdates)
	for id, halt := range r.halts {
		if old, _ := s.Halt(id); !old.Approves(halt) {
			s.Halts = append(slices.DeleteFunc(s.Halts, func(h Halt) bool { return h.ID == id }), halt)
		}
	}
	slices.SortFunc(s.Halts, func(a, b Halt) int { return a.Compare(b.ID) })
	s.Checking = slices.Compact(slices.Sorted(slices.Values(append(slices.DeleteFunc(s.Checking, r.complete), r.counting...))))
	if s.Accepted == nil {
		s.Accepted = map[string]string{}
	}
	maps.DeleteFunc(s.Accepted, func(name, _ string) bool { return !slices.Contains(r.Names, name) })
	maps.Copy(s.Accepted, r.versions)
	return s
}

// contradict reports whether the stored state must be written even though this process has no news.
func (r reports) contradict(v *view) bool {
	for id := range r.halts {
		if _, stored := v.Halt(id); !stored {
			return true
		}
	}
	return !v.exists || len(v.Names) == 0 && len(r.Names) > 0 ||
		v.Rules == r.Rules && (slices.ContainsFunc(v.Halts, r.outdates) || slices.ContainsFunc(v.Checking, r.complete))
}
