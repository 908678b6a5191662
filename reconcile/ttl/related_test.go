package ttl

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

const (
	unusedClaims = "name: unused, apiVersion: v1, kind: PersistentVolumeClaim, unused: true, after: 1h"
	idlePreviews = "name: previews, apiVersion: v1, kind: Namespace, selector: env=preview, since: {activity: [ReplicaSet]}, after: 3h, maxAfter: 10h"
)

var (
	replicaSets  = kube.Resource{Group: "apps", Version: "v1", Name: "replicasets", Kind: "ReplicaSet", Namespaced: true}
	statefulSets = kube.Resource{Group: "apps", Version: "v1", Name: "statefulsets", Kind: "StatefulSet", Namespaced: true}
)

func withReferrers(t *testing.T, test func(*running)) {
	t.Helper()
	withEngine(t, test, kinds.Referrers(kinds.Claims.Kind)...)
}

func (r *running) claim(name string) {
	r.Put(kinds.Claims, "{metadata: {namespace: a, name: %s}}", name)
}

func (r *running) mount(pod, claim string) {
	r.Put(kube.Pods, "{metadata: {namespace: a, name: %s}, spec: {volumes: [{persistentVolumeClaim: {claimName: %s}}]}}", pod, claim)
}

// gone is sent for another kind than things.
func (r *running) gone(resource kube.Resource, want string) {
	r.t.Helper()
	var names []string
	for _, request := range r.Requests("delete", resource.Name) {
		names = append(names, request.Name)
	}
	if got := strings.Join(names, " "); got != want {
		r.t.Fatalf("deleted %q, want %q", got, want)
	}
}

func (r *running) figures() Count { return TakeSnapshot([]*Engine{r.engine}, false).Counts[0] }

// stallWatches makes the watches of a resource that start from now on bring nothing.
func (r *running) stallWatches(resource kube.Resource) {
	r.Hook(func(ctx context.Context, request kubetest.Request) int {
		if request.Verb == "watch" && request.Resource == resource.Name {
			<-ctx.Done()
		}
		return 0
	})
	r.CutWatches()
	pass(time.Second)
}

func TestAClaimGoesAnHourAfterItsLastUse(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("mounted")
		r.claim("data-db-7")
		r.claim("spare")
		r.Put(kinds.Claims, "{metadata: {namespace: a, name: owned, ownerReferences: [{kind: Database, name: db}]}}")
		r.mount("one", "mounted")
		r.mount("two", "mounted")
		r.Put(kube.Pods, "{metadata: {namespace: b, name: elsewhere}, spec: {volumes: [{persistentVolumeClaim: {claimName: spare}}]}}")
		r.Put(statefulSets, "{metadata: {namespace: a, name: db}, spec: {replicas: 0, volumeClaimTemplates: [{metadata: {name: data}}]}}")
		r.load(unusedClaims)
		r.stamped(kinds.Claims, "spare")

		r.Delete(kube.Pods, "a", "one")
		pass(2 * time.Hour)
		r.gone(kinds.Claims, "spare")
		r.Delete(kube.Pods, "a", "two")
		pass(time.Minute)
		r.Delete(statefulSets, "a", "db")
		pass(59*time.Minute - time.Microsecond)
		r.gone(kinds.Claims, "spare")
		pass(time.Hour)
		r.gone(kinds.Claims, "spare mounted data-db-7")
	})
}

func TestAClaimInUseGoesOnToTheNextRule(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("mounted")
		r.claim("spare")
		r.mount("pod", "mounted")
		r.load(unusedClaims, "name: all, apiVersion: v1, kind: PersistentVolumeClaim, since: creation, after: 1m")
		pass(30 * time.Minute)
		r.gone(kinds.Claims, "mounted")
	})
}

func TestNothingIsUnusedWhileAReferringKindCannotBeListed(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("spare")
		r.refuseAll("list", "cronjobs", http.StatusForbidden)
		r.load(unusedClaims, "name: all, apiVersion: v1, kind: PersistentVolumeClaim, since: creation, after: 1m")
		pass(2 * time.Hour)
		r.stamped(kinds.Claims, "")
		r.gone(kinds.Claims, "")
		if status := r.engine.Health.Snapshot("")[1]; status.Ready || !strings.Contains(status.Cause, "cronjobs") {
			t.Errorf("%+v", status)
		}
		r.Hook(nil)
		pass(62 * time.Minute)
		r.gone(kinds.Claims, "spare")
	})
}

func TestAReferrerThatCannotBeReadUsesItsWholeNamespace(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("near")
		r.Put(kinds.Claims, "{metadata: {namespace: b, name: far}}")
		r.Put(kube.Pods, "{metadata: {namespace: a, name: odd}, spec: {volumes: 7}}")
		r.load(unusedClaims)
		pass(2 * time.Hour)
		r.gone(kinds.Claims, "far")
	})
}

func TestAUseThatTheWatchHasYetToBringHoldsTheClaim(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("spare")
		r.load(unusedClaims)
		pass(time.Hour - 5*time.Second)
		r.stallWatches(kube.Pods)
		r.mount("late", "spare")
		pass(5 * time.Second)
		if r.gone(kinds.Claims, ""); r.figures().Held["used"] != 1 {
			t.Errorf("%+v", r.figures())
		}
	})
}

func TestALastLookThatFailsIsAFaultOfTheRule(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("spare")
		r.load(unusedClaims)
		pass(time.Hour - 5*time.Second)
		r.refuseAll("list", "pods", http.StatusForbidden)
		pass(10 * time.Second)
		r.gone(kinds.Claims, "")
		if status := r.engine.Health.Snapshot("")[0]; status.Ready || !strings.Contains(status.Cause, "pods") || status.FailedAt[health.ReasonDelete].IsZero() {
			t.Errorf("%+v", status)
		}
		r.Hook(nil)
		pass(time.Minute)
		if r.gone(kinds.Claims, "spare"); !r.engine.Health.Snapshot("")[0].Ready {
			t.Error("the rule has not recovered")
		}
	})
}

func TestABacklogSharesItsLastLooks(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		const claims = 200
		for i := range claims {
			r.claim(fmt.Sprint("spare-", i))
		}
		r.load(unusedClaims)
		r.Hook(func(_ context.Context, request kubetest.Request) int {
			if request.Verb == "list" {
				time.Sleep(time.Millisecond)
			}
			return 0
		})
		pass(2 * time.Hour)
		looks := r.Requests("list", "pods")[1:]
		if left := len(r.Objects(kinds.Claims)); left > 0 || len(looks) > claims/8 || looks[0].Namespace != "a" {
			t.Errorf("%d are left after these lists: %v", left, looks)
		}
	})
}

func TestRelatedKindsAreWatchedOnlyWhileARuleNeedsThem(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.load(unusedClaims)
		r.load("name: unused, apiVersion: v1, kind: PersistentVolumeClaim, since: matched, after: 1h")
		before := r.Count("watch", "pods")
		if pass(time.Hour); before == 0 || r.Count("watch", "pods") != before {
			t.Errorf("%d watches, then %d", before, r.Count("watch", "pods"))
		}
	})
}

func TestNoClaimGoesSoonAfterAUseWhileWritesFail(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		withReferrers(t, func(r *running) {
			random, lastUse, mounts := rand.New(rand.NewPCG(seed, 0)), map[string]time.Time{}, map[string]string{}
			for i := range 8 {
				r.claim(fmt.Sprint("c", i))
				lastUse[fmt.Sprint("c", i)] = time.Now()
			}
			r.load(strings.Replace(unusedClaims, "1h", "1m", 1))
			checked := 0
			for range 100 {
				pod, claim := fmt.Sprint("p", random.IntN(3)), fmt.Sprint("c", random.IntN(8))
				switch random.IntN(6) {
				case 0:
					r.refuseAll("patch", kinds.Claims.Name, http.StatusServiceUnavailable)
				case 1:
					r.Hook(nil)
					r.CutWatches()
				case 2, 3:
					r.mount(pod, claim)
					mounts[pod] = claim
				default:
					r.Delete(kube.Pods, "a", pod)
					delete(mounts, pod)
				}
				pass(5 * time.Second)
				for _, claim := range mounts {
					lastUse[claim] = time.Now()
				}
				for _, request := range r.Requests("delete", kinds.Claims.Name)[checked:] {
					if checked++; time.Since(lastUse[request.Name]) < time.Minute {
						t.Fatalf("seed %d: %s went %s after a use", seed, request.Name, time.Since(lastUse[request.Name]))
					}
				}
			}
			r.Hook(nil)
			for pod := range mounts {
				r.Delete(kube.Pods, "a", pod)
			}
			if pass(15 * time.Minute); len(r.Objects(kinds.Claims)) > 0 {
				t.Fatalf("seed %d: %v is left", seed, r.Objects(kinds.Claims)[0])
			}
		})
	}
}

func (r *running) preview(name string) {
	r.Put(kube.Namespaces, "{metadata: {name: %s, labels: {env: preview}}}", name)
}

func TestANamespaceGoesAfterItsLastActivity(t *testing.T) {
	t.Parallel()
	const written = "managedFields: [{manager: kubectl, time: '2026-03-01T01:59:59Z', fieldsV1: {'f:metadata': {'f:annotations': {'f:tidemark.dev/renewed-at': {}}}}}]"
	renewed := func(at string) string { return "annotations: {tidemark.dev/renewed-at: '" + at + "'}, " + written }
	// The ReplicaSet is created at 01:00, and gets this metadata at 02:00.
	for name, c := range map[string]struct {
		metadata, rule string
		want           time.Duration
	}{
		"a change":         {metadata: "labels: {a: b}", want: 4 * time.Hour},
		"a renewal":        {metadata: renewed("2026-03-01T02:00:00Z"), want: 5 * time.Hour},
		"an old renewal":   {metadata: renewed("2025-03-01T02:00:00Z"), want: 4 * time.Hour},
		"a renewal ahead":  {metadata: renewed("2026-03-01T05:00:00Z"), want: 8 * time.Hour},
		"beyond maxAfter":  {metadata: renewed("2099-01-01T00:00:00Z"), want: 12 * time.Hour},
		"overrides: false": {metadata: renewed("2026-03-01T02:00:00Z"), rule: ", overrides: false", want: 4 * time.Hour},
		"its own keys":     {metadata: "annotations: {tidemark.dev/keep: 'true', tidemark.dev/ttl: 1s}", rule: ", keepHolds: false", want: 4 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			withReferrers(t, func(r *running) {
				r.preview("pr")
				r.load(idlePreviews + c.rule)
				pass(time.Hour - time.Second)
				r.Put(replicaSets, "{metadata: {namespace: pr, name: web}}")
				pass(time.Hour)
				r.Put(replicaSets, "{metadata: {namespace: pr, name: web, %s}}", c.metadata)
				r.Put(replicaSets, "{metadata: {namespace: other, name: web}}")
				pass(time.Until(midnight.Add(c.want)) - time.Microsecond)
				r.gone(kube.Namespaces, "")
				pass(time.Microsecond)
				if r.gone(kube.Namespaces, "pr"); r.Count("patch", "namespaces") > 2 || r.Requests("list", "replicasets")[0].Content {
					t.Error("it wrote more than once for each activity, or read more than metadata")
				}
			})
		})
	}
}

func TestActivityOutlastsItsObjectsAndAnEditOfTheRule(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.preview("pr")
		r.load(idlePreviews)
		pass(2 * time.Hour)
		r.Put(replicaSets, "{metadata: {namespace: pr, name: web}}")
		pass(2 * time.Hour)
		r.Delete(replicaSets, "pr", "web")
		r.load(idlePreviews + ", notifyBefore: 1m")
		pass(59 * time.Minute)
		r.gone(kube.Namespaces, "")
		pass(time.Minute)
		r.gone(kube.Namespaces, "pr")
	})
}

func TestANamespaceStaysWhileItsActivityIsNotKnown(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.preview("garbled")
		r.Put(replicaSets, "{metadata: {namespace: garbled, name: web, annotations: {tidemark.dev/renewed-at: tomorrow}}}")
		r.preview("quiet")
		r.refuseAll("list", "replicasets", http.StatusForbidden)
		r.load(idlePreviews)
		pass(4 * time.Hour)
		r.gone(kube.Namespaces, "")
		r.Hook(nil)
		pass(time.Minute)
		if r.gone(kube.Namespaces, "quiet"); r.figures().Invalid != 1 {
			t.Errorf("%+v", r.figures())
		}

		r.preview("late")
		pass(3*time.Hour - 5*time.Second)
		r.stallWatches(replicaSets)
		r.Put(replicaSets, "{metadata: {namespace: late, name: web}}")
		pass(5 * time.Second)
		if r.gone(kube.Namespaces, "quiet"); r.figures().Held["active"] != 1 {
			t.Errorf("%+v", r.figures())
		}
	})
}

func TestTheBrakeWaitsForTheRelatedKinds(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.preview("one")
		r.preview("two")
		r.load("name: previews, apiVersion: v1, kind: Namespace, selector: env=preview, after: 30d")
		pass(4 * time.Hour)
		r.refuseAll("list", "replicasets", http.StatusForbidden)
		r.load(idlePreviews + ", maxNewlyOverdue: 1")
		r.Hook(nil)
		pass(time.Hour)
		if r.gone(kube.Namespaces, ""); !TakeSnapshot([]*Engine{r.engine}, false).Rules[0].Halted {
			t.Error("the rule has not halted")
		}
	})
}
