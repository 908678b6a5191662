package ttl

import (
	"context"
	"fmt"
	"sync"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
)

// survey is one look at an endpoint, with the engine's own decisions.
type survey struct {
	Options
	assignment
	rules      []*rule
	namespaces *namespaces
	// readNamespaces fills namespaces, the first time that it is called.
	readNamespaces func() error
}

func newSurvey(ctx context.Context, options Options, c *config.Config) *survey {
	// A survey's endpoint never writes, which is not the dry run that its items are to show.
	s := &survey{Options: options, rules: newRules(c, options.Runs, false), namespaces: newNamespaces()}
	l, answers := newLookups(options), offers{}
	l.start(ctx, questions(s.rules))
	for len(answers) < len(l.open) && ctx.Err() == nil {
		select {
		case r := <-l.replies:
			answers[r.question] = r.offer
		case <-ctx.Done():
		}
	}
	s.assignment = assign(c, s.rules, answers)
	if catalog := answers[everything].served; catalog != nil {
		warnOfIdleExclusions(options.Endpoint.Log, s.rules, catalog)
	}
	s.readNamespaces = sync.OnceValue(func() error {
		s.namespaces.apply(kube.Event{Type: kube.Listing})
		err := s.list(ctx, kube.Namespaces, kube.Query{}, func(object *kube.Object) {
			s.namespaces.apply(kube.Event{Type: kube.Changed, Object: object})
		})
		s.namespaces.apply(kube.Event{Type: kube.Synced, Err: err})
		return s.withClaimCure(err)
	})
	return s
}

func (s *survey) problems() (errs []error) {
	for _, r := range s.rules {
		if problem := s.assignment.problems[r]; problem != nil && r.active {
			errs = append(errs, fmt.Errorf("rule %s: %w", r.Name, problem))
		}
	}
	return errs
}

// read returns the book of the objects that query selects. It is nil if they could not be listed.
func (s *survey) read(ctx context.Context, p *policy, query kube.Query, seen func()) (b *book, err error) {
	if p.needsNamespaces() {
		err = s.readNamespaces()
	}
	ignore := func(*entry) {}
	b = newBook(p, surroundings{labels: s.namespaces.lookup, cluster: s.Endpoint.Cluster, invalid: ignore, notice: ignore})
	want := s.want(p)
	query.Content, query.FieldSelector = want.Content, want.FieldSelector
	if err := s.list(ctx, p.resource, query, func(object *kube.Object) {
		seen()
		b.observe(object, s.Endpoint.Now())
	}); err != nil {
		return nil, err
	}
	return b, err
}

func (s *survey) list(ctx context.Context, resource kube.Resource, query kube.Query, visit func(*kube.Object)) error {
	_, err := s.Endpoint.Client.List(ctx, resource, query, func(object *kube.Object) error {
		visit(object)
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", resource, kube.WithCure(err))
	}
	return nil
}
