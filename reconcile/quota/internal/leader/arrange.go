package leader

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

const (
	// discoverWithin is how long a new leader leaves the webhooks as they are, while it finds the kinds.
	discoverWithin = 15 * time.Second
	// staleEvery is how soon a ledger is found that was created just as its group went.
	staleEvery = time.Minute
)

type placement struct {
	member  *replica.Member
	counter *usage.Counter
	cluster string
}

// arrange gives each quota its counts, its webhooks and an account in each of its partitions.
// It returns when to arrange again if nothing happens, which may be never.
func (l *Leader) arrange(background *sync.WaitGroup) (again <-chan time.Time) {
	// This is read first: a set that is complete now holds every workspace that is seen below.
	complete := len(l.Members.All()) > 0 && l.Home.Workspaces.Complete()
	previous, set, now := l.arrangement.Load(), l.Catalog.Set(), l.Home.Now()
	next := &arrangement{set: set, complete: complete, exempt: l.Catalog.Exempt(), quotas: make(map[types.UID]*quota, len(set.All()))}
	placements := l.count(set)
	revision := l.register(set, next.exempt, complete)

	var due time.Time
	var reassigned []*account
	for _, compiled := range set.All() {
		old := previous.quotas[compiled.UID]
		if old == nil {
			entry := l.Catalog.Entry(compiled.Key, compiled.UID)
			old = &quota{progress: &progress{unused: entry != nil && entry.Status.FirstLedger == "", divided: l.Home.KCP()}}
		}
		q := &quota{Quota: compiled, progress: old.progress, accounts: map[spec.Partition]*account{}, revision: old.revision}
		q.coverage = q.Basis + string(q.Enforcement)
		for _, meter := range q.Meters {
			q.coverage += " " + l.plurals[meter.Kind]
		}
		if q.coverage != old.coverage || q.revision == 0 {
			q.revision = revision
		}
		q.divided = q.divided || q.Per != ""
		for part, at := range q.partitions(old, placements, next.exempt) {
			a := old.accounts[part]
			if a == nil || old.Per != q.Per {
				a = l.open(q, part)
			}
			scope := usage.Scope{Quota: compiled, Partition: part, Exempt: next.exempt}
			if q.accounts[part] = a; a.assign(assignment{scope, at, q.TermsOf(part.Group, now)}) {
				reassigned = append(reassigned, a)
			}
		}
		q.acquainted = q.acquainted || (complete && q.groupsErr == nil)
		if q.Per != "" {
			due = times.Earliest(due, now.Add(staleEvery))
		}
		next.quotas[compiled.UID], due = q, times.Earliest(due, q.NextLapse(now))
	}

	l.close(previous, next)
	if stale := l.staleLedgers(next, placements); len(stale) > 0 && !l.discarding.Swap(true) {
		background.Go(func() { l.discard(stale) })
	}
	l.announce(previous, next, reassigned)
	if due.IsZero() {
		return nil
	}
	return time.After(due.Sub(now))
}

// announce puts an arrangement into effect, and wakes what it changes.
func (l *Leader) announce(previous, next *arrangement, reassigned []*account) {
	l.arrangement.Store(next)
	for uid, q := range next.quotas {
		switch old := previous.quotas[uid]; {
		case old == nil || q.Quota != old.Quota || q.hasFormer != old.hasFormer:
			l.wake(q)
		case q.revision != old.revision || next.complete != previous.complete || len(q.accounts) != len(old.accounts) ||
			fmt.Sprint(q.groupsErr) != fmt.Sprint(old.groupsErr):
			l.hurry(q.progress)
		}
	}
	for _, a := range reassigned {
		a.viewChanged()
		l.hurry(a.progress)
	}
}

// partitions returns where each of the quota's partitions is, and notes in groupsErr if some may be missing.
func (q *quota) partitions(old *quota, placements map[string][]placement, exempt spec.Globs) map[spec.Partition]placement {
	parts := map[spec.Partition]placement{}
	groups := map[*usage.Counter]map[string][]string{}
	for workspace, candidates := range placements {
		at := choose(candidates, q.Quota)
		switch {
		case !q.CoversWorkspace(at.cluster):
			continue
		case q.Per == "":
			parts[spec.Partition{Workspace: workspace}] = at
			continue
		}
		var err error
		if groups[at.counter] == nil {
			groups[at.counter], err = at.counter.Groups(q.Quota, exempt)
		}
		for _, group := range groups[at.counter][workspace] {
			parts[spec.Partition{Workspace: workspace, Group: group}] = at
		}
		if err == nil {
			continue
		}
		// While the namespaces are unknown, the groups stay as they were.
		q.groupsErr = err
		for part := range old.accounts {
			if part.Workspace == workspace && old.Per == q.Per {
				parts[part] = at
			}
		}
	}
	return parts
}

func (l *Leader) close(previous, next *arrangement) {
	for uid, old := range previous.quotas {
		for part, a := range old.accounts {
			if q := next.quotas[uid]; q == nil || q.accounts[part] != a {
				a.client.Lead(nil, nil)
				l.closed[a.client.Key] = time.Now()
			}
		}
	}
	maps.DeleteFunc(l.closed, func(_ kube.Key, at time.Time) bool { return time.Since(at) > 2*l.ReservationTTL })
}

// count has each member count the quotas of its workspaces, and returns where each workspace is.
func (l *Leader) count(set *spec.Set) map[string][]placement {
	all := l.Members.All()
	for s, t := range l.counters {
		if !slices.Contains(all, s) {
			t.Count(nil)
			delete(l.counters, s)
		}
	}
	placements := map[string][]placement{}
	for _, s := range all {
		if l.counters[s] == nil {
			l.counters[s] = usage.New(s.Informers, l)
		}
		l.counters[s].Count(set.All())
		for workspace, cluster := range s.Workspaces.All() {
			placements[workspace] = append(placements[workspace], placement{s, l.counters[s], cluster})
		}
	}
	return placements
}

// choose picks the member that serves a quota's kinds, for a workspace that binds several exports.
func choose(candidates []placement, q *spec.Quota) placement {
	for _, at := range candidates[1:] {
		if !slices.ContainsFunc(q.Meters, func(m *spec.Meter) bool {
			resource, _ := at.counter.Resource(m.Kind)
			return resource.Name == ""
		}) {
			return at
		}
	}
	return candidates[0]
}

// register states the webhooks, and returns their revision, or 0 if it is too early to know them.
func (l *Leader) register(set *spec.Set, exempt spec.Globs, complete bool) uint64 {
	plurals := map[schema.GroupVersionKind]string{}
	for kind := range set.Kinds() {
		// With a guess, the first objects of a new CRD are usually reviewed, before discovery has shown it.
		guess, _ := meta.UnsafeGuessKindToResource(kind)
		plurals[kind] = cmp.Or(l.plurals[kind], guess.Resource)
		for _, t := range l.counters {
			resource, asked := t.Resource(kind)
			plurals[kind], complete = cmp.Or(resource.Name, plurals[kind]), complete && asked
		}
	}
	l.plurals = plurals
	if wait := discoverWithin - time.Since(l.started); l.wanted.Load().revision == 0 && !complete && wait > 0 {
		time.AfterFunc(min(wait, gatherChanges), l.Rearrange.Raise)
		return 0
	}
	derived, digest := hooks.Derive(hooks.Input{Quotas: set.All(), Plurals: plurals, Exempt: exempt, FailOpen: l.FailOpen})
	l.registrar.Set(derived)
	if old := l.wanted.Load(); digest != old.digest {
		l.wanted.Store(&webhooks{digest, old.revision + 1})
		l.reprobe.Raise()
	}
	return l.wanted.Load().revision
}

// staleLedgers returns those of quotas, groups and workspaces that are gone, and notes what their going means for
// the ledgers that follow them.
func (l *Leader) staleLedgers(next *arrangement, placements map[string][]placement) (stale []*v1alpha1.QuantityLedger) {
	kept := map[kube.Key]bool{}
	for _, q := range next.quotas {
		for _, a := range q.accounts {
			kept[a.client.Key] = true
		}
	}
	for _, client := range l.Ledgers.Clients() {
		stored, _ := client.State()
		if kept[client.Key] || stored == nil || len(stored.OwnerReferences) == 0 {
			continue
		}
		q := next.quotas[stored.OwnerReferences[0].UID]
		// A quota that is unknown may also be too new to have been seen, unless this term had its ledger.
		if _, had := l.closed[client.Key]; q == nil && had {
			stale = append(stale, stored)
		}
		if q == nil || len(q.Meters) == 0 || !l.isGone(q, stored.Spec.Workspace, placements) {
			continue
		}
		stale = append(stale, stored)
		// It is deleted only at this version, so if that holds no room, none is lost.
		idle := stored.Status.Phase == v1alpha1.LedgerOpen && len(stored.Status.Reservations)+len(stored.Status.Grants) == 0
		if l.closed[client.Key] = time.Now(); idle {
			delete(l.closed, client.Key)
		}
		// When `per` changes, what the old ledgers admitted will land in the new ones.
		if stored.Status.Basis != q.Basis {
			q.hasFormer = true
			if !idle {
				q.lostAt.Store(new(time.Now()))
			}
		}
	}
	return stale
}

// isGone reports whether a partition in a workspace is sure not to exist, given that it has no account.
func (l *Leader) isGone(q *quota, workspace string, placements map[string][]placement) bool {
	if len(placements[workspace]) > 0 {
		return q.groupsErr == nil
	}
	_, present := l.Home.Workspaces.Path(workspace)
	return l.Home.KCP() && l.Home.Workspaces.Complete() && !present
}

// discard deletes ledgers, and then has them looked for again, since some may have changed meanwhile.
// Those that no leader deletes go with their quota, by the garbage collector.
func (l *Leader) discard(stale []*v1alpha1.QuantityLedger) {
	pause := gatherChanges
	for _, stored := range stale {
		key := kube.Key{Namespace: stored.Namespace, Name: stored.Name}
		ctx, cancel := context.WithTimeout(l.ctx, callTimeout)
		object := deletion.Object{Resource: spec.Ledgers, Key: key, UID: stored.UID, ResourceVersion: stored.ResourceVersion}
		if err := l.Home.Deleter.Discard(ctx, object); err != nil {
			pause = time.Second
			l.Home.Log.Debug("Could not delete a ledger that is no longer needed", "ledger", key, "err", err)
		}
		cancel()
	}
	kube.Sleep(l.ctx, pause)
	l.discarding.Store(false)
	l.Rearrange.Raise()
}
