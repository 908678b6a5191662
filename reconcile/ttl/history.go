package ttl

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// maxReportedKinds bounds the size of the report.
const maxReportedKinds = 40

// History counts a process's deletions. Unlike the metrics it outlives rules, kinds and clusters.
type History struct {
	mu      sync.Mutex
	changed time.Time
	kinds   map[string]DeletedKind
}

// Report is the `ttl` key of /api/v1/report.
type Report struct {
	// SampledAt is the last change.
	SampledAt    time.Time     `json:"sampledAt"`
	Tracked      int           `json:"tracked"`
	DeletedTotal uint64        `json:"deletedTotal"`
	Deleted      []DeletedKind `json:"deleted"`
}

// DeletedKind is the deletions of one kind.
type DeletedKind struct {
	Kind   string    `json:"kind"`
	Count  uint64    `json:"count"`
	LastAt time.Time `json:"lastAt"`
}

// NewHistory returns an empty history that began at start.
func NewHistory(start time.Time) *History {
	return &History{changed: start.UTC(), kinds: map[string]DeletedKind{}}
}

func (h *History) touch(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed = now.UTC()
}

func (h *History) add(kind string, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed = now.UTC()
	h.kinds[kind] = DeletedKind{Kind: kind, Count: h.kinds[kind].Count + 1, LastAt: h.changed}
}

// Report joins the history with what a snapshot tracks.
func (h *History) Report(snapshot Snapshot) Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	report := Report{SampledAt: h.changed, Deleted: []DeletedKind{}}
	for _, count := range snapshot.Counts {
		report.Tracked += count.Tracked
	}
	for _, kind := range slices.Sorted(maps.Keys(h.kinds)) {
		report.DeletedTotal += h.kinds[kind].Count
		if len(report.Deleted) < maxReportedKinds {
			report.Deleted = append(report.Deleted, h.kinds[kind])
		}
	}
	return report
}
