package undo

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// claimsLifetime is how long it is trusted that no claim of a namespace has an owner. A list can wait 100 ms for
// the API server's cache to catch up with etcd, which would set the pace of a drain.
const claimsLifetime = time.Second

// claim is one that has a volume.
type claim struct {
	deletion.Object
	volume string
	// ancestors are its owners, their owners, and so on.
	ancestors []metav1.OwnerReference
}

// claimQuery is where to look for claims, and the API group of the object that is deleted.
type claimQuery struct{ namespace, group string }

// claimList is good even with an error, which then means that there may be more.
type claimList struct {
	claims []claim
	// crds has the name of the CRD of each kind of ancestor that was followed.
	crds map[schema.GroupKind]string
	err  error
}

func (k *Keeper) claimsOf(ctx context.Context, o deletion.Object) ([]claim, error) {
	query, whole, isCRD := claimQuery{o.Key.Namespace, o.Resource.Group}, kinds.IsNamespaces(o.Resource), kinds.IsCRDs(o.Resource)
	if whole {
		query.namespace = o.Key.Name
	} else if isCRD {
		_, query.group, _ = strings.Cut(o.Key.Name, ".")
	}
	seenAt, unowned := k.unowned.Load(query.namespace)
	if unowned && time.Since(seenAt.(time.Time)) < claimsLifetime && !whole && o.Resource.Name != kinds.Claims.Name {
		return nil, nil
	}
	list := k.claimLists.Next(query, func() claimList { return k.listClaims(ctx, query) })
	takes := func(ancestor metav1.OwnerReference) bool {
		return ancestor.UID == o.UID && o.Propagation != metav1.DeletePropagationOrphan || isCRD && list.crds[kindOf(ancestor)] == o.Key.Name
	}
	return slices.DeleteFunc(slices.Clone(list.claims), func(c claim) bool {
		return !whole && c.UID != o.UID && !slices.ContainsFunc(c.ancestors, takes)
	}), list.err
}

func kindOf(owner metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

func (k *Keeper) listClaims(ctx context.Context, query claimQuery) (list claimList) {
	began, owned := time.Now(), false
	_, list.err = k.cluster.Client.List(ctx, kinds.Claims, kube.Query{Namespace: query.namespace, Content: true}, func(o *kube.Object) error {
		var stored corev1.PersistentVolumeClaim
		err := o.Decode(&stored)
		if owned = owned || len(o.Owners) > 0; stored.Spec.VolumeName != "" {
			object := deletion.Object{Resource: kinds.Claims, Key: o.Key, UID: o.UID, ResourceVersion: o.ResourceVersion}
			list.claims = append(list.claims, claim{object, stored.Spec.VolumeName, o.Owners})
		}
		return err
	})
	if list.err == nil && !owned {
		k.unowned.Store(query.namespace, began)
	}
	list.crds = map[schema.GroupKind]string{}
	ownersOf := map[types.UID][]metav1.OwnerReference{}
	for i := range list.claims {
		for c, next := &list.claims[i], 0; next < len(c.ancestors); next++ {
			ancestor := c.ancestors[next]
			if _, followed := list.crds[kindOf(ancestor)]; !followed && list.err == nil {
				list.crds[kindOf(ancestor)], list.err = k.listOwners(ctx, query, ancestor, ownersOf)
			}
			for _, owner := range ownersOf[ancestor.UID] {
				if !slices.ContainsFunc(c.ancestors, func(known metav1.OwnerReference) bool { return known.UID == owner.UID }) {
					c.ancestors = append(c.ancestors, owner)
				}
			}
		}
	}
	return list
}

// listOwners notes the owners of all objects of an ancestor's kind, if that is one by way of which operators make claims:
// a StatefulSet or, below a custom object, another. It returns the name of the kind's resource.
func (k *Keeper) listOwners(
	ctx context.Context, query claimQuery, ancestor metav1.OwnerReference, ownersOf map[types.UID][]metav1.OwnerReference,
) (string, error) {
	group := kindOf(ancestor).Group
	custom := kinds.IsCustom(group) && kinds.IsCustom(query.group)
	if !custom && ancestor.Kind != kinds.StatefulSets.Kind {
		return "", nil
	}
	resource, err := k.cluster.Discovery.Resolve(ctx, ancestor.APIVersion, ancestor.Kind)
	if !resource.Namespaced {
		query.namespace = ""
	}
	if err == nil {
		err = k.cluster.Client.Each(ctx, resource, kube.Query{Namespace: query.namespace}, func(o *kube.Object) { ownersOf[o.UID] = o.Owners })
	}
	// The roles of a rule reach only its own API group.
	if kube.IsKindMissing(err) || apierrors.IsForbidden(err) && group != kinds.StatefulSets.Group && group != query.group {
		err = nil
	}
	return resource.GroupResource().String(), err
}
