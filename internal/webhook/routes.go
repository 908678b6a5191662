package webhook

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

// A review counts only if its path ends in a secret of its cluster's configuration. That is the one place which has
// them, so replicas need share nothing else, and no cluster of a fleet knows another's.
const (
	// secretMark parts a webhook's name from the secret, in one segment of the path. kube.Client drops both from its errors.
	secretMark = ".secret-"
	// previousSecret is the annotation that keeps a replaced secret valid, for API servers that have not loaded its successor.
	previousSecret = "tidemark.dev/previous-secret" //nolint:gosec // It is the annotation's name.
	// An API server quotes the path to any client whose review fails, so a secret is replaced often, and by each new leader.
	secretLifetime = 10 * time.Minute
	secretOverlap  = time.Minute

	// The configuration is read every rereadEvery, and for an unknown secret, but then with rereadPause between reads.
	rereadEvery   = 30 * time.Second
	rereadPause   = 250 * time.Millisecond
	rereadTimeout = 3 * time.Second

	// mountWait bridges the moments in which a cluster has no handler: while the
	// daemon starts, and while it reconnects with new credentials.
	mountWait, awaitEvery = 5 * time.Second, 20 * time.Millisecond
)

var errNotServed = errors.New("this Tidemark is not serving the cluster; its log says why. " +
	"If the cluster has left the fleet, delete the ValidatingWebhookConfiguration there")

// secretOf returns the secret with which a webhook is registered. It is empty if the path has none.
func secretOf(hook *admissionv1.ValidatingWebhook) string {
	path := hook.ClientConfig.URL
	if service := hook.ClientConfig.Service; service != nil {
		path = service.Path
	}
	if path == nil {
		return ""
	}
	_, secret, _ := strings.Cut((*path)[strings.LastIndex(*path, "/")+1:], secretMark)
	return secret
}

// route is where one cluster's reviews go, and the secrets that they may carry.
type route struct {
	Cluster
	handler http.Handler
	secrets atomic.Pointer[[]string]
	// reread returns once a read of the secrets has ended that began after the call. Callers that wait together share one.
	reread func() error
}

// Mount sends the cluster's reviews to handler until unmount is called, and nobody else's.
// The request's path value "hook" is the name of the webhook that fired.
func (s *Server) Mount(cluster Cluster, handler http.Handler) (unmount func()) {
	ctx, stop := context.WithCancel(context.Background())
	var reads shared.Runs[*route, error]
	var readAt time.Time
	r := &route{Cluster: cluster, handler: handler}
	r.secrets.Store(new([]string))
	r.reread = func() error {
		return reads.Next(r, func() error {
			kube.Sleep(ctx, rereadPause-time.Since(readAt))
			readAt = time.Now()
			return s.readSecrets(ctx, r)
		})
	}
	go func() {
		for running := true; running; running = kube.Sleep(ctx, rereadEvery) {
			_ = r.reread() // The last secrets stay, and a review that needs others reports the error.
		}
	}()
	s.routes.Store(cluster.Name, r)
	return func() {
		s.routes.CompareAndDelete(cluster.Name, r)
		stop()
	}
}

func (s *Server) readSecrets(ctx context.Context, r *route) error {
	ctx, cancel := context.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	stored, err := s.configuration(ctx, r.Cluster)
	if err != nil || len(stored.Webhooks) == 0 {
		return err // Reviews may still be on their way from a configuration that was just emptied.
	}
	valid := []string{secretOf(&stored.Webhooks[0])}
	if previous, kept := stored.Annotations[previousSecret]; kept {
		valid = append(valid, previous)
	}
	r.secrets.Store(&valid)
	return nil
}

func (r *route) knows(secret string) bool {
	return slices.ContainsFunc(*r.secrets.Load(), func(valid string) bool {
		return subtle.ConstantTimeCompare([]byte(valid), []byte(secret)) == 1
	})
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	hook, secret, _ := strings.Cut(r.PathValue("hook"), secretMark)
	r.SetPathValue("hook", hook)
	// Past its timeout an API server answers by itself, in words on which Tekton fails a run for good.
	if timeout, err := time.ParseDuration(r.URL.Query().Get("timeout")); err == nil {
		ctx, cancel := context.WithTimeout(r.Context(), timeout-timeout/5)
		defer cancel()
		r = r.WithContext(ctx)
	}
	found, err := s.await(r.Context(), r.PathValue("cluster"))
	if err == nil && !found.knows(secret) {
		err = found.reread()
	}
	switch {
	case found != nil && found.knows(secret):
		found.handler.ServeHTTP(w, r)
	case err != nil:
		s.options.TurnAway(w, r, err)
	default:
		http.Error(w, "This path is not the one in the cluster's ValidatingWebhookConfiguration.", http.StatusForbidden)
	}
}

func (s *Server) await(ctx context.Context, cluster string) (*route, error) {
	for began := time.Now(); ; {
		if found, mounted := s.routes.Load(cluster); mounted {
			return found.(*route), nil
		}
		if time.Since(began) >= mountWait || !kube.Sleep(ctx, awaitEvery) {
			return nil, errNotServed
		}
	}
}
