package quota

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

// waits fails unless the create of a Pod is refused in the words for which workflow engines wait.
func (l *leading) waits(pod, cause string) {
	l.t.Helper()
	if result := l.review(pod).Result; result == nil || result.Code != http.StatusForbidden ||
		!strings.Contains(result.Message, "exceeded quota") || !strings.Contains(result.Message, cause) {
		l.t.Fatalf("got %v, want a 403 with `exceeded quota` and %q", result, cause)
	}
}

// refuseAll answers every request with a code, for some time.
func (l *leading) refuseAll(code int, period time.Duration, meanwhile func()) {
	l.Hook(func(context.Context, kubetest.Request) int { return code })
	l.CutWatches()
	pass(period)
	meanwhile()
	l.Hook(nil)
}

func TestARefusalThatWaitingCuresSaysExceededQuota(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		l.create("first")
		l.admits("lost")
		l.waits(pod("third"), "would be exceeded")
		l.Delete(spec.Ledgers, "own", l.Objects(spec.Ledgers)[0].GetName())
		pass(3 * time.Second)
		l.waits(pod("fourth"), "rebuilt")
	})
}

func TestOneControllersRetriesStarveNoOther(t *testing.T) {
	owned := func(namespace, name, owner string) string {
		return strings.Replace(podIn(namespace, name), `"uid"`, `"ownerReferences": [{"uid": "`+owner+`", "controller": true}], "uid"`, 1)
	}
	withLeader(t, func(l *leading) {
		l.quota("pods", "limit: 8, sources: [{kind: Pod, op: count}]")
		for i := range 8 {
			l.review(owned("one", fmt.Sprint("retry", i), "rejected"))
		}
		l.waits(owned("one", "again", "rejected"), "this namespace or controller")
		l.expect("pods", "0+2")
		if !l.review(owned("one", "sibling", "other")).Allowed || !l.review(owned("two", "neighbour", "third")).Allowed {
			t.Error("another controller was refused")
		}
	})
}

func TestAProxysBare404DropsNoQuota(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		l.create("first")
		l.expect("pods", "1+0")
		l.refuseAll(http.StatusNotFound, time.Minute, func() {
			if l.admits("unchecked") {
				t.Error("a create was admitted without a reservation")
			}
		})
		pass(10 * time.Second)
		l.create("second")
		l.waits(pod("third"), "would be exceeded")
	})
}

func TestASnapshotTellsOfQuotasThatCannotBeFollowedAndOfFailedReviews(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		if s := l.Snapshot(); s.Problem != "" || !s.FailedAt.IsZero() {
			t.Errorf("before any fault: %q, %v", s.Problem, s.FailedAt)
		}
		l.refuseAll(http.StatusForbidden, time.Minute, func() {
			l.admits("undecided")
			if s := l.Snapshot(); !strings.Contains(s.Problem, "customquotas") || !s.FailedAt.Equal(time.Now()) {
				t.Errorf("during it: %q, %v", s.Problem, s.FailedAt)
			}
		})
		if pass(time.Minute); l.Snapshot().Problem != "" {
			t.Errorf("after it: %q", l.Snapshot().Problem)
		}
	})
}

func TestAReviewThatHasRunOutOfTimeDoesNotBlameTheListOfQuotas(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		for range 20 {
			body, slow := io.Pipe()
			time.AfterFunc(20*time.Second, func() {
				_, _ = io.WriteString(slow, `{"apiVersion": "admission.k8s.io/v1", "request": {"uid": "1"}}`)
				slow.Close()
			})
			request, reply := httptest.NewRequest(http.MethodPost, "/", body), httptest.NewRecorder()
			request.SetPathValue("hook", "probe.quota.tidemark.dev")
			if l.ServeHTTP(reply, request); !strings.Contains(reply.Body.String(), hooks.ProbeAnswer) {
				l.t.Fatal(reply.Body)
			}
		}
	})
}

func TestAReplicaHasNotListedUntilItKnowsTheQuotas(t *testing.T) {
	forbiddenFromTheStart := func(l *leading) Deadlines {
		l.Hook(func(context.Context, kubetest.Request) int { return http.StatusForbidden })
		return noRules{}
	}
	withDeadlines(t, forbiddenFromTheStart, func(l *leading) {
		l.refuseAll(http.StatusForbidden, time.Minute, func() {
			if l.Catalog.Listed() {
				t.Error("it has listed what it may not list")
			}
		})
		if pass(10 * time.Second); !l.Catalog.Listed() {
			t.Error("it has not listed")
		}
	})
}

func TestARestoredEtcdIsCountedAgainUnderItsOwnSpec(t *testing.T) {
	for _, bump := range []bool{false, true} {
		withLeader(t, func(l *leading) {
			l.quota("pods", countPods)
			l.create("first")
			l.expect("pods", "1+0")
			restore := l.Backup()
			l.Put(spec.GlobalCustomQuotas, "{metadata: {name: pods, generation: 2}, spec: {limit: 9, sources: [{kind: Pod, op: count}]}}")
			l.Delete(kube.Pods, "a", "first")
			for i := range 5 {
				pass(time.Second)
				l.create(fmt.Sprint("undone", i))
			}
			l.expect("pods", "5+0")

			l.refuseAll(http.StatusServiceUnavailable, 10*time.Second, func() { restore(bump) })
			pass(10 * time.Second)
			l.waits(pod("early"), "rebuilt")
			writes := l.Count("update", spec.Ledgers.Name)
			pass(DefaultReservationTTL)
			l.expect("pods", "1+0")
			if more := l.Count("update", spec.Ledgers.Name) - writes; more > 3 {
				t.Errorf("the rebuild took %d writes", more)
			}
			l.create("second")
			l.waits(pod("third"), "limit 2")
		})
	}
}

func TestAnEditAfterARestoreCountsAlthoughItsGenerationWasUsedBefore(t *testing.T) {
	withLeader(t, func(l *leading) {
		edit := func(limit int) {
			l.Put(spec.GlobalCustomQuotas, "{metadata: {name: pods, generation: 2}, spec: {limit: %d, sources: [{kind: Pod, op: count}]}}", limit)
		}
		l.quota("pods", countPods)
		restore := l.Backup()
		edit(9)
		pass(3 * time.Second)
		l.refuseAll(http.StatusServiceUnavailable, 10*time.Second, func() {
			restore(false)
			edit(1)
		})
		pass(DefaultReservationTTL + time.Minute)
		l.create("first")
		l.waits(pod("second"), "limit 1")
	})
}

func TestARequestThatCannotBeDecidedWaitsToo(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		l.refuseAll(http.StatusInternalServerError, time.Second, func() { l.waits(pod("first"), "could not be checked") })
	})
	for _, c := range []struct {
		hook     string
		failOpen bool
		want     string
	}{
		{"enforce-create-1", false, `"uid":"a-1","allowed":false,"status":{"metadata":{},"status":"Failure","message":"exceeded quota: `},
		{"enforce-create-1", true, `"uid":"a-1","allowed":true`},
		{"advise-create-1", false, "EOF\n"},
	} {
		body := strings.NewReader(`{"kind":"AdmissionReview","request":{"uid":"a-1","object":` + pod("first") + `}}`)
		request, reply := httptest.NewRequest(http.MethodPost, "/", body), httptest.NewRecorder()
		request.SetPathValue("hook", c.hook)
		if TurnAway(c.failOpen)(reply, request, io.EOF); !strings.Contains(reply.Body.String(), c.want) {
			t.Errorf("%+v: got %s", c, reply.Body)
		}
	}
}

func TestAQuotaThatGotInUncheckedAndCannotBeCountedRejectsNobody(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.Hook(func(_ context.Context, r kubetest.Request) int {
			return map[string]int{"pods": http.StatusForbidden}[r.Resource]
		})
		l.quota("pods", countPods)
		if answer := l.review(pod("first")); !answer.Allowed || !strings.Contains(fmt.Sprint(answer.Warnings), "is not enforced") {
			t.Errorf("without the right to list, a create gets %v", answer)
		}
		if !l.says("pods", "is not enforced") || !l.says("pods", "tidemark rbac") {
			t.Errorf("the status is %v", l.status("pods"))
		}
		l.Put(kube.Pods, "%s", pod("first"))
		l.Hook(nil)
		pass(time.Minute)
		l.create("second")
		l.expect("pods", "2+0")

		// A quota that has a count keeps to it.
		l.Hook(func(_ context.Context, r kubetest.Request) int {
			return map[string]int{"pods": http.StatusForbidden}[r.Resource]
		})
		l.CutWatches()
		pass(time.Minute)
		l.waits(pod("third"), "would be exceeded")
	})
}
