package leader

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// strays returns the ledgers of groups and workspaces that are gone, and notes what their going means for
// the ledgers that follow them.
func (l *Leader) strays(next *arrangement, placements map[string][]placement) (strays []*v1alpha1.QuantityLedger) {
	kept := map[kube.Key]bool{}
	for _, q := range next.quotas {
		for _, a := range q.accounts {
			kept[a.client.Key()] = true
		}
	}
	for _, client := range l.Ledgers.Clients() {
		if kept[client.Key()] {
			continue
		}
		stored, _ := client.State()
		if stored == nil || len(stored.OwnerReferences) == 0 {
			continue
		}
		q := next.quotas[stored.OwnerReferences[0].UID]
		if q == nil || len(q.Meters) == 0 || !l.isGone(q, stored.Spec.Workspace, placements) {
			continue
		}
		strays = append(strays, stored)
		// It is deleted only at this version, so if that holds no room, none is lost.
		idle := stored.Status.Phase == v1alpha1.LedgerOpen && len(stored.Status.Reservations)+len(stored.Status.Grants) == 0
		if l.closed[client.Key()] = time.Now(); idle {
			delete(l.closed, client.Key())
		}
		// When `per` changes, what the old ledgers admitted will land in the new ones.
		if stored.Status.Basis != q.Basis {
			q.hasFormer = true
			if !idle {
				q.lostAt.Store(new(time.Now()))
			}
		}
	}
	return strays
}

// isGone reports whether a partition in a workspace is sure not to exist, given that it has no account.
func (l *Leader) isGone(q *quota, workspace string, placements map[string][]placement) bool {
	if len(placements[workspace]) > 0 {
		return q.groupsErr == nil
	}
	_, present := l.Home.Workspaces.Path(workspace)
	return l.Home.KCP() && l.Home.Workspaces.Complete() && !present
}

// discardStrays has them looked for again afterwards, since some may have changed meanwhile.
func (l *Leader) discardStrays(strays []*v1alpha1.QuantityLedger) {
	pause := gatherChanges
	if !l.discard(strays) {
		pause = time.Second
	}
	kube.Sleep(l.ctx, pause)
	l.discarding.Store(false)
	l.rearrange.raise()
}

// discard deletes ledgers, and reports whether it deleted all. Those that it misses go with their quota, by the garbage collector.
func (l *Leader) discard(unwanted []*v1alpha1.QuantityLedger) (all bool) {
	all = true
	for _, stored := range unwanted {
		key := kube.Key{Namespace: stored.Namespace, Name: stored.Name}
		ctx, cancel := context.WithTimeout(l.ctx, callTimeout)
		err := l.Home.Deleter.Discard(ctx, deletion.Object{Resource: spec.Ledgers, Key: key, UID: stored.UID, ResourceVersion: stored.ResourceVersion})
		cancel()
		all = all && err == nil
		if err != nil && !apierrors.IsNotFound(err) {
			l.Home.Log.Debug("Could not delete a ledger that is no longer needed", "ledger", key, "err", err)
		}
	}
	return all
}
