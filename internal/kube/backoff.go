package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstBackoff = 200 * time.Millisecond
	// maxRetryAfterSeconds keeps one wild answer from stopping a cluster's work until a restart.
	maxRetryAfterSeconds = 600
)

// Backoff is the pause after some failures in a row: it doubles up to about limit, and is never
// shorter than a Retry-After in err.
func Backoff(failures int, limit time.Duration, err error) time.Duration {
	pause := min(firstBackoff<<min(max(failures-1, 0), 20), limit)
	return max(wait.Jitter(pause, 0.2), RetryAfter(err))
}

// RetryAfter is how long a refusal asks to wait, or 0.
func RetryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return time.Duration(min(seconds, maxRetryAfterSeconds)) * time.Second
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err() == nil
}
