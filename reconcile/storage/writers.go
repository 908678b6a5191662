package storage

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// A runaway makes at least one part in leastShare of the growth. A replica may see only some of its writes.
	leastShare = 5
	// leastWrites keeps a few large objects from looking like a rate.
	leastWrites = 5
	// maxWriters bounds the tallies of single namespaces, and twice as many bound all.
	maxWriters = 2000
)

// Writer is one user's writes of one kind. Namespace is empty for those in all namespaces.
type Writer struct {
	User      string `json:"user"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
}

func (w Writer) everywhere() Writer { return Writer{User: w.User, Resource: w.Resource} }

// write is a create or an update under review.
type write struct {
	Writer
	bytes   int64
	creates bool
	// deniable is false if the config or the nature of the write rules a denial out.
	deniable bool
}

// tally is what this replica has let one Writer store.
type tally struct {
	writes int
	// fresh is the bytes since the last sample, and rate the bytes a second before it. A new rate is only the part warmth of the true one.
	fresh, created, rewritten int64
	rate, warmth              float64
	// named is true while it is taken for a runaway.
	named bool
	// denial is nil unless it is or has been denied.
	denial *denial
}

type denial struct {
	// rate is the writer's before it was stopped.
	rate float64
	// freedAt is when its bytes began to wait for compaction, and objects the most that its kind has had.
	freedAt time.Time
	objects float64
	// retryUpTo is 0 while the denial is in force. Then the writer may use the room inside the file, until that passes this size.
	retryUpTo int64
}

func (t *tally) denied() bool { return t != nil && t.denial != nil && t.denial.retryUpTo == 0 }

func (t *tally) creates() bool { return t.created > t.rewritten }

func (e *episode) denies(resource schema.GroupResource) bool {
	for writer, t := range e.writers {
		if t.denial != nil && writer.Resource == resource.String() {
			return true
		}
	}
	return false
}

// review counts a write, or returns the runaway to which it is denied.
func (d *detector) review(w write) *Runaway {
	e := d.episode
	if e == nil {
		return nil
	}
	writers := []Writer{w.everywhere()}
	if w.Namespace != "" {
		writers = append(writers, w.Writer)
	}
	for _, writer := range writers {
		t := e.writers[writer]
		if t == nil || !w.deniable {
			continue
		}
		if t.named && !t.denied() && d.outOfRoom(d.size+e.admitted+w.bytes) {
			t.denial = &denial{rate: t.rate, freedAt: d.readAt}
		}
		if t.denied() {
			return new(t.runaway(writer))
		}
	}
	e.admitted += w.bytes
	for i, writer := range writers {
		if e.writers[writer] == nil && len(e.writers) < maxWriters*(2-i) {
			e.writers[writer] = &tally{}
		}
		if t := e.writers[writer]; t != nil {
			t.count(w)
		}
	}
	return nil
}

func (t *tally) count(w write) {
	t.writes++
	if t.fresh += w.bytes; w.creates {
		t.created += w.bytes
	} else {
		t.rewritten += w.bytes
	}
}

func (d *detector) outOfRoom(size int64) bool {
	return size >= percent(d.limit, lastResort) || size >= percent(d.limit, nearlyFull) && d.fullWithin(denyWithin, size, d.growth)
}

// judge names the runaways after a sample, and reports whether there is one that has yet to be stopped.
func (d *detector) judge(s Sample, elapsed time.Duration) (named bool) {
	writers, fastest, growth := d.episode.writers, 0.0, d.episode.peak
	for writer, t := range writers {
		t.rate, t.warmth, t.fresh = smooth(t.rate, float64(t.fresh)/elapsed.Seconds()), smooth(t.warmth, 1), 0
		if fastest = max(fastest, t.rate); t.denial != nil {
			d.reconsider(t, s.kinds[schema.ParseGroupResource(writer.Resource)].objects)
		} else if t.rate < 1 {
			delete(writers, writer)
		}
		// What a stopped runaway did is still in the slower trends, and must not be laid to a bystander.
		if t.denial != nil && d.size < percent(d.limit, lastResort) {
			growth = max(growth, t.denial.rate)
		}
	}
	runsAway := func(t *tally, rate float64) bool {
		return d.alarmed() && t.writes >= leastWrites && rate >= max(fastest/2, growth/leastShare) && d.fullWithin(alarmWithin, d.size, rate)
	}
	// A controller that works for many tenants is blamed everywhere only for what no single namespace explains.
	explained := map[Writer]float64{}
	for writer, t := range writers {
		if t.named = writer.Namespace != "" && runsAway(t, t.rate); t.named || writer.Namespace != "" && t.denial != nil {
			explained[writer.everywhere()] += t.rate
		}
	}
	for writer, t := range writers {
		if writer.Namespace == "" {
			t.named = runsAway(t, t.rate-explained[writer])
		}
		named = named || t.named && !t.denied()
	}
	return named
}

// reconsider ends a denial when there is room, and renews it when that is used up. The file never shrinks by itself,
// but compaction makes room inside it: of a rewriter's old revisions, and of a creator's objects once they are deleted.
func (d *detector) reconsider(t *tally, objects float64) {
	n := t.denial
	switch n.objects = max(n.objects, objects); {
	case d.roomy():
		t.denial = nil
	case !t.denied():
		if d.size > n.retryUpTo && t.rate >= n.rate/leastShare {
			t.denial = &denial{rate: n.rate, freedAt: d.readAt}
		}
	case t.creates() && objects >= 0.9*n.objects:
		n.freedAt = d.readAt
	case d.readAt.Sub(n.freedAt) > history && d.size < percent(d.limit, retryBelow):
		n.retryUpTo = d.size
	}
}

func (t *tally) runaway(writer Writer) Runaway {
	r := Runaway{Writer: writer, BytesPerSecond: t.rate / cmp.Or(t.warmth, 1), Creates: t.creates(), Denied: t.denied()}
	if r.Denied {
		r.BytesPerSecond = t.denial.rate
	}
	return r
}
