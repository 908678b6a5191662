// Package sweep deletes finished objects in bulk, by the hour in their label.
// It caches nothing: memory follows the namespaces and hours that are due, not the objects.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

const (
	reasonList = "list"
	// maxRetryPause is the longest wait after a round that could list nothing.
	maxRetryPause = time.Minute
	// maxFailures is how many failed namespaces a status and an error name.
	maxFailures = 20
)

type Status struct {
	state.ID
	Kind   string `json:"kind"`
	DryRun bool   `json:"dryRun"`
	Off    bool   `json:"off"`
	Halted bool   `json:"halted"`

	Deleted      uint64 `json:"deletedTotal"`
	Rounds       uint64 `json:"succeededRounds"`
	FailedRounds uint64 `json:"failedRounds"`

	// NextRound is zero while a round runs.
	NextRound time.Time `json:"nextRoundAt,omitzero"`

	// The rest is of the last round.
	LastRound time.Time `json:"lastRoundAt,omitzero"`
	Seconds   float64   `json:"durationSeconds"`
	Due       int       `json:"due"`
	Kept      int       `json:"kept"`
	Invalid   int       `json:"invalid"`
	Failures  []string  `json:"failures,omitempty"`
	// Upcoming counts the objects that it left for a later round, due or not. It must not be changed.
	Upcoming map[Batch]int `json:"-"`
	// Hold is what keeps the sweep from deleting now, if anything does.
	Hold *deletion.Hold `json:"-"`
}

type Batch struct {
	Namespace string
	Deadline  time.Time
}

type Sweeper struct {
	policy
	// In is the only namespace to sweep, if it is set.
	In string

	cluster   *cluster.Cluster
	log       *slog.Logger
	dryRun    bool
	control   *state.Control
	described brake.Rule
	// guard is set when the work begins.
	guard *state.Guard
	// before is how the sweep was written when it last passed its brake, if that is known. passed is true once this one has.
	before *policy
	passed bool

	mu     sync.Mutex
	status Status
}

// New makes no request.
func New(c *cluster.Cluster, spec *config.Sweep, from *config.Config, described brake.Rule, control *state.Control) *Sweeper {
	dryRun := spec.DryRun || c.DryRun
	return &Sweeper{
		policy: policy{spec, from.ProtectedNamespaces, times.Calendar{Freezes: from.Frozen()}}, control: control, described: described,
		cluster: c, log: c.Log.With("rule", spec.Name), dryRun: dryRun,
		status: Status{ID: state.ID{Cluster: c.Name, Rule: spec.Name}, Kind: spec.Kind, DryRun: dryRun, Off: spec.Off()},
	}
}

// Status makes no request.
func (s *Sweeper) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	if s.guard != nil {
		status.Hold = cmp.Or(s.guard.Hold(brake.ByRule), status.Hold)
	}
	return status
}

// Run makes a round at once, and then one after each pause, until ctx ends.
func (s *Sweeper) Run(ctx context.Context, board *health.Board) {
	status := board.Add(s.Name, s.dryRun, reasonList, health.ReasonDelete)
	defer status.Remove()
	s.begin(ctx, state.ModeOf(s.dryRun, false))
	defer s.guard.Close()
	if s.Off() {
		s.guard.Count(brake.Tally{}, s.cluster.Now())
		status.Report("list", nil)
		<-ctx.Done()
		return
	}
	for failures := 0; ctx.Err() == nil; {
		r := s.newRound(status)
		err := r.run(ctx)
		if ctx.Err() != nil {
			return
		}
		pause := time.Duration(s.Every)
		if failures++; r.listed {
			failures = 0
		} else {
			pause = max(kube.Backoff(failures, min(pause, maxRetryPause), err), time.Second)
		}
		if freeze := deletion.InFreeze(s.calendar, s.cluster.Now()); freeze != nil {
			pause = min(pause, freeze.Until.Sub(s.cluster.Now()))
		}
		r.rest(ctx, pause)
	}
}

func (s *Sweeper) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Once makes one round, and returns what failed in it. force passes the brake.
func (s *Sweeper) Once(ctx context.Context, force bool) error {
	if s.Off() {
		return nil
	}
	s.begin(ctx, state.ModeOf(s.dryRun, force))
	defer s.guard.Close()
	r := s.newRound(health.NewBoard(slog.New(slog.DiscardHandler)).Add(s.Name, s.dryRun))
	err := r.run(ctx)
	err = errors.Join(err, r.hold.Err())
	if err == nil && r.found.Due == 0 {
		s.log.Info("Found nothing due", "kind", r.resource.Kind)
	}
	return err
}

// begin waits for the first news of the state, and opens the gate.
func (s *Sweeper) begin(ctx context.Context, mode state.Mode) {
	s.control.Await(ctx)
	guard := s.control.Guard(s.Status().ID, s.described, mode, s.cluster.Log)
	s.update(func() { s.guard = guard })
	for _, namespace := range s.Namespaces {
		if namespace.Literal() && s.protected.Match(string(namespace)) {
			s.log.Warn("A protected namespace is never swept; see protectedNamespaces and --namespace", "namespace", namespace)
		}
	}
}
