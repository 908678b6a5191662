package ttl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
)

// Plan lists each kind once, and returns the objects that have a deadline or an unreadable value.
// The items are good even with an error.
func Plan(ctx context.Context, options Options, c *config.Config, survey *plan.Survey) ([]plan.Item, error) {
	s, counted := newReading(ctx, options, c), newCensus(survey)
	if survey.Namespace != "" {
		s.narrow(ctx, survey.Namespace)
	}
	s.judged = func(p *policy, object *kube.Object, v verdict) {
		counted.add(p, object, v)
		if tool := kube.ManagedBy(object); tool.Tool != "" && v.state == scheduled {
			s.gitOps[object.UID] = tool
		}
	}
	errs := s.problems()
	var (
		items   []plan.Item
		skipped []string
	)
	for _, p := range s.policies {
		b, err := s.read(ctx, p, kube.Query{}, survey.Seen)
		switch {
		case b != nil:
			items = append(items, s.items(ctx, b, survey)...)
			err = survey.Excuse(err, "rules with a namespaceSelector are left out")
			errs = append(errs, survey.Excuse(b.related.problem(p.relatedKinds()), "rules with unused or since.activity are left out"))
		case p.optional() && apierrors.IsForbidden(err):
			skipped, err = append(skipped, p.resource.String()), nil
		default:
			err = survey.Excuse(err, "the plan leaves out "+p.resource.String())
		}
		errs = append(errs, err)
	}
	if survey.Namespace == "" {
		logSkipped(options.Cluster.Log, skipped)
	} else if slices.Sort(skipped); skipped != nil {
		survey.Warn("the plan leaves out kinds that you may not read: %s", strings.Join(skipped, ", "))
	}
	counted.report()
	counted.reportNamespaces(ctx, s)
	return items, errors.Join(errs...)
}

// Need is a kind that the rules read and delete.
type Need struct {
	kube.Resource
	// Namespaces is true if the rules also read the labels of namespaces.
	Namespaces bool
}

// Needs finds the kinds that the rules cover on a cluster. They are good even with an error.
func Needs(ctx context.Context, options Options, c *config.Config) ([]Need, error) {
	s := newReading(ctx, options, c)
	var needs []Need
	for _, p := range s.policies {
		needs = append(needs, Need{p.resource, p.needsNamespaces()})
	}
	slices.SortFunc(needs, func(a, b Need) int { return strings.Compare(a.String(), b.String()) })
	return needs, errors.Join(s.problems()...)
}

func (s *reading) items(ctx context.Context, b *schedule, survey *plan.Survey) (items []plan.Item) {
	now, namespaces := floor(s.Cluster.Now()), inventory{}
	defer namespaces.read(ctx, s.Cluster)
	for e := range b.all() {
		cluster, served := b.cluster(e.scope.key.Workspace)
		waiting := served && e.awaitsStamp() && e.rule.active && !e.facts().lasting.match.leftAlone
		if e.phase == phaseIdle && !waiting || e.phase == phaseTerminating {
			continue
		}
		item := plan.Item{
			Cluster: cluster, Rule: e.rule.Name, Kind: b.resource.Kind, Namespace: e.scope.key.Namespace, Name: e.name,
			State: plan.Scheduled, Reason: b.why(e), DryRun: e.rule.dryRun,
		}
		switch e.phase {
		case phaseIdle:
			item.State = plan.Waiting
		case phaseInvalid:
			item.State = plan.Invalid
		case phaseSpared:
			item.State, item.Reason = plan.Held, e.rule.sparing()
		default:
			if isNamespaces(b.resource) {
				item.Contents = namespaces.add(e.key(), e.rule.KeepHolds)
			}
			if item.Deadline = e.deadline.time(); e.deadline <= now {
				item.State = plan.Due
				if err := survey.Excuse(s.deletion(b.resource, e).Check(ctx), "rule "+e.rule.Name+" may keep what is shown as due"); err != nil {
					item.State, item.Reason = plan.Held, err.Error()
				}
				if halt := b.tenants.haltOf(e.scope.key.Namespace, e.rule); halt != "" {
					item.State, item.Reason = plan.Held, halt
				}
			}
		}
		if item.State == plan.Scheduled && !e.spared && e.reclaimFrom() != 0 {
			item.Reclaimable, item.Reason = e.reclaimFrom().time(), item.Reason+"; "+e.reclaimNote()
		}
		if tool, managed := s.gitOps[e.identity().uid]; managed {
			item.Reason += "; " + tool.Warning()
		}
		items = append(items, item)
	}
	return items
}

func (r *compiledRule) sparing() string {
	switch {
	case r.keepsCurrent() && r.KeepLast == nil:
		return "it is the current revision"
	case r.keepsCurrent():
		return fmt.Sprintf("keepLast spares the current revision and the %d before it", r.KeepLast.Count)
	}
	return fmt.Sprintf("keepLast spares the newest %d of its group", r.KeepLast.Count)
}

// reading is one look at a cluster, with the engine's own decisions.
type reading struct {
	Options
	assignment
	rules []*compiledRule
	// readNamespaces fills their cache, the first time that it is called.
	readNamespaces func() error
	labels         func(scope kube.Key) (map[string]string, bool)
	// expiryRules are those of each namespace, once they have been read.
	expiryRules map[string][]storedRule
	// namespace is the only one to read, if it is set.
	namespace string
	// gitOps has the tool, if any, that would bring back each object of a plan.
	gitOps map[types.UID]kube.GitOps
	// judged, if it is set, is told the verdict on each object.
	judged func(*policy, *kube.Object, verdict)
}

func newReading(ctx context.Context, options Options, c *config.Config) *reading {
	// A reading's cluster never writes, which is not the dry run that its items are to show.
	s := &reading{Options: options, rules: compile(c, nil, options.Runs, false), labels: options.labels, gitOps: map[types.UID]kube.GitOps{}}
	l, answers := newLookups(options), discoveryResults{}
	l.start(ctx, groupVersions(s.rules))
	for len(answers) < len(l.open) && ctx.Err() == nil {
		select {
		case r := <-l.replies:
			answers[r.groupVersion] = r.discoveryResult
		case <-ctx.Done():
		}
	}
	s.assignment = assign(c, s.rules, answers)
	if catalog := answers[everything].served; catalog != nil {
		warnOfIdleExclusions(options.Cluster.Log, s.rules, catalog)
	}
	s.readNamespaces = sync.OnceValue(func() error { return options.Cluster.Informers.Namespaces.Load(ctx).Stale })
	return s
}

func (s *reading) problems() (errs []error) {
	for _, r := range s.rules {
		if problem := s.assignment.problems[r]; problem != nil && r.active {
			errs = append(errs, fmt.Errorf("rule %s: %w", r.Name, problem))
		}
	}
	return errs
}

// read returns the schedule of the objects that query selects. It is nil if they could not be listed.
func (s *reading) read(ctx context.Context, p *policy, query kube.Query, seen func()) (b *schedule, err error) {
	if p.needsNamespaces() {
		err = s.readNamespaces()
	}
	ignore := func(*entry) {}
	b = newSchedule(p, hooks{labels: s.labels, cluster: s.Cluster.Workspaces.Path, invalid: ignore, notice: ignore})
	b.related = s.readRelated(ctx, p.resource, p.relatedKinds(), kube.Key{Workspace: query.Workspace, Namespace: cmp.Or(query.Namespace, s.namespace)})
	var unknown error
	if b.tenants, unknown = s.readTenants(ctx, p, query.Namespace); unknown != nil {
		return nil, unknown
	}
	if s.judged != nil {
		b.judged = func(object *kube.Object, choices []verdict) {
			if _, served := b.cluster(object.Workspace); served {
				labels, known := s.labels(scopeOf(object.Key))
				s.judged(p, object, p.choose(choices, labels, known))
			}
		}
	}
	want := s.want(p)
	query.Content, query.FieldSelector = want.Content, want.FieldSelector
	if err := s.each(ctx, p.resource, query, func(object *kube.Object) {
		seen()
		b.observe(object, s.Cluster.Now())
	}); err != nil {
		return nil, err
	}
	return b, err
}

func (s *reading) list(ctx context.Context, resource kube.Resource, query kube.Query, visit func(*kube.Object)) error {
	_, err := s.Cluster.Client.List(ctx, resource, query, func(object *kube.Object) error {
		visit(object)
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", resource, kube.WithHint(err))
	}
	return nil
}
