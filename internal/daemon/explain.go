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
	TTL       ttl.Explanation `json:"ttl"`
	Sweeps    []plan.Item     `json:"sweeps,omitempty"`
	// Quotas has a line for each quota that the object counts against.
	Quotas []string `json:"quotas,omitempty"`
}

// Explain judges the subject in each cluster that has it. The explanations are good even with an error.
func (d *Daemon) Explain(ctx context.Context, subject Subject) ([]Explanation, error) {
	if subject.Namespace == "" {
		namespace, _, _ := d.kubeconfig().Namespace() // A fleet may have no kubeconfig of its own.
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
	err := d.eachSite(ctx, func(s *site) error {
		var errs []error
		for workspace, cluster := range s.clusters() {
			if subject.Cluster != "" && subject.Cluster != cluster {
				continue
			}
			x, err := d.explain(ctx, s, workspace, subject)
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

// clusters maps each workspace whose objects the site serves to its `cluster` label.
func (s *site) clusters() map[string]string {
	switch {
	case s.isProvider():
		return nil
	case s.Provider != nil:
		return s.Workspaces.All()
	default:
		return map[string]string{"": s.Name}
	}
}

// absentError means that a cluster lacks the subject, which another may have.
type absentError struct{ error }

func (d *Daemon) explain(ctx context.Context, s *site, workspace string, subject Subject) (x Explanation, err error) {
	kind, err := findKind(ctx, s, subject.Kind)
	if err != nil {
		return x, err
	}
	key := kube.Key{Workspace: workspace, Name: subject.Name}
	if kind.Namespaced {
		key.Namespace = subject.Namespace
	}
	object, err := s.Client.Get(ctx, kind.Resource, key)
	if apierrors.IsNotFound(err) {
		return x, absentError{fmt.Errorf("there is no %s %s; check the name and -n", kind.Kind, key)}
	}
	if err != nil {
		return x, err
	}
	options := d.ttl.options(s, PlanOptions{Node: d.options.Node}.covers)
	if x.TTL, err = ttl.Explain(ctx, options, s.configs.current(), kind, key); err != nil {
		return x, err
	}
	x.Kind, x.Namespace, x.Name = kind.Kind, key.Namespace, key.Name
	x.Sweeps = d.sweeps.explain(ctx, s, kind.Resource, object)
	x.Quotas, err = d.quotas.explain(ctx, s, kind.Resource, object)
	return x, err
}

// findKind resolves a name as kubectl does: the first group, by the server's priority, that has it.
func findKind(ctx context.Context, s *site, name string) (kube.Served, error) {
	served, err := servedKinds(ctx, s)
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

func servedKinds(ctx context.Context, s *site) (served []kube.Served, err error) {
	catalog, err := s.Discovery.Catalog(ctx)
	if err == nil {
		return catalog.Served, nil
	}
	// Without aggregated discovery, as in a virtual workspace, the rules say where to look.
	for _, rule := range s.configs.current().TTL {
		if rule.Kind != config.AnyKind {
			kinds, _ := s.Discovery.Served(ctx, string(rule.APIVersion))
			served = append(served, kinds...)
		}
	}
	if len(served) == 0 && s.Provider == nil {
		return nil, err
	}
	return served, nil
}
