package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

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

func (r *round) sweep(ctx context.Context, namespace string) error {
	b := r.backlog[namespace]
	if r.dryRun {
		r.log.Info("Would sweep (dry run)", "kind", r.resource.Kind, "namespace", namespace, "objects", b.objects)
		return nil
	}
	r.deleted = 0
	var first error
	for g, values := range b.values {
		for values := range slices.Chunk(sets.List(values), maxValues) {
			if first == nil || isRefusal(first) {
				first = cmp.Or(first, (&batch{round: r, namespace: namespace, group: g, values: values}).run(ctx))
			}
		}
	}
	if r.deleted > 0 {
		r.log.Info("Swept", "kind", r.resource.Kind, "namespace", namespace, "objects", r.deleted)
	}
	if r.backlog[namespace] = (backlog{objects: b.objects - r.deleted}); first == nil || r.deleted >= b.objects {
		delete(r.backlog, namespace)
	}
	return first
}

// batch is the objects of a namespace that one label selector picks.
type batch struct {
	*round
	namespace string
	group     group
	values    []string
	// spared are the names of all its objects that the keep annotation or a check holds, also far behind the chunk: if someone
	// else deletes meanwhile, a request reaches past what was listed for it. It is nil until a list has seen every object.
	spared sets.Set[string]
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
		case b.spared == nil && attempts > 1:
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
	spared, seen, going := sets.New[string]().Union(b.spared), 0, 0
	var others strings.Builder
	leaveOut := func(name string) {
		others.WriteString("," + fields.OneTermNotEqualSelector("metadata.name", name).String())
	}
	for name := range spared {
		leaveOut(name)
	}
	err = b.list(ctx, pageSize, func(o *kube.Object) error {
		switch {
		case spared.Has(o.Name):
		case o.Terminating:
			leaveOut(o.Name)
		case o.Kept() || b.holdOf(ctx, o) != nil:
			spared.Insert(o.Name)
			leaveOut(o.Name)
		default:
			going++
		}
		switch seen++; {
		case others.Len() > maxExclusionBytes:
			return errTooMany
		case b.spared != nil && going >= size && seen%pageSize == 0:
			return errEnough
		}
		return nil
	})
	if more = errors.Is(err, errEnough); err != nil && !more || going == 0 {
		return false, err
	}
	before := b.deleted
	b.spared, err = spared, b.delete(ctx, b.values, strings.TrimPrefix(others.String(), ","), min(going, size))
	return (more || going > size) && b.deleted > before, err
}

// singly deletes one object with each request, so that none stands in the way of another.
func (b *batch) singly(ctx context.Context) error {
	var refusal error
	refused := 0
	// Small pages, since the server keeps each one open while its objects are deleted.
	err := b.list(ctx, 100, func(o *kube.Object) error {
		if o.Terminating || o.Kept() || b.holdOf(ctx, o) != nil {
			return nil
		}
		value := o.Labels[string(b.Labels[b.group.label].Label)]
		err := b.delete(ctx, []string{value}, fields.OneTermEqualSelector("metadata.name", o.Name).String(), 0)
		if !isRefusal(err) {
			return err
		}
		refused, refusal = refused+1, cmp.Or(refusal, fmt.Errorf("%s: %w", o.Name, err))
		return nil
	})
	if err == nil && refused > 0 {
		return fmt.Errorf("%d deletions were refused; the first was %w", refused, refusal)
	}
	return kube.WithHint(err)
}

func (b *batch) list(ctx context.Context, size int, visit func(*kube.Object) error) (err error) {
	if selector, due := b.selector(b.group, b.values, b.cluster.Now()); due {
		_, err = b.cluster.Client.List(ctx, b.resource, kube.Query{Namespace: b.namespace, LabelSelector: selector, PageSize: size}, visit)
	}
	return err
}

// delete takes the objects that have some names, and those of some values that are still due. A limit of 0 is none.
func (b *batch) delete(ctx context.Context, values []string, names string, limit int) error {
	selector, due := b.selector(b.group, values, b.cluster.Now())
	if !due {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, selectorLifetime)
	defer cancel()
	_, err := b.cluster.Deleter.Delete(ctx, deletion.Request{DryRun: b.DryRun, Gate: b.gate, Target: deletion.Collection{
		Resource: b.resource, GracePeriodSeconds: b.GracePeriodSeconds,
		Query:   kube.Query{Namespace: b.namespace, LabelSelector: selector, FieldSelector: names, PageSize: limit},
		Deleted: func() { b.update(func() { b.deleted, b.status.Deleted = b.deleted+1, b.status.Deleted+1 }) },
	}})
	return err
}

// isRefusal tells an answer to this request from a fault that the next one would meet too.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err) {
		return false
	}
	return status.ErrStatus.Code/100 == 4
}
