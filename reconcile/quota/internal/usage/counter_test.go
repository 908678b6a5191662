package usage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

const size = "sources: [{kind: Pod, path: .size}]"

type deaf struct{}

func (deaf) ObjectChanged(ObjectChange)                   {}
func (deaf) NamespaceChanged(kube.Key, map[string]string) {}
func (deaf) ViewsChanged(func(*spec.Quota) bool)          {}

// feed is a Counter on a server in memory, and on the clock of a synctest bubble.
type feed struct {
	*Counter
	server *kubetest.Server
	t      *testing.T
}

func withFeed(t *testing.T, test func(*feed)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.New(t, kube.Pods, kube.Namespaces)
		c, _ := cluster.New(server.Config(), cluster.Options{})
		f := &feed{New(c.Informers, deaf{}), server, t}
		defer f.Count(nil)
		test(f)
	})
}

func (f *feed) pod(namespace, name string, size int) {
	f.server.Put(kube.Pods, "{metadata: {namespace: %s, name: %s, uid: %[2]s}, size: %d}", namespace, name, size)
}

// hold stops the requests with a verb until release is called.
func (f *feed) hold(verb string) (release func()) {
	gate := make(chan struct{})
	f.server.Hook(func(_ context.Context, r kubetest.Request) int {
		if r.Verb == verb {
			<-gate
		}
		return 0
	})
	return func() { close(gate) }
}

func (f *feed) expect(q *spec.Quota, want int, wantErr error) {
	f.t.Helper()
	time.Sleep(time.Second)
	synctest.Wait()
	f.Read(Scope{Quota: q, Exempt: spec.Globs{"ns3"}}, func(view *View, err error) {
		if !errors.Is(err, wantErr) {
			f.t.Fatalf("%s: got %v, want %v", q, err, wantErr)
		}
		if err != nil {
			return
		}
		var claimed int64
		for claim := range view.Claims {
			claimed += claim.Amount.Value()
		}
		if used := view.Used(); used.Value() != int64(want) || claimed != int64(want) {
			f.t.Fatalf("%s: %s used and %d claimed, want %d", q, &used, claimed, want)
		}
	})
}

func TestIncrementsAgreeWithARecount(t *testing.T) {
	withFeed(t, func(f *feed) {
		own, all := validQuota(t, "ns0", "own", size), validQuota(t, "", "all", "sources: [{kind: Pod, cel: object.size}]")
		red := validQuota(t, "", "red", "namespaceSelectors: [{matchLabels: {tenant: red}}], "+size)
		covers := map[*spec.Quota]func(string, string) bool{
			own: func(ns, _ string) bool { return ns == "ns0" },
			all: func(ns, _ string) bool { return ns != "ns3" },
			red: func(ns, tenant string) bool { return ns != "ns3" && tenant == "red" },
		}
		quotas := []*spec.Quota{own, all, red}
		f.Count(quotas)
		random, sizes, tenants := rand.New(rand.NewPCG(1, 0)), map[[2]string]int{}, map[string]string{}
		for range 1000 {
			namespace, name := fmt.Sprint("ns", random.IntN(4)), fmt.Sprint("p", random.IntN(3))
			switch key := [2]string{namespace, name}; random.IntN(6) {
			case 0:
				tenants[namespace] = []string{"red", "blue"}[random.IntN(2)]
				f.server.Put(kube.Namespaces, "metadata: {name: %s, labels: {tenant: %s}}", namespace, tenants[namespace])
			case 1, 2:
				f.server.Delete(kube.Pods, namespace, name)
				delete(sizes, key)
			case 3:
				quotas = [][]*spec.Quota{{own}, {own, red}, {own, all}, {own, all, red}}[random.IntN(4)]
				f.Count(quotas)
			default:
				sizes[key] = random.IntN(5)
				f.pod(namespace, name, sizes[key])
			}
			if random.IntN(2) == 0 {
				continue
			}
			for _, q := range quotas {
				want := 0
				for key, size := range sizes {
					if covers[q](key[0], tenants[key[0]]) {
						want += size
					}
				}
				f.expect(q, want, nil)
			}
		}
	})
}

func TestThereIsNoViewDuringItsOwnListOrWhileTheWatchIsBroken(t *testing.T) {
	withFeed(t, func(f *feed) {
		q := validQuota(t, "ns", "q", size)
		f.pod("ns", "gone", 1)
		release := f.hold("list")
		f.Count([]*spec.Quota{q})
		f.expect(q, 0, ErrCounting)
		release()
		f.expect(q, 1, nil)

		f.server.Hook(func(context.Context, kubetest.Request) int { return http.StatusForbidden })
		f.server.CutWatches()
		synctest.Wait()
		f.Read(Scope{Quota: q}, func(_ *View, err error) {
			if !apierrors.IsForbidden(err) {
				t.Errorf("while the watch is refused, got %v", err)
			}
		})
		f.server.Hook(nil)
		f.expect(q, 1, nil)

		// The watch lags, and the list comes first.
		release = f.hold("watch")
		f.server.CutWatches()
		f.server.Delete(kube.Pods, "ns", "gone")
		f.pod("ns", "brief", 5)
		f.server.Delete(kube.Pods, "ns", "brief")
		f.pod("ns", "new", 2)
		f.Relist(q, time.Now())
		f.expect(q, 2, nil)
		release()
		f.expect(q, 2, nil)
		f.Read(Scope{Quota: q}, func(view *View, _ error) {
			for uid, want := range map[types.UID]bool{"gone": true, "brief": true, "new": false} {
				if view.Deleted(&v1alpha1.Change{Source: "Pod", UID: uid}) != want {
					t.Errorf("%s is known as deleted: %t", uid, !want)
				}
			}
		})
	})
}

func TestANewMeterIsNeverTakenForZeroAndStopsNoOther(t *testing.T) {
	withFeed(t, func(f *feed) {
		old := validQuota(t, "", "old", "sources: [{kind: Pod, op: count}]")
		b, empty := validQuota(t, "b", "q", size), validQuota(t, "empty", "q", size)
		f.pod("b", "p", 2)
		f.pod("c", "q", 3)
		f.Count([]*spec.Quota{old})
		f.expect(old, 2, nil)

		release := f.hold("list")
		f.Count([]*spec.Quota{old, b, empty})
		f.pod("b", "r", 4)
		f.expect(b, 0, ErrCounting)
		f.expect(empty, 0, nil)
		f.expect(old, 3, nil)
		release()
		f.expect(b, 6, nil)
		if lists := f.server.Requests("list", "pods"); len(lists) != 2 || lists[1].Namespace != "b" {
			t.Errorf("the lists were %+v", lists)
		}
	})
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

func validQuota(t testing.TB, namespace, name, fields string) *spec.Quota {
	t.Helper()
	q := spec.Compiler{}.Compile(kubetest.Quota(t, namespace, name, fields))
	if len(q.Problems) > 0 {
		t.Fatal(q.Problems)
	}
	return q
}
