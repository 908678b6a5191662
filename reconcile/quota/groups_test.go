package quota

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const perTeam = "per: {namespaceLabel: team}, " + countPods

func (l *leading) team(namespace, team string) {
	l.Put(kube.Namespaces, "{metadata: {name: %s, labels: {team: %q}}}", namespace, team)
}

var podsMade atomic.Int64

// race creates Pods in the namespaces in turn and all at once, and returns how many were stored.
func (l *leading) race(pods int, namespaces ...string) int {
	var stored atomic.Int64
	var wg sync.WaitGroup
	for i := range pods {
		wg.Go(func() {
			object := podIn(namespaces[i%len(namespaces)], fmt.Sprint("pod-", podsMade.Add(1)))
			if l.review(object).Allowed {
				l.Put(kube.Pods, "%s", object)
				stored.Add(1)
			}
		})
	}
	wg.Wait()
	return int(stored.Load())
}

// expectGroups checks each group's used and limit, a few seconds on.
func (l *leading) expectGroups(want string) {
	l.t.Helper()
	pass(3 * time.Second)
	var got []string
	for _, q := range l.Snapshot().Quotas {
		if q.Usage != nil {
			got = append(got, fmt.Sprintf("%s=%s/%s", q.Group, &q.Used, &q.Limit))
		}
	}
	counters := len(got)
	if l.Catalog.Set().All()[0].Per != "" {
		counters++ // of the groups that are gone
	}
	if strings.Join(got, " ") != want || len(l.Objects(spec.Ledgers)) != len(got) || len(l.Snapshot().Admissions) != counters {
		l.t.Fatalf("got %v with %d ledgers and the counters %v, want %s", got, len(l.Objects(spec.Ledgers)), l.Snapshot().Admissions, want)
	}
}

func TestEachGroupGetsTheWholeLimitFromItsFirstRequest(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.Put(kube.Namespaces, "{metadata: {name: plain}}")
		l.quota("pods", perTeam)
		if !l.says("pods", "match no namespace with the label team") {
			t.Errorf("without groups: %v", l.status("pods"))
		}
		l.team("a1", "a")
		l.team("a2", "a")
		l.team("b", "b")
		l.team("blank", "")
		if a, b, rest := l.race(20, "a1", "a2"), l.race(20, "b"), l.race(6, "plain", "blank"); a != 2 || b != 2 || rest != 6 {
			t.Errorf("stored %d, %d and outside any group %d", a, b, rest)
		}
		l.expectGroups("a=2/2 b=2/2")
		if message := l.review(podIn("b", "more")).Result.Message; !strings.Contains(message, "pods (group b)") {
			t.Errorf("the denial is %s", message)
		}
		pass(time.Minute)
		writes, statuses := l.Count("update", spec.Ledgers.Name), l.Count("update", spec.GlobalCustomQuotas.Name)
		if pass(time.Hour); l.Count("update", spec.Ledgers.Name) != writes || l.Count("update", spec.GlobalCustomQuotas.Name) > statuses+6 {
			t.Error("idle groups cost a write, besides those that confirm the quota's status")
		}
	})
}

func TestANamespaceTakesItsUsageAlongAndAnEmptyGroupLeavesNothing(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.team("a", "a")
		l.team("b", "b")
		l.quota("pods", perTeam)
		l.race(3, "a", "a", "b")
		l.expectGroups("a=2/2 b=1/2")
		l.team("a", "b")
		l.expectGroups("b=3/2")
		if status := l.status("pods"); !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionExceeded) || l.race(1, "a") != 0 {
			t.Errorf("the merged group has room: %v", status)
		}
		l.team("b", "a")
		l.expectGroups("a=1/2 b=2/2")
	})
}

func TestALostLedgerStopsOnlyItsGroup(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.team("a", "a")
		l.quota("pods", perTeam)
		l.Delete(spec.Ledgers, "own", l.Objects(spec.Ledgers)[0].GetName())
		l.team("b", "b")
		if a, b := l.race(1, "a"), l.race(1, "b"); a != 0 || b != 1 {
			t.Errorf("stored %d and %d", a, b)
		}
		pass(DefaultReservationTTL + time.Minute)
		l.expectGroups("a=0/2 b=1/2")
	})
}

func TestChangingPerWaitsOnlyIfTheOldLedgersHeldRoom(t *testing.T) {
	withLeader(t, func(l *leading) {
		edit := func(generation int, fields string) {
			l.Put(spec.GlobalCustomQuotas, "{metadata: {name: pods, uid: q, generation: %d}, spec: {%s}}", generation, fields)
			pass(3 * time.Second)
		}
		l.team("a", "a")
		edit(1, countPods)
		l.create("first")
		pass(time.Second)
		edit(2, perTeam)
		l.expectGroups("a=1/2")

		if !l.admits("slow") {
			t.Fatal("the group has no room")
		}
		edit(3, countPods)
		if l.admits("third") {
			t.Fatal("the room of a request in flight was given away")
		}
		l.Put(kube.Pods, "%s", pod("slow"))
		pass(DefaultReservationTTL + time.Minute)
		l.expectGroups("=2/2")
	})
}

func TestOverridesEndByThemselves(t *testing.T) {
	withLeader(t, func(l *leading) {
		in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339) }
		l.team("a", "a")
		l.team("b", "b")
		l.quota("pods", fmt.Sprintf("overrides: [{group: a, limit: 3}, {group: a, limit: 4, until: %q}, {group: a, limit: 6, until: %q}], %s",
			in(2*time.Hour), in(time.Hour), perTeam))
		if a, b := l.race(5, "a"), l.race(5, "b"); a != 5 || b != 2 {
			t.Errorf("stored %d and %d", a, b)
		}
		status := l.status("pods")
		if status.Group != "b" || len(status.Groups) != 2 || status.Groups[1].Limit.String() != "6" || status.Namespaces[0].Name != "a" {
			t.Errorf("the fullest group is not b, or the largest namespace not a: %+v", status)
		}
		pass(time.Hour)
		if status := l.status("pods"); status.Group != "a" || status.Limit.String() != "4" || l.race(1, "a") != 0 {
			t.Errorf("after the first raise: %+v", status)
		}
		pass(time.Hour)
		l.expectGroups("a=5/3 b=2/2")
	})
}

func TestStatusKeepsItsSizeWithManyGroups(t *testing.T) {
	withLeader(t, func(l *leading) {
		for i := range 3 * 100 {
			l.team(fmt.Sprint("ns-", i), fmt.Sprint("team-", i))
			l.Put(kube.Pods, "%s", podIn(fmt.Sprint("ns-", i), fmt.Sprint("pod-", i)))
		}
		l.quota("pods", perTeam)
		if status := l.status("pods"); len(status.Groups) != 10 || len(status.Namespaces) != 10 || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
			t.Errorf("got %+v", status)
		}
	})
}
