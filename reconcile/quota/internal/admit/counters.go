package admit

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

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

// Bounds are the upper bounds of the buckets of Durations, in seconds.
var Bounds = [...]float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}

// Durations is a cumulative histogram of the time that reviews took.
type Durations struct {
	Count   uint64
	Seconds float64
	Buckets [len(Bounds)]uint64
}

// Account names a quota in a workspace.
type Account struct {
	Quota     types.UID
	Workspace string
}

// Counters counts one replica's reviews.
type Counters struct {
	mu        sync.Mutex
	decisions map[Account][Results]uint64
	durations [Results]Durations
}

func (c *Counters) count(q *spec.Quota, workspace string, result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.decisions == nil {
		c.decisions = map[Account][Results]uint64{}
	}
	counts := c.decisions[Account{q.UID, workspace}]
	counts[result]++
	c.decisions[Account{q.UID, workspace}] = counts
}

func (c *Counters) observe(result Result, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := &c.durations[result]
	d.Count++
	d.Seconds += took.Seconds()
	for i, bound := range Bounds {
		if took.Seconds() <= bound {
			d.Buckets[i]++
		}
	}
}

// Read returns the counts so far, having forgotten those of accounts that no longer exist.
func (c *Counters) Read(exists func(Account) bool) (map[Account][Results]uint64, [Results]Durations) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.decisions, func(account Account, _ [Results]uint64) bool { return !exists(account) })
	return maps.Clone(c.decisions), c.durations
}
