package scan

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// A kind that is read by metadata is weighed by samples of sampleSize objects: its first, and up to moreSamples along its list.
	sampleSize  = 10
	moreSamples = 4

	// A page has about pageBytes, since the server holds whole objects even for a list of metadata.
	pageBytes        = 8 << 20
	minPage, maxPage = 20, 500
	// unweighedPage is for a kind whose size is not known.
	unweighedPage = 100
)

// kind is the scan of one resource. One goroutine at a time works on it.
type kind struct {
	kube.Resource
	// content is true if whole objects are read, and not just their metadata.
	content bool
	finders []finder
	// uses is what its objects refer to, if they can.
	uses *uses

	// objects is their number if counted, and a lower bound if also open.
	objects       int
	counted, open bool
	// weighed objects had weight bytes together.
	weighed, weight int64
	// stored is the API server's figure for all of them, or 0.
	stored int64
	// allowance is its share of the requests.
	allowance int

	read       int
	complete   bool
	namespaces map[string]*Amount
	// measured is what was weighed in each namespace, of a kind that was read by metadata.
	measured map[string]*Amount
	err      error
}

func (k *kind) is(resource kube.Resource) bool { return k.GroupResource() == resource.GroupResource() }

// average is the size of an object, or 0 if that is not known.
func (k *kind) average() int64 { return k.weight / max(1, k.weighed) }

func (k *kind) amount() Amount {
	return Amount{k.objects, int64(k.objects) * k.weight / max(1, k.weighed)}
}

func (k *kind) weigh(o *kube.Object) error {
	k.weighed, k.weight = k.weighed+1, k.weight+int64(o.Size())
	return nil
}

// estimate completes an amount of a kind that was read by metadata.
func (k *kind) estimate(a Amount) Amount {
	if !k.content {
		a.Bytes = int64(a.Objects) * k.average()
	}
	return a
}

func (k *kind) pageSize() int {
	if k.average() == 0 {
		return unweighedPage
	}
	return int(min(max(pageBytes/k.average(), minPage), maxPage))
}

// samples is how many more it takes to weigh the kind.
func (k *kind) samples() int {
	if k.content || k.is(kinds.Secrets) {
		return 0
	}
	return min(moreSamples, k.objects/minPage)
}

// stride is the number of objects from one sample to the next. A sample can start only where a page does.
func (k *kind) stride() int { return max(1, divideUp(k.objects, k.samples()+1)) }

func divideUp(a, b int) int { return (a + b - 1) / b }

// openPages stands for the length of a list whose server does not say how many objects remain.
const openPages = 50

// need is how many requests it takes to read the kind.
func (k *kind) need() int {
	switch {
	case k.err != nil || k.complete:
		return 0
	case k.open:
		return openPages
	}
	return divideUp(k.objects, min(k.stride(), k.pageSize())) + k.samples()
}

func (s *scanner) page(ctx context.Context, k *kind, query kube.Query, from string, visit func(*kube.Object) error) (page metav1.ListMeta, err error) {
	query.Namespace = cmp.Or(query.Namespace, s.Namespace)
	err = s.budget.send(ctx, func() (err error) {
		page, err = s.client.Page(ctx, k.Resource, query, from, visit)
		return err
	})
	return page, err
}

// count learns from one small request how many objects there are, and about how large.
func (s *scanner) count(ctx context.Context, k *kind) {
	query := kube.Query{Content: !k.is(kinds.Secrets), PageSize: sampleSize}
	page, err := s.page(ctx, k, query, "", func(o *kube.Object) error {
		if k.objects++; !query.Content {
			return nil
		}
		return k.weigh(o)
	})
	if k.err = err; err != nil {
		return
	}
	k.counted, k.open = true, page.Continue != "" && page.RemainingItemCount == nil
	if page.RemainingItemCount != nil {
		k.objects += int(*page.RemainingItemCount)
	}
	k.complete = k.objects == 0 && !k.open
}

// read shows a kind's objects to its finders, as far as its allowance goes.
func (s *scanner) read(ctx context.Context, k *kind) {
	if k.err != nil || k.complete {
		return
	}
	// A kind that has its full share may also read what has been added since the count.
	limited, sampled := k.open || k.allowance < k.need(), 0
	for from, pages := "", 0; !k.complete; pages++ {
		if limited && pages == k.allowance {
			k.err = errBudget
			break
		}
		sampling := !limited && sampled < k.samples()
		if sampling && k.read >= (sampled+1)*k.stride() {
			sampled++
			_, _ = s.page(ctx, k, kube.Query{Content: true, PageSize: sampleSize}, from, k.weigh) // The estimate can do without it.
		}
		query := kube.Query{Content: k.content, PageSize: k.pageSize()}
		if sampling {
			query.PageSize = min(query.PageSize, k.stride())
		}
		page, err := s.page(ctx, k, query, from, func(o *kube.Object) error { s.observe(k, o); return nil })
		if k.err = err; err != nil {
			break
		}
		from, k.complete = page.Continue, page.Continue == ""
	}
	if k.objects = max(k.objects, k.read); k.complete {
		k.objects, k.open = k.read, false
	}
}

func (s *scanner) observe(k *kind, o *kube.Object) {
	s.Seen()
	if k.read++; k.content {
		_ = k.weigh(o)
	}
	if o.Namespace != "" {
		addTo(k.namespaces, o)
	} else if s.By != "" && k.is(kube.Namespaces) {
		s.noteLabel(o)
	}
	if k.uses != nil {
		k.uses.observe(k.Resource, o)
	}
	for _, f := range k.finders {
		f.observe(o)
	}
}

func (s *scanner) kind(resource kube.Resource) *kind {
	for _, k := range s.kinds {
		if k.is(resource) {
			return k
		}
	}
	return nil
}
