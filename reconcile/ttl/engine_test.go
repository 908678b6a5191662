package ttl

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/test/kubetest"
)

// running is an engine on a server in memory, and on the clock of a synctest bubble.
type running struct {
	*kubetest.Server
	engine  *Engine
	configs chan *config.Config
	t       *testing.T
	// record, if set, starts the writing of the state.
	record func()
}

func withEngine(t *testing.T, test func(*running), more ...kube.Resource) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(midnight))
		server := kubetest.New(t, append(more, things, kube.Pods, kube.Namespaces)...)
		c, err := cluster.New(server.Config(), cluster.Options{})
		if err != nil {
			t.Fatal(err)
		}
		r := &running{Server: server, t: t, configs: make(chan *config.Config), engine: NewEngine(optionsOn(c))}
		var work sync.WaitGroup
		defer work.Wait()
		defer close(r.configs)
		work.Go(func() { r.engine.Run(t.Context(), r.configs) })
		synctest.Wait() // The test may change the options, which the engine reads as it starts.
		test(r)
	})
}

// load puts rules in force, with no brake but their own.
func (r *running) load(rules ...string) {
	r.loadConfig("brake: none\nttl: [{" + strings.Join(rules, "}, {") + "}]")
}

// loadConfig puts a config in force, and lets a second pass.
func (r *running) loadConfig(text string) *config.Config {
	c := parse(r.t, text)
	r.engine.Control.Install(c.Installed())
	if r.record != nil {
		r.record()
	}
	r.configs <- c
	pass(time.Second)
	return c
}

func (r *running) previewOptions() PreviewOptions {
	return PreviewOptions{Cluster: r.engine.Cluster, Runs: r.engine.Runs, Control: r.engine.Control}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *running) thing(namespace, name string) {
	r.Put(things, "{metadata: {namespace: %s, name: %q}, spec: {size: 1}}", namespace, name)
}

// sent checks every DELETE so far. Unlike a look at an object, that cannot come too early.
func (r *running) sent(want string) {
	r.t.Helper()
	var names []string
	for _, request := range r.Requests("delete", things.Name) {
		names = append(names, request.Name)
	}
	if got := strings.Join(names, " "); got != want {
		r.t.Fatalf("deleted %q, want %q", got, want)
	}
}

func (r *running) holdLists() (release func()) {
	gate := make(chan struct{})
	r.Hook(func(ctx context.Context, request kubetest.Request) int {
		if request.Verb == "list" {
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return 0
	})
	return func() { close(gate) }
}

func TestTheEngineDeletesAtTheDeadlineWithOneRequest(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.thing("a", "x")
		r.load("name: r, THINGS, after: 1h")
		pass(time.Hour - time.Second - time.Microsecond)
		r.sent("")
		pass(time.Microsecond)
		r.sent("x")
		pass(time.Hour)
		if r.sent("x"); r.Count("get", things.Name) > 0 || r.Count("list", things.Name) > 1 {
			t.Error("it took more requests than that")
		}
	})
}

func TestAnEditListsOnlyTheKindAndTheNamespacesThatItTouches(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		const pods, rest = "name: pods, preset: pod, after: 1h", "name: rest, THINGS, after: 10s, keepHolds: false"
		r.thing("a", "x")
		r.thing("b", "y")
		r.load(pods, "name: a, THINGS, namespaces: [a], after: 5s", rest)
		release := r.holdLists()
		r.load(pods, "name: a, THINGS, namespaces: [a], after: 1m, keepHolds: false, since: creation, when: object.spec.size == 1", rest)
		pass(20 * time.Second)
		r.sent("y")
		release()
		pass(30 * time.Second)
		r.sent("y")
		pass(10 * time.Second)
		r.sent("y x")
		if lists := r.Requests("list", things.Name); len(lists) != 2 || lists[1].Namespace != "a" || !lists[1].Content || r.Count("list", "pods") != 1 {
			t.Errorf("the lists were %+v, and %d of Pods", lists, r.Count("list", "pods"))
		}
	})
}

func TestAHaltOutlastsAnEditOfAnotherRule(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		const mistake = "name: a, THINGS, namespaces: [a], after: 1s, maxNewlyOverdue: 1"
		r.thing("a", "x")
		r.thing("a", "y")
		r.load("name: a, THINGS, namespaces: [a], after: 1d")
		r.load(mistake)
		for _, other := range []string{"name: b, preset: pod", "name: b, THINGS, namespaces: [b]", "name: b, THINGS"} {
			r.load(mistake, other)
			pass(time.Minute)
			r.sent("")
		}
	})
}

func TestAnotherSubscribersListDelaysNoDeletion(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.load("name: r, THINGS, after: 5s, keepHolds: false")
		defer r.holdLists()()
		defer r.engine.Cluster.Informers.Subscribe(things, informer.Want{Content: true}, func(informer.Event) {}).Close()
		r.thing("a", "x")
		pass(5 * time.Second)
		r.sent("x")
	})
}

func TestAFailedDiscoveryStopsNothingThatWorks(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		// The missing kind keeps the engine asking about the group.
		r.load("name: r, THINGS, after: 30s", "name: absent, apiVersion: example.org/v1, kind: Absent")
		r.Hook(func(_ context.Context, request kubetest.Request) int {
			return map[string]int{"discover": http.StatusServiceUnavailable}[request.Verb]
		})
		r.thing("a", "x")
		pass(31 * time.Second)
		if r.sent("x"); r.Count("list", things.Name) != 1 {
			t.Error("the kind was listed again")
		}
	}, kinds.Dependents(things.Group, things.Name)...)
}

func TestUnderManySelectorsARelabelledNamespaceIsReadAgain(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		rules := []string{}
		for i := range policy.MaxConditional + 1 {
			rules = append(rules, fmt.Sprintf("name: t%d, THINGS, namespaceSelector: tier=t%[1]d, after: %dm", i, i+1))
		}
		r.Put(kube.Namespaces, "{metadata: {name: a, labels: {tier: t0}}}")
		r.Put(kube.Namespaces, "{metadata: {name: b}}")
		r.thing("a", "x")
		r.thing("b", "y")
		r.load(rules...)
		if lists := r.Count("list", things.Name); lists != 1 {
			t.Errorf("it took %d lists to start", lists)
		}
		release := r.holdLists()
		r.Put(kube.Namespaces, "{metadata: {name: a, labels: {tier: t3}}}")
		r.Put(kube.Namespaces, "{metadata: {name: b, labels: {tier: t1}}}")
		pass(time.Minute)
		release()
		pass(2 * time.Minute)
		r.sent("y")
		pass(time.Minute)
		r.sent("y x")
	})
}

func TestACheckKeepsAnObjectUntilItPassesAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.Put(kube.Namespaces, "{metadata: {name: busy}}")
		r.Put(kube.Namespaces, "{metadata: {name: idle}}")
		r.Put(things, "{metadata: {namespace: busy, name: x, labels: {tidemark.dev/keep: 'true'}}}")
		r.load("name: r, apiVersion: v1, kind: Namespace, after: 0s, matchAll: true")
		pass(30 * time.Minute)
		if r.gone(kube.Namespaces, "idle"); r.figures().Held["kept"] != 1 || r.figures().Overdue != 0 {
			t.Errorf("got %+v", r.figures())
		}
		r.Delete(things, "busy", "x")
		pass(time.Minute)
		if r.gone(kube.Namespaces, "idle busy"); r.figures().Held["kept"] != 0 {
			t.Errorf("got %+v", r.figures())
		}
	})
}
