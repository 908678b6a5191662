package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const day = 24 * time.Hour

// spans widen as they go, so that the next minutes and the next month fit in one picture.
// Each reaches from the end of the one before; the last has no end.
var spans = []column{
	{Label: "Due"}, {Label: "0–15m", end: 15 * time.Minute}, {Label: "15–60m", end: time.Hour}, {Label: "1–6h", end: 6 * time.Hour},
	{Label: "6–24h", end: day}, {Label: "1–3d", end: 3 * day}, {Label: "3–7d", end: 7 * day}, {Label: "7–30d", end: 30 * day},
	{Label: "Later", end: 1<<63 - 1},
}

// timeline is all that has a deadline, and that the filter leaves.
type timeline struct {
	Columns []column
	Next    []next
	// Objects counts them all, WithinDay those that will really go in the next 24 hours, and Unlisted those that Next has no room for.
	Objects, WithinDay, Unlisted int

	rules map[state.ID]*tally
}

type column struct {
	Label string
	end   time.Duration
	// Going will be deleted. Kept would be, but they are in a dry run, or held.
	Going, Kept int
	// Top and GoingTop are where the bars begin, in percent from above.
	Top, GoingTop float64
}

type tally struct {
	tracked, overdue, held, invalid, terminating, deleted int
	// stuck are still terminating long after their deadline, and lag is how long the oldest that could go has been due.
	stuck int
	lag   time.Duration
	last  time.Time
}

// next is one line of the list: an object, or Count of them from the earliest one's Deadline on.
type next struct {
	line
	Key      kube.Key
	Deadline time.Time
	Count    int
}

// line is what the objects that share one have in common. Kept says why they will not go, if they will not.
type line struct {
	state.ID
	Kind, Kept string
}

// newTimeline keeps only counts and a few entries, and does little for each: the visit holds up deletions.
func newTimeline(in Input, f filter, rows int) *timeline {
	t, nameless := &timeline{Columns: slices.Clone(spans), rules: map[state.ID]*tally{}}, map[line]next{}
	add := func(e ttl.Expiry, objects int) {
		if !f.object(e.ID, e.Kind, e.Key) {
			return
		}
		switch n := t.count(e, objects, in.Now); {
		case n.Count == 0:
		case in.ShowNames && e.Key.Name != "":
			t.Next = shared.Ranked(t.Next, n, rows, next.compare)
		default:
			all := nameless[n.line]
			nameless[n.line] = next{line: n.line, Deadline: times.Earliest(all.Deadline, n.Deadline), Count: all.Count + n.Count}
		}
	}
	in.Objects.Upcoming(func(e ttl.Expiry) { add(e, 1) })
	for _, s := range in.Sweeps {
		for b, objects := range s.Upcoming {
			add(ttl.Expiry{ID: s.ID, Kind: s.Kind, Key: kube.Key{Namespace: b.Namespace}, Deadline: b.Deadline, DryRun: s.DryRun, Hold: s.Hold}, objects)
		}
	}
	for _, x := range in.Externals {
		for _, w := range x.Waiting {
			key := kube.Key{Namespace: w.Owner.Namespace, Name: w.Owner.Name}
			add(ttl.Expiry{ID: x.ID, Kind: "Data of " + x.Kind, Key: key, Deadline: w.Until, DryRun: x.DryRun, Hold: x.Hold}, w.Items)
		}
	}
	for _, n := range nameless {
		t.Next = shared.Ranked(t.Next, n, rows, next.compare)
	}
	t.Unlisted = t.Objects
	for _, n := range t.Next {
		t.Unlisted -= n.Count
	}
	t.scale()
	return t
}

func (t *timeline) of(id state.ID) *tally {
	if t.rules[id] == nil {
		t.rules[id] = &tally{}
	}
	return t.rules[id]
}

// count adds some objects to the figures, and returns their line if they are still to go.
func (t *timeline) count(e ttl.Expiry, objects int, now time.Time) next {
	rule := t.of(e.ID)
	switch {
	case e.Invalid:
		rule.invalid++
		return next{}
	case e.Terminating:
		if rule.terminating++; now.Sub(e.Deadline) > longestTermination {
			rule.stuck++
		}
		return next{}
	}
	n, hold := next{line{ID: e.ID, Kind: e.Kind}, e.Key, e.Deadline, objects}, e.Hold.At(times.Latest(e.Deadline, now))
	switch {
	case e.DryRun:
		n.Kept = "dry run"
	case hold.OfGate() && !hold.Until.IsZero():
		n.Deadline = hold.Until // A pause that ends by itself only puts them off.
	case hold != nil:
		n.Kept = "held: " + hold.Reason
	default:
		rule.lag = max(rule.lag, now.Sub(e.Deadline))
	}
	if due := !e.Deadline.After(now); due && hold != nil {
		rule.held += objects
	} else if due {
		rule.overdue += objects
	}
	rule.tracked += objects
	t.Objects += objects
	left := n.Deadline.Sub(now)
	if c := &t.Columns[slices.IndexFunc(spans, func(c column) bool { return left <= c.end })]; n.Kept != "" {
		c.Kept += objects
	} else if c.Going += objects; left <= day {
		t.WithinDay += objects
	}
	return n
}

// compare puts what will really go first, so that a dry run's backlog does not crowd it out.
func (n next) compare(other next) int {
	if order := cmp.Or(min(len(n.Kept), 1)-min(len(other.Kept), 1), n.Deadline.Compare(other.Deadline)); order != 0 {
		return order
	}
	return cmp.Or(n.Compare(other.ID), cmp.Compare(n.Kind, other.Kind), cmp.Compare(n.Kept, other.Kept),
		cmp.Compare(n.Key.Namespace, other.Key.Namespace), cmp.Compare(n.Key.Name, other.Key.Name))
}

func (t *timeline) scale() {
	const leastVisible = 2
	tallest := 1
	for _, c := range t.Columns {
		tallest = max(tallest, c.Going+c.Kept)
	}
	top := func(objects int) float64 {
		return 100 - max(float64(min(objects, 1)*leastVisible), percent(float64(objects), float64(tallest)))
	}
	for i, c := range t.Columns {
		t.Columns[i].Top, t.Columns[i].GoingTop = top(c.Going+c.Kept), top(c.Going)
	}
}
