package quota

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/leader"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// abandonedAfter leaves room for a change of leader, and for clocks that differ.
const abandonedAfter = leader.ConfirmWithin + 5*time.Minute

// Unready counts a cluster's quotas, and describes each whose status does not say that it is ready, or is too old to be believed.
func Unready(ctx context.Context, client *kube.Client) (total int, unready []string, err error) {
	for _, resource := range []kube.Resource{spec.GlobalCustomQuotas, spec.CustomQuotas} {
		_, err = client.List(ctx, resource, kube.Query{Content: true}, func(o *kube.Object) error {
			var quota struct {
				Status v1alpha1.QuotaStatus `json:"status"`
			}
			err := o.Decode(&quota)
			total++
			confirmed := quota.Status.ConfirmedAt
			switch ready := meta.FindStatusCondition(quota.Status.Conditions, v1alpha1.ConditionReady); {
			case ready == nil:
				unready = append(unready, fmt.Sprintf("%s %s: no leader has seen it; run the daemon with --webhook.listen-address", resource.Kind, o.Key))
			case confirmed != nil && time.Since(confirmed.Time) > abandonedAfter:
				unready = append(unready, fmt.Sprintf("%s %s: no leader has confirmed it since %s; "+
					"run the daemon with --webhook.listen-address and without --dry-run",
					resource.Kind, o.Key, confirmed.UTC().Format(time.RFC3339)))
			case ready.Status != metav1.ConditionTrue:
				unready = append(unready, fmt.Sprintf("%s %s: %s: %s", resource.Kind, o.Key, ready.Reason, ready.Message))
			}
			return err
		})
		if err != nil {
			break
		}
	}
	return total, unready, err
}

// list reads the global quotas, and the others of one namespace or of all. Without the CRDs there are none.
// It returns a set also if a kind of quota is forbidden.
func list(ctx context.Context, c *cluster.Cluster, namespace string) (_ *spec.Set, forbidden error) {
	compiler := spec.Compiler{KCP: c.KCP()}
	var quotas []*spec.Quota
	for _, resource := range spec.Quotas {
		err := c.Home().Client.Each(ctx, resource, kube.Query{Namespace: namespace, Content: true}, func(object *kube.Object) {
			quotas = append(quotas, compiler.Compile(object))
		})
		if apierrors.IsForbidden(err) {
			forbidden = cmp.Or(forbidden, fmt.Errorf("cannot list %s: %w", resource, err))
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("cannot list %s: %w", resource, err)
		}
	}
	return spec.NewSet(quotas), forbidden
}

// CountedKinds returns the kinds that a cluster's quotas count. They are good even with an error.
func CountedKinds(ctx context.Context, c *cluster.Cluster) ([]schema.GroupVersionKind, error) {
	set, err := list(ctx, c, "")
	return slices.Collect(cmp.Or(set, &spec.Set{}).Kinds()), err
}
