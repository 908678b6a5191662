package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// maxAttempts is how often a request is sent while the server asks for patience.
	maxAttempts = 3
	maxPause    = 30 * time.Second
	// maxFailures is how many requests in a row may fail before the server is left alone.
	maxFailures = 8
)

var (
	errBudget  = errors.New("the budget of requests is spent; raise --max-requests, or narrow the scan with -n")
	errGivenUp = errors.New("the API server kept failing, so the scan stopped asking; try again later, or with -n")
)

// budget decides whether another request may be sent.
type budget struct {
	limit int

	mu              sync.Mutex
	spent, failures int
}

func (b *budget) left() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limit - b.spent
}

// send makes a request, and again after a pause if the server is too busy for it.
func (b *budget) send(ctx context.Context, request func() error) error {
	for attempt := 1; ; attempt++ {
		if err := b.take(); err != nil {
			return err
		}
		err := request()
		b.record(err)
		pause := kube.Backoff(attempt, maxPause, err)
		if !apierrors.IsTooManyRequests(err) || attempt == maxAttempts || pause > maxPause || !kube.Sleep(ctx, pause) {
			return err
		}
	}
}

func (b *budget) take() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.failures >= maxFailures:
		return errGivenUp
	case b.spent >= b.limit:
		return errBudget
	}
	b.spent++
	return nil
}

// record counts only signs of overload. A dead conversion webhook fails a whole group, and says nothing of the others.
func (b *budget) record(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if kube.IsUnreachable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
		b.failures++
	} else if b.failures < maxFailures {
		b.failures = 0
	}
}

// share divides requests evenly among the kinds, and passes on what the small ones do not need.
func share(kinds []*kind, requests int) {
	kinds = slices.Clone(kinds)
	slices.SortStableFunc(kinds, func(a, b *kind) int { return cmp.Compare(a.need(), b.need()) })
	for i, k := range kinds {
		rest := len(kinds) - i
		k.allowance = min(k.need(), (requests+rest-1)/rest)
		requests -= k.allowance
	}
}
