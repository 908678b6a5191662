package quota

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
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

// PolicyRules returns the cluster-wide rights that quotas need, apart from those of the webhook's
// plumbing. With a cluster, which may be nil, they include reading the kinds that its quotas count.
// The rules are of use even with an error.
func PolicyRules(ctx context.Context, c *cluster.Cluster) ([]rbacv1.PolicyRule, error) {
	read := []string{"get", "list", "watch"}
	rule := func(group string, verbs []string, resources ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: slices.Clone(verbs)}
	}
	own := v1alpha1.GroupVersion.Group
	rules := []rbacv1.PolicyRule{
		rule(own, []string{"list", "watch"}, spec.CustomQuotas.Name, spec.GlobalCustomQuotas.Name),
		rule(own, []string{"update"}, spec.CustomQuotas.Name+"/status", spec.GlobalCustomQuotas.Name+"/status"),
		rule(own, slices.Concat(read, []string{"create", "update", "delete"}), spec.Ledgers.Name),
		rule(kube.Namespaces.Group, read, kube.Namespaces.Name),
		rule("apiextensions.k8s.io", []string{"get"}, "customresourcedefinitions"),
	}
	if c == nil {
		return rules, nil
	}
	set, err := list(ctx, c, "")
	if err != nil {
		return rules, err
	}
	var errs []error
	seen := map[schema.GroupResource]bool{}
	for _, q := range set.All() {
		for _, meter := range q.Meters {
			resource, err := c.Discovery.Resolve(ctx, meter.Kind.GroupVersion().String(), meter.Kind.Kind)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", q, err))
			} else if !seen[resource.GroupResource()] {
				seen[resource.GroupResource()] = true
				rules = append(rules, rule(resource.Group, read, resource.Name))
			}
		}
	}
	return rules, errors.Join(errs...)
}
