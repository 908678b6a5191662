package storage

import (
	"math"
	"slices"
	"time"
)

const (
	// history is the longest that etcd keeps an old revision under the API server's default compaction, and a minute more.
	history = 11 * time.Minute
	// regrowth is how long a file that was defragmented may take to hold its usual history again, and to show that it stops there.
	regrowth = 20 * time.Minute
	// forgetAfter is the number of samples in a row that a member may be missing from.
	forgetAfter = 12
	// steps is the number of spans in a row over which a file must grow. A jump, or a burst that has ended, is no trend.
	steps = 3
)

// spans are the scales at which growth is looked for, from one sample to the next up to a slow leak.
var spans = [...]time.Duration{0, time.Minute, 10 * time.Minute, 2 * time.Hour}

type point struct {
	at   time.Time
	size int64
}

// file is the readings of one etcd member, as far as can be told: each scrape asks any member, and does not say which.
type file struct {
	size   int64
	missed int
	marks  [len(spans)][]point
}

func (f *file) add(p point) {
	f.size, f.missed = p.size, 0
	for i, span := range spans {
		if marks := f.marks[i]; len(marks) == 0 || p.at.Sub(marks[len(marks)-1].at) > span {
			f.marks[i] = append(marks[max(0, len(marks)-steps):], p)
		}
	}
}

// growth is the highest rate, in bytes a second, that the file has kept up at any scale.
func (f *file) growth() (rate float64) {
	for _, marks := range f.marks {
		if len(marks) <= steps {
			continue
		}
		slowest := math.Inf(1)
		for i := range steps {
			slowest = min(slowest, float64(marks[i+1].size-marks[i].size)/marks[i+1].at.Sub(marks[i].at).Seconds())
		}
		rate = max(rate, slowest)
	}
	return rate
}

// trend follows the size of etcd. A file only grows, so a smaller reading is of another member, or follows a defrag.
type trend struct {
	// files has the largest first.
	files []*file
	// recent has the last readings, enough to have one of every member.
	recent []int64
	// shrank is the last defrag, with the size before it.
	shrank point
}

// add returns the size of the largest member, by which NOSPACE goes, and the growth in bytes a second.
func (t *trend) add(p point, limit int64) (size int64, growth float64) {
	t.noteDefrag(p)
	i := slices.IndexFunc(t.files, func(f *file) bool { return f.size <= p.size })
	if i < 0 {
		i, t.files = len(t.files), append(t.files, &file{})
	}
	for _, f := range t.files {
		f.missed++
	}
	t.files[i].add(p)
	t.files = slices.DeleteFunc(t.files, func(f *file) bool { return f.missed > forgetAfter })

	usual := percent(t.shrank.size, 110)
	if limit > 0 {
		usual = min(usual, percent(limit, roomyBelow))
	}
	for _, f := range t.files {
		if f.size > usual {
			growth = max(growth, f.growth())
		}
	}
	return t.files[0].size, growth
}

func (t *trend) noteDefrag(p point) {
	if t.shrank.size > 0 && p.at.Sub(t.shrank.at) > regrowth {
		t.shrank = point{}
		for _, f := range t.files {
			clear(f.marks[1:]) // They hold the regrowth.
		}
	}
	if len(t.recent) > 0 && p.size < percent(slices.Min(t.recent), 90) {
		t.shrank = point{p.at, max(t.shrank.size, t.files[0].size)}
	}
	t.recent = append(t.recent[max(0, len(t.recent)-3*forgetAfter):], p.size)
}

func percent(of, n int64) int64 { return of / 100 * n }
