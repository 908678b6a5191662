package kube

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// pluginPatience is how long a cancelled request may take to return before its credential plugin is blamed.
const pluginPatience = 2 * time.Second

// guardPlugin makes requests end with their context also while the kubeconfig's credential plugin runs.
// client-go waits for a plugin without limit, so one that hangs would keep a cluster's work from ever stopping.
func guardPlugin(config *rest.Config, transport http.RoundTripper) http.RoundTripper {
	if config.ExecProvider == nil {
		return transport
	}
	return &pluginGuard{next: transport, command: config.ExecProvider.Command}
}

type pluginGuard struct {
	next    http.RoundTripper
	command string
	// abandoned is closed when the last request that was given up has returned.
	// Until then no other begins, so that they do not pile up behind the plugin.
	abandoned atomic.Pointer[chan struct{}]
}

func (g *pluginGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	if abandoned := g.abandoned.Load(); abandoned != nil {
		select {
		case <-*abandoned:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pluginPatience):
			return nil, fmt.Errorf("the kubeconfig's credential plugin %s has not returned; end it, and give it a timeout", g.command)
		}
	}

	type result struct {
		response *http.Response
		err      error
	}
	results, returned := make(chan result), make(chan struct{})
	go func() {
		defer close(returned)
		response, err := g.next.RoundTrip(r)
		select {
		case results <- result{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()
	select {
	case got := <-results:
		return got.response, got.err
	case <-ctx.Done():
		g.abandoned.Store(&returned)
		return nil, ctx.Err()
	}
}

// WrappedRoundTripper lets apimachinery reach the idle connections.
func (g *pluginGuard) WrappedRoundTripper() http.RoundTripper { return g.next }
