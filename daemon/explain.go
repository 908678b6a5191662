package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// Subject is the object to explain, as kubectl would name it.
type Subject struct {
	// Kind is any name of the kind, with an optional ".group".
	Kind, Name string
	// Namespace is the kubeconfig's when empty, and Cluster is each that has the object.
	Namespace, Cluster string
}

// Explanation is all that Tidemark makes of one object.
type Explanation struct {
	Cluster   string          `json:"cluster,omitempty"`
	Kind      string          `json:"kind"`
	Namespace string          `json:"namespace,omitempty"`
	Name      string          `json:"name"`
	TTL       ttl.Explanation `json:"ttl,omitzero"`
	Sweeps    []plan.Item     `json:"sweeps,omitempty"`
	// Quotas has a line for each quota that the object counts against.
	Quotas []string `json:"quotas,omitempty"`
	// Groups is the usage of a quota, the fullest group first.
	Groups []*quota.Group `json:"groups,omitempty"`
	// Notes say what is left out for want of a right, and what would bring the object back.
	Notes []string `json:"notes,omitempty"`
}

// Explain judges the subject in each cluster that has it. The explanations are good even with an error.
func (d *Daemon) Explain(ctx context.Context, subject Subject) ([]Explanation, error) {
	if subject.Namespace == "" {
		namespace, _, _ := d.connector.kubeconfig().Namespace() // A fleet may have no kubeconfig of its own.
		subject.Namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	}
	var (
		mu     sync.Mutex
		found  []Explanation
		absent = fmt.Errorf("no cluster named %q is served; leave out --cluster to look in all", subject.Cluster)
	)
	if subject.Cluster == "" {
		absent = errors.New("no cluster is served; check `clusters` in the config")
	}
	err := d.eachMember(ctx, func(m *member) error {
		var errs []error
		for workspace, cluster := range m.Workspaces.All() {
			if subject.Cluster != "" && subject.Cluster != cluster {
				continue
			}
			x, err := d.explain(ctx, m, workspace, subject)
			mu.Lock()
			if _, missing := errors.AsType[absentError](err); missing {
				absent, err = err, nil
			} else if x.Name != "" {
				x.Cluster = cluster
				found = append(found, x)
			}
			mu.Unlock()
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
	if len(found) == 0 && err == nil {
		err = absent
	}
	slices.SortFunc(found, func(a, b Explanation) int { return strings.Compare(a.Cluster, b.Cluster) })
	return found, err
}

// absentError means that a cluster lacks the subject, which another may have.
type absentError struct{ error }

func (d *Daemon) explain(ctx context.Context, m *member, workspace string, subject Subject) (x Explanation, err error) {
	if m.KCP() && quota.Global.Named(strings.TrimSuffix(subject.Kind, "."+quota.Global.Group)) {
		return d.explainProvidersQuota(ctx, m, workspace, subject.Name)
	}
	kind, err := findKind(ctx, m, subject.Kind)
	if err != nil {
		return x, err
	}
	key := kube.Key{Workspace: workspace, Name: subject.Name}
	if kind.Namespaced {
		key.Namespace = subject.Namespace
	}
	object, err := m.Client.Get(ctx, kind.Resource, key)
	if apierrors.IsNotFound(err) {
		return x, absentError{fmt.Errorf("there is no %s %s; check the name and -n%s", kind.Kind, key, d.historyHint(kind.Resource, key))}
	}
	if err != nil {
		return x, err
	}
	options := d.ttl.options(m, PlanOptions{Node: d.options.Node}.covers)
	if x.TTL, err = ttl.Explain(ctx, options, m.configs.current(), kind, key); err != nil {
		return x, err
	}
	x.Kind, x.Namespace, x.Name = kind.Kind, key.Namespace, key.Name
	x.Sweeps = explainSweeps(ctx, m, kind.Resource, object)
	if warning := kube.ManagedBy(object).Warning(); warning != "" && !x.TTL.Deadline.IsZero() {
		x.Notes = append(x.Notes, warning)
	}
	if quota.IsQuota(kind.Resource) {
		err = d.explainQuota(ctx, m, workspace, object, &x)
		return x, err
	}
	x.Quotas, err = d.quotas.explain(ctx, m, kind.Resource, object)
	if withheld := plan.Withheld(err); withheld != "" {
		x.Notes, err = append(x.Notes, "it may count against more quotas, since "+withheld), nil
	}
	return x, err
}

// explainSweeps returns an item for each sweep that covers the object.
func explainSweeps(ctx context.Context, m *member, resource kube.Resource, object *kube.Object) (items []plan.Item) {
	c := m.configs.current()
	for i := range c.Sweeps {
		if item, covered := sweep.New(m.Cluster, &c.Sweeps[i], c.ProtectedNamespaces).Explain(ctx, resource, object); covered {
			items = append(items, item)
		}
	}
	return items
}

// findKind resolves a name as kubectl does: the first group, by the server's priority, that has it.
func findKind(ctx context.Context, m *member, name string) (kube.Served, error) {
	served, err := servedKinds(ctx, m)
	if err != nil {
		return kube.Served{}, err
	}
	short, group, qualified := strings.Cut(strings.ToLower(name), ".")
	var known []string
	for _, kind := range served {
		if kind.Named(short) && (!qualified || group == kind.Group || group == kind.Version+"."+kind.Group) {
			return kind, nil
		}
		known = append(known, strings.ToLower(kind.Kind))
	}
	return kube.Served{}, absentError{fmt.Errorf("the cluster serves no kind %q; %s", name, suggest.Kind(short, known))}
}

func servedKinds(ctx context.Context, m *member) (served []kube.Served, err error) {
	catalog, err := m.Discovery.Catalog(ctx)
	if err == nil {
		return catalog.Served, nil
	}
	// Without aggregated discovery, as in a virtual workspace, the rules say where to look.
	for _, rule := range m.configs.current().TTL {
		if rule.Kind != config.AnyKind {
			kinds, _ := m.Discovery.Served(ctx, string(rule.APIVersion))
			served = append(served, kinds...)
		}
	}
	if len(served) == 0 && !m.KCP() {
		return nil, err
	}
	return served, nil
}
