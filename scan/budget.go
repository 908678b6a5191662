package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kinds"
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

// page asks for one within the budget, and again after a pause if the server is too busy. It never asks for Secrets' data.
func (s *scanner) page(ctx context.Context, k *kind, query kube.Query, from string, visit func(*kube.Object) error) (metav1.ListMeta, error) {
	query.Namespace, query.PageSize = cmp.Or(query.Namespace, s.Namespace), cmp.Or(query.PageSize, k.pageSize())
	query.Content = query.Content && !k.is(kinds.Secrets)
	for attempt := 1; ; attempt++ {
		if s.failures.Load() >= maxFailures {
			return metav1.ListMeta{}, errGivenUp
		}
		if s.asked.Add(1) > int64(s.MaxRequests) {
			return metav1.ListMeta{}, errBudget
		}
		page, err := s.client.Page(ctx, k.Resource, query, from, visit)
		// Only signs of overload count. A dead conversion webhook fails a whole group, and says nothing of the others.
		if kube.IsUnreachable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
			s.failures.Add(1)
		} else {
			s.failures.Store(0)
		}
		pause := kube.Backoff(attempt, maxPause, err)
		if !apierrors.IsTooManyRequests(err) || attempt == maxAttempts || pause > maxPause || !kube.Sleep(ctx, pause) {
			return page, err
		}
	}
}

func (s *scanner) sent() int { return min(int(s.asked.Load()), s.MaxRequests) }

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
