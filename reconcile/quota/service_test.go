package quota

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

// leading is a leader and its ledger clients on a server in memory, and on the clock of a synctest bubble.
type leading struct {
	*kubetest.Server
	*Service
	t *testing.T

	mu   sync.Mutex
	hook string
}

// Set implements Registrar, and notes the name of a webhook that enforces.
func (l *leading) Set(webhooks []registrationv1.ValidatingWebhook) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, webhook := range webhooks {
		if hooks.RoleOf(webhook.Name) == hooks.Enforce {
			l.hook = webhook.Name
		}
	}
}

func (*leading) Err() error { return nil }

// probeAnswerer stands in for the API server's call to the probe webhook.
type probeAnswerer struct{ http.RoundTripper }

func (p probeAnswerer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("dryRun") {
		return nil, errors.New(hooks.ProbeAnswer)
	}
	return p.RoundTripper.RoundTrip(r)
}

type noRules struct{}

func (noRules) Deadline(kube.Resource, kube.Key) (time.Time, bool) { return time.Time{}, false }
func (noRules) Revision() uint64                                   { return 0 }
func (noRules) Reclaimer() deletion.Reclaimer                      { return nil }

func withLeader(t *testing.T, test func(*leading)) {
	t.Helper()
	withDeadlines(t, func(*leading) Deadlines { return noRules{} }, test)
}

func withDeadlines(t *testing.T, deadlines func(*leading) Deadlines, test func(*leading)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := kubetest.New(t, runs, kube.Pods, kube.Namespaces, spec.CustomQuotas, spec.GlobalCustomQuotas, spec.Ledgers)
		config := server.Config()
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return probeAnswerer{next} })
		home, _ := cluster.New(config, cluster.Options{})
		l := &leading{Server: server, Service: New(home, Options{Namespace: "own", ReservationTTL: DefaultReservationTTL}), t: t}
		ctx, cancel := context.WithCancel(t.Context())
		var work sync.WaitGroup
		defer pass(time.Minute) // Timers that are still set run out.
		defer work.Wait()
		defer cancel()
		l.Members.Attach(ctx, home, deadlines(l))
		work.Go(func() { l.Run(ctx) })
		work.Go(func() { l.Lead(ctx, l) })
		test(l)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (l *leading) quota(name, fields string) {
	l.Put(spec.GlobalCustomQuotas, "{metadata: {name: %s, generation: 1}, spec: {%s}}", name, fields)
	pass(3 * time.Second)
}

func pod(name string) string { return podIn("a", name) }

func podIn(namespace, name string) string {
	return fmt.Sprintf(`{"metadata": {"namespace": %q, "name": %q, "uid": %[2]q}, "size": 2}`, namespace, name)
}

// admits reviews the create of a Pod, without storing it.
func (l *leading) admits(name string) bool { return l.review(pod(name)).Allowed }

func (l *leading) review(pod string) *admissionv1.AdmissionResponse {
	object, err := kube.ParseObject([]byte(pod))
	if err != nil {
		l.t.Fatal(err)
	}
	request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "request": {"uid": %q,
		"operation": "CREATE", "namespace": %q, "kind": {"version": "v1", "kind": "Pod"}, "resource": {"version": "v1", "resource": "pods"}, "object": %s}}`, object.Name, object.Namespace, pod)))
	l.mu.Lock()
	request.SetPathValue("hook", l.hook)
	l.mu.Unlock()
	reply := httptest.NewRecorder()
	l.ServeHTTP(reply, request)
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(reply.Body.Bytes(), &review); err != nil {
		l.t.Fatalf("%v in %s", err, reply.Body)
	}
	return review.Response
}

func (l *leading) create(name string) {
	l.t.Helper()
	if !l.admits(name) {
		l.t.Fatalf("%s was refused", name)
	}
	l.Put(kube.Pods, "%s", pod(name))
}

// expect checks used and reserved, a few seconds on.
func (l *leading) expect(name, want string) {
	l.t.Helper()
	pass(3 * time.Second)
	got := "no count"
	for _, q := range l.Snapshot().Quotas {
		if q.Name == name && q.Usage != nil {
			got = q.Used.String() + "+" + q.Reserved.String()
		}
	}
	if got != want {
		l.t.Fatalf("%s has %s, want %s", name, got, want)
	}
}

const countPods = "limit: 2, sources: [{kind: Pod, op: count}]"

func TestRoomIsHeldUntilTheObjectIsSeenOrCannotCome(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		l.create("stored")
		if !l.admits("lost") || l.admits("third") {
			t.Fatal("the limit is not 2")
		}
		l.expect("pods", "1+1")
		pass(DefaultReservationTTL - time.Minute)
		l.expect("pods", "1+1")
		pass(time.Minute)
		l.expect("pods", "1+0")

		writes := l.Count("update", spec.Ledgers.Name)
		if pass(time.Hour); l.Count("update", spec.Ledgers.Name) != writes {
			t.Error("an idle ledger was written")
		}
	})
}

func TestAQuotaSettlesWhileAnotherWaitsForItsList(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		l.create("first")
		l.expect("pods", "1+0")
		gate := make(chan struct{})
		l.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Verb == "list" {
				<-gate
			}
			return 0
		})
		l.quota("size", "limit: 9, enforcement: Audit, sources: [{kind: Pod, path: .size}]")
		l.create("brief")
		l.Delete(kube.Pods, "a", "brief")
		l.expect("pods", "1+0")
		l.expect("size", "no count")
		close(gate)
		l.expect("size", "2+0")
	})
}

func TestALedgerThatCannotBeWrittenAdmitsNothingAndHeals(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		l.Hook(func(_ context.Context, r kubetest.Request) int {
			return map[string]int{"update": http.StatusInternalServerError}[r.Verb]
		})
		if l.admits("first") {
			t.Fatal("a create was admitted without a reservation")
		}
		if attempts := l.Count("update", spec.Ledgers.Name); attempts > 20 {
			t.Errorf("%d writes were tried in a few seconds", attempts)
		}
		l.Hook(nil)
		l.create("second")
		l.expect("pods", "1+0")
	})
}

var runs = kube.Resource{Group: "example.com", Version: "v1", Name: "runs", Kind: "Run", Namespaced: true}
