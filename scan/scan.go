// Package scan shows what fills a cluster, and which rules would help. It only reads, and is made
// for a cluster that is already in trouble: it counts first, pages, and keeps to a budget.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/storage"
)

const concurrency = 2

type Options struct {
	// Namespace is the only one to read, if it is set.
	Namespace string
	// By is a label of namespaces, for each value of which there is to be a total.
	By string
	// Protected namespaces are counted, but have no findings, since no rule deletes there.
	Protected config.Globs
	// MaxRequests is the budget of list requests.
	MaxRequests int
	// Seen is called for each object that is read, from any goroutine.
	Seen func()
}

type scanner struct {
	Options
	// labels has each Namespace's value of By, and etcdBytes is the size of etcd's file, or 0.
	labels    map[string]string
	etcdBytes int64

	client *kube.Client
	now    time.Time
	kinds  []*kind
	byName map[string]*kind
	// asked counts the requests, also those that the budget refused, and failures those that have failed in a row.
	asked, failures atomic.Int64
	// unsearched is what kept the search for the names of the unused from its end.
	unused     []*unused
	unsearched string
	// wanted is true once there are names to search for. searching guards what is found.
	wanted    bool
	searching sync.Mutex
}

// Run scans a cluster. What it could not read is in the report; it fails only if that is everything.
func Run(ctx context.Context, c *cluster.Cluster, options Options) (*Report, error) {
	catalog, err := c.Discovery.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	s := &scanner{Options: options, client: c.Client, now: c.Now(), labels: map[string]string{}, byName: map[string]*kind{}}
	if s.Namespace != "" {
		// The lists of a namespace that does not exist would just be empty.
		if _, err := s.client.GetMeta(ctx, kube.Namespaces, kube.Key{Name: s.Namespace}); kube.IsGone(err, kube.Namespaces, s.Namespace) {
			return nil, fmt.Errorf("there is no namespace %s; see `kubectl get namespaces`", s.Namespace)
		}
	}
	for _, served := range catalog.Served {
		if s.covers(served) && !slices.Contains(catalog.Stale, served.Group) {
			k := s.newKind(served.Resource)
			s.kinds, s.byName[k.String()] = append(s.kinds, k), k
		}
	}

	shared.Each(s.kinds, concurrency, func(k *kind) { s.count(ctx, k) })
	if s.Namespace == "" { // The API server's figures are those of the whole cluster, and say little about one namespace.
		sample, _ := storage.Read(ctx, s.client) // Without the right to them, or before Kubernetes 1.34, the sizes stay unknown.
		s.etcdBytes = sample.Size
		for _, k := range s.kinds {
			k.storedMean = sample.MeanSize(k.GroupResource())
		}
	}
	share(s.kinds, s.MaxRequests-s.sent())
	namespaces := cmp.Or(s.byName[kube.Namespaces.String()], &kind{}).objects
	late, early := shared.Partition(s.kinds, (*kind).late)
	shared.Each(early, concurrency, func(k *kind) { s.read(ctx, k, namespaces) })
	s.chooseNames(ctx, catalog)
	shared.Each(late, concurrency, func(k *kind) { s.read(ctx, k, namespaces) })
	shared.Each(s.kinds, concurrency, func(k *kind) { s.sample(ctx, k) })
	s.searchNames(ctx, catalog.Stale)
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("the scan was interrupted")
	case len(s.kinds) == 0 || slices.ContainsFunc(s.kinds, func(k *kind) bool { return k.counted }):
		return s.report(catalog.Stale), nil
	case apierrors.IsForbidden(s.kinds[0].err) && s.Namespace == "":
		return nil, errors.New("you may list nothing across the cluster; scan a namespace of yours with -n")
	}
	return nil, fmt.Errorf("nothing could be listed: %w", s.kinds[0].err)
}

// computed are the groups and resources that a server makes up on request, and does not store.
var computed = []string{"metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io", "componentstatuses"}

func (s *scanner) covers(served kube.Served) bool {
	return slices.Contains(served.Verbs, "list") && (served.Namespaced || s.Namespace == "") && !kinds.IsAlias(served.Resource) &&
		!slices.Contains(computed, served.Group) && !slices.Contains(computed, served.String())
}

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
