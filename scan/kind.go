package scan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// firstPage is the number of objects in the request that counts a kind.
	firstPage = 10
	// A page has about pageBytes, which the server must hold at once. unweighedPage is for a kind whose size is not known.
	pageBytes                       = 8 << 20
	minPage, maxPage, unweighedPage = 20, 500, 100
	// openPages stands for the length of a list whose server does not say how many objects remain.
	openPages = 50
)

// kind is the scan of one resource. One goroutine at a time works on it.
//
// Its objects are read whole, unless they are Secrets. That takes no more requests than their metadata would, and a mean
// size would lay one team's few large objects to the team with the many small ones.
type kind struct {
	kube.Resource
	finders []finder
	// workload is true for what runs, has run, or could use a claim.
	workload bool
	// refersTo is nil unless its objects can refer to claims or ConfigMaps. If one is unreadable, it may refer to any.
	refersTo   map[kinds.Target]bool
	unreadable bool

	// objects is their number if counted, and a lower bound if also open.
	objects       int
	counted, open bool
	// weighed is what has been read whole, and storedMean the API server's figure for one object, or 0.
	weighed    Amount
	storedMean int64
	// allowance is its share of the requests.
	allowance int

	// The list has shown read objects, the last of them in the namespace reached.
	read       int
	reached    string
	complete   bool
	namespaces map[string]Amount
	err        error
}

func (k *kind) is(resource kube.Resource) bool { return k.GroupResource() == resource.GroupResource() }

// late is true for a kind that is read once the names to search for are known, so that one list serves both ends.
func (k *kind) late() bool { return kinds.SearchedWhole(k.Group) && k.refersTo == nil }

// mean is the size of an object, or 0 if that is not known.
func (k *kind) mean() int64 { return max(k.storedMean, k.weighed.mean()) }

// weigh returns an object's size. That of a Secret has no source but the server's figure.
func (k *kind) weigh(o *kube.Object) int64 {
	if k.is(kinds.Secrets) {
		return k.storedMean
	}
	size := int64(len(o.JSON()))
	k.weighed = k.weighed.plus(Amount{1, size})
	return size
}

// amount counts the objects that no namespace accounts for as of the mean size.
func (k *kind) amount() (sum Amount) {
	for _, a := range k.namespaces {
		sum = sum.plus(a)
	}
	return Amount{k.objects, sum.Bytes + int64(max(0, k.objects-sum.Objects))*k.mean()}
}

func (k *kind) pageSize() int {
	if k.mean() == 0 {
		return unweighedPage
	}
	return int(min(max(pageBytes/k.mean(), minPage), maxPage))
}

// need is how many requests it takes to read the kind.
func (k *kind) need() int {
	switch {
	case k.err != nil || k.complete:
		return 0
	case k.open:
		return openPages
	}
	return (k.objects + k.pageSize() - 1) / k.pageSize()
}

// list reads a kind from its start, in at most so many pages.
func (s *scanner) list(ctx context.Context, k *kind, content bool, pages int, visit func(*kube.Object) error) error {
	for from := ""; pages > 0; pages-- {
		page, err := s.page(ctx, k, kube.Query{Content: content}, from, visit)
		if from = page.Continue; err != nil || from == "" {
			return err
		}
	}
	return errBudget
}

// probe reads the start of a list, which also tells how long that is. open is true if the server does not say.
func (s *scanner) probe(ctx context.Context, k *kind, query kube.Query) (estimate Amount, open bool, err error) {
	page, err := s.page(ctx, k, query, "", func(o *kube.Object) error {
		estimate = estimate.plus(Amount{1, k.weigh(o)})
		return nil
	})
	if rest := page.RemainingItemCount; rest != nil {
		return estimate.plus(Amount{int(*rest), *rest * estimate.mean()}), false, err
	}
	return estimate, page.Continue != "", err
}

// count learns from one small request how many objects there are, and about how large.
func (s *scanner) count(ctx context.Context, k *kind) {
	var estimate Amount
	if estimate, k.open, k.err = s.probe(ctx, k, kube.Query{Content: true, PageSize: firstPage}); k.err == nil {
		k.objects, k.counted, k.complete = estimate.Objects, true, estimate.Objects == 0 && !k.open
	}
}

// read shows a kind's objects to its finders, as far as its allowance goes. One that has its full share may also read
// what has been added since the count. One that has not leaves a request for each namespace to sample.
func (s *scanner) read(ctx context.Context, k *kind, namespaces int) {
	if k.err != nil || k.complete {
		return
	}
	pages := math.MaxInt
	if k.open || k.allowance < k.need() {
		if pages = k.allowance; k.Namespaced {
			pages -= min(namespaces, pages/2)
		}
	}
	k.allowance -= pages
	k.err = s.list(ctx, k, true, pages, func(o *kube.Object) error { s.observe(k, o); return s.search(k, o) })
	k.complete = k.err == nil
	if k.objects = max(k.objects, k.read); k.complete {
		k.objects, k.open = k.read, false
	}
}

func (s *scanner) observe(k *kind, o *kube.Object) {
	s.Seen()
	slim := object{o.Key, k.weigh(o), kube.ManagedBy(o).Tool != ""}
	k.read, k.reached = k.read+1, o.Namespace
	k.namespaces[o.Namespace] = k.namespaces[o.Namespace].plus(Amount{1, slim.size})
	if k.is(kube.Namespaces) {
		s.labels[o.Name] = cmp.Or(o.Labels[s.By], unlabelled)
	}
	if k.refersTo != nil {
		targets, err := kinds.References(k.Resource, o)
		k.unreadable = k.unreadable || err != nil
		for _, target := range targets {
			if target.Kind != kinds.Secrets.Kind {
				k.refersTo[target] = true
			}
		}
	}
	for _, f := range k.finders {
		f.observe(o, slim)
	}
}

// missed reports whether the list has stopped short of the end of a namespace. Lists go by the key namespace/name.
func (k *kind) missed(namespace string) bool {
	return k.counted && k.Namespaced && !k.complete && namespace+"/" >= k.reached+"/"
}

// sample estimates, from one page each, the namespaces that a list has missed for want of requests.
func (s *scanner) sample(ctx context.Context, k *kind) {
	for _, namespace := range slices.Sorted(maps.Keys(s.labels)) {
		if !errors.Is(k.err, errBudget) || k.allowance <= 0 || !k.missed(namespace) {
			continue
		}
		k.allowance--
		estimate, _, err := s.probe(ctx, k, kube.Query{Content: true, Namespace: namespace})
		if read := k.namespaces[namespace]; err == nil && estimate.Objects > read.Objects {
			// What the list has read of the namespace is the larger sample.
			rest := estimate.Objects - read.Objects
			k.namespaces[namespace] = read.plus(Amount{rest, int64(rest) * cmp.Or(read.mean(), estimate.mean())})
		}
	}
}
