package leader

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

// account is the leader's side of one ledger: a quota in one partition. It is the Settler's World.
type account struct {
	leader   *Leader
	progress *progress
	client   *replica.Client
	settler  *ledger.Settler
	// newcomer means that no ledger of this partition can have admitted anything before this account.
	newcomer bool

	assignment atomic.Pointer[assignment]
	// firstSeen is the UID of the first ledger that this account has met.
	firstSeen atomic.Pointer[types.UID]
	summary   atomic.Pointer[summary]
	// moved is set when objects have changed since the summary.
	moved     atomic.Bool
	readiness atomic.Pointer[readiness]
	counted   atomic.Pointer[ledger.Terms]
}

type assignment struct {
	usage.Scope
	placement
	terms ledger.Terms
}

func (l *Leader) open(q *quota, part spec.Partition) *account {
	a := &account{leader: l, progress: q.progress, client: l.Ledgers.Client(q.LedgerKey(l.Namespace, part))}
	a.settler = ledger.NewSettler(a, l.ReservationTTL)
	a.summary.Store(&summary{})
	if q.divided {
		// Status has no room to record each partition's first ledger. A partition that was there
		// before this leader, and lacks one, may therefore have lost it.
		_, usedLately := l.closed[a.client.Key]
		a.newcomer = !usedLately && (q.acquainted || q.unused)
	}
	return a
}

// assign reports whether that changes anything.
func (a *account) assign(to assignment) bool {
	old := a.assignment.Swap(&to)
	if old == nil {
		a.client.Lead(a.settler, func() { a.leader.touch(a.progress) })
	}
	return old == nil || old.Quota != to.Quota || old.placement != to.placement ||
		!slices.Equal(old.Exempt, to.Exempt) || !old.terms.Until.Equal(to.terms.Until)
}

func (a *account) viewChanged() {
	a.client.Unsettle()
	if !a.moved.Swap(true) {
		a.leader.touch(a.progress)
	}
}

func (a *account) Consult(uid types.UID, use func(ledger.Facts)) {
	at := a.assignment.Load()
	facts := ledger.Facts{Terms: at.terms, Origin: a.origin(uid), Forecast: a.summary.Load().forecast, Counted: a.counted.Load()}
	at.counter.Read(at.Scope, func(view *usage.View, err error) {
		if err == nil && len(at.Quota.Meters) > 0 {
			facts.View = view
		}
		facts.Uncountable = isMisfit(err) || apierrors.IsForbidden(err)
		use(facts)
	})
}

// lossMargin covers the time for which a deleted ledger's grants may be spent.
const lossMargin = 5 * time.Second

// origin keeps every ledger closed until the quota's status shows that it has had one, and the ledgers
// of another division are gone.
func (a *account) origin(uid types.UID) ledger.Origin {
	a.firstSeen.CompareAndSwap(nil, &uid)
	q := a.leader.arrangement.Load().quotas[a.assignment.Load().Quota.UID]
	switch first, lost := a.progress.firstLedger.Load(), a.progress.lostAt.Load(); {
	case first == nil || q == nil || q.hasFormer:
		return ledger.OriginUnknown
	case lost != nil && time.Since(*lost) < a.leader.ReservationTTL+lossMargin:
	case *first == uid || (a.newcomer && *a.firstSeen.Load() == uid):
		return ledger.OriginFirst
	}
	return ledger.OriginReplacement
}

func (a *account) Relist(after time.Time) {
	at := a.assignment.Load()
	go at.counter.Relist(at.Quota, after)
}

func (a *account) LookUp(change v1alpha1.Change) {
	go func() {
		a.leader.lookUps <- struct{}{}
		defer func() { <-a.leader.lookUps }()
		if found, known := a.find(change); known {
			a.settler.Found(change, found)
			a.client.Unsettle()
		}
	}()
}

func (a *account) find(change v1alpha1.Change) (found ledger.Object, known bool) {
	ctx, cancel := context.WithTimeout(a.leader.ctx, callTimeout)
	defer cancel()
	at := a.assignment.Load()
	for _, meter := range at.Quota.Meters {
		resource, _ := at.counter.Resource(meter.Kind)
		if meter.Source != change.Source || resource.Name == "" {
			continue
		}
		object, err := at.member.Client.GetMeta(ctx, resource, kube.Key{Workspace: at.Workspace, Namespace: change.Namespace, Name: change.Name})
		if err == nil {
			return ledger.Object{UID: object.UID, Version: ledger.ParseVersion(object.ResourceVersion)}, true
		}
		if kube.IsGone(err, resource, change.Name) || kube.IsGone(err, kube.Namespaces, change.Namespace) {
			return ledger.Object{}, true
		}
		if ctx.Err() == nil && !kube.IsUnreachable(err) && a.progress.logged.Began("look-up", true) {
			a.leader.Home.Log.Error("A quota cannot check on an expired reservation, and keeps it", "quota", at.Quota.Key, "err", kube.WithHint(err))
		}
	}
	return ledger.Object{}, false
}
