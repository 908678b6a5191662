package tally

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec/spectest"
)

const size = "sources: [{kind: Pod, path: .size}]"

type deaf struct{}

func (deaf) ObjectChanged(schema.GroupVersionKind, string, string, map[string]string) {}
func (deaf) NamespaceChanged(string, string, map[string]string)                       {}
func (deaf) StreamChanged()                                                           {}

// feed is a Tally of Pods whose events come from a test.
type feed struct {
	*Tally
	t       *testing.T
	pods    *kind
	version int
}

func newFeed(t *testing.T, quotas ...*spec.Quota) *feed {
	f := &feed{Tally: New(nil, deaf{}), t: t, pods: &kind{}}
	f.kinds[quotas[0].Meters[0].Kind], f.namespaces = f.pods, &namespaces{}
	f.pods.relisting = true // there is no watch to ask
	f.want(quotas...)
	return f
}

func (f *feed) want(quotas ...*spec.Quota) {
	var uses []use
	for _, q := range quotas {
		uses = append(uses, use{q.Namespace, q.Meters[0]})
	}
	f.pods.want(newPlan(uses))
}

func (f *feed) event(kind kube.EventType, object *kube.Object) kube.Event {
	f.version++
	return kube.Event{Type: kind, Object: object, ResourceVersion: strconv.Itoa(f.version)}
}

func (f *feed) send(kinds ...kube.EventType) {
	for _, kind := range kinds {
		f.handleObject(schema.GroupVersionKind{}, f.pods, f.event(kind, nil))
	}
}

func (f *feed) pod(kind kube.EventType, namespace, name string, size int) {
	f.handleObject(schema.GroupVersionKind{}, f.pods, f.event(kind, spectest.Object(f.t, "{metadata: {namespace: %s, name: %s, uid: %[2]s}, size: %d}", namespace, name, size)))
}

func (f *feed) label(namespace, tenant string) {
	f.handleNamespace(f.namespaces, f.event(kube.Changed, spectest.Object(f.t, "metadata: {name: %s, labels: {tenant: %s}}", namespace, tenant)))
}

func (f *feed) expect(q *spec.Quota, want int, wantErr error) {
	f.t.Helper()
	f.Read(Scope{Quota: q, Exempt: spec.Exempt{"ns3"}}, func(view *View, err error) {
		if !errors.Is(err, wantErr) {
			f.t.Fatalf("%s: got %v, want %v", q, err, wantErr)
		}
		if err != nil {
			return
		}
		var claimed int64
		for claim := range view.Claims() {
			claimed += claim.Amount.Value()
		}
		if used := view.Used(); used.Value() != int64(want) || claimed != int64(want) {
			f.t.Fatalf("%s: %s used and %d claimed, want %d", q, &used, claimed, want)
		}
	})
}

func TestIncrementsAgreeWithARecount(t *testing.T) {
	own, all := spectest.Quota(t, "ns0", "own", size), spectest.Quota(t, "", "all", size)
	red := spectest.Quota(t, "", "red", "namespaceSelectors: [{matchLabels: {tenant: red}}], "+size)
	f := newFeed(t, own, all, red)
	f.send(kube.Listing, kube.Synced)
	f.handleNamespace(f.namespaces, f.event(kube.Listing, nil))
	f.handleNamespace(f.namespaces, f.event(kube.Synced, nil))

	random, sizes, tenants := rand.New(rand.NewPCG(1, 0)), map[[2]string]int{}, map[string]string{}
	for range 1000 {
		namespace, name := fmt.Sprint("ns", random.IntN(4)), fmt.Sprint("p", random.IntN(3))
		switch key := [2]string{namespace, name}; random.IntN(5) {
		case 0:
			tenants[namespace] = []string{"red", "blue"}[random.IntN(2)]
			f.label(namespace, tenants[namespace])
		case 1, 2:
			f.pod(kube.Deleted, namespace, name, 99)
			delete(sizes, key)
		default:
			sizes[key] = random.IntN(5)
			f.pod(kube.Changed, namespace, name, sizes[key])
		}
		for q, covers := range map[*spec.Quota]func(string) bool{
			own: func(ns string) bool { return ns == "ns0" },
			all: func(ns string) bool { return ns != "ns3" },
			red: func(ns string) bool { return ns != "ns3" && tenants[ns] == "red" },
		} {
			want := 0
			for key, size := range sizes {
				if covers(key[0]) {
					want += size
				}
			}
			f.expect(q, want, nil)
		}
	}
}

func TestThereIsNoViewDuringAListOrWhileTheWatchIsBroken(t *testing.T) {
	q, broken := spectest.Quota(t, "ns", "q", size), errors.New("broken")
	f := newFeed(t, q)
	f.expect(q, 0, ErrCounting)
	f.send(kube.Listing)
	f.pod(kube.Changed, "ns", "gone", 1)
	f.expect(q, 0, ErrCounting)
	f.send(kube.Synced)
	f.expect(q, 1, nil)

	f.handleObject(schema.GroupVersionKind{}, f.pods, kube.Event{Type: kube.Broken, Err: broken})
	f.expect(q, 0, broken)
	f.send(kube.Resumed)
	f.expect(q, 1, nil)

	f.send(kube.Listing)
	f.pod(kube.Changed, "ns", "new", 2)
	f.expect(q, 0, ErrCounting)
	f.send(kube.Synced)
	f.expect(q, 2, nil)
	f.Read(Scope{Quota: q}, func(view *View, _ error) {
		if !view.Deleted(&v1alpha1.Change{Source: "Pod", UID: "gone"}) || view.Deleted(&v1alpha1.Change{Source: "Pod", UID: "new"}) {
			t.Error("only what vanished between the lists should be known as deleted")
		}
	})
}

func TestAMeterThatWasNotAppliedIsNeverTakenForZero(t *testing.T) {
	a, b, c := spectest.Quota(t, "a", "q", size), spectest.Quota(t, "b", "q", size), spectest.Quota(t, "c", "q", size)
	other := spectest.Quota(t, "a", "other", "sources: [{kind: Pod, op: count}]")
	f := newFeed(t, a)
	list := func() {
		f.send(kube.Listing)
		f.pod(kube.Changed, "b", "p", 2)
		f.pod(kube.Changed, "c", "q", 3)
		f.send(kube.Synced)
		f.pods.relisting = true
	}
	list()
	f.want(a, b)
	f.expect(b, 0, ErrCounting)
	list()
	f.expect(b, 2, nil)

	// A meter that two namespaces use is applied everywhere, so a third needs no list.
	f.want(a, b, c)
	f.expect(c, 3, nil)

	f.want(other)
	f.want(other, c)
	f.expect(c, 0, ErrCounting)
}

func TestTombstonesAreBounded(t *testing.T) {
	var gone tombstones
	const total = 5*maxTombstones + 1
	for i := range total {
		gone.add(types.UID(strconv.Itoa(i)))
	}
	if kept := len(gone.recent) + len(gone.older); kept > 2*maxTombstones || !gone.has(types.UID(strconv.Itoa(total-maxTombstones))) {
		t.Errorf("%d are kept", kept)
	}
}
