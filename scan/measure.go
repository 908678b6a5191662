package scan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/storage"
)

const (
	// The largest kinds are measured until they make measuredShare of the bytes, or are maxMeasured.
	measuredShare, maxMeasured = 0.95, 8
	// A kind of more than maxWhole bytes is not read whole, but sampled in each namespace.
	maxWhole = 256 << 20
)

// askServer takes the size of etcd from the API server's metrics, and those of the kinds. That of Secrets has no other source.
func (s *scanner) askServer(ctx context.Context) {
	// The figures are those of the whole cluster, and say little about one namespace.
	if s.Namespace != "" {
		return
	}
	var sample storage.Sample
	// Without the right to them, or before Kubernetes 1.34, the sizes stay unknown.
	_ = s.budget.send(ctx, func() (err error) {
		sample, err = storage.Read(ctx, s.client)
		return err
	})
	s.etcdBytes = sample.Size
	for _, stored := range sample.Kinds() {
		resource := schema.ParseGroupResource(stored.Resource)
		if k := s.kind(kube.Resource{Group: resource.Group, Name: resource.Resource}); k != nil && stored.Bytes > 0 {
			if k.stored = stored.Bytes; k.is(kinds.Secrets) {
				k.weighed, k.weight = stored.Objects, stored.Bytes
			}
		}
	}
}

// likelyBytes also goes by the server's figure, since samples can miss a few large objects.
func (k *kind) likelyBytes() int64 { return max(k.stored, int64(k.objects)*k.average()) }

// measure weighs the largest kinds namespace by namespace, with the requests that are left. A kind's average would
// lay one team's few large objects to the team with the many small ones.
func (s *scanner) measure(ctx context.Context) {
	largest := slices.DeleteFunc(slices.Clone(s.kinds), func(k *kind) bool {
		return k.content || !k.complete || len(k.namespaces) == 0 || k.is(kinds.Secrets) || s.Namespace != ""
	})
	slices.SortStableFunc(largest, func(a, b *kind) int { return cmp.Compare(b.likelyBytes(), a.likelyBytes()) })
	var total, covered int64
	for _, k := range largest {
		total += k.likelyBytes()
	}
	for _, k := range largest[:min(len(largest), maxMeasured)] {
		if float64(covered) >= measuredShare*float64(total) {
			return
		}
		covered += k.likelyBytes()
		k.measured = map[string]*Amount{}
		if k.likelyBytes() <= maxWhole && divideUp(k.objects, k.pageSize()) <= s.budget.left() {
			s.measureWhole(ctx, k)
		} else {
			s.sampleNamespaces(ctx, k)
		}
		var weight int64
		for namespace := range k.namespaces {
			bytes, _ := k.bytesIn(namespace)
			weight += bytes
		}
		k.weighed, k.weight = int64(k.read), weight
	}
}

func (k *kind) measure(o *kube.Object) error {
	addTo(k.measured, o)
	return nil
}

func addTo(byNamespace map[string]*Amount, o *kube.Object) {
	if byNamespace[o.Namespace] == nil {
		byNamespace[o.Namespace] = &Amount{}
	}
	byNamespace[o.Namespace].add(o.Size())
}

// measureWhole leaves estimated what it cannot read.
func (s *scanner) measureWhole(ctx context.Context, k *kind) {
	for from := ""; ; {
		page, err := s.page(ctx, k, kube.Query{Content: true, PageSize: k.pageSize()}, from, k.measure)
		if from = page.Continue; err != nil || from == "" {
			return
		}
	}
}

// sampleNamespaces begins with those that have most objects, and leaves half of the requests to the next kinds.
func (s *scanner) sampleNamespaces(ctx context.Context, k *kind) {
	namespaces := slices.SortedFunc(maps.Keys(k.namespaces), func(a, b string) int {
		return cmp.Or(cmp.Compare(k.namespaces[b].Objects, k.namespaces[a].Objects), cmp.Compare(a, b))
	})
	for _, namespace := range namespaces[:min(len(namespaces), divideUp(s.budget.left(), 2))] {
		if _, err := s.page(ctx, k, kube.Query{Namespace: namespace, Content: true, PageSize: minPage}, "", k.measure); err != nil {
			return
		}
	}
}

// bytesIn is the size of the objects that were read in a namespace. It is exact if each of them was weighed.
func (k *kind) bytesIn(namespace string) (bytes int64, exact bool) {
	read := k.namespaces[namespace]
	if k.content {
		return read.Bytes, k.complete
	}
	if measured := k.measured[namespace]; measured != nil {
		return measured.Bytes * int64(read.Objects) / int64(measured.Objects), measured.Objects >= read.Objects
	}
	return int64(read.Objects) * k.average(), k.complete && !k.is(kinds.Secrets) && k.objects <= sampleSize && len(k.namespaces) == 1
}

// exact reports whether each object of the kind was weighed.
func (k *kind) exact() bool {
	for namespace := range k.namespaces {
		if _, exact := k.bytesIn(namespace); !exact {
			return false
		}
	}
	return k.complete && (k.Namespaced || k.content || k.objects <= sampleSize)
}
