package leader

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

const (
	// statusEvery spaces the writes of a status in which only figures have changed.
	statusEvery = time.Second
	// ConfirmWithin is the longest that a leader leaves a status unwritten, so that one which nobody keeps shows by its age.
	ConfirmWithin = 15 * time.Minute
	// deadlinesEvery is how often forecasts are compared with the TTL rules' deadlines.
	deadlinesEvery = 2 * time.Second
	publishers     = 8
	// maxCreates bounds the ledgers that one refresh creates, so that a thousand new groups do not hold up other quotas.
	maxCreates = 100
	// restPerAccount spaces the refreshes of a quota with many accounts, each of which passes over them all.
	restPerAccount = time.Millisecond
)

// progress is what the leader keeps about a quota from one generation to the next.
type progress struct {
	// unused is true if the quota had had no ledger when this term met it.
	unused bool
	// divided is set once the quota has had partitions, and acquainted once all of them have had accounts.
	// Only the rearranging loop touches these two.
	divided, acquainted bool
	// lostAt is when a ledger from before `per` was changed last held room.
	lostAt        atomic.Pointer[time.Time]
	dirty, urgent atomic.Bool
	// firstLedger is status.firstLedger, once that is stored.
	firstLedger atomic.Pointer[types.UID]
	logged      logonce.States
	// readiness is that of the quota as a whole.
	readiness atomic.Pointer[readiness]

	// Only the publisher touches the rest. spelled is what the schemas say of the basis spelledFor, until respellAt if that is set.
	spelled    readiness
	spelledFor string
	// These are resourceVersions: of the last refresh, the one that the last write replaced, and the one that it got.
	seenAt, writtenOver, writtenAs           string
	writtenAt, retryAt, restUntil, respellAt time.Time
	// confirmAt is when the status is next written even if it is the same.
	confirmAt time.Time
}

func (l *Leader) runPublisher() {
	select {
	case <-l.Ledgers.Synced:
	case <-time.After(callTimeout): // status can still say that there are no ledgers
	case <-l.ctx.Done():
	}
	l.Rearrange.Raise() // Some of the ledgers may be stale.
	ticker := time.NewTicker(deadlinesEvery)
	defer ticker.Stop()
	for l.ctx.Err() == nil {
		var group errgroup.Group
		group.SetLimit(publishers)
		for _, q := range l.arrangement.Load().quotas {
			entry := l.Catalog.Entry(q.Key, q.UID)
			if entry == nil || entry.Quota != q.Quota {
				continue // It is about to be rearranged.
			}
			if q.dirty.Swap(false) || entry.ResourceVersion != q.seenAt || q.forecastIsOld() || q.confirmationIsDue(l.Home.Now()) {
				q.seenAt = entry.ResourceVersion
				group.Go(func() error {
					if done := l.refresh(q, entry); !done {
						l.touch(q.progress)
					}
					return nil
				})
			}
		}
		_ = group.Wait()
		kube.Sleep(l.ctx, gatherChanges)
		l.Republish.Wait(l.ctx, ticker.C)
	}
}

func (q *quota) forecastIsOld() (old bool) {
	for _, a := range q.accounts {
		s, member := a.summary.Load(), a.assignment.Load().member
		if len(s.claims) > 0 && (member.Revision() != s.deadlines || (!s.ripens.IsZero() && member.Now().After(s.ripens))) {
			a.moved.Store(true)
			old = true
		}
	}
	return old
}

func (l *Leader) refresh(q *quota, entry *replica.Entry) (done bool) {
	if time.Now().Before(q.retryAt) || !q.urgent.Swap(false) && time.Now().Before(q.restUntil) {
		return false
	}
	q.restUntil = time.Now().Add(min(statusEvery, restPerAccount*time.Duration(len(q.accounts))))
	l.spell(q)
	ctx, cancel := context.WithTimeout(l.ctx, callTimeout)
	defer cancel()
	l.noteFirstLedger(q, entry.Status.FirstLedger)

	done = true
	createErr := l.createLedgers(ctx, q)
	states := make([]*accountState, 0, len(q.accounts))
	for _, a := range q.accounts {
		state := l.inspect(a, createErr)
		done = done && !state.pending
		states = append(states, state)
		if state.ledger == nil && state.ledgerErr != nil {
			q.retryAt = time.Now().Add(statusEvery)
		}
	}
	status, known := l.status(q, entry, states)
	if !known {
		return false
	}
	l.logChanges(q, &status, states)
	return l.write(ctx, q, entry, status) && done
}

func (l *Leader) noteFirstLedger(q *quota, uid types.UID) {
	if uid != "" && q.firstLedger.Swap(&uid) == nil {
		for _, a := range q.accounts {
			a.client.Unsettle()
		}
	}
}

type accountState struct {
	*account
	spec.Partition
	// path is the workspace's, on kcp.
	path   string
	ledger *v1alpha1.QuantityLedger
	// Why there is no count, and why the ledger cannot be made or used.
	viewErr, ledgerErr error
	// pending means that the account has to be looked at again.
	pending bool
}

// needsLedger is false for a quota that has no effect.
func (at *assignment) needsLedger() bool {
	return len(at.Quota.Meters) > 0 && (at.Quota.Global() || !at.Exempt.Has(at.Quota.Namespace))
}

func (l *Leader) createLedgers(ctx context.Context, q *quota) error {
	var group errgroup.Group
	group.SetLimit(publishers)
	created := 0
	for _, a := range q.accounts {
		at := a.assignment.Load()
		if stored, _ := a.client.State(); stored != nil || !at.needsLedger() {
			continue
		}
		if created++; created > maxCreates {
			q.urgent.Store(true)
			break
		}
		group.Go(func() error { return a.client.Create(ctx, at.Quota, at.Partition, at.terms) })
	}
	return group.Wait()
}

func (l *Leader) inspect(a *account, createErr error) *accountState {
	at := a.assignment.Load()
	state := &accountState{account: a, Partition: at.Partition}
	if at.Workspace != "" {
		state.path = at.cluster
	}
	state.ledger, state.ledgerErr = a.client.State()
	if !at.needsLedger() {
		return state
	}
	if state.ledger == nil {
		state.ledgerErr, state.pending = cmp.Or(state.ledgerErr, createErr), true
	}

	previous := a.summary.Load()
	at.counter.Read(at.Scope, func(view *usage.View, err error) {
		switch state.viewErr = err; {
		case err != nil || !a.moved.Load():
		case time.Now().Before(previous.notUntil):
			state.pending = true
		default:
			a.moved.Store(false)
			a.summary.Store(summarise(view, at.member, a.client.Key))
		}
	})
	if now := a.summary.Load(); now != previous && !equality.Semantic.DeepEqual(previous.forecast, now.forecast) {
		a.client.Unsettle()
	}
	return state
}

// write stores a status if it differs, and reports whether there is nothing left to do.
func (l *Leader) write(ctx context.Context, q *quota, entry *replica.Entry, status v1alpha1.QuotaStatus) bool {
	old := &entry.Status
	urgent := status.ObservedGeneration != old.ObservedGeneration || status.FirstLedger != old.FirstLedger ||
		!equality.Semantic.DeepEqual(status.Conditions, old.Conditions)
	now := l.Home.Now()
	if status.ConfirmedAt = old.ConfirmedAt; q.confirmAt.IsZero() {
		q.confirmAt = nextConfirmation(old.ConfirmedAt, now)
	}
	switch {
	case entry.ResourceVersion != q.writtenAs && entry.ResourceVersion == q.writtenOver && time.Since(q.writtenAt) < callTimeout:
		return false // the watch has yet to bring what was written
	case !urgent && !q.confirmationIsDue(now) && equality.Semantic.DeepEqual(&status, old):
		return true
	case !urgent && time.Since(q.writtenAt) < statusEvery:
		return false
	}
	status.ConfirmedAt = &metav1.Time{Time: now}
	resource := q.Resource()
	var stored metav1.PartialObjectMetadata
	metadata := metav1.ObjectMeta{Namespace: q.Namespace, Name: q.Name, UID: q.UID, ResourceVersion: entry.ResourceVersion}
	object := map[string]any{"apiVersion": resource.APIVersion(), "kind": resource.Kind, "metadata": metadata, "status": &status}
	err := l.Home.Client.UpdateStatus(ctx, resource, q.Key, object, &stored)
	switch {
	case err == nil:
		q.writtenAt, q.writtenOver, q.writtenAs = time.Now(), entry.ResourceVersion, stored.ResourceVersion
		q.confirmAt = nextConfirmation(status.ConfirmedAt, now)
		l.noteFirstLedger(q, status.FirstLedger)
		q.logged.Changed("status", "")
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		q.retryAt = time.Now().Add(2 * gatherChanges)
	default:
		q.retryAt = time.Now().Add(statusEvery)
		if ctx.Err() == nil && !kube.IsUnreachable(err) && q.logged.Began("status", true) {
			l.Home.Log.Error("Cannot write a quota's status", "quota", q.Key, "err", kube.WithHint(err))
		}
	}
	return err == nil
}

// nextConfirmation returns when to write a status again that does not change. The times are
// spread, so that quotas which were written together do not stay together.
func nextConfirmation(last *metav1.Time, now time.Time) time.Time {
	if last == nil || last.After(now) {
		return now
	}
	return last.Add(ConfirmWithin - deadlinesEvery - rand.N(ConfirmWithin/3))
}

func (p *progress) confirmationIsDue(now time.Time) bool {
	return !p.confirmAt.IsZero() && !now.Before(p.confirmAt)
}
