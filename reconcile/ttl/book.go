package ttl

import (
	"iter"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

// surroundings are what a book needs to know beyond the objects, and whom it tells.
type surroundings struct {
	// labels are those of a scope's namespace, if they are known.
	labels func(scope kube.Key) (map[string]string, bool)
	// cluster is the label of a workspace, if that is in scope.
	cluster func(workspace string) (string, bool)
	// invalid is told of an entry that has a new problem, and notice of one that goes soon.
	invalid, notice func(*entry)
}

// book holds what must be remembered about the objects of one kind. It does no I/O and reads no
// clock, and it is not safe for concurrent use.
type book struct {
	*policy
	surroundings

	scopes  map[kube.Key]*scope
	tallies map[tallyKey]*tally
	// timers wait for a deadline or a notice, due for a free request, and retries for their back-off.
	timers, due, retries queue
	pace                 pace
	// holding are the rules whose brake has parked entries here.
	holding map[*rule]bool
	// appeals are the suspects that have been filed as not overdue since the last advance.
	appeals []*entry

	listing uint32
	// complete is true from the end of a list to the start of the next.
	complete bool
	// wary is true from a reload until its effect has been weighed.
	wary bool
	// revision changes whenever an entry enters or leaves the schedule.
	revision uint64
}

func newBook(p *policy, s surroundings) *book {
	return &book{policy: p, surroundings: s, scopes: map[kube.Key]*scope{}, tallies: map[tallyKey]*tally{}, holding: map[*rule]bool{}}
}

func (b *book) get(key kube.Key) *entry {
	if s := b.scopes[scopeOf(key)]; s != nil {
		return s.entries[key.Name]
	}
	return nil
}

func (b *book) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, s := range b.scopes {
			for _, e := range s.entries {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (b *book) beginList() {
	b.listing++
	b.complete = false
}

// endList forgets the objects that the list did not have.
func (b *book) endList(now instant) {
	for e := range b.all() {
		if e.listing != b.listing {
			b.drop(e, now)
		}
	}
	b.dropTallies()
	b.complete = true
}

// observe takes in an object's latest state.
func (b *book) observe(object *kube.Object, at time.Time) {
	now, e := floor(at), b.get(object.Key)
	if e != nil && e.listing == b.listing && e.knowsBetter(object) {
		return
	}
	choices := b.judge(object, at)
	matters := slices.ContainsFunc(choices, func(v verdict) bool { return v.rule.active && v.matters() })
	if e != nil && (!matters || e.uid != object.UID) {
		b.drop(e, now)
		e = nil
	}
	if !matters {
		return
	}
	if e == nil {
		e = b.create(object)
	}
	e.resourceVersion, e.listing, e.gone, e.unsure = object.ResourceVersion, b.listing, false, false
	if e.choices = nil; b.conditional(choices[0].rule) {
		e.choices = choices
	}
	b.decide(e, choices, now)
}

// knowsBetter reports whether a lagging watch brings a state that a request of ours has overtaken.
func (e *entry) knowsBetter(object *kube.Object) bool {
	return kube.Older(object.ResourceVersion, e.resourceVersion) || e.gone && e.uid == object.UID && !object.Terminating
}

// forget takes in an object's deletion.
func (b *book) forget(object *kube.Object, now instant) {
	if e := b.get(object.Key); e != nil && e.uid == object.UID {
		b.drop(e, now)
	}
}

// review decides again for a scope whose namespace or workspace may have changed.
func (b *book) review(s *scope, now instant) {
	for _, e := range s.entries {
		if e.choices != nil {
			b.decide(e, e.choices, now)
		} else {
			b.refile(e, now)
		}
	}
}

func (b *book) create(object *kube.Object) *entry {
	key := scopeOf(object.Key)
	s := b.scopes[key]
	if s == nil {
		s = &scope{key: key, entries: map[string]*entry{}}
		b.scopes[key] = s
	}
	e := &entry{scope: s, name: object.Name, uid: object.UID}
	s.entries[e.name] = e
	return e
}

func (b *book) drop(e *entry, now instant) {
	b.unfile(e)
	b.leaveGroup(e, now)
	e.acquit()
	if delete(e.scope.entries, e.name); len(e.scope.entries) == 0 {
		delete(b.scopes, e.scope.key)
	}
}

// decide gives an entry the verdict that holds in its namespace.
func (b *book) decide(e *entry, choices []verdict, now instant) {
	var labels map[string]string
	known := false
	if e.choices != nil {
		labels, known = b.labels(e.scope.key)
	}
	old, v := e.verdict, b.choose(choices, labels, known)
	if v.state == undecided {
		// A gap in the view of namespaces is no news about the object, and must not repeat its Events.
		v.deadline, v.problem = old.deadline, old.problem
	}

	b.unfile(e)
	if v.rule != old.rule || v.group != old.group || v.since != old.since {
		b.leaveGroup(e, now)
	}
	if v.deadline != old.deadline || !v.sameProblem(&old) {
		e.failures, e.rehearsed, e.notified, e.displaced = 0, false, false, false
	}
	e.verdict = v
	b.joinGroup(e, now)
	b.file(e, now)
}
