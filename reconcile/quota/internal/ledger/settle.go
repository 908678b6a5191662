package ledger

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

const (
	// Namespaces is the key of namespaces among the versions of a View.
	Namespaces = "Namespace"

	// examineAfter is how long a reservation is worth waiting for. By then its object has
	// nearly always been seen, or its review has withdrawn it.
	examineAfter = time.Second
	// releaseLife is how long a release is worth waiting for.
	releaseLife = 3 * time.Second
	// lookAgainAfter spaces the GETs for a reservation that the last one did not end.
	lookAgainAfter = 5 * time.Second
)

// View is the leader's count of one ledger's objects at one moment.
type View interface {
	// Versions returns the last version applied of each source, and of Namespaces if the quota selects by them.
	Versions() map[string]Version
	// ListedAt returns a moment, on the leader's clock, before which every write is in the view.
	ListedAt() time.Time
	Used() amount.Amount
	// Find returns the object that bears the name of a change, whatever its UID.
	Find(*v1alpha1.Change) (Object, bool)
	// Deleted reports whether the object of a change was seen to go. It may forget.
	Deleted(*v1alpha1.Change) bool
}

// Object is what settlement needs to know of an object.
type Object struct {
	UID     types.UID
	Version Version
	// Usage is the object's part in View.Used.
	Usage amount.Amount
}

// Origin says whether a ledger that has not yet been opened had a predecessor.
type Origin int

const (
	// OriginUnknown keeps the ledger closed.
	OriginUnknown Origin = iota
	// OriginFirst lets it open as soon as it is counted.
	OriginFirst
	// OriginReplacement makes it wait out all that its predecessor admitted.
	OriginReplacement
)

type Facts struct {
	Terms  Terms
	Origin Origin
	// View is counted on the basis in Terms. It is nil during a list and while a watch is broken.
	View View
	// Uncountable means that there will be no view until someone mends the spec or the daemon's rights.
	Uncountable bool
	Forecast    *v1alpha1.Forecast
	// Counted are the basis and the limit whose effect the brakes have counted. It is nil where nothing reclaims.
	Counted *Terms
}

// World is how a Settler reaches the rest of the leader. No method may block or call the Writer.
type World interface {
	// Consult calls use with facts that hold still until it returns.
	Consult(ledger types.UID, use func(Facts))
	// LookUp starts a GET of a change's object, to be reported to Settler.Found.
	LookUp(v1alpha1.Change)
	// Relist sees to it that View.ListedAt passes the given moment.
	Relist(after time.Time)
}

// Settler moves what the leader has seen from reserved to used, and ends what will never be seen.
//
// It measures every age on its own clock, from when it first saw the thing in the ledger.
// That is never before the request began, so no two clocks have to agree.
type Settler struct {
	world World
	ttl   time.Duration

	mu      sync.Mutex
	watched map[subject]*watch
	round   uint64
	wake    time.Time
}

// subject is anything in a ledger that ages: an entry, one renewal of a grant, or a rebuild.
type subject struct {
	id      string
	renewal int64
}

type watch struct {
	since    time.Time
	round    uint64
	lookedAt time.Time
	// failed means that the change was not stored, and no longer can be.
	failed bool
}

// NewSettler returns a Settler. An admitted request must have been stored or have failed within ttl.
func NewSettler(world World, ttl time.Duration) *Settler {
	return &Settler{world: world, ttl: ttl, watched: map[subject]*watch{}}
}

// Found reports the outcome of World.LookUp: the object of that name, or the zero Object.
func (s *Settler) Found(c v1alpha1.Change, found Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.watched[subject{id: string(c.ID)}]; w != nil && !w.lookedAt.IsZero() {
		w.failed = found.UID != c.UID || (c.ResourceVersion != "" && found.Version <= ParseVersion(c.ResourceVersion))
	}
}

// settle brings a draft up to the leader's view, and returns when to settle again if nothing happens.
func (s *Settler) settle(d *draft, ledger types.UID, now time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake = time.Time{}
	s.world.Consult(ledger, func(facts Facts) {
		if d.Phase == v1alpha1.LedgerRebuilding {
			// A restore of etcd takes generations back too, so the next terms are adopted whatever theirs.
			d.Generation, d.CountedAt = -1, nil
		}
		d.adopt(facts.Terms)
		if d.Phase == v1alpha1.LedgerNew && facts.Origin == OriginReplacement {
			d.Phase = v1alpha1.LedgerRebuilding
		}
		// Such a quota is rejected when it is applied. One that got in unchecked must not stop every team in its scope.
		if d.Phase == v1alpha1.LedgerNew && facts.Origin == OriginFirst && facts.Uncountable {
			d.Phase = v1alpha1.LedgerUncountable
		}
		if facts.View == nil || facts.Terms.Basis != d.Basis {
			return
		}
		versions := facts.View.Versions()
		for source, version := range versions {
			if version < ParseVersion(d.CountedAt[source]) {
				// Another leader has seen more, and a quiet watch might never catch up with it.
				s.world.Relist(now)
				return
			}
		}
		if d.Forecast = facts.Forecast; facts.Counted != nil {
			d.Changed = facts.Counted.Basis != d.Basis || amount.Less(d.Limit, facts.Counted.Limit)
		}
		s.round++
		(&settlement{Settler: s, draft: d, Facts: facts, versions: versions, now: now}).run(ledger)
		maps.DeleteFunc(s.watched, func(_ subject, w *watch) bool { return w.round != s.round })
	})
	return s.wake
}

type settlement struct {
	*Settler
	*draft
	Facts
	versions map[string]Version
	now      time.Time
}

func (s *settlement) run(ledger types.UID) {
	s.Used = amount.Like(s.View.Used(), s.Limit)
	s.CountedAt = make(map[string]string, len(s.versions))
	for source, version := range s.versions {
		s.CountedAt[source] = version.String()
	}

	kept := s.Reservations[:0]
	for _, r := range s.Reservations {
		if !s.ended(&r) {
			kept = append(kept, r)
		}
	}
	s.Reservations = kept
	s.Releases = slices.DeleteFunc(s.Releases, func(c v1alpha1.Change) bool {
		return s.released(&c) || s.reached(s.watch(subject{id: string(c.ID)}).since.Add(releaseLife))
	})
	s.Grants = slices.DeleteFunc(s.Grants, func(g v1alpha1.Grant) bool {
		return s.outlived(subject{g.Holder, g.Renewal})
	})

	var ready bool
	switch s.Phase {
	case v1alpha1.LedgerNew:
		ready = s.Origin == OriginFirst
	case v1alpha1.LedgerUncountable, v1alpha1.LedgerRecounting:
		ready = len(s.Reservations) == 0 && len(s.Grants) == 0
	case v1alpha1.LedgerRebuilding:
		ready = s.outlived(subject{id: string(ledger)})
	}
	if ready {
		s.Phase = v1alpha1.LedgerOpen
	}
}

// ended reports whether a reservation can go, and brings it up to date if not.
func (s *settlement) ended(r *v1alpha1.Reservation) bool {
	if _, counted := s.versions[r.Source]; !counted {
		return true // its source was taken out of the quota
	}
	object, exists := s.View.Find(&r.Change)
	// Until the view has the namespace in scope, seeing the object does not put it in used.
	namespaces, selects := s.versions[Namespaces]
	inScope := !selects || namespaces >= ParseVersion(r.NamespaceVersion)
	if inScope && s.seen(&r.Change, object, exists) {
		return true
	}

	w := s.watch(subject{id: string(r.ID)})
	if w.failed {
		return true
	}
	if s.reached(w.since.Add(s.ttl)) && (w.lookedAt.IsZero() || s.reached(w.lookedAt.Add(lookAgainAfter))) {
		w.lookedAt = s.now
		s.wake = times.Earliest(s.wake, s.now.Add(lookAgainAfter))
		s.world.LookUp(r.Change)
	}
	r.Examined = r.Examined || s.reached(w.since.Add(examineAfter))
	r.Offset = nil
	if r.ResourceVersion == "" && exists && !object.Usage.IsZero() {
		r.Offset = new(amount.Min(r.Amount, object.Usage))
	}
	return false
}

// seen reports whether the view shows what became of a create or an update.
func (s *settlement) seen(c *v1alpha1.Change, object Object, exists bool) bool {
	exists = exists && object.UID == c.UID
	if c.ResourceVersion == "" {
		return exists || s.View.Deleted(c)
	}
	replaced := ParseVersion(c.ResourceVersion)
	if exists {
		return object.Version > replaced
	}
	return s.versions[c.Source] >= replaced
}

// released reports whether the view shows what became of a delete or a shrinking update.
func (s *settlement) released(c *v1alpha1.Change) bool {
	if _, counted := s.versions[c.Source]; !counted {
		return true
	}
	if c.ResourceVersion == "" {
		return s.View.Deleted(c)
	}
	object, exists := s.View.Find(c)
	return s.seen(c, object, exists)
}

// outlived reports whether the view has every write that a grant or a lost ledger can have let in.
func (s *settlement) outlived(of subject) bool {
	lastWrite := s.watch(of).since.Add(spendWindow + s.ttl)
	if !s.reached(lastWrite) {
		return false
	}
	if s.View.ListedAt().Before(lastWrite) {
		s.world.Relist(lastWrite)
		return false
	}
	return true
}

func (s *settlement) watch(of subject) *watch {
	w := s.watched[of]
	if w == nil {
		w = &watch{since: s.now}
		s.watched[of] = w
	}
	w.round = s.round
	return w
}

// reached reports whether a moment has come, and asks to be woken at it if not.
func (s *settlement) reached(moment time.Time) bool {
	if s.now.Before(moment) {
		s.wake = times.Earliest(s.wake, moment)
		return false
	}
	return true
}
