package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const (
	day = 24 * time.Hour
	// maxNext is the length of the lists of what goes next and what went last, and maxAll that on request.
	maxNext, maxAll = 7, 1000
	// tolerance is how long an object may be due before its rule is said to be behind.
	tolerance = time.Minute
)

// spans widen as they go, so that the next minutes and the next month fit in one picture.
// Each reaches from the end of the one before; the last has no end.
var spans = []struct {
	label string
	end   time.Duration
}{
	{"Due", 0}, {"0–15m", 15 * time.Minute}, {"15–60m", time.Hour}, {"1–6h", 6 * time.Hour},
	{"6–24h", day}, {"1–3d", 3 * day}, {"3–7d", 7 * day}, {"7–30d", 30 * day}, {"Later", 1<<63 - 1},
}

type timeline struct {
	Columns []column
	// WithinDay counts what will really be deleted in the next 24 hours.
	WithinDay int
	Next      []next
	// Objects counts all that have a deadline, and rows is the length of Next.
	Objects, rows int
	// Unlisted counts the objects that Next has no room for.
	Unlisted int
	// Rounds are the next ones of the sweeps that delete.
	Rounds []next
	// lags has, for each rule that is behind, how long its oldest object has been due.
	lags map[state.ID]time.Duration
	// stuck counts each rule's objects that are still terminating long after their deadline.
	stuck map[state.ID]int
}

type column struct {
	Label string
	// Going will be deleted. Kept would be, but its rule is in dry run, halted or paused, or they are held.
	Going, Kept int
	// The heights are percentages of the picture's.
	GoingHeight, Height float64
}

func (c column) Total() int { return c.Going + c.Kept }

// Top and GoingTop are where the bars begin, from above.
func (c column) Top() float64      { return percent(100-c.Height, 100) }
func (c column) GoingTop() float64 { return percent(100-c.GoingHeight, 100) }

// next is one object or, without names, the earliest of a rule's objects of one kind.
type next struct {
	ttl.Expiry
	// Stopped says why its rule deletes nothing for now, and Swept how many objects a sweep takes at once.
	Stopped string
	Swept   int
	// Alike counts the objects that the line stands for, if it has no name.
	Alike int
	When  string
	// Outside is true for an external's orphans, which are shown at the first one's deadline.
	Outside bool
}

// stoppedFor has the holds that are shown under their own name.
var stoppedFor = map[string]string{deletion.Halted: "halted", deletion.Paused: "paused"}

// newTimeline keeps only counts and a few entries, and does little for each: the visit holds up deletions.
func newTimeline(s Input) timeline {
	t := timeline{rows: s.rows(), Columns: make([]column, len(spans)), lags: map[state.ID]time.Duration{}, stuck: map[state.ID]int{}}
	// Without names one line stands for all of a rule's objects of a kind.
	type line struct {
		state.ID
		kind string
	}
	objects, total := map[line]int{}, 0
	add := func(entry next, count int) {
		id, left := entry.ID, entry.Deadline.Sub(s.Now)
		if entry.Hold = entry.Hold.At(times.Latest(entry.Deadline, s.Now)); entry.Hold != nil {
			entry.Stopped = cmp.Or(stoppedFor[entry.Hold.Reason], "held")
		}
		objects[line{id, entry.Kind}] += count
		total += count
		t.consider(entry, s.ShowNames)
		t.count(entry, left, count)
		if !entry.kept() && left < -tolerance && entry.Swept == 0 {
			t.lags[id] = max(t.lags[id], s.Now.Sub(entry.Deadline))
		}
	}
	s.Upcoming(func(e ttl.Expiry) {
		if !e.Terminating {
			add(next{Expiry: e}, 1)
		} else if s.Now.Sub(e.Deadline) > longestTermination {
			t.stuck[e.ID]++
		}
	})
	for _, w := range s.Sweeps {
		round := next{Expiry: ttl.Expiry{ID: w.ID, Kind: w.Kind, Deadline: w.NextRound, DryRun: w.DryRun, Hold: w.Hold}, When: until(s.Now, w.NextRound)}
		if !w.NextRound.IsZero() && !w.DryRun && w.Hold.At(w.NextRound) == nil && len(t.Rounds) < maxNext {
			t.Rounds = append(t.Rounds, round)
		}
		for round.Deadline, round.Swept = range w.Upcoming {
			add(round, round.Swept)
		}
	}
	for _, x := range s.Externals {
		if x.Orphans > 0 {
			add(next{Expiry: ttl.Expiry{ID: x.ID, Kind: "Outside data", Deadline: x.Deadline, DryRun: x.DryRun, Hold: x.Hold}, Swept: x.Orphans, Outside: true}, x.Orphans)
		}
	}
	t.scale()
	t.Objects, t.Unlisted = total, total
	for i := range t.Next {
		n := &t.Next[i]
		if n.When = until(s.Now, n.Deadline); s.ShowNames {
			t.Unlisted -= max(1, n.Swept)
		} else {
			n.Alike = objects[line{n.ID, n.Kind}]
			t.Unlisted -= n.Alike
		}
	}
	return t
}

func (t *timeline) count(entry next, left time.Duration, objects int) {
	i := 0
	for left > spans[i].end {
		i++
	}
	if entry.kept() {
		t.Columns[i].Kept += objects
		return
	}
	if t.Columns[i].Going += objects; left <= day {
		t.WithinDay += objects
	}
}

func (n next) kept() bool { return n.DryRun || n.Stopped != "" }

// compare puts what will really go first, so that a dry run's backlog does not crowd it out.
func (n next) compare(other next) int {
	switch {
	case n.kept() && !other.kept():
		return 1
	case other.kept() && !n.kept():
		return -1
	}
	if order := n.Deadline.Compare(other.Deadline); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(n.Cluster, other.Cluster), cmp.Compare(n.Rule, other.Rule), cmp.Compare(n.Kind, other.Kind),
		cmp.Compare(n.Key.Namespace, other.Key.Namespace), cmp.Compare(n.Key.Name, other.Key.Name))
}

func (t *timeline) consider(entry next, named bool) {
	if len(t.Next) == t.rows && entry.compare(t.Next[t.rows-1]) >= 0 {
		return
	}
	if !named {
		entry.Key.Namespace, entry.Key.Name = "", ""
		if i := slices.IndexFunc(t.Next, func(n next) bool {
			return n.Rule == entry.Rule && n.Kind == entry.Kind && n.Cluster == entry.Cluster
		}); i >= 0 {
			if entry.compare(t.Next[i]) >= 0 {
				return
			}
			t.Next = slices.Delete(t.Next, i, i+1)
		}
	}
	i, _ := slices.BinarySearchFunc(t.Next, entry, next.compare)
	t.Next = slices.Insert(t.Next, i, entry)
	t.Next = t.Next[:min(len(t.Next), t.rows)]
}

func (t *timeline) scale() {
	const leastVisible = 2
	tallest := slices.MaxFunc(t.Columns, func(a, b column) int { return a.Total() - b.Total() }).Total()
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Label = spans[i].label; c.Total() > 0 {
			c.Height = max(leastVisible, percent(float64(c.Total()), float64(tallest)))
			c.GoingHeight = percent(c.Height*float64(c.Going), 100*float64(c.Total()))
		}
	}
}
