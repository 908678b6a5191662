package admit

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Result is how a review ended.
type Result int

const (
	// Allowed means that there was room.
	Allowed Result = iota
	// Denied means that the request was refused.
	Denied
	// Exceeded means that a Warn or Audit quota let through what Deny would refuse.
	Exceeded
	// Failed means that the request could not be decided.
	Failed
	// Results is the number of results.
	Results
)

func (r Result) String() string { return [Results]string{"allowed", "denied", "exceeded", "error"}[r] }

// bounds are the upper bounds of the buckets of Durations, in seconds.
var bounds = []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}

// Account names a quota in a partition.
type Account struct {
	Quota types.UID
	spec.Partition
}

// Counters counts one replica's reviews.
type Counters struct {
	mu        sync.Mutex
	decisions map[Account][Results]uint64
	durations [Results]*histogram.Seconds
	failedAt  time.Time
}

func (c *Counters) count(q *spec.Quota, part spec.Partition, result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.decisions == nil {
		c.decisions = map[Account][Results]uint64{}
	}
	counts := c.decisions[Account{q.UID, part}]
	counts[result]++
	c.decisions[Account{q.UID, part}] = counts
}

func (c *Counters) observe(result Result, took time.Duration) {
	c.Durations(result).Observe(took)
	if result == Failed {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failedAt = time.Now()
	}
}

// FailedAt is when a review last could not be decided, or zero.
func (c *Counters) FailedAt() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failedAt
}

// Durations is the time that reviews with a result took.
func (c *Counters) Durations(result Result) *histogram.Seconds {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.durations[result] == nil {
		c.durations[result] = histogram.New(bounds)
	}
	return c.durations[result]
}

// Read returns the counts so far, having forgotten those of accounts that no longer exist.
func (c *Counters) Read(exists func(Account) bool) map[Account][Results]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	for account, counts := range c.decisions {
		if account.Group == "" || exists(account) {
			continue
		}
		// Only denials are exported by group, and the sum of the others must not fall.
		counts[Denied], account.Group = 0, ""
		for result, count := range c.decisions[account] {
			counts[result] += count
		}
		c.decisions[account] = counts
	}
	maps.DeleteFunc(c.decisions, func(account Account, _ [Results]uint64) bool { return !exists(account) })
	return maps.Clone(c.decisions)
}
