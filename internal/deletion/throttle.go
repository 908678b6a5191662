package deletion

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// slowRequest is how long a request counts against the limit, so that one which hangs keeps no other waiting.
	slowRequest = time.Second
	// throttleMemory is how long after the last 429 the limit is lifted.
	throttleMemory = time.Minute
)

// throttle finds how many deletions at once an API group takes. A 429 lowers the limit to the number
// that are still under way, and successes raise it one at a time. Only when the server also rejects a
// request that was sent alone does its Retry-After pause them all.
type throttle struct {
	mu sync.Mutex
	// limit is 0 while there is none.
	limit, inFlight int
	waiting         []chan struct{}
	// started counts the requests, and accepted those that worked since the limit last changed.
	started, accepted int
	// rejected is what the last request was for, if it got a 429.
	rejected                        *kube.Key
	rejectedAt, growAt, pausedUntil time.Time
}

func (t *throttle) do(ctx context.Context, target kube.Key, request func() error) error {
	if err := t.acquire(ctx); err != nil {
		return err
	}
	t.mu.Lock()
	t.started++
	number, alone := t.started, t.inFlight == 1
	t.mu.Unlock()
	slow := time.AfterFunc(slowRequest, func() { t.change(func() { t.inFlight-- }) })
	err := request()
	t.change(func() {
		if slow.Stop() {
			t.inFlight--
		}
		t.learn(target, alone && t.started == number, err)
	})
	return err
}

func (t *throttle) acquire(ctx context.Context) error {
	turn := make(chan struct{})
	t.change(func() { t.waiting = append(t.waiting, turn) })
	select {
	case <-turn:
	case <-ctx.Done():
	}
	err := ctx.Err()
	if err != nil {
		t.change(func() {
			if i := slices.Index(t.waiting, turn); i >= 0 {
				t.waiting = slices.Delete(t.waiting, i, i+1)
			} else {
				t.inFlight--
			}
		})
	}
	return err
}

// change calls edit under the lock, and then lets as many start as may.
func (t *throttle) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	for len(t.waiting) > 0 && (t.limit == 0 || t.inFlight < t.limit) && !time.Now().Before(t.pausedUntil) {
		close(t.waiting[0])
		t.waiting = t.waiting[1:]
		t.inFlight++
	}
}

func (t *throttle) learn(target kube.Key, alone bool, err error) {
	switch now := time.Now(); {
	// A webhook gives its 429 for one object, and not for the server.
	case apierrors.IsTooManyRequests(err) && !strings.Contains(err.Error(), "admission webhook"):
		// One object that keeps getting a 429 says nothing about the others.
		if wait := kube.RetryAfter(err); alone && t.rejected != nil && *t.rejected != target && now.Add(wait).After(t.pausedUntil) {
			t.pausedUntil = now.Add(wait)
			time.AfterFunc(wait, func() { t.change(func() {}) })
		}
		if t.limit == 0 || t.inFlight < t.limit {
			t.limit = max(t.inFlight, 1)
		}
		t.accepted, t.rejected, t.rejectedAt = 0, &target, now
		t.growAt = now.Add(max(kube.RetryAfter(err), time.Second))
	case err != nil || t.limit == 0:
	case now.Sub(t.rejectedAt) > throttleMemory:
		t.limit, t.rejected = 0, nil
	default:
		t.rejected = nil
		if t.accepted++; t.accepted >= t.limit && now.After(t.growAt) {
			t.limit, t.accepted = t.limit+1, 0
		}
	}
}
