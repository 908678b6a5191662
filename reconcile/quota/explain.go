package quota

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/leader"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Group is the usage of one group of a quota. A quota without `per` has one, with no name.
type Group struct {
	Name  string        `json:"name,omitempty"`
	Used  amount.Amount `json:"used"`
	Limit amount.Amount `json:"limit"`
	// Until is when the override ends that the limit comes from.
	Until time.Time `json:"until,omitzero"`
	// Namespaces are those that use any, the largest first.
	Namespaces []v1alpha1.NamespaceUsage `json:"namespaces,omitempty"`
}

func (g *Group) Text(a amount.Amount) string { return amount.UnitOf(g.Limit, g.Used).Text(a) }

var Global = kube.Served{Resource: spec.GlobalCustomQuotas, ShortNames: []string{"gcq"}}

func IsQuota(resource kube.Resource) bool {
	return slices.ContainsFunc(spec.Quotas, func(own kube.Resource) bool { return own.GroupResource() == resource.GroupResource() })
}

// Breakdown counts a stored quota in a workspace, and returns all its groups, the fullest first. It needs no running daemon.
func Breakdown(ctx context.Context, c *cluster.Cluster, stored *kube.Object, workspace string, exempt spec.Globs) ([]*Group, error) {
	q := spec.Compiler{KCP: c.KCP()}.Compile(stored)
	if len(q.Problems) > 0 {
		return nil, fmt.Errorf("%s is not enforced: %w", q, q.Problems.ToAggregate())
	}
	if path, _ := c.Workspaces.Path(workspace); !q.CoversWorkspace(path) {
		return nil, nil
	}
	used, served := map[string]amount.Amount{}, false
	for _, meter := range q.Meters {
		resource, err := c.Discovery.Resolve(ctx, meter.Kind.GroupVersion().String(), meter.Kind.Kind)
		if c.KCP() && kube.IsKindMissing(err) {
			continue // Another export has it.
		}
		if err == nil {
			query := kube.Query{Workspace: workspace, Namespace: q.Namespace, Content: meter.ReadsContent}
			err = c.Client.Each(ctx, resource, query, func(object *kube.Object) {
				used[object.Namespace] = amount.Add(used[object.Namespace], spec.Read(object).Measure(meter).Amount)
			})
		}
		if served = true; err != nil {
			return nil, fmt.Errorf("cannot count each %s: %w", meter.Kind.Kind, kube.WithHint(err))
		}
	}
	if !served || !q.Global() && exempt.Has(q.Namespace) {
		return nil, nil
	}
	groups := map[string]*Group{}
	add := func(namespace, name string) {
		if groups[name] == nil {
			terms := q.TermsOf(name, c.Now())
			groups[name] = &Group{Name: name, Limit: terms.Limit, Until: terms.Until}
		}
		if g, sum := groups[name], used[namespace]; !sum.IsZero() && !exempt.Has(namespace) {
			g.Used = amount.Like(amount.Add(g.Used, sum), g.Limit)
			g.Namespaces = append(g.Namespaces, v1alpha1.NamespaceUsage{Name: namespace, Used: amount.Like(sum, g.Limit)})
		}
	}
	if !q.SelectsNamespaces() {
		add("", "") // The one group exists also while it is empty.
		for namespace := range used {
			add(namespace, "")
		}
	} else if err := c.Client.Each(ctx, kube.Namespaces, kube.Query{Workspace: workspace}, func(namespace *kube.Object) {
		if q.Selects(namespace.Labels) && !exempt.Has(namespace.Name) {
			add(namespace.Name, namespace.Labels[q.Per])
		}
	}); err != nil {
		return nil, fmt.Errorf("cannot list the namespaces: %w", kube.WithHint(err))
	}
	for _, g := range groups {
		slices.SortFunc(g.Namespaces, leader.LargestFirst)
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *Group) int {
		return cmp.Or(amount.CompareShares(b.Used, b.Limit, a.Used, a.Limit), cmp.Compare(a.Name, b.Name))
	}), nil
}

// Charges reads the quotas, and says what a stored object counts for under each. It needs no running daemon.
// They are good even with an error, as when a tenant may read one kind of quota and not the other.
func Charges(ctx context.Context, c *cluster.Cluster, resource kube.Resource, key kube.Key, exempt spec.Globs) (charges []string, _ error) {
	path, inScope := c.Workspaces.Path(key.Workspace)
	if !resource.Namespaced || !inScope || exempt.Has(key.Namespace) {
		return nil, nil
	}
	set, forbidden := list(ctx, c, key.Namespace)
	if set == nil {
		return nil, forbidden
	}
	for kind := range set.Kinds() {
		if kind.GroupKind() != (schema.GroupKind{Group: resource.Group, Kind: resource.Kind}) {
			continue
		}
		var labels map[string]string
		if set.SelectsNamespaces(kind) {
			namespace, err := c.Client.GetMeta(ctx, kube.Namespaces, kube.Key{Workspace: key.Workspace, Name: key.Namespace})
			if err != nil {
				return nil, fmt.Errorf("cannot read the namespace, by which quotas select: %w", err)
			}
			labels = namespace.Labels
		}
		resource.Version = kind.Version
		object, err := c.Client.Get(ctx, resource, key)
		if err != nil {
			return nil, fmt.Errorf("cannot read the object as %s, in which quotas count it: %w", resource.APIVersion(), err)
		}
		reading := spec.Read(object)
		for _, q := range set.Counting(kind, path, key.Namespace, labels) {
			if usage := reading.Measure(q.Meter(kind)); len(usage.Faults) > 0 || !usage.Amount.IsZero() {
				charges = append(charges, charge(q, labels[q.Per], usage, c.Now()))
			}
		}
	}
	return charges, forbidden
}

func charge(q *spec.Quota, group string, usage spec.Usage, now time.Time) string {
	limit := q.TermsOf(group, now).Limit
	unit := amount.UnitOf(limit, usage.Amount)
	text := fmt.Sprintf("%s: %s of a limit of %s", q.In(group), unit.Text(usage.Amount), unit.Text(limit))
	if !q.Denies() {
		text += " (" + string(q.Enforcement) + ")"
	}
	return strings.TrimSuffix(text+"; "+usage.FirstFault(), "; ")
}

// abandonedAfter leaves room for a change of leader, and for clocks that differ.
const abandonedAfter = leader.ConfirmWithin + 5*time.Minute

// Unready counts a cluster's quotas, and describes each whose status does not say that it is ready, or is too old to be believed.
func Unready(ctx context.Context, client *kube.Client) (total int, unready []string, err error) {
	for _, resource := range []kube.Resource{spec.GlobalCustomQuotas, spec.CustomQuotas} {
		_, err = client.List(ctx, resource, kube.Query{Content: true}, func(o *kube.Object) error {
			var status v1alpha1.QuotaStatus
			err := o.DecodeField("status", &status)
			total++
			confirmed := status.ConfirmedAt
			switch ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); {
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
