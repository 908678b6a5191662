package quota

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/test/kubetest"
)

const (
	reclaimPods = "apiVersion: v1, kind: Pod, since: creation, after: 7d, reclaim: {after: 30m}"
	sizeOfPods  = "sources: [{kind: Pod, path: .size}]"
)

// withRule runs a real TTL engine beside the leader.
func withRule(t *testing.T, fields string, test func(*leading, *ttl.Engine)) {
	t.Helper()
	c, err := config.Parse("test.yaml", []byte("ttl: [{name: rule, "+fields+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	var engine *ttl.Engine
	withDeadlines(t, func(l *leading) Deadlines {
		home := l.Home
		control := state.NewControl(state.Commands{}, home.Log)
		control.Install(c.Installed())
		engine = ttl.NewEngine(ttl.Options{
			Cluster: home, Runs: func(*config.Rule) bool { return true }, Control: control,
			Health: health.NewBoard(home.Log), History: ttl.NewHistory(time.Now()),
		})
		return engine
	}, func(l *leading) {
		configs, done := make(chan *config.Config, 1), make(chan struct{})
		configs <- c
		go func() { defer close(done); engine.Run(l.t.Context(), configs) }()
		defer func() { close(configs); <-done }()
		test(l, engine)
	})
}

// store puts objects in namespace a, a second apart. Each is a name, and perhaps further metadata.
func (l *leading) store(resource kube.Resource, size int, objects ...string) {
	for _, object := range objects {
		name, more, _ := strings.Cut(object, " ")
		l.Put(resource, "{metadata: {namespace: a, name: %s, uid: %[1]s, %s}, size: %d}", name, more, size)
		pass(time.Second)
	}
}

func (l *leading) deleted(resource kube.Resource, want string) {
	l.t.Helper()
	pass(5 * time.Second)
	var names []string
	for _, request := range l.Requests("delete", resource.Name) {
		names = append(names, request.Name)
	}
	if slices.Sort(names); strings.Join(names, " ") != want {
		l.t.Fatalf("deleted %v, want %q", names, want)
	}
}

func sized(namespace, name string, size int) string {
	return strings.Replace(podIn(namespace, name), `"size": 2`, fmt.Sprint(`"size": `, size), 1)
}

func TestAFullQuotaTakesOnlyWhatMayGoAndFreesRoom(t *testing.T) {
	withRule(t, reclaimPods, func(l *leading, engine *ttl.Engine) {
		l.store(kube.Pods, 0, "weightless")
		l.store(kube.Pods, 10, "kept labels: {tidemark.dev/keep: 'true'}", "own annotations: {tidemark.dev/ttl: 1d}", "renewed", "p1", "p2", "p3", "p4", "p5", "p6", "p7")
		l.quota("size", "limit: 100, enforcement: Audit, "+sizeOfPods)
		pass(29 * time.Minute)
		l.store(kube.Pods, 10, fmt.Sprintf("renewed annotations: {tidemark.dev/renewed-at: %q}", time.Now().UTC().Format(time.RFC3339)))
		l.deleted(kube.Pods, "")
		l.store(kube.Pods, 0, "p7")
		pass(2 * time.Minute)
		l.deleted(kube.Pods, "")
		if reclaimable := l.status("size").Forecast.Reclaimable; reclaimable.String() != "60" {
			t.Errorf("the forecast has %s reclaimable", reclaimable)
		}
		l.store(kube.Pods, 10, "p8")
		l.deleted(kube.Pods, "p1 p2 p3")
		if count := ttl.TakeSnapshot([]*ttl.Engine{engine}, false).Counts[0]; count.Reclaimed != 3 || count.Deleted != 3 || count.Lateness.Count != 0 {
			t.Errorf("counted %+v", count)
		}
	})
}

func TestKeepLastHoldsAndAnObjectThatCannotBeDeletedIsPassedOver(t *testing.T) {
	withRule(t, reclaimPods+", keepLast: {count: 2}", func(l *leading, _ *ttl.Engine) {
		l.store(kube.Pods, 10, "p1", "p2", "p3", "p4")
		l.Hook(func(_ context.Context, r kubetest.Request) int {
			return map[string]int{"delete p1": http.StatusForbidden}[r.Verb+" "+r.Name]
		})
		pass(31 * time.Minute)
		l.quota("size", "limit: 40, "+sizeOfPods)
		l.deleted(kube.Pods, "p1 p2")
	})
}

func TestOnlyARefusalThatCanBeCuredMakesRoom(t *testing.T) {
	withRule(t, reclaimPods, func(l *leading, _ *ttl.Engine) {
		l.store(kube.Pods, 10, "p1", "p2", "p3", "kept labels: {tidemark.dev/keep: 'true'}")
		l.quota("size", "limit: 100, "+sizeOfPods)
		pass(31 * time.Minute)
		for name, size := range map[string]int{"never": 101, "not-even-then": 91, "p1": 80} {
			if l.review(sized("a", name, size)).Allowed {
				t.Fatalf("%s was admitted", name)
			}
			l.deleted(kube.Pods, "")
		}
		if message := l.review(sized("a", "big", 80)).Result.Message; !strings.Contains(message, "30 can be reclaimed") {
			t.Errorf("the denial is %s", message)
		}
		l.deleted(kube.Pods, "p1 p2")
		if !l.review(sized("a", "big", 80)).Allowed {
			t.Error("there is still no room")
		}
	})
}

func TestWhatArrivesJustAfterTheLastDeletionCostsNoOther(t *testing.T) {
	withRule(t, reclaimPods, func(l *leading, _ *ttl.Engine) {
		l.store(kube.Pods, 10, "p1", "p2", "p3", "p4")
		l.quota("size", "limit: 50, "+sizeOfPods)
		pass(31 * time.Minute)
		l.Put(kube.Pods, "%s", sized("a", "young", 7))
		for range 100 {
			if pass(10 * time.Millisecond); len(l.Requests("delete", kube.Pods.Name)) > 0 {
				break
			}
		}
		l.store(kube.Pods, 5, "retry")
		l.deleted(kube.Pods, "p1")
	})
}

func TestAnOwnerGoesForWhatItOwnsAndWhatLingersCountsAsFreed(t *testing.T) {
	withRule(t, "apiVersion: example.com/v1, kind: Run, after: 7d, reclaim: {after: 30m}", func(l *leading, _ *ttl.Engine) {
		of := func(owners ...string) string {
			return " ownerReferences: [{uid: " + strings.Join(owners, "}, {uid: ") + "}]"
		}
		l.store(runs, 0, "childless", "shared", "guardian", "r1", "r2", "r3")
		l.store(kube.Pods, 20, "s"+of("shared", "r3"), "k"+of("guardian")+", labels: {tidemark.dev/keep: 'true'}", "p1"+of("r1"), "p2"+of("r2"), "p3"+of("r3"))
		pass(31 * time.Minute)
		l.quota("size", "limit: 100, "+sizeOfPods)
		l.deleted(runs, "r1 r2")
		// There is no garbage collector. One child lingers as it is, and a finalizer holds the other.
		l.store(kube.Pods, 20, "p1"+of("r1")+", deletionTimestamp: '2000-01-01T01:00:00Z'")
		pass(5 * time.Minute)
		l.deleted(runs, "r1 r2")
	})
}

func TestALoweredLimitGoesThroughTheBrake(t *testing.T) {
	withRule(t, reclaimPods+", maxNewlyOverdue: 2", func(l *leading, engine *ttl.Engine) {
		generation := 0
		limit := func(limit int) (halted bool) {
			generation++
			l.Put(spec.GlobalCustomQuotas, "{metadata: {name: size, uid: q, generation: %d}, spec: {limit: %d, enforcement: Audit, %s}}", generation, limit, sizeOfPods)
			pass(time.Minute)
			return ttl.TakeSnapshot([]*ttl.Engine{engine}, false).Rules[0].Halted
		}
		l.store(kube.Pods, 10, "p1", "p2", "p3", "p4", "p5", "p6")
		limit(100)
		pass(31 * time.Minute)
		if !limit(10) || limit(100) {
			t.Error("the brake did not halt, or did not let go once the limit was restored")
		}
		l.deleted(kube.Pods, "")
		limit(60)
		l.deleted(kube.Pods, "p1 p2")
		// Growth is no change, however much it takes.
		l.store(kube.Pods, 20, "p3")
		l.store(kube.Pods, 40, "young")
		l.deleted(kube.Pods, "p1 p2 p3 p4 p5 p6")
	})
}

func TestUsageThatANamespaceBringsAlongGoesThroughTheBrake(t *testing.T) {
	withRule(t, reclaimPods+", maxNewlyOverdue: 2", func(l *leading, engine *ttl.Engine) {
		l.team("a", "")
		l.team("b", "small")
		l.store(kube.Pods, 10, "p1", "p2", "p3", "p4")
		l.quota("size", "limit: 10, per: {namespaceLabel: team}, "+sizeOfPods)
		pass(31 * time.Minute)
		l.team("a", "small")
		l.deleted(kube.Pods, "")
		if !ttl.TakeSnapshot([]*ttl.Engine{engine}, false).Rules[0].Halted {
			t.Error("the brake did not halt")
		}
	})
}

// The bubble's clock starts at midnight, UTC.
func TestNothingIsReclaimedOutsideTheWindow(t *testing.T) {
	withRule(t, reclaimPods+", window: {hours: '00:40-00:42'}", func(l *leading, _ *ttl.Engine) {
		l.store(kube.Pods, 10, "p1", "p2", "p3", "p4")
		l.quota("size", "limit: 40, "+sizeOfPods)
		pass(39 * time.Minute)
		l.deleted(kube.Pods, "")
		pass(time.Minute)
		l.deleted(kube.Pods, "p1")

		pass(3 * time.Minute)
		l.review(sized("a", "first", 20))
		l.deleted(kube.Pods, "p1")
		if message := l.review(sized("a", "second", 20)).Result.Message; strings.Contains(message, "reclaimed") {
			t.Errorf("with the window closed, the denial is %s", message)
		}
	})
}

func TestAHaltOutlastsAClosedWindow(t *testing.T) {
	withRule(t, reclaimPods+", maxNewlyOverdue: 2, window: {hours: '00:36-00:34'}", func(l *leading, _ *ttl.Engine) {
		l.store(kube.Pods, 10, "p1", "p2", "p3", "p4")
		pass(31 * time.Minute)
		l.quota("size", "limit: 10, enforcement: Audit, "+sizeOfPods)
		pass(10 * time.Minute)
		l.deleted(kube.Pods, "")
	})
}

// The model knows only what was stored and when.
func TestSimulatedGroupsStayWithinTheirLimitsAndLoseNoMoreThanNeeded(t *testing.T) {
	const limit, until, least = 40, 30, time.Minute
	type stored struct {
		group string
		size  int
		at    time.Time
	}
	for seed := range uint64(2) {
		withRule(t, "apiVersion: v1, kind: Pod, since: creation, after: 7d, reclaim: {after: 1m}", func(l *leading, _ *ttl.Engine) {
			dice, pods, used := rand.New(rand.NewPCG(seed, 0)), map[string]stored{}, map[string]int{}
			for _, namespace := range []string{"a1", "a2", "b1"} {
				l.team(namespace, namespace[:1])
			}
			l.quota("size", fmt.Sprintf("limit: %d, per: {namespaceLabel: team}, %s", limit, sizeOfPods))
			seen := 0
			account := func() {
				pass(0)
				// Deletions of one moment come in any order, so the largest stands for the last.
				largest := map[string]int{}
				for _, request := range l.Requests("delete", kube.Pods.Name)[seen:] {
					p := pods[request.Name]
					if seen++; time.Since(p.at) < least {
						t.Fatalf("seed %d: %s went after %s", seed, request.Name, time.Since(p.at))
					}
					used[p.group], largest[p.group] = used[p.group]-p.size, max(largest[p.group], p.size)
				}
				for group, size := range largest {
					if used[group]+size <= until {
						t.Fatalf("seed %d: group %s was taken down to %d", seed, group, used[group])
					}
				}
			}
			for i := range 150 {
				namespace, name, size := []string{"a1", "a2", "b1"}[dice.IntN(3)], fmt.Sprint("p", i), 1+dice.IntN(6)
				object := sized(namespace, name, size)
				allowed := l.review(object).Allowed
				if account(); allowed {
					l.Put(kube.Pods, "%s", object)
					pods[name] = stored{namespace[:1], size, time.Now().Truncate(time.Second)}
					if used[namespace[:1]] += size; used[namespace[:1]] > limit {
						t.Fatalf("seed %d: %v is over the limit", seed, used)
					}
				}
				if dice.IntN(20) == 0 {
					l.CutWatches()
				}
				for range dice.IntN(12) {
					pass(time.Second)
					account()
				}
			}
			if seen < 30 {
				t.Errorf("seed %d: only %d objects were reclaimed", seed, seen)
			}
		})
	}
}

func TestNoRoomIsMadeForARequestThatAnotherQuotaRejects(t *testing.T) {
	withRule(t, reclaimPods, func(l *leading, _ *ttl.Engine) {
		l.store(kube.Pods, 10, "p1", "p2", "p3")
		large := "sources: [{kind: Pod, path: .size, selectors: [{fieldSelectors: [.size=80]}]}]"
		l.quota("a-large", "limit: 50, "+large)
		l.quota("size", "limit: 100, "+sizeOfPods)
		pass(31 * time.Minute)
		if message := l.review(sized("a", "big", 80)).Result.Message; !strings.Contains(message, "a-large") {
			t.Errorf("the denial is %s", message)
		}
		l.deleted(kube.Pods, "")
	})
}

func TestWhatAReplacedOwnerLeftCountsAsFreed(t *testing.T) {
	withRule(t, "apiVersion: example.com/v1, kind: Run, after: 7d, reclaim: {after: 30m}", func(l *leading, _ *ttl.Engine) {
		l.store(runs, 0, "r1", "r2")
		l.store(kube.Pods, 40, "p1 ownerReferences: [{uid: r1}]", "p2 ownerReferences: [{uid: r2}]")
		l.quota("size", "limit: 100, "+sizeOfPods)
		pass(31 * time.Minute)
		// Only a list shows that r1 has gone, and it has a namesake by then.
		l.refuseAll(http.StatusGone, 5*time.Second, func() {
			l.Delete(runs, "a", "r1")
			l.Put(runs, "{metadata: {namespace: a, name: r1, uid: rerun}}")
		})
		pass(10 * time.Second)
		l.store(kube.Pods, 20, "young")
		l.deleted(runs, "")
	})
}
