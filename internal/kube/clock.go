package kube

import (
	"net/http"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/times"
)

// SkewTolerance is how far this machine may provably be ahead of the API server before its clock
// is no longer used. The proof is up to a second short, so a lead past two seconds is always caught.
const SkewTolerance = time.Second

// serverClock bounds the API server's time from the Date headers of its answers. The bounds advance
// by the monotonic clock, so they also hold when this machine's clock jumps.
type serverClock struct {
	mu sync.Mutex
	// At the local moment anchor, the server's time was between earliest and latest.
	anchor           time.Time
	earliest, latest time.Time
}

// observe records that the server wrote date, truncated to seconds, between sent and received.
func (c *serverClock) observe(sent, received time.Time, date string) {
	earliest, err := http.ParseTime(date)
	if err != nil {
		return
	}
	latest := earliest.Add(time.Second + received.Sub(sent))

	c.mu.Lock()
	defer c.mu.Unlock()
	// Bounds that contradict the new ones belong to a clock that has since been set.
	if low, high, known := c.bounds(received); known && !low.After(latest) && !high.Before(earliest) {
		earliest, latest = times.Latest(earliest, low), times.Earliest(latest, high)
	}
	c.anchor, c.earliest, c.latest = received, earliest, latest
}

func (c *serverClock) bounds(local time.Time) (earliest, latest time.Time, known bool) {
	elapsed := local.Sub(c.anchor)
	return c.earliest.Add(elapsed), c.latest.Add(elapsed), !c.anchor.IsZero()
}

// correct returns local, unless that is ahead of the server: then the earliest the server's time can be.
func (c *serverClock) correct(local time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earliest, latest, known := c.bounds(local); known && local.Sub(latest) > SkewTolerance {
		return earliest
	}
	return local
}

// skew is how far local is provably ahead of the server; negative when it is behind.
func (c *serverClock) skew(local time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if earliest, latest, known := c.bounds(local); known {
		return max(local.Sub(latest), 0) + min(local.Sub(earliest), 0)
	}
	return 0
}

// Now is the time to hold deadlines against: this machine's, unless that is ahead of the API server's.
func (c *Client) Now() time.Time { return c.clock.correct(time.Now()) }

// Skew is how far this machine's clock is provably ahead of the API server's.
func (c *Client) Skew() time.Duration { return c.clock.skew(time.Now()) }
