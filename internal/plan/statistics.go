package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/suggest"
)

// Statistics are what a plan is narrowed to, and what it learns apart from the items.
// It is safe for concurrent use, so that all clusters of a fleet add to one.
type Statistics struct {
	// Namespace is the only one to read, if it is set.
	Namespace string
	// Partial is true if the items are narrowed afterwards, so that counts of all objects do not fit them.
	Partial bool
	// Seen is called for each object that is read, from any goroutine.
	Seen func()

	mu       sync.Mutex
	counts   map[string]Count
	lookups  map[Reference]*lookup
	warnings map[string]bool
}

// Count is what a rule matched on one cluster.
type Count struct{ Matched, Waiting int }

// Reference is a name in a rule that the cluster should have, such as a condition or a namespace.
type Reference struct{ Rule, Noun, Name string }

type lookup struct {
	found   bool
	nearest string
}

// Add adds to a rule's count.
func (s *Statistics) Add(rule string, count Count) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[string]Count{}
	}
	s.counts[rule] = Count{s.counts[rule].Matched + count.Matched, s.counts[rule].Waiting + count.Waiting}
}

// LookedUp records whether one cluster has what a rule names, and what it has instead.
func (s *Statistics) LookedUp(reference Reference, found bool, present []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lookups == nil {
		s.lookups = map[Reference]*lookup{}
	}
	l := s.lookups[reference]
	if l == nil {
		l = &lookup{}
		s.lookups[reference] = l
	}
	if l.found = l.found || found; !l.found && l.nearest == "" {
		l.nearest = suggest.Nearest(reference.Name, present)
	}
}

// Warn adds a warning to the plan, once.
func (s *Statistics) Warn(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.warnings == nil {
		s.warnings = map[string]bool{}
	}
	s.warnings[fmt.Sprintf(format, args...)] = true
}

// Finish gives the plan its counts and warnings. A rule that was not counted has matched just its items.
func (s *Statistics) Finish(p *Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, total := range p.Totals {
		if count, counted := s.counts[total.Rule]; counted && !s.Partial {
			p.Totals[i].Matched, p.Totals[i].Waiting = count.Matched, count.Waiting
		}
	}
	p.Warnings = slices.Collect(maps.Keys(s.warnings))
	for r, l := range s.lookups {
		if l.found {
			continue
		}
		fix := "check its spelling, unless it is yet to appear"
		if l.nearest != "" {
			fix = "did you mean " + l.nearest + "?"
		}
		p.Warnings = append(p.Warnings, fmt.Sprintf("rule %s names the %s %s, which was not found; %s", r.Rule, r.Noun, r.Name, fix))
	}
	slices.Sort(p.Warnings)
}

// Forbidden says what the caller may not read, if err is such a refusal, and is otherwise empty.
// It leaves out the advice to grant the right, which a tenant cannot follow.
func Forbidden(err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(status) {
		return ""
	}
	if details := status.ErrStatus.Details; details != nil && details.Kind != "" {
		return "you may not read " + schema.GroupResource{Group: details.Group, Resource: details.Kind}.String()
	}
	return "you may not read all that it depends on"
}

// Excuse turns a refusal into a warning that says what follows from it, if the plan is of one namespace.
// It returns any other error.
func (s *Statistics) Excuse(err error, consequence string) error {
	forbidden := Forbidden(err)
	if s.Namespace == "" || forbidden == "" {
		return err
	}
	s.Warn("%s, since %s", consequence, forbidden)
	return nil
}
