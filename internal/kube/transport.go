package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with that auth-provider.
	"k8s.io/client-go/rest"
)

// Renew gives the client credentials for its server. Requests under way finish with the old ones,
// and nothing that was learnt about the cluster is lost.
func (c *Client) Renew(config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.Dial = c.dialer.DialContext
	config.DisableCompression = true
	if config.Proxy == nil {
		// Naming a proxy function keeps the transport out of client-go's process-wide cache,
		// where it would outlive a cluster that has left.
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	config.AuthConfigPersister = ifPossible{config.AuthConfigPersister}
	config.UserAgent = cmp.Or(config.UserAgent, "tidemark")
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	if config.ExecProvider != nil {
		client.Transport = &pluginGuard{next: client.Transport, command: config.ExecProvider.Command}
	} else if config.AuthProvider != nil {
		client.Transport = &pluginGuard{next: client.Transport, command: config.AuthProvider.Name}
	}
	// A redirect would turn a DELETE into a GET, and a proxy's login page would pass for its success.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if old := c.http.Swap(client); old != nil {
		utilnet.CloseIdleConnectionsFor(old.Transport)
	}
	return nil
}

// ifPossible stores a renewed OIDC token in the kubeconfig, as kubectl does. The token is good without that,
// and a kubeconfig from a Secret cannot be written.
type ifPossible struct {
	file rest.AuthProviderConfigPersister
}

func (p ifPossible) Persist(settings map[string]string) error {
	if p.file != nil {
		_ = p.file.Persist(settings)
	}
	return nil
}

// pluginTimeout is how long a cancelled request may take to return before its credential plugin is blamed.
const pluginTimeout = 2 * time.Second

// pluginGuard makes requests end with their context also while the kubeconfig's credential plugin runs.
// client-go waits for a plugin without limit, so one that hangs would keep a cluster's work from ever stopping.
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
		case <-time.After(pluginTimeout):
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

var errSilent = errors.New("no answer")

// responseBody gives up when the server stays silent. Time that the reader
// spends between reads does not count, so a slow consumer of a long list is not cut off.
type responseBody struct {
	ctx         context.Context
	cancel      context.CancelCauseFunc
	server      string
	timeout     time.Duration
	watchdog    *time.Timer
	body        io.ReadCloser
	contentType string
}

func newResponseBody(ctx context.Context, server string, timeout time.Duration) *responseBody {
	a := &responseBody{server: server, timeout: cmp.Or(timeout, defaultTimeout)}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.watchdog = time.AfterFunc(a.timeout, func() { a.cancel(errSilent) })
	return a
}

func (a *responseBody) Read(p []byte) (int, error) {
	a.watchdog.Reset(a.timeout)
	n, err := a.body.Read(p)
	a.watchdog.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = a.explain(err)
	}
	return n, err
}

func (a *responseBody) Close() {
	a.watchdog.Stop()
	if a.body != nil {
		_ = a.body.Close()
	}
	a.cancel(nil)
}

// explain tells the caller's own cancellation from a fault on the way to the server.
func (a *responseBody) explain(err error) error {
	if errors.Is(context.Cause(a.ctx), errSilent) {
		err = fmt.Errorf("%w for %s", errSilent, a.timeout)
	} else if a.ctx.Err() != nil {
		return a.ctx.Err()
	}
	return &UnreachableError{Server: a.server, Err: err}
}
