// Package preview makes the engine's own decisions from one list of each kind, for `plan` and `explain`. It changes nothing.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/internal/keep"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/checks"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/discover"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/related"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/stamp"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/tenant"
)

type Options struct {
	Cluster *cluster.Cluster
	// Runs reports whether a rule is to be shown. The others still take the objects that they match.
	Runs func(*config.Rule) bool
	// Node narrows Pods to those of one node.
	Node string
	// Control brings the stored pauses and halts.
	Control *state.Control
}

type reading struct {
	Options
	policy.Assignment
	config *config.Config
	rules  []*policy.Rule
	guards map[*policy.Rule]*state.Guard
	kept   *keep.Finder
	// readNamespaces fills namespaces, the first time that it is called.
	readNamespaces func() error
	namespaces     map[kube.Key]*informer.Namespace
	// expiryRules are those of each namespace, once they have been read.
	expiryRules map[string][]policy.StoredRule
	// namespace is the only one to read, if it is set.
	namespace string
}

// newReading asks about one namespace alone if it is given, so that rights in it are enough.
func newReading(ctx context.Context, options Options, c *config.Config, namespace string) *reading {
	// The cluster never writes, which is not the dry run that the items are to show.
	s := &reading{Options: options, rules: policy.Compile(c, nil, options.Runs, false), guards: map[*policy.Rule]*state.Guard{}}
	s.namespaces = map[kube.Key]*informer.Namespace{}
	s.config, s.namespace, s.kept = c, namespace, keep.Snapshot(s.Cluster)
	s.kept.Wide = namespace == ""
	if s.Control != nil { // Covered asks no gate, and has none.
		brakes := c.Brakes()
		for _, r := range s.rules {
			s.guards[r] = s.Control.Guard(state.ID{Cluster: s.Cluster.Name, Rule: r.Name}, brakes[r.Name], state.Previewed, s.Cluster.Log)
		}
	}
	answers := discover.Once(ctx, s.Cluster, s.rules)
	s.Assignment = policy.Assign(c, s.rules, answers)
	policy.WarnOfIdleExclusions(s.Cluster.Log, s.rules, answers[policy.Everything].Served)
	s.readNamespaces = sync.OnceValue(func() error {
		return s.each(ctx, kube.Namespaces, kube.Query{}, func(o *kube.Object) { s.namespaces[o.Key] = new(informer.ReadNamespace(o)) })
	})
	return s
}

func (s *reading) problems() (errs []error) {
	for _, r := range s.rules {
		if problem := s.Problems[r]; problem != nil && r.Active {
			errs = append(errs, fmt.Errorf("rule %s: %w", r.Name, problem))
		}
	}
	return errs
}

type kind struct {
	*schedule.Schedule
	related *related.Feature
	stamps  *stamp.Table
	checks  *checks.Checks
}

type judge func(*kube.Object, policy.Decision)

// newKind reads the ExpiryRules, and some related kinds within a scope.
func (s *reading) newKind(ctx context.Context, p *policy.Policy, reads []config.RelatedKind, scope kube.Key, judged judge) (*kind, error) {
	b := schedule.New(p, schedule.Hooks{
		Namespace: func(scope kube.Key) *informer.Namespace { return s.namespaces[informer.NamespaceOf(scope)] },
		Cluster:   s.Cluster.Workspaces.Path, Gate: s.gate, Judged: judged,
		Edits: state.Edits{Control: s.Control, Cluster: s.Cluster.Name, Kind: p.Resource.String()},
	})
	k, tenants := &kind{b, related.New(b), stamp.NewTable(b), checks.New(s.Cluster, b, s.kept)}, tenant.NewKind(b)
	k.related.Index, b.Used = related.Read(ctx, s.Cluster, p.Resource, reads, scope), k.stamps.Interrupt
	b.Features = []schedule.Feature{tenants, k.related, k.stamps, k.checks}
	if !p.Delegates() {
		return k, nil
	}
	if s.expiryRules == nil {
		all := map[kube.Key]policy.StoredRule{}
		err := s.each(ctx, policy.ExpiryRules, kube.Query{Content: true}, func(o *kube.Object) { all[o.Key] = policy.ReadExpiryRule(o) })
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("the deadlines of %s are not known: %w", p.Resource, err)
		}
		s.expiryRules = tenant.ByNamespace(maps.All(all))
	}
	tenants.Load(s.expiryRules, s.Control.Tenancies(s.Cluster.Name))
	return k, nil
}

func (s *reading) gate(r *policy.Rule, by brake.Origin) *deletion.Hold {
	if r.OnlyLogs {
		return nil
	}
	return s.guards[r].Hold(by)
}

// read lists the objects of a kind, in one workspace or in all. It is nil if they could not be listed.
func (s *reading) read(ctx context.Context, p *policy.Policy, workspace string, judged judge) (*kind, error) {
	var unlabelled error
	if p.NeedsNamespaces() {
		unlabelled = s.readNamespaces()
	}
	k, err := s.newKind(ctx, p, p.RelatedKinds(), kube.Key{Workspace: workspace, Namespace: s.namespace}, judged)
	if err != nil {
		return nil, err
	}
	want := p.Want(s.Node)
	query := kube.Query{Workspace: workspace, Content: want.Content, FieldSelector: want.FieldSelector}
	if err := s.each(ctx, p.Resource, query, func(object *kube.Object) { k.Observe(object, s.Cluster.Now()) }); err != nil {
		return nil, err
	}
	return k, unlabelled
}

// hold asks the gate and the checks about an entry, as the daemon does before a DELETE.
func (s *reading) hold(ctx context.Context, k *kind, e *schedule.Entry) *deletion.Hold {
	object, request := k.checks.Request(e)
	request.Gate = func() *deletion.Hold { return k.Hold(e, policy.Floor(s.Cluster.Now())) }
	hold := s.Cluster.Deleter.Preview(ctx, request)
	if hold == nil && s.config.UndoOfTTL(e.Rule.TTLRule) > 0 {
		return undo.CheckRetained(ctx, s.Cluster.Client, object)
	}
	return hold
}

// named is the use, if one can be found, that would keep an unused object whose deadline is still to come.
func (k *kind) named(ctx context.Context, e *schedule.Entry) *deletion.Hold {
	if hold := k.checks.Uses.Preview(ctx, e); hold != nil && hold.Fault == nil {
		return hold
	}
	return nil
}

// each visits the objects of a kind that query selects, within the reading's namespace if it has one.
func (s *reading) each(ctx context.Context, resource kube.Resource, query kube.Query, visit func(*kube.Object)) error {
	switch {
	case s.namespace == "" || resource.Namespaced:
		query.Namespace = s.namespace
	case !kinds.IsNamespaces(resource):
		return nil
	case s.Cluster.Client.Virtual():
		query = kube.Query{Content: true, FieldSelector: "metadata.name=" + s.namespace}
	default: // A Role in a Namespace can grant a get of it, but no list.
		object, err := s.Cluster.Client.Get(ctx, resource, kube.Key{Name: s.namespace})
		if err == nil {
			visit(object)
		} else if !kube.IsGone(err, resource, s.namespace) {
			return fmt.Errorf("cannot read namespace %s: %w", s.namespace, err)
		}
		return nil
	}
	err := s.Cluster.Client.Each(ctx, resource, query, visit)
	if apierrors.IsNotFound(err) && kinds.IsNamespaces(resource) {
		return fmt.Errorf("%w; a namespaceSelector needs the APIExport to claim namespaces", err)
	} else if err != nil {
		return fmt.Errorf("cannot list %s: %w", resource, kube.WithHint(err))
	}
	return nil
}

// fewNamespaces are read one by one. For more, one list of each kind in the whole cluster costs less.
const fewNamespaces = 10

// inventory is the contents of some Namespaces, by the key of their scope.
type inventory map[kube.Key]*plan.Contents

// add returns the contents of a Namespace that a rule deletes, for read to fill in.
func (inv inventory) add(namespace kube.Key, keepHolds bool) *plan.Contents {
	contents := &plan.Contents{Objects: map[string]int{}, KeepHolds: keepHolds}
	inv[kube.Key{Workspace: namespace.Workspace, Namespace: namespace.Name}] = contents
	return contents
}

// read never fails a plan: the rights to delete a Namespace need not reach its contents.
func (inv inventory) read(ctx context.Context, c *cluster.Cluster) {
	if len(inv) == 0 {
		return
	}
	queries := []kube.Query{{}}
	if len(inv) <= fewNamespaces {
		queries = nil
		for key := range inv {
			queries = append(queries, kube.Query{Workspace: key.Workspace, Namespace: key.Namespace})
		}
	}
	kinds, unread := c.Discovery.NamespaceContents(ctx)
	for _, kind := range kinds {
		for _, query := range queries {
			unread = cmp.Or(unread, c.Client.Each(ctx, kind, query, func(object *kube.Object) {
				if contents := inv[schedule.ScopeOf(object.Key)]; contents != nil {
					contents.Add(kind.Kind, object.Name, keep.Holds(object))
				}
			}))
		}
	}
	if unread != nil {
		for _, contents := range inv {
			contents.Unread = unread.Error()
		}
	}
}
