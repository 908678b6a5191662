// Package histogram lets client_golang's histogram be read into a snapshot.
package histogram

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Seconds is a distribution of durations. It is safe for concurrent use.
type Seconds struct{ histogram prometheus.Histogram }

// New takes the upper bounds of the buckets.
func New(bounds []float64) *Seconds {
	return &Seconds{prometheus.NewHistogram(prometheus.HistogramOpts{Name: "unregistered", Buckets: bounds})}
}

func (s *Seconds) Observe(d time.Duration) { s.histogram.Observe(d.Seconds()) }

// Counts are a distribution at one moment. Those of the buckets are cumulative, and by upper bound.
type Counts struct {
	Count   uint64
	Sum     float64
	Buckets map[float64]uint64
}

// Empty returns the counts of a distribution that has yet to begin.
func Empty(bounds []float64) Counts {
	c := Counts{Buckets: map[float64]uint64{}}
	for _, bound := range bounds {
		c.Buckets[bound] = 0
	}
	return c
}

// AddTo adds what has been observed so far.
func (s *Seconds) AddTo(c *Counts) {
	var metric dto.Metric
	_ = s.histogram.Write(&metric) // A histogram's Write never fails.
	c.Count += metric.GetHistogram().GetSampleCount()
	c.Sum += metric.GetHistogram().GetSampleSum()
	for _, bucket := range metric.GetHistogram().GetBucket() {
		c.Buckets[bucket.GetUpperBound()] += bucket.GetCumulativeCount()
	}
}
