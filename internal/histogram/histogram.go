// Package histogram counts durations in a plain value, which a snapshot can copy and add up.
package histogram

import (
	"slices"
	"time"
)

// The upper bounds of the buckets, in seconds: for how late deletions are, and for how long reviews take.
var (
	Lateness = []float64{0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600}
	Review   = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}
)

type Counts struct {
	Count uint64
	Sum   float64
	// Within has, for each bound, the durations that do not pass it.
	Within [14]uint64
}

func (c *Counts) Observe(bounds []float64, d time.Duration) {
	c.Count, c.Sum = c.Count+1, c.Sum+d.Seconds()
	for i, _ := slices.BinarySearch(bounds, d.Seconds()); i < len(bounds); i++ {
		c.Within[i]++
	}
}

func (c *Counts) Add(other Counts) {
	c.Count, c.Sum = c.Count+other.Count, c.Sum+other.Sum
	for i, n := range other.Within {
		c.Within[i] += n
	}
}
