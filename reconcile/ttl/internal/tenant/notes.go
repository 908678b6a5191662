package tenant

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// A deleted ExpiryRule has no status to keep its halt in, or to show a new leader that it was ever there.
// So the state has a note for each namespace, which is brought up to date after each change.
const (
	// noteGap is the least time between two updates of the notes.
	noteGap = 250 * time.Millisecond
	// deletedRules stands for the rules that an earlier leader knew. No object can have this name.
	deletedRules = "(deleted)"
	// maxMirrored bounds the halts that tenants can add to the state. The others are only in their statuses.
	maxMirrored = 200
)

func noteOf(rules []policy.StoredRule) (note state.Tenancy) {
	var marks []string
	limit := int32(math.MaxInt32)
	for _, r := range rules[:min(len(rules), policy.MaxExpiryRules)] {
		marks = append(marks, fmt.Sprintf("%.2x", sha256.Sum256([]byte(r.UID))))
		if note.Strict = note.Strict || r.MaxNewlyOverdue == nil; r.MaxNewlyOverdue != nil {
			limit = min(limit, *r.MaxNewlyOverdue)
			note.Limit = int(limit)
		}
	}
	note.Rules = strings.Join(marks, " ")
	return note
}

// recall has the namespaces counted in which a rule has been deleted since it was noted, or whose deletion is halted.
func (k *Kind) recall(notes map[string]state.Tenancy, all map[string][]policy.StoredRule, now policy.Instant) {
	for name, was := range notes {
		present := strings.Fields(noteOf(all[name]).Rules)
		deleted := slices.ContainsFunc(strings.Fields(was.Rules), func(mark string) bool { return !slices.Contains(present, mark) })
		if !deleted && was.Halted.IsZero() {
			continue
		}
		gone, past := &policy.ExpiryRule{Name: deletedRules, Digest: deletedRules}, brake.Past{Approved: true}
		if !was.Strict {
			gone.MaxNewlyOverdue = new(int32(was.Limit))
		}
		if !was.Halted.IsZero() {
			past.Halt = brake.Halt{Since: was.Halted, Limit: someLimit}
		}
		if g := k.addGuard(k.open(name), gone, past, true); deleted && now != 0 {
			g.Arm(now.Time())
		}
	}
	k.recalled = true
	k.schedule.Unblock(informer.Everywhere, now)
}

// amend adds a kind's halts to what the state is to have. Where it has yet to count a change, the old note stays.
func (k *Kind) amend(next *state.Tenants, old map[string]state.Tenancy, cluster string) {
	next.Complete = next.Complete && k.recalled
	for name, was := range old {
		if !k.recalled || k.unsettled(name) {
			was.Halted = times.Latest(was.Halted, next.Notes[name].Halted)
			next.Notes[name] = was
		}
	}
	for _, name := range slices.Sorted(maps.Keys(k.braked)) {
		for _, g := range k.braked[name].guards {
			halt, stands := g.stored(cluster)
			if stands && len(next.Halts) < maxMirrored {
				next.Halts = append(next.Halts, halt)
			}
			if note := next.Notes[name]; stands && g.deleted() {
				note.Halted = times.Latest(note.Halted, halt.Since)
				next.Notes[name] = note
			}
		}
	}
}

func (w *Watch) outdateNotes() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outdatedNotes.Raise()
}

func (w *Watch) keepNotes(ctx context.Context, outdated shared.Signal) {
	defer w.Control.Remember(w.Cluster.Name, nil)
	for w.Writes && ctx.Err() == nil {
		outdated.Wait(ctx, nil)
		if kube.Sleep(ctx, noteGap) && !w.note(ctx) {
			outdated.Raise()
		}
	}
}

// note hands the notes to the state, unless they are not known yet.
func (w *Watch) note(ctx context.Context) (known bool) {
	name := w.Cluster.Name
	all, stale := w.All()
	next, old, seen := &state.Tenants{Notes: map[string]state.Tenancy{}, Complete: true}, w.Control.Tenancies(name), false
	for namespace, rules := range all {
		next.Notes[namespace] = noteOf(rules)
	}
	bound := w.EachKind(func(k *Kind, _ error) {
		k.amend(next, old, name)
		seen = true
	})
	// An engine that is stopping has let go of its kinds, and of their halts.
	if known = stale == nil && bound && seen && ctx.Err() == nil; known {
		w.Control.Remember(name, next)
	}
	return known
}

// Flush writes the statuses and the notes at the end of a single pass, so that the next one knows what has changed.
func (w *Watch) Flush(ctx context.Context) {
	all, _ := w.All()
	w.note(ctx)
	for namespace := range all {
		if _, err := w.publishNamespace(ctx, namespace, true); err != nil {
			w.Cluster.Log.Warn("Cannot write the status of an ExpiryRule, so the next pass counts it again", "err", kube.WithHint(err))
			return
		}
	}
}
