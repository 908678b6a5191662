package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const kib, mib, gib = 1 << 10, 1 << 20, 1 << 30

var (
	epoch     = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	runaway   = Writer{"operator", "reports.example.org", "a"}
	neighbour = Writer{"tenant", "reports.example.org", "b"}
)

// world is an etcd with compaction, behind several API servers, and the replicas that watch it. It advances by seconds.
type world struct {
	t    *testing.T
	rand *rand.Rand
	now  time.Time

	limit, file, live int64
	// older and newer are the revisions that the next compaction drops, and the one after it.
	older, newer int64
	// slack is how much smaller each member's file is.
	slack []int64
	kinds map[schema.GroupResource]usage

	replicas []*detector
	lookAt   []time.Time
	denied   map[Writer]int
	named    map[Writer]bool
	alarms   int
}

// eachWorld runs a test on seeded series: with one member and with three, and with one replica and with two.
func eachWorld(t *testing.T, limit int64, test func(*world)) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{
				t: t, rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, limit: limit, file: limit / 10, live: limit / 10, slack: []int64{0},
				kinds: map[schema.GroupResource]usage{}, denied: map[Writer]int{}, named: map[Writer]bool{},
			}
			for range seed % 2 * 2 {
				w.slack = append(w.slack, w.rand.Int64N(limit/12))
			}
			for range 1 + seed/2%2 {
				w.replicas, w.lookAt = append(w.replicas, &detector{limit: limit}), append(w.lookAt, epoch)
			}
			w.run(time.Duration(300+w.rand.IntN(300))*time.Second, func() {})
			test(w)
		})
	}
}

// write stores about so many bytes, in four requests.
func (w *world) write(by Writer, bytes int64, creates bool) {
	resource := schema.ParseGroupResource(by.Resource)
	for range 4 {
		size, leader := bytes/8+w.rand.Int64N(bytes/4), w.replicas[0]
		reviewed := leader.episode != nil && slices.Contains(leader.episode.reviewed, resource)
		if reviewed && w.replicas[w.rand.IntN(len(w.replicas))].review(write{by, size, creates, true}) != nil {
			w.denied[by]++
			continue
		}
		u := w.kinds[resource]
		if u.stored, u.changes, u.sent = true, u.changes+1, u.sent+float64(size); creates {
			w.live, u.objects, u.bytes = w.live+size, u.objects+1, u.bytes+float64(size)
		} else {
			w.newer += size
		}
		w.kinds[resource] = u
	}
}

func (w *world) run(period time.Duration, eachSecond func()) {
	w.t.Helper()
	for end := w.now.Add(period); w.now.Before(end); w.now = w.now.Add(time.Second) {
		if eachSecond(); w.now.Unix()%300 == 0 {
			w.older, w.newer = w.newer, 0
		}
		if w.file = max(w.file, w.live+w.older+w.newer); w.file >= w.limit {
			w.t.Fatalf("NOSPACE after %v: %+v", w.now.Sub(epoch), w.replicas[0].status())
		}
		for i, d := range w.replicas {
			if !w.now.Before(w.lookAt[i]) {
				w.look(d)
				w.lookAt[i] = w.now.Add(d.interval())
			}
		}
	}
}

func (w *world) look(d *detector) {
	server := float64(w.rand.IntN(len(w.slack)))
	s := Sample{At: w.now, Size: w.file - w.slack[w.rand.IntN(len(w.slack))], server: server, kinds: map[schema.GroupResource]usage{}}
	for resource, u := range w.kinds {
		u.changes += server * 1e6
		s.kinds[resource] = u
	}
	d.observe(s)
	if d.status().Filling {
		w.alarms++
	}
	for _, r := range d.status().Runaways {
		w.named[r.Writer] = true
	}
}

func (w *world) defrag() { w.file, w.older, w.newer = w.live, 0, 0 }

func (w *world) wantDeniedOnly(writers ...Writer) {
	w.t.Helper()
	for _, writer := range writers {
		if w.denied[writer] == 0 {
			w.t.Errorf("%v was not denied", writer)
		}
	}
	if len(w.denied) != len(writers) {
		w.t.Errorf("denied: %v", w.denied)
	}
}

func TestARunawayIsNamedAndStoppedBeforeEtcdIsFullAndItsNeighbourIsNot(t *testing.T) {
	for name, c := range map[string]struct {
		limit, rate int64
		creates     bool
	}{
		"creates": {300 * mib, mib, true}, "rewrites": {300 * mib, mib, false},
		"creates in a large etcd": {8 * gib, 5 * mib, true}, "rewrites in a large etcd": {8 * gib, 20 * mib, false},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, c.limit, func(w *world) {
				w.run(50*time.Minute, func() {
					w.write(runaway, c.rate, c.creates)
					w.write(neighbour, 10*kib, false)
				})
				if w.wantDeniedOnly(runaway); !w.named[runaway] || w.named[neighbour] {
					w.t.Errorf("named: %v", w.named)
				}
			})
		})
	}
}

func TestAControllerIsDeniedOnlyWhereItRunsAway(t *testing.T) {
	elsewhere := Writer{runaway.User, runaway.Resource, "b"}
	eachWorld(t, 300*mib, func(w *world) {
		w.run(10*time.Minute, func() {
			w.write(runaway, mib, true)
			w.write(elsewhere, 10*kib, true)
		})
		w.wantDeniedOnly(runaway)
	})
}

func TestAControllerThatRunsAwayEverywhereIsStopped(t *testing.T) {
	eachWorld(t, 300*mib, func(w *world) {
		w.run(10*time.Minute, func() { w.write(Writer{runaway.User, runaway.Resource, fmt.Sprint(w.rand.IntN(500))}, mib, true) })
		if !w.named[runaway.everywhere()] {
			w.t.Errorf("named: %v", w.named)
		}
	})
}

func TestALargeInstallThatEndsIsNotDeniedAndReviewsEnd(t *testing.T) {
	eachWorld(t, 300*mib, func(w *world) {
		w.run(75*time.Second, func() { w.write(runaway, 2*mib, true) })
		w.run(10*time.Minute, func() { w.write(neighbour, 10*kib, false) })
		if w.wantDeniedOnly(); w.replicas[0].episode != nil {
			w.t.Errorf("it still reviews: %+v", w.replicas[0].status())
		}
	})
}

func TestASteadyBusyClusterCausesNoDenialAndADefragNoForecast(t *testing.T) {
	eachWorld(t, 2*gib, func(w *world) {
		busy := func() { w.write(runaway, 2*mib, false) }
		w.run(time.Hour, busy)
		w.alarms = 0
		w.run(time.Hour, busy)
		w.defrag()
		w.run(time.Hour, busy)
		if w.wantDeniedOnly(); w.alarms > 0 || w.replicas[0].episode != nil {
			w.t.Errorf("%d alarms: %+v", w.alarms, w.replicas[0].status())
		}
	})
}

func TestMembersOfDifferentSizesAreNoGrowth(t *testing.T) {
	eachWorld(t, 300*mib, func(w *world) {
		if w.run(time.Hour, func() {}); w.alarms > 0 || !w.replicas[0].status().FullAt.IsZero() {
			w.t.Errorf("%d alarms: %+v", w.alarms, w.replicas[0].status())
		}
	})
}

func TestADefragEndsADenialAndTheRunawayIsStoppedAgain(t *testing.T) {
	eachWorld(t, 300*mib, func(w *world) {
		rewrite := func() { w.write(runaway, mib, false) }
		w.run(5*time.Minute, rewrite)
		w.defrag()
		w.run(2*time.Minute, func() {})
		clear(w.denied)
		w.run(time.Minute, rewrite)
		w.wantDeniedOnly()
		w.run(15*time.Minute, rewrite)
	})
}

func TestADenialEndsOnceTheCreatedObjectsAreDeletedAndCompacted(t *testing.T) {
	eachWorld(t, 300*mib, func(w *world) {
		w.run(30*time.Minute, func() { w.write(runaway, mib, true) })
		w.live, w.newer = w.limit/10, w.live-w.limit/10
		w.kinds[schema.ParseGroupResource(runaway.Resource)] = usage{stored: true}
		w.run(history+time.Minute, func() {})
		clear(w.denied)
		w.run(time.Minute, func() { w.write(runaway, mib, true) })
		w.wantDeniedOnly()
	})
}

func TestASlowLeakIsForecast(t *testing.T) {
	eachWorld(t, 2*gib, func(w *world) {
		w.run(2*time.Hour, func() { w.write(runaway, 10*kib, true) })
		want := time.Duration((w.limit-w.file)/(10*kib)) * time.Second
		if got := w.replicas[0].status().FullAt.Sub(w.now); got < want*8/10 || got > want*12/10 || w.alarms > 0 {
			w.t.Errorf("full in %v, want %v; %d alarms", got, want, w.alarms)
		}
	})
}

func TestNothingIsDeniedWhileTheSizeIsNotKnown(t *testing.T) {
	eachWorld(t, 300*mib, func(w *world) {
		w.run(5*time.Minute, func() { w.write(runaway, mib, true) })
		d := w.replicas[0]
		if d.observe(Sample{At: w.now.Add(calmAfter + time.Second)}); d.review(write{runaway, mib, true, true}) != nil {
			w.t.Error("it is still denied")
		}
	})
}

func TestARunawayIsFirstNamedWithItsWholeRate(t *testing.T) {
	eachWorld(t, 300*mib, func(w *world) {
		for len(w.named) == 0 {
			w.run(time.Second, func() { w.write(runaway, mib, true) })
		}
		for _, d := range w.replicas {
			// Each replica sees its share of the writes.
			for _, r := range d.status().Runaways {
				if len(w.replicas) == 1 && (r.BytesPerSecond < 0.75*mib || r.BytesPerSecond > 1.25*mib) {
					w.t.Errorf("%v", r)
				}
			}
		}
	})
}
