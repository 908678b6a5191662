package schedule

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// world is a cluster and a clock in memory, with a schedule that follows them.
type world struct {
	*Schedule
	now     time.Time
	objects map[kube.Key]*kube.Object
	tiers   map[string]string
	// editedAt is when the annotations of an object last changed.
	editedAt map[types.UID]time.Time
	versions int
	notices  int
	warnings int
}

func openGate(*policy.Rule, brake.Origin) *deletion.Hold { return nil }

type noStore struct{}

func (noStore) Note(kube.Key, time.Time) {}
func (noStore) At(kube.Key) time.Time    { return time.UnixMicro(0) }

func newWorld(p *policy.Policy) *world {
	w := &world{now: midnight, objects: map[kube.Key]*kube.Object{}, tiers: map[string]string{}, editedAt: map[types.UID]time.Time{}}
	w.Schedule = New(p, Hooks{
		Namespace: func(scope kube.Key) *informer.Namespace {
			if w.tiers[scope.Namespace] == "" {
				return nil
			}
			return &informer.Namespace{Labels: map[string]string{"tier": w.tiers[scope.Namespace]}}
		},
		Gate:      openGate,
		Edits:     noStore{},
		Cluster:   func(string) (string, bool) { return "", true },
		Invalid:   func(*Entry) { w.warnings++ },
		Recreated: func(*Entry, *kube.Object) {},
		Notice:    func(*Entry) { w.notices++ },
		Reread:    func(informer.Scope) {},
	})
	w.relist()
	return w
}

// store creates or updates an object without telling the schedule.
func (w *world) store(key kube.Key, labels, annotations map[string]string) *kube.Object {
	w.versions++
	version := strconv.Itoa(w.versions)
	object := &kube.Object{Key: key, UID: types.UID(version), ResourceVersion: version, Created: w.now, Labels: labels, Annotations: annotations}
	if old := w.objects[key]; old != nil {
		object.UID, object.Created = old.UID, old.Created
		// No edit is noticed in a namespace to which no rule is known to apply.
		if !maps.Equal(old.Annotations, annotations) && len(w.rulesIn(ScopeOf(key))) > 0 {
			w.editedAt[old.UID] = w.now
		}
	}
	w.objects[key] = object
	return object
}

func (w *world) put(key kube.Key, labels, annotations map[string]string) {
	w.Observe(w.store(key, labels, annotations), w.now)
}

func (w *world) remove(key kube.Key) {
	if object := w.objects[key]; object != nil {
		delete(w.objects, key)
		w.Forget(object, policy.Floor(w.now))
	}
}

// relabel gives a namespace a tier. With none, its labels are not known.
func (w *world) relabel(namespace, tier string) {
	w.tiers[namespace] = tier
	w.Review(kube.Key{Namespace: namespace}, policy.Floor(w.now))
	w.answerReread()
}

func (w *world) relist() {
	w.BeginList()
	for _, object := range w.objects {
		w.Observe(object, w.now)
	}
	w.EndList(policy.Floor(w.now))
}

// answerReread shows the schedule the namespaces that it has asked for.
func (w *world) answerReread() {
	asked := w.Outdated
	w.BeginReread(asked)
	for key, object := range w.objects {
		if asked.Has(key.Namespace) {
			w.Observe(object, w.now)
		}
	}
	w.EndReread(policy.Floor(w.now))
}

// deleteOne deletes what the schedule hands out next, and returns its name, if there is one.
func (w *world) deleteOne() string {
	w.Advance(policy.Floor(w.now))
	e := w.Take(policy.Floor(w.now))
	if e == nil {
		return ""
	}
	w.Finish(e, e.Identity().ResourceVersion, Done, policy.Floor(w.now))
	w.remove(e.Key())
	return e.Key().String()
}

func (w *world) drain() (names []string) {
	for name := w.deleteOne(); name != ""; name = w.deleteOne() {
		names = append(names, name)
	}
	return names
}

const mixedRules = `ttl:
- {name: gold, ` + thing + `, namespaceSelector: tier=gold, after: 30s, keepLast: {count: 2, groupBy: {label: group}}}
- {name: rest, ` + thing + `, after: 10s, notifyBefore: 5s}`

// expected works out from scratch what mixedRules make due, and how many objects they track.
func (w *world) expected() (due []string, tracked int) {
	for key, o := range w.objects {
		tier, life, newer := w.tiers[key.Namespace], 10*time.Second, 0
		for _, other := range w.objects {
			later := other.Created.After(o.Created) || other.Created.Equal(o.Created) && other.Name > o.Name
			if later && other.Namespace == o.Namespace && other.Labels["group"] == o.Labels["group"] {
				newer++
			}
		}
		if tier == "gold" {
			life = 30 * time.Second
		}
		own, asks := o.Annotations[policy.TTLKey]
		var err error
		if asks {
			life, err = time.ParseDuration(own)
		}
		if tier == "" || err != nil || o.Kept() || tier == "gold" && !asks && newer < 2 {
			continue
		}
		deadline := o.Created.Add(life)
		if edited := w.editedAt[o.UID]; deadline.Before(edited) {
			deadline = edited.Add(life)
		}
		if tracked++; !w.now.Before(deadline) {
			due = append(due, key.String())
		}
	}
	return due, tracked
}

func TestTheScheduleHandsOutExactlyWhatIsDue(t *testing.T) {
	deletions := 0
	for seed := range uint64(200) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newWorld(policyOf(t, mixedRules))
		w.Narrows = seed%2 == 1
		for step := range 300 {
			key := kube.Key{Namespace: fmt.Sprint("ns", random.IntN(2)), Name: fmt.Sprint("o", random.IntN(12))}
			labels := map[string]string{"group": strconv.Itoa(random.IntN(2))}
			annotations := []map[string]string{nil, nil, nil, {policy.TTLKey: "3s"}, {policy.TTLKey: "50s"}, {policy.TTLKey: "junk"}, {kube.KeepKey: "true"}}[random.IntN(7)]
			switch random.IntN(10) {
			case 0:
				w.remove(key)
			case 1:
				w.relabel(key.Namespace, []string{"gold", "gold", "tin", ""}[random.IntN(4)])
			case 2: // The watch missed a deletion, and perhaps a namesake.
				if delete(w.objects, key); random.IntN(2) == 0 {
					w.store(key, labels, annotations)
				}
				w.relist()
			case 3, 4:
				w.now = w.now.Add(time.Duration(random.IntN(8000)) * time.Millisecond)
			default:
				w.put(key, labels, annotations)
			}

			due, tracked := w.expected()
			counted := 0
			for counters := range maps.Values(w.byRule) {
				counted += counters.From(PhaseWaiting)
			}
			if counted != tracked {
				t.Fatalf("seed %d, step %d: %d tracked, want %d", seed, step, counted, tracked)
			}
			if random.IntN(3) > 0 {
				continue
			}
			// One deletion can spare another object, which moves up in its group.
			for name := w.deleteOne(); name != "" || len(due) > 0; name = w.deleteOne() {
				if !slices.Contains(due, name) {
					t.Fatalf("seed %d, step %d: deleted %q, want one of %v", seed, step, name, due)
				}
				due, _ = w.expected()
				deletions++
			}
		}
		clear(w.objects)
		if w.relist(); len(w.scopes)+len(w.timers)+len(w.due.byScope)+len(w.retries) > 0 {
			t.Fatalf("seed %d: the schedule of an empty cluster is not empty", seed)
		}
	}
	if deletions < 1000 {
		t.Errorf("only %d deletions were exercised", deletions)
	}
}

func named(i int) kube.Key { return kube.Key{Namespace: "etl", Name: strconv.Itoa(i)} }

func after(t *testing.T, keys string) *policy.Policy {
	return policyOf(t, "ttl: [{name: r, "+thing+", after: "+keys+"}]")
}

func TestNothingGoesAMomentEarlyAndTheNoticeComesOnce(t *testing.T) {
	w := newWorld(after(t, "1h, notifyBefore: 10m"))
	w.put(named(0), nil, nil)
	for _, c := range []struct {
		at, wake         time.Duration
		notices, deleted int
	}{{49 * time.Minute, 50 * time.Minute, 0, 0}, {50 * time.Minute, time.Hour, 1, 0}, {time.Hour - 1, time.Hour, 1, 0}, {time.Hour, 0, 1, 1}} {
		w.now = midnight.Add(c.at)
		w.relist()
		if deleted := len(w.drain()); deleted != c.deleted || w.notices != c.notices || c.wake > 0 && w.NextWake(true) != policy.Floor(midnight.Add(c.wake)) {
			t.Errorf("at %v: %d deleted, %d notices, next wake at %v", c.at, deleted, w.notices, w.NextWake(true))
		}
	}
}

func TestALaggingWatchDoesNotBringADeletedObjectBack(t *testing.T) {
	w := newWorld(after(t, "0s"))
	w.put(named(0), nil, nil)
	e := w.Take(policy.Floor(w.now))
	w.Finish(e, e.Identity().ResourceVersion, Done, policy.Floor(w.now))
	w.Observe(w.objects[named(0)], w.now)
	if again := w.drain(); len(again) > 0 {
		t.Errorf("deleted again: %v", again)
	}
}

func TestAKindThatKeepsFailingSlowsDownAndRecoversAtOnce(t *testing.T) {
	w := newWorld(after(t, "0s"))
	for i := range 1000 {
		w.put(named(i), nil, nil)
	}
	requests := 0
	for ; w.now.Before(midnight.Add(10 * time.Second)); w.now = w.now.Add(10 * time.Millisecond) {
		for e := w.Take(policy.Floor(w.now)); e != nil; e = w.Take(policy.Floor(w.now)) {
			requests++
			w.Finish(e, e.Identity().ResourceVersion, Refused, policy.Floor(w.now))
		}
	}
	if requests < 50 || requests > 130 {
		t.Errorf("%d requests in 10 s, want about 10 a second", requests)
	}
	if w.ResetBackoff(policy.Floor(w.now)); len(w.drain()) != 1000 {
		t.Errorf("%d are left", len(w.objects))
	}
}

func TestAGapInTheViewOfNamespacesRepeatsNoEvent(t *testing.T) {
	w := newWorld(after(t, "1h, notifyBefore: 1h, namespaceSelector: tier=gold"))
	w.put(named(0), nil, nil)
	w.put(named(1), nil, map[string]string{policy.TTLKey: "junk"})
	for _, tier := range []string{"gold", "", "gold"} {
		w.relabel("etl", tier)
		w.drain()
	}
	if w.notices != 1 || w.warnings != 1 {
		t.Errorf("%d notices and %d warnings", w.notices, w.warnings)
	}
	if w.put(named(1), nil, map[string]string{policy.TTLKey: "1M"}); w.warnings != 2 {
		t.Error("a new problem got no warning")
	}
}

func TestAnEntryIsSmallAndKeepsAnyIdentity(t *testing.T) {
	if size := unsafe.Sizeof(Entry{}); size > 128 {
		t.Errorf("an entry takes %d bytes", size)
	}
	const usual = "0f8fad5b-d9cb-469f-a165-70867728950e"
	e := &Entry{}
	for _, want := range []Identity{{"odd", "7"}, {usual, "007"}, {usual, "a"}, {"0F8FAD5B-D9CB-469F-A165-70867728950E", "7"}, {"", ""}, {usual, "7"}} {
		if e.setIdentity(&kube.Object{UID: want.UID, ResourceVersion: want.ResourceVersion}); e.Identity() != want {
			t.Errorf("%v reads back as %v", want, e.Identity())
		}
	}
	if e.trim(); e.rare != nil {
		t.Error("the usual identity takes extra memory")
	}
}

func TestALoopIsNoticedAlthoughTheWatchShowsEachDeletionBeforeItsAnswer(t *testing.T) {
	w := newWorld(after(t, "0s"))
	for range freeRounds {
		w.put(named(0), nil, nil)
		e := w.Take(policy.Floor(w.now))
		w.remove(named(0))
		w.Finish(e, e.Identity().ResourceVersion, Done, policy.Floor(w.now))
	}
	if w.put(named(0), nil, nil); len(w.drain()) > 0 || len(w.loops.rounds) != 1 {
		t.Errorf("it goes at once, or %d rounds are remembered", len(w.loops.rounds))
	}
}
