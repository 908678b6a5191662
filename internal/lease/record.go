package lease

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

// handoverKey is the annotation that a released Lease has until it is taken again.
const handoverKey = "tidemark.dev/handover"

type heldError struct{ holder string }

func (e heldError) Error() string { return "it is held by " + e.holder }

// record is one replica's view of the Lease. Every write is a compare-and-swap.
type record struct {
	store    store
	key      kube.Key
	identity string

	last   coordinationv1.Lease // as last read or written
	seenAt time.Time            // when this version was first seen
	full   error                // why the last write since then failed, if etcd was full
	tried  bool                 // whether a write, even one that seemed to fail, may have made it ours
	handed string               // what the last holder left on it
}

// claim takes the Lease if it is free, ours, or has been silent for its duration.
func (r *record) claim(ctx context.Context) error {
	lease, err := r.read(ctx)
	if err != nil {
		return err
	}
	duration := max(leaseDuration, time.Duration(value(r.last.Spec.LeaseDurationSeconds))*time.Second)
	if holder := r.holder(); holder != "" && holder != r.identity && time.Since(r.seenAt) < duration {
		return cmp.Or[error](r.full, heldError{holder})
	}
	err = r.take(ctx, lease)
	if kube.IsStorageFull(err) {
		// The holder's silence proves nothing then. Waiting anew lets it renew first when there is room.
		r.full, r.seenAt = err, time.Now()
	}
	if apierrors.IsConflict(err) {
		return heldError{"a replica that was quicker"}
	}
	return err
}

// renew extends a Lease that is ours, in one request unless it was touched.
func (r *record) renew(ctx context.Context) error {
	err := r.take(ctx, r.last)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return r.claim(ctx)
	}
	return err
}

// release frees the Lease if it is ours, with a note for the next holder.
func (r *record) release(ctx context.Context, note string) error {
	for r.tried {
		lease, err := r.read(ctx)
		if err != nil || value(lease.Spec.HolderIdentity) != r.identity {
			return err
		}
		if lease.Spec.HolderIdentity = nil; note != "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, handoverKey, note)
		}
		// A renewal that was cancelled on its way may land in between.
		if _, err := r.store.put(ctx, r.key, lease); !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

func (r *record) holder() string { return value(r.last.Spec.HolderIdentity) }

// read returns the Lease, or a blank one if there is none. A deleted Lease
// leaves the last view standing, since its holder still believes in it.
func (r *record) read(ctx context.Context) (coordinationv1.Lease, error) {
	lease, err := r.store.get(ctx, r.key)
	switch {
	case apierrors.IsNotFound(err):
		if r.last.ResourceVersion != "" {
			// It may have been renewed between the last look and its deletion.
			r.last.ResourceVersion, r.seenAt = "", time.Now()
		}
		return coordinationv1.Lease{}, nil
	case err != nil:
		return lease, err
	case lease.ResourceVersion != r.last.ResourceVersion:
		r.last, r.seenAt, r.full = lease, time.Now(), nil
	}
	if r.holder() != r.identity {
		r.tried = false
	}
	return lease, nil
}

func (r *record) take(ctx context.Context, lease coordinationv1.Lease) error {
	now := metav1.NowMicro()
	spec := &lease.Spec
	if value(spec.HolderIdentity) != r.identity {
		spec.HolderIdentity, spec.AcquireTime = &r.identity, &now
		r.handed = lease.Annotations[handoverKey]
		delete(lease.Annotations, handoverKey)
		if lease.ResourceVersion != "" {
			spec.LeaseTransitions = new(value(spec.LeaseTransitions) + 1)
		}
	}
	spec.RenewTime, spec.LeaseDurationSeconds = &now, new(int32(leaseDuration/time.Second))
	r.tried = true
	stored, err := r.store.put(ctx, r.key, lease)
	if err == nil {
		r.last, r.seenAt, r.full = stored, time.Now(), nil
	} else if apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(coordinationv1.Resource(leases.Name), r.key.Name, err)
	}
	return err
}

// Holder reads who holds a Lease, if anyone does, and when that replica last renewed it.
func Holder(ctx context.Context, client *kube.Client, namespace, name string) (identity string, renewed time.Time, err error) {
	lease, err := apiStore{client}.get(ctx, kube.Key{Namespace: namespace, Name: name})
	return value(lease.Spec.HolderIdentity), value(lease.Spec.RenewTime).Time, err
}

func value[T any](p *T) T { return *cmp.Or(p, new(T)) }

type store interface {
	get(context.Context, kube.Key) (coordinationv1.Lease, error)
	// put creates a Lease that has no resourceVersion, and updates one that has.
	put(context.Context, kube.Key, coordinationv1.Lease) (coordinationv1.Lease, error)
}

var leases = kube.Resource{Group: coordinationv1.GroupName, Version: "v1", Name: "leases", Kind: "Lease", Namespaced: true}

type apiStore struct{ client *kube.Client }

func (s apiStore) get(ctx context.Context, key kube.Key) (lease coordinationv1.Lease, err error) {
	err = s.client.Read(ctx, leases, key, &lease)
	return lease, err
}

func (s apiStore) put(ctx context.Context, key kube.Key, lease coordinationv1.Lease) (stored coordinationv1.Lease, err error) {
	lease.TypeMeta = metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: leases.Kind}
	lease.Namespace, lease.Name = key.Namespace, key.Name
	err = s.client.Put(ctx, leases, &lease, &stored)
	return stored, err
}
