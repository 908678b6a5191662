package undo

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// The resources that undo reads.
var (
	Volumes      = kube.Resource{Version: "v1", Name: "persistentvolumes", Kind: "PersistentVolume"}
	StatefulSets = kube.Resource{Group: "apps", Version: "v1", Name: "statefulsets", Kind: "StatefulSet", Namespaced: true}
)

// claim is one that has a volume.
type claim struct {
	deletion.Object
	volume string
	// owners are its own, and those of a StatefulSet among them: that is how operators make claims.
	owners []types.UID
}

// claimList is good even with an error, which then means that there may be more.
type claimList struct {
	claims []claim
	err    error
}

// claimsOf returns the claims that go with an object.
func (k *Keeper) claimsOf(ctx context.Context, o deletion.Object) ([]claim, error) {
	namespace, whole := o.Key.Namespace, kinds.IsNamespaces(o.Resource)
	if whole {
		namespace = o.Key.Name
	}
	cascades := o.Propagation != metav1.DeletePropagationOrphan
	list := k.claimLists.Next(namespace, func() claimList { return k.listClaims(ctx, namespace) })
	var going []claim
	for _, c := range list.claims {
		if whole || c.UID == o.UID || cascades && slices.Contains(c.owners, o.UID) {
			going = append(going, c)
		}
	}
	return going, list.err
}

func (k *Keeper) listClaims(ctx context.Context, namespace string) (list claimList) {
	client, bySet := k.cluster.Client, map[types.UID][]int{}
	_, list.err = client.List(ctx, kinds.Claims, kube.Query{Namespace: namespace, Content: true}, func(o *kube.Object) error {
		var stored corev1.PersistentVolumeClaim
		if err := o.Decode(&stored); err != nil || stored.Spec.VolumeName == "" {
			return err
		}
		c := claim{volume: stored.Spec.VolumeName}
		c.Object = deletion.Object{Resource: kinds.Claims, Key: o.Key, UID: o.UID, ResourceVersion: o.ResourceVersion}
		for _, owner := range o.Owners {
			if c.owners = append(c.owners, owner.UID); owner.Kind == StatefulSets.Kind {
				bySet[owner.UID] = append(bySet[owner.UID], len(list.claims))
			}
		}
		list.claims = append(list.claims, c)
		return nil
	})
	if list.err != nil || len(bySet) == 0 {
		return list
	}
	_, list.err = client.List(ctx, StatefulSets, kube.Query{Namespace: namespace}, func(set *kube.Object) error {
		for _, i := range bySet[set.UID] {
			for _, owner := range set.Owners {
				list.claims[i].owners = append(list.claims[i].owners, owner.UID)
			}
		}
		return nil
	})
	return list
}
