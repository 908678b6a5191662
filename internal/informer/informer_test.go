package informer

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

type scene struct {
	*kubetest.Server
	*Informers
	t *testing.T
}

func inScene(t *testing.T, test func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.New(t, kube.Pods, kube.Namespaces)
		client, err := kube.NewClient(server.Config(), kube.ClientOptions{})
		if err != nil {
			t.Fatal(err)
		}
		test(&scene{server, New(client, kube.NewDiscovery(client)), t})
	})
}

// settle lets a second pass on the bubble's clock.
func settle() {
	time.Sleep(time.Second)
	synctest.Wait()
}

func (s *scene) pod(namespace, name string) {
	s.Put(kube.Pods, "{metadata: {namespace: %s, name: %q}, spec: {}}", namespace, name)
}

// hold stops lists, with their snapshot taken, until release is called.
func (s *scene) hold() (release func()) {
	gate := make(chan struct{})
	s.Hook(func(ctx context.Context, r kubetest.Request) int {
		if r.Verb == "list" {
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return 0
	})
	return func() { close(gate) }
}

// refuse answers the next requests with a verb by these codes, 0 being a true answer.
func (s *scene) refuse(verb string, codes ...int) {
	var mu sync.Mutex
	s.Hook(func(_ context.Context, r kubetest.Request) (code int) {
		mu.Lock()
		defer mu.Unlock()
		if r.Verb == verb && len(codes) > 0 {
			code, codes = codes[0], codes[1:]
		}
		return code
	})
}

// listener is a subscriber that notes each event as a word.
type listener struct {
	*Subscription
	t     *testing.T
	heard chan string
}

func (s *scene) listen(want Want) listener {
	l := listener{t: s.t, heard: make(chan string, 100)}
	words := []string{
		Listing: "listing", Changed: "+", Deleted: "-", Missed: "missed:", Synced: "synced", Progress: "progress", Broken: "broken", Resumed: "resumed",
		RereadStarted: "rereading", Reread: "=", RereadEnded: "reread",
	}
	l.Subscription = s.Subscribe(kube.Pods, want, func(event Event) {
		word := words[event.Type]
		if event.Object != nil {
			word += event.Object.Name
		}
		if event.Type == RereadEnded && event.Err != nil {
			word = "failed"
		}
		l.heard <- word
	})
	s.t.Cleanup(l.Close)
	return l
}

// hears checks all that has come since the last call, once faults have had time to pass.
func (l listener) hears(want string) {
	l.t.Helper()
	for range 5 {
		settle()
	}
	var words []string
	for len(l.heard) > 0 {
		words = append(words, <-l.heard)
	}
	if got := strings.Join(words, " "); got != want {
		l.t.Fatalf("heard %q, want %q", got, want)
	}
}

func TestAWatchThatEndsGoesOnWithoutAList(t *testing.T) {
	inScene(t, func(s *scene) {
		s.pod("a", "x")
		l := s.listen(Want{})
		l.hears("listing +x synced")
		s.CutWatches()
		s.Delete(kube.Pods, "a", "x")
		time.Sleep(5 * time.Minute)
		s.pod("a", "y")
		l.hears("-x +y")
		if lists, watches := s.Count("list", "pods"), s.Count("watch", "pods"); lists != 1 || watches < 10 {
			t.Errorf("%d lists and %d watches", lists, watches)
		}
	})
}

func TestAMassDeletionIsWatchedAsMetadataAndTheNextChangeComesWhole(t *testing.T) {
	inScene(t, func(s *scene) {
		const n = 3 * massDeletion
		for i := range n {
			s.pod("a", fmt.Sprint("p", i))
		}
		var heard, want []string
		whole := map[EventType]int{}
		subscription := s.Subscribe(kube.Pods, Want{Content: true}, func(event Event) {
			if event.Object != nil && event.ResourceVersion != "" {
				heard = append(heard, event.Object.Name)
				if strings.Contains(string(event.Object.JSON()), `"spec"`) {
					whole[event.Type]++
				}
			}
		})
		settle()
		for i := range n {
			if i == n-10 {
				s.pod("a", "new")
				want = append(want, "new")
			}
			s.Delete(kube.Pods, "a", fmt.Sprint("p", i))
			want = append(want, fmt.Sprint("p", i))
		}
		settle()
		subscription.Close()
		if !slices.Equal(heard, want) {
			t.Errorf("heard %v, want %v", heard, want)
		}
		if whole[Changed] != 1 || whole[Deleted] != massDeletion+10 {
			t.Errorf("%d changes and %d deletions came whole", whole[Changed], whole[Deleted])
		}
		if lists, watches := s.Count("list", "pods"), s.Count("watch", "pods"); lists != 1 || watches != 3 {
			t.Errorf("%d lists and %d watches", lists, watches)
		}
	})
}

func TestAMassDeletionIsHeardThroughAProxyThatFailsBriefWatches(t *testing.T) {
	inScene(t, func(s *scene) {
		const n = 3 * massDeletion
		for i := range n {
			s.pod("a", fmt.Sprint("p", i))
		}
		heard := 0
		subscription := s.Subscribe(kube.Pods, Want{Content: true}, func(event Event) {
			if event.Type == Deleted {
				heard++
			}
		})
		settle()
		s.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "watch" && !r.Content {
				return http.StatusBadGateway
			}
			return 0
		})
		for i := range n {
			s.Delete(kube.Pods, "a", fmt.Sprint("p", i))
		}
		time.Sleep(time.Minute)
		if subscription.Close(); heard != n {
			t.Errorf("heard of %d deletions, want %d", heard, n)
		}
	})
}

func TestFaultsOfTheWatch(t *testing.T) {
	for name, c := range map[string]struct {
		want  Want
		codes []int
		heard string
	}{
		"lost history means a new list": {Want{}, []int{http.StatusGone}, "listing +x synced"},
		"a refused watch resumes":       {Want{}, []int{http.StatusForbidden, http.StatusForbidden}, "broken broken resumed +x"},
		"unless a fresh view is wanted": {Want{Fresh: true}, []int{http.StatusForbidden, http.StatusForbidden}, "broken broken listing +x synced"},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, func(s *scene) {
				l := s.listen(c.want)
				l.hears("listing synced")
				s.refuse("watch", c.codes...)
				s.CutWatches()
				s.pod("a", "x")
				l.hears(c.heard)
			})
		})
	}
}

func TestAListThatFailsIsNeverSynced(t *testing.T) {
	inScene(t, func(s *scene) {
		s.refuse("list", http.StatusGone, http.StatusInternalServerError)
		s.listen(Want{}).hears("listing broken listing broken listing synced")
	})
}

func TestSubscribersShareAWatchThatEndsWithTheLast(t *testing.T) {
	inScene(t, func(s *scene) {
		s.pod("a", "x")
		first := s.listen(Want{})
		first.hears("listing +x synced")
		second := s.listen(Want{Content: true})
		second.hears("listing +x synced")
		first.hears("")
		for _, verb := range []string{"list", "watch"} {
			if r := s.Requests(verb, "pods"); len(r) != 2 || r[0].Content || !r[1].Content {
				t.Errorf("want metadata and then content, got %+v", r)
			}
		}
		first.Close()
		s.Delete(kube.Pods, "a", "x")
		second.hears("-x")
		second.Close()
		if first.hears(""); len(s.reflectors) > 0 {
			t.Error("the reflector is left")
		}
	})
}

func TestAListForOneSubscriberHoldsUpNoOtherAndLosesNothing(t *testing.T) {
	inScene(t, func(s *scene) {
		s.pod("a", "old")
		first := s.listen(Want{})
		first.hears("listing +old synced")
		release := s.hold()
		second := s.listen(Want{})
		settle()
		s.pod("a", "brief")
		s.Delete(kube.Pods, "a", "brief")
		first.hears("+brief -brief")
		release()
		second.hears("listing missed:brief +old synced +brief -brief")
		s.pod("a", "new")
		first.hears("missed:brief +new")
		second.hears("+new")
	})
}

func TestARereadListsItsNamespacesBesideTheWatch(t *testing.T) {
	inScene(t, func(s *scene) {
		s.pod("a", "x")
		s.pod("a", "y")
		s.pod("b", "z")
		l := s.listen(Want{})
		l.hears("listing +x +y +z synced")
		release := s.hold()
		l.Reread(In("a"))
		settle()
		s.Delete(kube.Pods, "a", "x")
		l.hears("rereading -x")
		release()
		l.hears("=y reread")
		if lists := s.Requests("list", "pods"); len(lists) != 2 || lists[1].Namespace != "a" {
			t.Errorf("the lists were %+v", lists)
		}
		s.refuse("list", http.StatusInternalServerError)
		l.Reread(In("b"))
		l.hears("rereading failed rereading =z reread")
	})
}

// Whatever lists and faults come between, each subscriber ends with the server's objects, and never steps back.
func TestEverySubscriberHearsEveryChangeInOrder(t *testing.T) {
	for seed := range uint64(30) {
		inScene(t, func(s *scene) {
			random, delays := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
			var mu sync.Mutex
			s.Hook(func(ctx context.Context, _ kubetest.Request) int {
				mu.Lock()
				delay, code := time.Duration(delays.IntN(300))*time.Millisecond, []int{0, 0, 0, 0, 0, 0, 500, 410}[delays.IntN(8)]
				mu.Unlock()
				kube.Sleep(ctx, delay)
				return code
			})
			var subscriptions []*Subscription
			var views []map[string]string
			for i := range 3 {
				view, version := map[string]string{}, "1"
				views = append(views, view)
				subscriptions = append(subscriptions, s.Subscribe(kube.Pods, Want{Fresh: i == 0}, func(event Event) {
					if kube.Older(event.ResourceVersion, version) || event.Object != nil && event.ResourceVersion == version {
						t.Errorf("seed %d: version %s after %s", seed, event.ResourceVersion, version)
					}
					if event.ResourceVersion != "" {
						version = event.ResourceVersion
					}
					switch event.Type {
					case Listing:
						clear(view)
					case Changed:
						view[event.Object.Name] = event.Object.ResourceVersion
					case Deleted:
						delete(view, event.Object.Name)
					}
				}))
			}
			for range 200 {
				name, one := fmt.Sprint("p", random.IntN(20)), subscriptions[random.IntN(3)]
				switch random.IntN(12) {
				case 0:
					one.Relist()
				case 1:
					one.SetWant(Want{Content: random.IntN(2) == 0})
				case 2:
					s.CutWatches()
				case 3, 4, 5:
					s.Delete(kube.Pods, "a", name)
				default:
					s.pod("a", name)
				}
				time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			}
			s.Hook(nil)
			time.Sleep(10 * time.Second)
			want := map[string]string{}
			for _, object := range s.Objects(kube.Pods) {
				want[object.GetName()] = object.GetResourceVersion()
			}
			for i, one := range subscriptions {
				if one.Close(); !maps.Equal(views[i], want) {
					t.Errorf("seed %d: subscriber %d has %v, want %v", seed, i, views[i], want)
				}
			}
		})
	}
}

func TestTheCacheKeepsItsObjectsThroughAFaultAndIsCurrentOnlyAfterAList(t *testing.T) {
	inScene(t, func(s *scene) {
		s.Put(kube.Namespaces, "{metadata: {name: a, labels: {tier: gold}}}")
		l := listener{t: t, heard: make(chan string, 100)}
		stop := s.Namespaces.Watch(func(c Change[Namespace]) {
			switch {
			case c.Stale != nil:
				l.heard <- "stale"
			case c.All != nil:
				l.heard <- fmt.Sprint("all:", len(slices.Collect(maps.Keys(maps.Collect(c.All)))))
			default:
				l.heard <- fmt.Sprintf("%s:%t>%t@%s", c.Key.Name, c.Old != nil, c.New != nil, c.ResourceVersion)
			}
		})
		defer stop()
		l.hears("stale all:1")
		s.Put(kube.Namespaces, "{metadata: {name: b}}")
		s.Put(kube.Namespaces, "{metadata: {name: b}}")
		s.Delete(kube.Namespaces, "", "b")
		l.hears("b:false>true@3 b:true>true@4 b:true>false@5")

		s.refuse("watch", http.StatusForbidden)
		s.CutWatches()
		s.Delete(kube.Namespaces, "", "a")
		synctest.Wait()
		_, current := s.Namespaces.Current(kube.Key{Name: "a"})
		if last, _ := s.Namespaces.Get(kube.Key{Name: "a"}); current || last.Labels["tier"] != "gold" {
			t.Errorf("during the fault the cache has %v, and current is %t", last, current)
		}
		for range 5 {
			settle()
		}
		for len(l.heard) > 1 {
			<-l.heard
		}
		l.hears("all:0")
		s.Namespaces.Relist()
		l.hears("all:0")
	})
}

func TestACacheOfAKindThatIsNotServedSaysSo(t *testing.T) {
	inScene(t, func(s *scene) {
		bids := NewCache(s.Informers, kube.Resource{Group: "example.org", Version: "v1", Name: "bids", Kind: "Bid"}, kube.Query{}, func(*kube.Object) bool { return true })
		if stale := bids.Load(s.t.Context()).Stale; !kube.IsKindMissing(stale) {
			t.Errorf("got %v", stale)
		}
		s.refuse("list", http.StatusNotFound)
		if stale := s.Namespaces.Load(s.t.Context()).Stale; stale == nil || kube.IsKindMissing(stale) {
			t.Errorf("a bare 404 for a served kind gave %v", stale)
		}
	})
}
