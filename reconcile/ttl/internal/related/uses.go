package related

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

const (
	// searchGap is the least time between two searches, so that objects which fall due together share one.
	searchGap = 5 * time.Second
	// releaseGap is the time between two objects that a search lets go, so that other rules find no backlog ahead of them.
	releaseGap = 10 * time.Millisecond
	// goodFor is how long after a search a deletion may be started on its word.
	goodFor = 15 * time.Second
	// namedFor is the longest that an object goes without a search, while its clock runs or its name holds it.
	namedFor = time.Hour
	// namedShare is the part of its TTL, as a divisor, for which the clock of an object whose name is found may run.
	namedShare = 10
)

var awaitsSearch = deletion.Holdf(deletion.Unknown, "it waits for the last check that nothing uses it")

// Uses is the last check of unused objects, which no precondition covers: the watch of their referrers may lag, and
// nothing watches for their names. In the daemon it is a feature that blocks each due entry until a search has covered it.
// Such an entry takes no request's place from another rule, and a whole backlog needs one search.
type Uses struct {
	schedule.Passive
	cluster  *cluster.Cluster
	schedule *schedule.Schedule
	findings map[kube.Key]finding
	waiting  map[kube.Key]bool
	// searching is true while a goroutine works off those that wait. It starts no search before next.
	searching bool
	next      time.Time
	// surveying is true once another has the running clocks searched for.
	surveying bool
}

type finding struct {
	hold  *deletion.Hold
	named bool
	// since is the entry's clock then. A finding says nothing about a later one.
	since, until policy.Instant
}

func NewUses(c *cluster.Cluster, b *schedule.Schedule) *Uses {
	return &Uses{cluster: c, schedule: b, findings: map[kube.Key]finding{}, waiting: map[kube.Key]bool{}}
}

func (u *Uses) Forget(key kube.Key) { delete(u.findings, key) }

// Hold implements schedule.Feature. A request that has been started keeps its finding while it waits for its turn.
func (u *Uses) Hold(e *schedule.Entry) *deletion.Hold {
	if e.Rule == nil || !e.Rule.Unused || e.Phase == schedule.PhaseWaiting || e.Phase == schedule.PhaseInFlight {
		return nil
	}
	if f := u.findings[e.Key()]; f.since == e.Since && policy.Floor(u.cluster.Now()) < f.until {
		return nil
	}
	return awaitsSearch
}

// Queued implements schedule.Feature. An entry that something else blocks is queued again when that ends.
func (u *Uses) Queued(e *schedule.Entry, entered bool) {
	b := u.schedule
	switch {
	case !entered:
		delete(u.waiting, e.Key())
	case !u.surveying && runsLong(e):
		u.surveying = true
		u.schedule.Go(u.survey)
	case e.Phase != schedule.PhaseBlocked || !e.Rule.Unused || e.DryRunLogged && e.Rule.OnlyLogs || b.Waits(e.Scope.Key.Namespace):
	case b.Hold(e, policy.Floor(u.cluster.Now())) == awaitsSearch:
		u.await(e)
	}
}

func (u *Uses) await(e *schedule.Entry) {
	if u.waiting[e.Key()] = true; !u.searching {
		u.searching = true
		u.schedule.Go(u.run)
	}
}

func runsLong(e *schedule.Entry) bool {
	return e.Phase == schedule.PhaseWaiting && e.Rule.Unused && e.Deadline.Sub(e.Since) > namedFor
}

// survey finds the names that go again before the deadline, and so would leave an object none of its TTL.
func (u *Uses) survey(ctx context.Context) {
	for kube.Sleep(ctx, namedFor) {
		u.schedule.Update(func(policy.Instant) {
			for e := range u.schedule.All() {
				if runsLong(e) {
					u.await(e)
				}
			}
		})
	}
}

// Busy reports whether an entry waits for a search that may let it go.
func (u *Uses) Busy() bool {
	for key := range u.waiting {
		if u.findings[key].hold == nil {
			return true
		}
	}
	return false
}

func (u *Uses) run(ctx context.Context) {
	for kube.Sleep(ctx, time.Until(u.next)) {
		var due []schedule.Entry
		var of kube.Resource
		u.schedule.Update(func(policy.Instant) {
			for key := range u.waiting {
				due = append(due, *u.schedule.Get(key))
			}
			of, u.searching = u.schedule.Resource, due != nil
		})
		if due == nil {
			return
		}
		began := time.Now()
		findings := u.search(ctx, of, due)
		u.next = time.Now().Add(max(searchGap, time.Since(began)))
		for _, e := range due {
			f := findings[e.Key()]
			if policy.Floor(u.cluster.Now()) >= f.until {
				continue // The search has grown old, so it waits for the next.
			}
			if u.schedule.Update(func(now policy.Instant) { u.take(e.Key(), f, now) }); f.hold == nil && e.Phase == schedule.PhaseBlocked {
				kube.Sleep(ctx, releaseGap)
			}
		}
	}
}

func (u *Uses) search(ctx context.Context, of kube.Resource, entries []schedule.Entry) map[kube.Key]finding {
	keys, findings := make([]kube.Key, len(entries)), map[kube.Key]finding{}
	for i := range entries {
		keys[i] = entries[i].Key()
	}
	s := searchFor(ctx, u.cluster, of, keys)
	for _, e := range entries {
		f, lasts := finding{since: e.Since}, goodFor
		if f.hold, f.named = s.hold(ctx, e.Rule, e.Key()); f.named {
			lasts = max(goodFor, min(e.Deadline.Sub(e.Since), namedFor))
		}
		f.until = policy.Floor(u.cluster.Now()).Add(lasts)
		findings[e.Key()] = f
	}
	return findings
}

// take lets an entry go on. One whose name has gone was in use until just now, so its clock starts anew. The next
// process would not know of that name, so a running clock is also set back from time to time while it is there.
func (u *Uses) take(key kube.Key, f finding, now policy.Instant) {
	e, wasNamed := u.schedule.Get(key), u.findings[key].named
	if e == nil || e.Rule == nil || e.Since != f.since {
		return
	}
	hasRun := e.Phase == schedule.PhaseWaiting && now.Sub(e.Since) > e.Deadline.Sub(e.Since)/namedShare
	if wasNamed && f.hold == nil || f.named && hasRun {
		u.schedule.Used(key, e.Rule, now)
		f.until = 0
	}
	f.named = f.named || wasNamed && f.hold != nil
	u.findings[key] = f
	u.schedule.ReviewObject(key, now)
}

// Check gives the word of the search that has covered an entry. It needs the schedule's lock.
func (u *Uses) Check(e *schedule.Entry) deletion.Check {
	if u.schedule.Controller == nil {
		return deletion.Check{Run: func(ctx context.Context) *deletion.Hold { return u.Preview(ctx, e) }}
	}
	hold := u.findings[e.Key()].hold
	return deletion.Check{Run: func(context.Context) *deletion.Hold { return hold }}
}

// Preview says what would keep an entry. Its first call searches for all of the schedule.
func (u *Uses) Preview(ctx context.Context, e *schedule.Entry) *deletion.Hold {
	if _, known := u.findings[e.Key()]; !known && e.Rule.Unused {
		var all []schedule.Entry
		for other := range u.schedule.All() {
			if other.Rule != nil && other.Rule.Unused {
				all = append(all, *other)
			}
		}
		u.findings = u.search(ctx, u.schedule.Resource, all)
	}
	return u.findings[e.Key()].hold
}
