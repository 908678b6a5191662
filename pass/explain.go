package pass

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

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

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
func (p *Pass) Explain(ctx context.Context, subject Subject) ([]Explanation, error) {
	if subject.Namespace == "" {
		namespace, _, _ := p.connector.Kubeconfig().Namespace() // A fleet may have no kubeconfig of its own.
		subject.Namespace = cmp.Or(namespace, metav1.NamespaceDefault)
	}
	var mu sync.Mutex
	var found []Explanation
	absent := fmt.Errorf("no cluster named %q is served; leave out --cluster to look in all", subject.Cluster)
	if subject.Cluster == "" {
		absent = errors.New("no cluster is served; check `clusters` in the config")
	}
	_ = p.loadState(ctx) // Without it no pause or halt is shown.
	err := p.eachCluster(ctx, func(*config.Rule) bool { return false }, func(c *cluster.Cluster) error {
		var errs []error
		for workspace, name := range c.Workspaces.All() {
			if subject.Cluster != "" && subject.Cluster != name {
				continue
			}
			x, err := p.explain(ctx, c, workspace, subject)
			mu.Lock()
			if _, missing := errors.AsType[absentError](err); missing {
				absent, err = err, nil
			} else if x.Name != "" {
				x.Cluster = name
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

func (p *Pass) explain(ctx context.Context, c *cluster.Cluster, workspace string, subject Subject) (x Explanation, err error) {
	if c.KCP() && quota.Global.Named(strings.TrimSuffix(subject.Kind, "."+quota.Global.Group)) {
		return p.explainProvidersQuota(ctx, c, workspace, subject.Name)
	}
	kind, err := p.findKind(ctx, c, subject.Kind)
	if err != nil {
		return x, err
	}
	key := kube.Key{Workspace: workspace, Name: subject.Name}
	if kind.Namespaced {
		key.Namespace = subject.Namespace
	}
	object, err := c.Client.Get(ctx, kind.Resource, key)
	if apierrors.IsNotFound(err) {
		if err = fmt.Errorf("there is no %s %s; check the name and -n", kind.Kind, key); p.config.Archive != nil || p.config.UndoOf(nil) > 0 {
			err = fmt.Errorf("%w. If Tidemark has deleted it, `%s` says when and why", err, p.control.History(kind.String(), key.Namespace, key.Name))
		}
		return x, absentError{err}
	}
	if err != nil {
		return x, err
	}
	if x.TTL, err = ttl.Explain(ctx, p.preview(c, nil), p.config, kind, key); err != nil {
		return x, err
	}
	x.Kind, x.Namespace, x.Name = kind.Kind, key.Namespace, key.Name
	for _, spec := range p.config.Sweeps {
		if item, covered := sweep.New(c, &spec, p.config, p.config.Brakes()[spec.Name], p.control).Explain(ctx, kind.Resource, object); covered {
			x.Sweeps = append(x.Sweeps, item)
		}
	}
	if warning := kube.ManagedBy(object).Warning(); warning != "" && !x.TTL.Deadline.IsZero() {
		x.Notes = append(x.Notes, warning)
	}
	if quota.IsQuota(kind.Resource) {
		err = p.explainQuota(ctx, c, workspace, object, &x)
		return x, err
	}
	x.Quotas, err = quota.Charges(ctx, c, kind.Resource, key, p.options.ExemptUnder(p.config))
	if forbidden := plan.Forbidden(err); forbidden != "" {
		x.Notes, err = append(x.Notes, "it may count against more quotas, since "+forbidden+
			". Creating one like it with --dry-run=server shows your team's share"), nil
	}
	return x, err
}

// findKind resolves a name as kubectl does: the first group, by the server's priority, that has it.
func (p *Pass) findKind(ctx context.Context, c *cluster.Cluster, name string) (kube.Served, error) {
	catalog, err := c.Discovery.Catalog(ctx)
	served := catalog.Served
	// Without aggregated discovery, as in a virtual workspace, the rules say where to look.
	for _, rule := range p.config.TTL {
		if err != nil && rule.Kind != config.AnyKind {
			kinds, _ := c.Discovery.Served(ctx, string(rule.APIVersion))
			served = append(served, kinds...)
		}
	}
	if err != nil && len(served) == 0 && !c.KCP() {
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

// explainProvidersQuota counts a quota of kcp, which is stored in the provider's workspace, in a tenant's.
func (p *Pass) explainProvidersQuota(ctx context.Context, c *cluster.Cluster, workspace, name string) (x Explanation, err error) {
	stored, err := c.Home().Client.Get(ctx, quota.Global.Resource, kube.Key{Name: name})
	if apierrors.IsNotFound(err) {
		return x, absentError{fmt.Errorf("there is no %s %s; check the name", quota.Global.Kind, name)}
	}
	if err == nil {
		err = p.explainQuota(ctx, c, workspace, stored, &x)
	}
	if err == nil && len(x.Groups) == 0 {
		return x, absentError{fmt.Errorf("%s %s covers nothing; check its workspaces and its sources", quota.Global.Kind, name)}
	}
	x.Kind, x.Name = quota.Global.Kind, name
	return x, err
}

func (p *Pass) explainQuota(ctx context.Context, c *cluster.Cluster, workspace string, stored *kube.Object, x *Explanation) (err error) {
	x.Groups, err = quota.Breakdown(ctx, c, stored, workspace, p.options.ExemptUnder(p.config))
	if forbidden := plan.Forbidden(err); forbidden != "" {
		x.Notes, err = append(x.Notes, "its usage is left out, since "+forbidden), nil
	} else if err == nil && len(x.Groups) == 0 {
		x.Notes = append(x.Notes, "it covers no namespace")
	}
	return err
}
