package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// chunkSize objects take a healthy API server a few seconds, of the 60 that it allows.
	chunkSize = 400
	// pageSize is more than a chunk, so that one page is enough unless much is left out.
	pageSize = 500
	// maxValues and maxExclusionBytes bound the two selectors in a URL.
	maxValues         = 200
	maxExclusionBytes = 64 << 10
	// maxAttempts halves a chunk down to 25.
	maxAttempts = 5
	// selectorLifetime bounds the wait for a turn and the request. It is less than
	// the notice that hourlabel gives of an undated hour coming round.
	selectorLifetime = 2 * time.Minute
)

var (
	errNotAllowed = errors.New("deletecollection is not allowed")
	errTooMany    = errors.New("too many objects to leave out by name")
	errEnough     = errors.New("seen enough")
)

// sweep deletes what is due in one namespace.
func (r *round) sweep(ctx context.Context, namespace string) error {
	b := r.backlog[namespace]
	if r.dryRun {
		r.log.Info("Would sweep (dry run)", "kind", r.resource.Kind, "namespace", namespace, "objects", b.objects)
		return nil
	}
	before := r.Status().Deleted
	var first error
	for g, values := range b.values {
		for values := range slices.Chunk(slices.Sorted(maps.Keys(values)), maxValues) {
			if first == nil || isRefusal(first) {
				first = cmp.Or(first, r.newBatch(namespace, g, values).run(ctx))
			}
		}
	}
	if deleted := r.Status().Deleted - before; deleted > 0 {
		r.log.Info("Swept", "kind", r.resource.Kind, "namespace", namespace, "objects", deleted)
	}
	return first
}

// batch is the objects of a namespace that one label selector picks.
type batch struct {
	*round
	namespace string
	group     group
	values    []string
	// spared are the names of all its objects that the keep annotation or a check holds, also far behind
	// the chunk: if someone else deletes meanwhile, a request reaches past what was listed for it.
	spared map[string]bool
	// listedWhole is false until a list has seen every object.
	listedWhole bool
}

func (r *round) newBatch(namespace string, g group, values []string) *batch {
	b := &batch{r, namespace, g, values, map[string]bool{}, !r.partial}
	for _, o := range r.annotated[namespace] {
		if o.group == g && slices.Contains(values, o.value) {
			b.spared[o.name] = true
		}
	}
	return b
}

func (b *batch) run(ctx context.Context) error {
	for size, attempts := chunkSize, 1; ; {
		more, err := b.chunk(ctx, size)
		switch {
		case err == nil && !more:
			return nil
		case err == nil:
			attempts = 1
		case errors.Is(err, deletion.ErrWithdrawn):
			return err
		case errors.Is(err, errTooMany):
			return b.singly(ctx)
		case apierrors.IsMethodNotSupported(err):
			return fmt.Errorf("%w on %s; use a ttl rule", errNotAllowed, b.resource)
		case isRefusal(err):
			if allowed, asked := b.cluster.Client.Allowed(ctx, "deletecollection", b.resource, b.namespace); asked == nil && !allowed {
				return fmt.Errorf("%w on %s; grant what `tidemark rbac` prints", errNotAllowed, b.resource)
			}
			// The server gives up at the first object that a policy protects, and does not say which.
			return b.singly(ctx)
		case !b.listedWhole && attempts > 1:
			return b.singly(ctx) // which needs no list to reach its end
		case attempts == maxAttempts || !kube.Sleep(ctx, kube.Backoff(attempts, 5*time.Second, err)):
			return kube.WithHint(err)
		default:
			size, attempts = max(size/2, chunkSize>>(maxAttempts-1)), attempts+1
		}
	}
}

// chunk deletes up to size objects. It lists them first, since a selector cannot
// see an annotation, and an object that a finalizer holds would be in every chunk.
func (b *batch) chunk(ctx context.Context, size int) (more bool, err error) {
	selector, due := b.selector(b.group, b.values, b.cluster.Now())
	if !due {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, selectorLifetime)
	defer cancel()

	query := kube.Query{Namespace: b.namespace, LabelSelector: selector, PageSize: pageSize}
	var spared strings.Builder
	spare := func(name string) {
		spared.WriteString("," + fields.OneTermNotEqualSelector("metadata.name", name).String())
	}
	for name := range b.spared {
		spare(name)
	}
	seen, going := 0, 0
	_, err = b.cluster.Client.List(ctx, b.resource, query, func(o *kube.Object) error {
		switch {
		case b.spared[o.Name]:
		case o.Kept() || !o.Terminating && b.holdOf(ctx, o) != nil:
			b.spared[o.Name] = true
			spare(o.Name)
		case o.Terminating:
			spare(o.Name)
		default:
			going++
		}
		switch seen++; {
		case spared.Len() > maxExclusionBytes:
			return errTooMany
		case b.listedWhole && going >= size && seen%pageSize == 0:
			return errEnough
		}
		return nil
	})
	if more = errors.Is(err, errEnough); err != nil && !more || going == 0 {
		return false, err
	}
	b.listedWhole = true

	query.FieldSelector, query.PageSize = strings.TrimPrefix(spared.String(), ","), min(going, size)
	deleted, err := b.delete(ctx, query)
	return (more || going > size) && deleted > 0, err
}

// singly deletes one object with each request, so that none stands in the way of another.
func (b *batch) singly(ctx context.Context) error {
	selector, due := b.selector(b.group, b.values, b.cluster.Now())
	if !due {
		return nil
	}
	var refusal error
	refused := 0
	// Small pages, since the server keeps each one open while its objects are deleted.
	query := kube.Query{Namespace: b.namespace, LabelSelector: selector, PageSize: 100}
	_, err := b.cluster.Client.List(ctx, b.resource, query, func(o *kube.Object) error {
		selector, due := b.selector(b.group, []string{o.Labels[string(b.Labels[b.group.label].Label)]}, b.cluster.Now())
		if !due || o.Terminating || o.Kept() || b.holdOf(ctx, o) != nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, selectorLifetime)
		defer cancel()
		name := fields.OneTermEqualSelector("metadata.name", o.Name).String()
		_, err := b.delete(ctx, kube.Query{Namespace: b.namespace, LabelSelector: selector, FieldSelector: name})
		if !isRefusal(err) {
			return err
		}
		if refused++; refusal == nil {
			refusal = fmt.Errorf("%s: %w", o.Name, err)
		}
		return nil
	})
	if err == nil && refused > 0 {
		return fmt.Errorf("%d deletions were refused; the first was %w", refused, refusal)
	}
	return kube.WithHint(err)
}

func (b *batch) delete(ctx context.Context, query kube.Query) (deleted uint64, err error) {
	target := deletion.Collection{Resource: b.resource, Query: query, GracePeriodSeconds: b.GracePeriodSeconds, Deleted: func() { deleted++ }}
	_, err = b.cluster.Deleter.Delete(ctx, deletion.Request{Target: target, DryRun: b.DryRun, Gate: b.gate})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Deleted += deleted
	return deleted, err
}

// isRefusal tells an answer to this request from a fault that the next one would meet too.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err) {
		return false
	}
	return status.ErrStatus.Code/100 == 4
}
