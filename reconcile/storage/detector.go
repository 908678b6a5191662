package storage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Shares of the limit, in percent.
const (
	// roomyBelow ends a denial.
	roomyBelow = 75
	// nearlyFull needs attention, and nothing is denied below it: until then a runaway cannot be told from an install that will end.
	nearlyFull = 80
	// Above retryBelow a writer that was denied gets no second try, and above lastResort one is denied however much time is left.
	retryBelow = 90
	lastResort = 95
)

const (
	// The writer is looked for when etcd would be full within alarmWithin, and denied within denyWithin.
	alarmWithin = time.Hour
	denyWithin  = 10 * time.Minute
	// calmAfter is how long reviews go on after the last alarm, or the last reading.
	calmAfter = 2 * time.Minute
	// While no writer is found, another kind is reviewed each widenAfter, up to maxReviewed.
	widenAfter  = 15 * time.Second
	maxReviewed = 8
)

// Kinds that are never reviewed, since the cluster and Tidemark run on them.
var (
	vitalKinds  = []string{"nodes", "leases.coordination.k8s.io"}
	vitalGroups = []string{"tidemark.dev", "admissionregistration.k8s.io"}
)

// detector decides from samples and reviews whether etcd is filling, who fills it, and whom to stop.
// It does no I/O and reads no clock.
type detector struct {
	limit    int64
	trend    trend
	suspects suspects

	// size and growth are as of readAt. growth is in bytes a second.
	readAt time.Time
	size   int64
	growth float64
	// episode is nil while all is well.
	episode *episode
}

// episode lasts from an alarm until etcd is calm and has room.
type episode struct {
	alarmAt, widenedAt time.Time
	reviewed           []schema.GroupResource
	writers            map[Writer]*tally
	// admitted is what reviews have let through since the last sample.
	admitted int64
	// peak is the fastest growth since room became short, and peakAt its time. What is slow beside it is a bystander.
	peak   float64
	peakAt time.Time
}

// fullWithin reports whether a rate would use up the room in some time.
func (d *detector) fullWithin(within time.Duration, size int64, rate float64) bool {
	return d.limit > 0 && rate > 0 && float64(d.limit-size) < rate*within.Seconds()
}

func (d *detector) alarmed() bool { return d.fullWithin(alarmWithin, d.size, d.growth) }

func (d *detector) roomy() bool { return d.limit == 0 || d.size < percent(d.limit, roomyBelow) }

// observe takes each sample, also one that failed.
func (d *detector) observe(s Sample) {
	elapsed := s.At.Sub(d.readAt)
	if s.Size == 0 {
		if elapsed > calmAfter {
			d.size, d.growth, d.episode = 0, 0, nil // What is not known denies nothing.
		}
		return
	}
	d.suspects.add(s)
	d.readAt = s.At
	d.size, d.growth = d.trend.add(point{s.At, s.Size}, d.limit)
	switch {
	case d.alarmed() && d.episode == nil:
		d.episode = &episode{alarmAt: s.At, writers: map[Writer]*tally{}}
	case d.alarmed():
		d.episode.alarmAt = s.At
	case d.episode == nil || d.roomy() && s.At.Sub(d.episode.alarmAt) > calmAfter:
		d.episode = nil
		return
	}
	e := d.episode
	if e.admitted = 0; s.At.Sub(e.peakAt) > history || d.roomy() || d.growth > e.peak {
		e.peak, e.peakAt = d.growth, s.At
	}
	if named := d.judge(s, elapsed); !named && d.alarmed() && s.At.Sub(e.widenedAt) >= widenAfter {
		e.widen(d.suspects.ranked(), s.At)
	}
}

// widen reviews the likeliest kind that is not reviewed yet. In a long episode those that are no longer likely make room.
func (e *episode) widen(ranked []schema.GroupResource, now time.Time) {
	ranked = slices.DeleteFunc(ranked, func(r schema.GroupResource) bool {
		return slices.Contains(vitalKinds, r.String()) || slices.Contains(vitalGroups, r.Group)
	})
	ranked = ranked[:min(len(ranked), maxReviewed)]
	if len(e.reviewed) == maxReviewed {
		// The first stays, since it is the likeliest to have a writer that another replica denies.
		stale := func(r schema.GroupResource) bool { return !slices.Contains(ranked, r) && !e.denies(r) }
		e.reviewed = append(e.reviewed[:1], slices.DeleteFunc(e.reviewed[1:], stale)...)
	}
	next := slices.IndexFunc(ranked, func(r schema.GroupResource) bool { return !slices.Contains(e.reviewed, r) })
	if next >= 0 && len(e.reviewed) < maxReviewed {
		e.reviewed, e.widenedAt = append(e.reviewed, ranked[next]), now
	}
}

const (
	// maxServers is how many API servers' last samples are kept.
	maxServers = 6
	// leastSize stands in for the mean size of a kind whose objects have not been measured.
	leastSize = 1 << 10
)

// suspects ranks kinds by the bytes a second that are probably written to them. Only a review can tell for sure.
type suspects struct {
	// last has a sample of each API server, the latest last.
	last  []Sample
	rates map[schema.GroupResource]float64
}

func (s *suspects) add(now Sample) {
	if i := slices.IndexFunc(s.last, func(old Sample) bool { return old.server == now.server }); i >= 0 {
		s.compare(s.last[i], now)
		s.last = slices.Delete(s.last, i, i+1)
	}
	s.last = slices.DeleteFunc(s.last, func(old Sample) bool { return now.At.Sub(old.At) > history })
	s.last = append(slices.Delete(s.last, 0, max(0, len(s.last)+1-maxServers)), now)
}

func (s *suspects) compare(old, now Sample) {
	rates := map[schema.GroupResource]float64{}
	for resource, u := range now.kinds {
		was := old.kinds[resource]
		var written float64
		if writes := max(u.requests-was.requests, u.changes-was.changes, u.objects-was.objects); writes > 0 {
			written = max(writes*float64(max(leastSize, now.MeanSize(resource))), u.sent-was.sent)
		}
		if rate := smooth(s.rates[resource], written/now.At.Sub(old.At).Seconds()); u.stored && rate >= 1 {
			rates[resource] = rate
		}
	}
	s.rates = rates
}

// ranked returns the kinds that are written to, the most first.
func (s *suspects) ranked() []schema.GroupResource {
	return slices.SortedFunc(maps.Keys(s.rates), func(a, b schema.GroupResource) int {
		return cmp.Or(cmp.Compare(s.rates[b], s.rates[a]), cmp.Compare(a.String(), b.String()))
	})
}

func smooth(average, latest float64) float64 { return 0.7*average + 0.3*latest }
