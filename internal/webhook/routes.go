package webhook

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// mountWait bridges the moments in which a cluster has no handler: while the
// daemon starts, and while it reconnects with new credentials.
const mountWait = 5 * time.Second

type route struct {
	cluster Cluster
	handler http.Handler
	secrets *pathSecrets
}

var errNotServed = errors.New("this Tidemark is not serving the cluster; its log says why. " +
	"If the cluster has left the fleet, delete the ValidatingWebhookConfiguration there")

// routes hands each review to its cluster's handler.
type routes struct {
	wait     time.Duration
	turnAway func(http.ResponseWriter, *http.Request, error)

	mu        sync.RWMutex
	byCluster map[string]*route
	added     chan struct{} // closed and replaced by each add
}

func newRoutes(turnAway func(http.ResponseWriter, *http.Request, error)) *routes {
	if turnAway == nil {
		turnAway = func(w http.ResponseWriter, _ *http.Request, cause error) {
			http.Error(w, cause.Error(), http.StatusServiceUnavailable)
		}
	}
	return &routes{wait: mountWait, turnAway: turnAway, byCluster: map[string]*route{}, added: make(chan struct{})}
}

func (rs *routes) add(r *route) (remove func()) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	name := r.cluster.Name
	rs.byCluster[name] = r
	close(rs.added)
	rs.added = make(chan struct{})
	return func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		if rs.byCluster[name] == r {
			delete(rs.byCluster, name)
		}
	}
}

func (rs *routes) all() []*route {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	return slices.Collect(maps.Values(rs.byCluster))
}

func (rs *routes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hook, secret, _ := strings.Cut(r.PathValue("hook"), secretMark)
	r.SetPathValue("hook", hook)
	// Past its timeout an API server answers by itself, in words on which Tekton fails a run for good.
	if timeout, err := time.ParseDuration(r.URL.Query().Get("timeout")); err == nil {
		ctx, cancel := context.WithTimeout(r.Context(), timeout-timeout/5)
		defer cancel()
		r = r.WithContext(ctx)
	}
	found := rs.await(r)
	if found == nil {
		rs.turnAway(w, r, errNotServed)
		return
	}
	switch admitted, err := found.secrets.admits(r.Context(), secret); {
	case err != nil:
		rs.turnAway(w, r, err)
	case admitted:
		found.handler.ServeHTTP(w, r)
	default:
		http.Error(w, "This path is not the one in the cluster's ValidatingWebhookConfiguration.", http.StatusForbidden)
	}
}

// await returns the route of a request's cluster, or nil if none is added in time.
func (rs *routes) await(r *http.Request) *route {
	var giveUp <-chan time.Time
	for {
		rs.mu.RLock()
		found, added := rs.byCluster[r.PathValue("cluster")], rs.added
		rs.mu.RUnlock()
		if found != nil {
			return found
		}
		if giveUp == nil {
			giveUp = time.After(rs.wait)
		}
		select {
		case <-added:
		case <-r.Context().Done():
			return nil
		case <-giveUp:
			return nil
		}
	}
}
