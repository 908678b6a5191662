package ttl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/discover"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const (
	settleCheck = 50 * time.Millisecond
	// A single pass gives up on an object after onceAttempts, and on a kind after onceStreak failures in a row.
	onceAttempts = 4
	onceStreak   = 2 * schedule.TroubleStreak
)

// Once runs an engine until nothing is due, and returns what it could not do.
func Once(ctx context.Context, options Options, c *config.Config) error {
	e := NewEngine(options)
	e.tenants.Writes = false // They are written once, at the end.
	configs := make(chan *config.Config, 1)
	configs <- c
	defer shared.Start(ctx, func(ctx context.Context) { e.Run(ctx, configs) })()
	for !e.settled() {
		if !kube.Sleep(ctx, settleCheck) {
			return errors.New("interrupted before everything that is due was deleted")
		}
	}
	if e.WritesStatus {
		e.tenants.Flush(ctx)
	}
	var errs []error
	for r := range *e.brakes.rules.Load() {
		if hold := e.gate(r, brake.ByRule); e.status(r).Halted() && hold != nil {
			errs = append(errs, fmt.Errorf("rule %s: %w", r.Name, hold))
		}
	}
	for _, status := range e.Health.Snapshot("") {
		if !status.Ready && slices.ContainsFunc(c.TTL, func(r config.TTLRule) bool { return r.Name == status.Rule }) {
			errs = append(errs, fmt.Errorf("rule %s: %s", status.Rule, status.Cause))
		}
	}
	var skipped []string
	e.inspect(func(k *kindController) {
		if left := k.Backlog(); k.Optional() && apierrors.IsForbidden(k.problem) {
			skipped = append(skipped, k.Resource.String())
		} else if left.Failing > 0 {
			errs = append(errs, fmt.Errorf("%d of %s could not be deleted; the log says why", left.Failing+left.Due, k.Resource))
		}
		errs = append(errs, k.stamps.Failure())
	})
	discover.LogSkipped(e.Cluster.Log, skipped)
	return errors.Join(errs...)
}

func (e *Engine) settled() bool {
	e.brakes.mu.Lock()
	defer e.brakes.mu.Unlock()
	busy := false
	for _, b := range *e.brakes.rules.Load() {
		busy = busy || b.awaitsKinds.Load()
	}
	bound := e.inspect(func(k *kindController) { busy = busy || k.busy() })
	return bound && !busy
}

func (k *kindController) busy() bool {
	left := k.Backlog()
	switch {
	case left.InFlight > 0 || k.checks.Uses.Busy() || errors.Is(k.problem, kube.ErrStarting):
		return true
	case k.problem != nil || k.Streak() >= onceStreak:
		return false
	}
	reading := !k.Complete || !k.Outdated.Empty() || !k.Rereading.Empty()
	starting := errors.Is(k.namespaceProblem, kube.ErrStarting) || k.related.Starting(k.Policy)
	return reading || starting || k.stamps.Busy(onceStreak) || !k.countable().Empty() || left.Due > 0 || left.Fewest < onceAttempts
}
