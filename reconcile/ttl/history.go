package ttl

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// maxReportedKinds bounds the size of the report.
	maxReportedKinds = 40
	// maxLastDeleted is how many deletions a History remembers one by one.
	maxLastDeleted = 1000
)

// History counts a process's deletions. Unlike the metrics it outlives rules, kinds and clusters.
type History struct {
	mu               sync.Mutex
	started, changed time.Time
	kinds            map[string]DeletedKind
	recent           []Deleted // the oldest first
}

type Deleted struct {
	Cluster, Rule, Kind string
	Key                 kube.Key
	At                  time.Time
}

// Report is the `ttl` key of /api/v1/report.
type Report struct {
	// Since is the time from which Recent has every deletion.
	Since time.Time `json:"-"`
	// SampledAt is the last change.
	SampledAt    time.Time     `json:"sampledAt"`
	Tracked      int           `json:"tracked"`
	DeletedTotal uint64        `json:"deletedTotal"`
	Deleted      []DeletedKind `json:"deleted"`
}

type DeletedKind struct {
	Kind   string    `json:"kind"`
	Count  uint64    `json:"count"`
	LastAt time.Time `json:"lastAt"`
}

func NewHistory(start time.Time) *History {
	return &History{started: start.UTC(), changed: start.UTC(), kinds: map[string]DeletedKind{}}
}

func (h *History) touch(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed = now.UTC()
}

func (h *History) add(d Deleted) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed = d.At.UTC()
	h.kinds[d.Kind] = DeletedKind{Kind: d.Kind, Count: h.kinds[d.Kind].Count + 1, LastAt: h.changed}
	if h.recent = append(h.recent, d); len(h.recent) > maxLastDeleted {
		h.recent, h.started = h.recent[1:], h.recent[1].At
	}
}

func (h *History) Recent() []Deleted {
	h.mu.Lock()
	defer h.mu.Unlock()
	recent := slices.Clone(h.recent)
	slices.Reverse(recent)
	return recent
}

func (h *History) Report(snapshot Snapshot) Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	report := Report{Since: h.started, SampledAt: h.changed, Deleted: []DeletedKind{}}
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

// maxHandover bounds the bytes that a leader leaves to the next.
const maxHandover = 64 << 10

// handover has every deletion since some time, the oldest first.
type handover struct {
	Since  time.Time
	Recent []Deleted
}

// Leave returns the newest deletions, for the next leader to Inherit.
func (h *History) Leave() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	for left := (handover{h.started, h.recent}); ; left.Since = left.Recent[0].At {
		// Text and times always encode.
		if note, _ := json.Marshal(left); len(note) <= maxHandover {
			return string(note)
		}
		left.Recent = left.Recent[len(left.Recent)/8+1:]
	}
}

// Inherit begins a term. Without a note, nothing is known of what other leaders have deleted until now.
func (h *History) Inherit(note string, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var left handover
	if h.started = now; json.Unmarshal([]byte(note), &left) == nil {
		h.started, h.recent = left.Since, left.Recent
	}
}
