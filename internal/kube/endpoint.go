package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

const (
	probeInterval = 5 * time.Second
	probePatience = 10 * time.Second
)

// Options are the settings of an Endpoint.
type Options struct {
	// Name is the `cluster` label. It is empty for the one cluster of a config without `clusters`.
	Name string
	// DryRun refuses every write.
	DryRun bool
	// DeleteRate is in deletions a second; 0 is unlimited.
	DeleteRate float64
	// Fence is nil when there is no election.
	Fence Fence
	// Provider makes the endpoint a kcp virtual workspace, of an export in that workspace.
	Provider *Endpoint
	Log      *slog.Logger
}

// Endpoint is one API address, a cluster or a kcp virtual workspace, with all that talks to it.
type Endpoint struct {
	Name       string
	Created    time.Time
	Provider   *Endpoint
	DryRun     bool
	Log        *slog.Logger
	Client     *Client
	Discovery  *Discovery
	Informers  *Informers
	Executor   *Executor
	Events     *Events
	Workspaces *Workspaces

	probed atomic.Pointer[error]
}

// NewEndpoint prepares an endpoint without contacting it. Close it when it is no longer used.
func NewEndpoint(config *rest.Config, options Options) (*Endpoint, error) {
	client, err := newClient(config, options)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig for %s: %w", config.Host, err)
	}
	log := options.Log
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	if options.Name != "" {
		log = log.With("cluster", options.Name)
	}
	return &Endpoint{
		Name:       options.Name,
		Created:    time.Now(),
		Provider:   options.Provider,
		DryRun:     options.DryRun,
		Log:        log,
		Client:     client,
		Discovery:  &Discovery{client: client, groups: map[schema.GroupVersion]*groupAnswer{}},
		Informers:  &Informers{client: client, running: map[informerKey]*informer{}},
		Executor:   newExecutor(client, options),
		Events:     &Events{client: client, log: log, wake: make(chan struct{}, 1), pending: map[warningKey]Warning{}},
		Workspaces: newWorkspaces(),
	}, nil
}

// Close drops the endpoint's connections.
func (e *Endpoint) Close() { e.Client.dialer.CloseAll() }

// Cluster is the `cluster` label for the objects of a workspace, and whether they are in scope.
func (e *Endpoint) Cluster(workspace string) (string, bool) {
	if e.Provider == nil {
		return e.Name, true
	}
	return e.Workspaces.Path(workspace)
}

// Now is the time to hold deadlines against: this machine's, unless that is ahead of the API server's.
func (e *Endpoint) Now() time.Time { return e.Client.clock.correct(time.Now()) }

// Skew is how far this machine's clock is provably ahead of the API server's.
func (e *Endpoint) Skew() time.Duration { return e.Client.clock.skew(time.Now()) }

// Down says why the last probe of Run failed, and is nil if it was answered.
func (e *Endpoint) Down() error {
	if err := e.probed.Load(); err != nil {
		return *err
	}
	return errors.New("the API server has not answered yet")
}

// Run probes the server and raises queued Events until ctx ends.
func (e *Endpoint) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { e.Events.run(ctx) })

	failures, ahead := 0, false
	for {
		err := e.Probe(ctx)
		if ctx.Err() != nil {
			return
		}
		e.probed.Store(&err)
		pause := probeInterval
		if err != nil {
			if failures++; failures == 1 {
				e.Log.Error("The cluster is not answering; retrying. Check the kubeconfig and the network", "err", err)
			}
			pause = Backoff(failures, probeInterval, err)
		} else if failures > 0 {
			failures = 0
			e.Log.Info("The cluster is answering again")
		}
		was, skew := ahead, e.Skew()
		if ahead = skew > skewTolerance; ahead && !was {
			e.Log.Warn("This machine's clock is ahead of the API server's; deadlines follow the server's. Check time synchronisation",
				"ahead", skew.Round(100*time.Millisecond))
		}
		if !Sleep(ctx, pause) {
			return
		}
	}
}

// Probe checks that the server answers and accepts our credentials.
func (e *Endpoint) Probe(ctx context.Context) error {
	err := e.Client.do(ctx, request{method: http.MethodGet, path: "/version", patience: probePatience}, nil)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsTooManyRequests(err) {
		return nil
	}
	return WithCure(err)
}
