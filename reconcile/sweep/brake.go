package sweep

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
)

// haltedPause is the longest wait between two rounds of a halted sweep, which find out whether its objects are still there.
const haltedPause = time.Minute

// Baselines remembers how each sweep was written when it last passed its brake, for an edit to be compared with.
// The zero value is ready for use.
type Baselines struct {
	mu     sync.Mutex
	passed map[state.ID]policy
}

// of falls back on the sweep in a config, which may be nil. It returns the zero policy if there is nothing to compare with.
func (b *Baselines) of(id state.ID, fallback *config.Config) policy {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p, found := b.passed[id]; found || fallback == nil {
		return p
	}
	for i := range fallback.Sweeps {
		if fallback.Sweeps[i].Name == id.Rule {
			return policy{&fallback.Sweeps[i], fallback.ProtectedNamespaces}
		}
	}
	return policy{}
}

func (b *Baselines) set(id state.ID, p policy) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.passed == nil {
		b.passed = map[state.ID]policy{}
	}
	b.passed[id] = p
}

// Guard is what can stop a sweep: a pause, or its brake.
type Guard struct {
	Control   *state.Control
	Baselines *Baselines
	// Config is the one that the sweep is from. Initial was in force when the cluster joined: what is due under that is a mere backlog.
	Config, Initial *config.Config
}

// brake halts a sweep when a change of it has made too many objects due. Only the sweep's goroutine uses it.
type brake struct {
	Guard
	*state.Brake
	id              state.ID
	digest, version string

	// recalled is true once the state has been asked about the sweep, and passed once it may delete.
	recalled, passed bool
	before           policy
	halt             *state.Halt
}

// tally is what a round counts for the brake.
type tally struct{ covered, newlyDue int }

// GuardBy must be called before Run or Once.
func (s *Sweeper) GuardBy(guard Guard) *Sweeper {
	s.brake = brake{Guard: guard, id: state.ID{Cluster: s.cluster.Name, Rule: s.Name}, digest: config.Digest(s.Sweep)}
	return s
}

// engageBrake waits for the first news of the state.
func (s *Sweeper) engageBrake(ctx context.Context, force bool) (release func()) {
	b := &s.brake
	b.Brake, b.version = b.Control.Brake(b.id, s.cluster.Log), b.Config.Versions()[s.Name]
	if force || s.dryRun || s.Off() {
		s.pass()
	} else {
		b.Control.Await(ctx)
	}
	return b.Close
}

func (s *Sweeper) pass() {
	b := &s.brake
	b.recalled, b.passed, b.halt = true, true, nil
	b.Baselines.set(b.id, s.policy)
	b.Passed(b.digest, b.version)
	s.setHalted(false)
}

func (s *Sweeper) stop(halt state.Halt) {
	s.brake.halt = &halt
	s.brake.Halted(halt, s.brake.version)
	s.setHalted(true)
}

func (s *Sweeper) setHalted(halted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Halted = halted
}

// followState takes up a stored halt before the first round, and an approval before any.
func (s *Sweeper) followState() {
	b := &s.brake
	if !b.recalled && b.Control.Unknown() == nil {
		b.recalled = true
		switch past := b.Past(b.digest, b.version, b.Config.Names()); {
		case past.Halt != nil:
			s.stop(*past.Halt)
		case past.Accepted:
			s.pass()
		default:
			trusted := b.Initial
			if past.Doubtful || b.Config.Brake == config.StrictBrake {
				trusted = nil
			}
			b.before = b.Baselines.of(b.id, trusted)
			b.Checking(b.before.Sweep == nil || config.Digest(b.before.Sweep) != b.digest)
		}
	}
	if b.halt != nil && b.Approved(*b.halt) {
		s.pass()
	}
}

func (r *round) count(o *kube.Object, d decision) {
	b := &r.brake
	if b.passed || d.state != plan.Due && d.state != plan.Scheduled {
		return
	}
	r.tally.covered++
	if b.halt == nil && d.state == plan.Due && !r.wasDue(o) || b.halt != nil && r.keptByHalt(o, d) {
		r.tally.newlyDue++
	}
}

func (r *round) wasDue(o *kube.Object) bool {
	before := r.brake.before
	if before.Sweep == nil || before.Off() || before.Kind != r.Kind || before.APIVersion.Group() != r.APIVersion.Group() {
		return false
	}
	d, covered := before.decide(o, r.cluster.Now())
	return covered && d.state == plan.Due
}

func (r *round) keptByHalt(o *kube.Object, d decision) bool {
	since := r.brake.halt.Since
	// An hour without a date stops being due each day, which rescues nothing.
	if _, undated := r.Labels[d.group.label].Layout.Window(r.retention()); undated {
		return !o.Created.After(since)
	}
	return d.state == plan.Due && !d.deadline.After(since)
}

// checkBrake judges what the round has counted, and reports whether it may delete.
func (r *round) checkBrake() bool {
	b, counted := &r.brake, r.tally.newlyDue
	if b.passed || !b.recalled {
		return b.passed
	}
	limit := state.CountLimit(counted, r.MaxNewlyOverdue)
	if r.Strict {
		limit = cmp.Or(limit, state.StrictLimit(r.resource.String(), counted, r.tally.covered))
	}
	switch {
	case b.halt != nil && r.failed > 0:
	case b.halt != nil && counted > 0:
		halt := *b.halt
		halt.Objects = counted
		r.stop(halt)
	case b.halt == nil && limit != "":
		r.stop(state.Halt{Digest: b.digest, Since: r.cluster.Now().UTC(), Objects: counted, Limit: limit})
	case r.failed == 0: // Otherwise what could not be listed is counted in the next round.
		r.pass()
	}
	return b.halt == nil
}

// paused is false in a dry run, which deletes nothing anyway.
func (s *Sweeper) paused() bool { return !s.dryRun && s.brake.Control.Paused(s.Name) }

// stopped says why the round has left objects that are due, or is nil.
func (r *round) stopped() error {
	if err := r.brake.Err(); err != nil || !r.deferred {
		return err
	}
	return cmp.Or(r.brake.Control.WhyPaused(r.Name), errors.New("a pause interrupted it; run it again"))
}

// rest waits for the next round, which comes early when what stopped the last one has ended. It reports false if ctx ended first.
func (r *round) rest(ctx context.Context, pause time.Duration) bool {
	b, changed := &r.brake, make(chan struct{}, 1)
	defer b.Control.Notify(changed)()
	if b.halt != nil {
		pause = min(pause, haltedPause)
	}
	r.setNextRound(time.Now().Add(pause))
	defer r.setNextRound(time.Time{})
	for next := time.After(pause); ; {
		if b.halt != nil && b.Approved(*b.halt) || r.deferred && !r.paused() {
			return ctx.Err() == nil
		}
		select {
		case <-ctx.Done():
			return false
		case <-next:
			return true
		case <-changed:
		}
	}
}
