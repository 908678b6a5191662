package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

// registry is a cluster in memory, for which replicas answer without a listener.
type registry struct {
	*kubetest.Server
	t       *testing.T
	cluster Cluster
}

func withRegistry(t *testing.T, test func(*registry)) {
	synctest.Test(t, func(t *testing.T) {
		api := kubetest.New(t, configurations)
		test(&registry{api, t, Cluster{Client: must(kube.NewClient(api.Config(), kube.ClientOptions{})), Log: quiet}})
	})
}

func (r *registry) replica() *Server {
	s := &Server{address: must(parseService("tidemark", "own")), options: Options{TurnAway: unavailable}, keys: &keyring{}}
	s.keys.bundle.Store(new([]byte))
	r.t.Cleanup(s.Mount(r.cluster, echo("in")))
	return s
}

func (r *registry) lead(s *Server) (stop func()) {
	ctx, stop := context.WithCancel(r.t.Context())
	registrar := s.Registrar(r.cluster)
	registrar.Set([]admissionv1.ValidatingWebhook{{Name: "a.tidemark.dev"}})
	go registrar.Run(ctx)
	synctest.Wait()
	return stop
}

func (r *registry) path() string {
	var stored admissionv1.ValidatingWebhookConfiguration
	if err := r.cluster.Client.Read(r.t.Context(), configurations, kube.Key{Name: DefaultConfiguration}, &stored); err != nil {
		r.t.Fatal(err)
	}
	return *stored.Webhooks[0].ClientConfig.Service.Path
}

func (r *registry) expect(want int, s *Server, paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		reply := httptest.NewRecorder()
		s.handler().ServeHTTP(reply, httptest.NewRequest(http.MethodPost, path, nil))
		if reply.Code != want || want == http.StatusOK && reply.Body.String() != "in a.tidemark.dev" {
			r.t.Errorf("%s got %d %q, want %d", path, reply.Code, reply.Body, want)
		}
	}
}

const bare = "/admit/a.tidemark.dev"

func TestOnlyTheRegisteredPathIsAnswered(t *testing.T) {
	withRegistry(t, func(r *registry) {
		s := r.replica()
		r.expect(http.StatusServiceUnavailable, s, bare)
		r.lead(s)
		path := r.path()
		r.expect(http.StatusOK, s, path)
		r.expect(http.StatusForbidden, s, bare, bare+secretMark, path[:len(path)-1], path+"a")

		reads := r.Count("get", configurations.Name)
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() { r.expect(http.StatusForbidden, s, bare) })
		}
		callers.Wait()
		if more := r.Count("get", configurations.Name) - reads; more > 2 {
			t.Errorf("50 unknown paths cost %d reads", more)
		}

		r.Hook(func(context.Context, kubetest.Request) int { return http.StatusInternalServerError })
		time.Sleep(10 * time.Minute)
		r.expect(http.StatusOK, s, path)
		r.expect(http.StatusServiceUnavailable, s, bare)
	})
}

func TestASecretIsReplacedWithNoRefusedReviewAndThenEnds(t *testing.T) {
	withRegistry(t, func(r *registry) {
		// The first leader registered no secret, as releases did.
		r.Put(configurations, "{metadata: {name: tidemark}, webhooks: [{clientConfig: {service: {path: %s}}}]}", bare)
		standby, stop := r.replica(), func() {}
		elect := func() { stop(); stop = r.lead(r.replica()) }
		for _, replace := range []func(){elect, elect, func() { time.Sleep(secretLifetime - time.Minute) }} {
			old := r.path()
			r.expect(http.StatusOK, standby, old)
			replace()
			current := r.path()
			if current == old || path.Dir(current) != path.Dir(bare) || !strings.HasPrefix(current, bare) {
				t.Fatalf("%s became %s, which must differ and still reach a replica that knows no secrets", old, current)
			}
			r.expect(http.StatusOK, standby, current, old)
			r.expect(http.StatusOK, r.replica(), old, current)
			time.Sleep(secretOverlap + repairInterval + rereadEvery)
			r.expect(http.StatusForbidden, standby, old)
		}
	})
}

// An API server quotes the URL of a webhook that fails to any client, Tidemark included, whose errors reach its log, its page and Events.
func TestNoErrorOfOurClientHasTheSecret(t *testing.T) {
	withRegistry(t, func(r *registry) {
		r.lead(r.replica())
		failure := apierrors.NewInternalError(fmt.Errorf(`failed calling webhook "a": Post "https://a%s?timeout=3s": EOF`, r.path()))
		config := r.Config()
		config.Wrap(func(http.RoundTripper) http.RoundTripper { return failing{failure} })
		err := must(kube.NewClient(config, kube.ClientOptions{})).Create(r.t.Context(), configurations, kube.Key{}, struct{}{}, nil)
		if said := fmt.Sprintf("%v %#v", err, err); strings.Contains(said, secretMark) || !strings.Contains(said, bare+"?timeout") {
			t.Errorf("the error is %s", said)
		}
	})
}

type failing struct{ *apierrors.StatusError }

func (f failing) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.WriteHeader(int(f.ErrStatus.Code))
	err := json.NewEncoder(reply).Encode(f.ErrStatus)
	response := reply.Result()
	response.Request = r
	return response, err
}

// Past its timeout the API server answers with a 500 of its own, on which Tekton fails a run for good.
func TestTheWaitForAHandlerCountsAgainstTheTimeOfAReview(t *testing.T) {
	withRegistry(t, func(r *registry) {
		s := r.replica()
		r.lead(s)
		s.Mount(r.cluster, nil)()
		time.AfterFunc(4*time.Second, func() {
			r.t.Cleanup(s.Mount(r.cluster, http.HandlerFunc(func(_ http.ResponseWriter, review *http.Request) {
				kube.Sleep(review.Context(), 12*time.Second)
			})))
		})
		began := time.Now()
		s.handler().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, r.path()+"?timeout=15s", nil))
		if took := time.Since(began); took != 12*time.Second {
			t.Errorf("the answer took %s", took)
		}
	})
}
