package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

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
	totals   map[string]Total
	lookups  map[Reference]*lookup
	warnings sets.Set[string]
}

// Reference is a name in a rule that the cluster should have, such as a condition or a namespace.
type Reference struct{ Rule, Noun, Name string }

// Finding is the outcome of one look for a Reference. The best one counts.
type Finding uint8

const (
	Missing Finding = iota
	// Excused may rightly be absent, and is reported only if something is close to it.
	Excused
	found
)

// maxNames bounds the names that are kept for one Reference, to suggest from.
const maxNames = 2000

type lookup struct {
	best    Finding
	instead sets.Set[string]
}

func (s *Statistics) lock() {
	if s.mu.Lock(); s.totals == nil {
		s.totals, s.lookups, s.warnings = map[string]Total{}, map[Reference]*lookup{}, sets.New[string]()
	}
}

// Count adds an object that a rule matches.
func (s *Statistics) Count(rule string, waiting bool) {
	s.lock()
	defer s.mu.Unlock()
	total := s.totals[rule]
	if total.Matched++; waiting {
		total.Waiting++
	}
	s.totals[rule] = total
}

// LookUp looks for what a rule names among the names that one object or cluster has, unless it has been found.
func (s *Statistics) LookUp(r Reference, otherwise Finding, present func() []string) {
	s.lock()
	defer s.mu.Unlock()
	l := cmp.Or(s.lookups[r], &lookup{instead: sets.New[string]()})
	s.lookups[r] = l
	if l.best == found {
		return
	}
	names := present()
	if l.best = max(l.best, otherwise); slices.Contains(names, r.Name) {
		l.best = found
	} else if len(l.instead) < maxNames {
		l.instead.Insert(names...)
	}
}

func (s *Statistics) Warn(format string, args ...any) {
	s.lock()
	defer s.mu.Unlock()
	s.warnings.Insert(fmt.Sprintf(format, args...))
}

// Finish gives the plan its counts and warnings. A rule that was not counted has matched just its items.
func (s *Statistics) Finish(p *Plan) {
	for i, total := range p.Totals {
		if all, counted := s.totals[total.Rule]; counted && !s.Partial {
			p.Totals[i].Matched, p.Totals[i].Waiting = all.Matched, all.Waiting
		}
	}
	for r, l := range s.lookups {
		const warning = "rule %s names the %s %s, which was not found; %s"
		if nearest := suggest.Nearest(r.Name, sets.List(l.instead)); nearest != "" && l.best != found {
			s.Warn(warning, r.Rule, r.Noun, r.Name, "did you mean "+nearest+"?")
		} else if l.best == Missing {
			s.Warn(warning, r.Rule, r.Noun, r.Name, "check its spelling, unless it is yet to appear")
		}
	}
	p.Warnings = slices.Sorted(maps.Keys(s.warnings))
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
