package ttl

import (
	"encoding/json"
	"time"
)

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
