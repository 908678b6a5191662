package ttl

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

// A deleted ExpiryRule has no status to keep its halt in, or to show a new leader that it was ever there.
// So the state has a note for each namespace, which is brought up to date every rememberGap.
const (
	rememberGap = 30 * time.Second
	// deletedRules stands for the rules that an earlier leader knew. No object can have this name.
	deletedRules = "(deleted)"
)

func (r *expiryRule) mark() string {
	digest := sha256.Sum256([]byte(r.uid))
	return fmt.Sprintf("%x", digest[:2])
}

func tenancyOf(rules []storedRule) (noted state.Tenancy) {
	var marks []string
	for i, r := range rules[:min(len(rules), maxExpiryRules)] {
		if marks = append(marks, r.mark()); i == 0 || r.maxNewlyOverdue < noted.Limit {
			noted.Limit = r.maxNewlyOverdue
		}
	}
	noted.Rules = strings.Join(marks, " ")
	return noted
}

// recallTenants has the namespaces checked in which a rule has been deleted since it was noted, or whose deletion is halted.
func (b *schedule) recallTenants(noted map[string]state.Tenancy, all map[string][]storedRule, now instant) {
	s := b.tenants
	for namespace, was := range noted {
		present := strings.Fields(tenancyOf(all[namespace]).Rules)
		deleted := slices.ContainsFunc(strings.Fields(was.Rules), func(mark string) bool { return !slices.Contains(present, mark) })
		if !deleted && was.Halted.IsZero() {
			continue
		}
		c := change{rule: &expiryRule{name: deletedRules, maxNewlyOverdue: was.Limit}, handsBack: true}
		if !was.Halted.IsZero() {
			if c.haltedAt = ceil(was.Halted); deleted {
				c.haltedAt = now
			}
		}
		if s.unchecked[namespace] == nil {
			s.unchecked[namespace] = &edit{changes: map[string]change{}}
		}
		s.unchecked[namespace].changes[deletedRules] = c
	}
	s.unrecalled = false
	b.unpark(informer.Everywhere, now)
}

// recallTenants does so once the state and the ExpiryRules are known. The caller holds the lock.
func (t *tracker) recallTenants(now instant) {
	if s, e := t.schedule.tenants, t.engine; s.unrecalled && s.known && e.halts.recalled.Load() {
		if all, stale := e.tenants.all(); stale == nil {
			t.schedule.recallTenants(e.Control.Tenancies(e.Cluster.Name), all, now)
		}
	}
}

// amend adds a schedule's halts to the notes. Where it has yet to check a change, the old note stays.
func (b *schedule) amend(notes, old map[string]state.Tenancy) {
	s := b.tenants
	for namespace, was := range old {
		if _, waits := s.waiting[namespace]; waits || s.unrecalled || s.unchecked[namespace] != nil {
			was.Halted = later(was.Halted, notes[namespace].Halted)
			notes[namespace] = was
		}
	}
	for namespace, t := range s.namespaces {
		for name, one := range t.brakes {
			if one.halts() && t.named(name) == nil {
				note := notes[namespace]
				note.Halted = later(note.Halted, one.countedAt.time())
				notes[namespace] = note
			}
		}
	}
}

// rememberTenants keeps the state's notes current until ctx ends.
func (e *Engine) rememberTenants(ctx context.Context) {
	defer e.Control.Remember(e.Cluster.Name, nil)
	for e.WritesStatus && kube.Sleep(ctx, rememberGap) {
		all, stale := e.tenants.all()
		e.mu.RLock()
		discovering := e.discovering
		e.mu.RUnlock()
		if stale != nil || discovering {
			continue
		}
		notes, old := map[string]state.Tenancy{}, e.Control.Tenancies(e.Cluster.Name)
		for namespace, rules := range all {
			notes[namespace] = tenancyOf(rules)
		}
		trackers := e.allTrackers()
		for _, t := range trackers {
			t.inspect(func(b *schedule) {
				if b.tenants != nil {
					b.amend(notes, old)
				}
			})
		}
		// An engine that is stopping has let go of its trackers, and of their halts.
		if ctx.Err() == nil && len(trackers) > 0 {
			e.Control.Remember(e.Cluster.Name, notes)
		}
	}
}
