// Package cluster bundles all that talks to one API server: a cluster, or a kcp virtual workspace.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
)

const probeInterval = 5 * time.Second

type Options struct {
	// Name is the `cluster` label. It is empty for the one cluster of a config without `clusters`.
	Name string
	// DryRun refuses every write.
	DryRun bool
	// DeleteRate is in deletions a second; 0 is unlimited.
	DeleteRate float64
	// Fence is nil when there is no election.
	Fence deletion.Fence
	// Provider makes the cluster a kcp virtual workspace, of an export in that workspace.
	Provider *Cluster
	Log      *slog.Logger
	// Now replaces the clock, and Served discovery, if they are set.
	Now    func() time.Time
	Served func() []kube.Served
}

// Cluster is what an area of work gets: a client, informers, a deleter and a clock.
type Cluster struct {
	Name   string
	DryRun bool
	Log    *slog.Logger

	Client     *kube.Client
	Discovery  *kube.Discovery
	Informers  *informer.Informers
	Deleter    *deletion.Deleter
	Events     *kube.Events
	Workspaces *Workspaces
	// Now is the time to hold deadlines against; see kube.Client.Now.
	Now func() time.Time

	provider *Cluster
	// virtual has a provider's virtual workspaces as its keys, and is nil for any other cluster.
	virtual *sync.Map
	probed  atomic.Pointer[error]
}

// New prepares a cluster without contacting it. Close it when it is no longer used.
func New(config *rest.Config, options Options) (*Cluster, error) {
	client, err := kube.NewClient(config, kube.ClientOptions{ReadOnly: options.DryRun, Virtual: options.Provider != nil})
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig for %s: %w", config.Host, err)
	}
	log, discovery := cmp.Or(options.Log, slog.New(slog.DiscardHandler)), kube.NewDiscovery(client)
	if options.Name != "" {
		log = log.With("cluster", options.Name)
	}
	c := &Cluster{
		Name: options.Name, DryRun: options.DryRun, Log: log, provider: options.Provider,
		Client: client, Discovery: discovery, Informers: informer.New(client, discovery),
		Deleter:    deletion.New(client, deletion.Options{Rate: options.DeleteRate, Fence: options.Fence, DryRun: options.DryRun}),
		Events:     kube.NewEvents(client, log),
		Workspaces: newWorkspaces(),
	}
	if c.Now, discovery.Known = options.Now, options.Served; c.Now == nil {
		c.Now = client.Now
	}
	if c.provider != nil {
		c.provider.virtual.Store(c, nil)
	} else {
		c.Workspaces.paths[""], c.Workspaces.complete = c.Name, true
	}
	return c, nil
}

func (c *Cluster) Close() {
	if c.provider != nil {
		c.provider.virtual.Delete(c)
	}
	c.Client.Close()
}

// Down says why the last probe of Run failed, and is nil if it was answered.
func (c *Cluster) Down() error {
	if err := c.probed.Load(); err != nil {
		return *err
	}
	return errors.New("the API server has not answered yet")
}

// Run probes the server and raises queued Events until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	defer shared.Start(ctx, c.Events.Run, func(ctx context.Context) { c.Client.History.OnRestore(ctx, c.logRestore) })()
	var logged logonce.States
	for failures := 0; ; {
		err := c.Client.Probe(ctx)
		if ctx.Err() != nil {
			return
		}
		c.probed.Store(&err)
		pause := probeInterval
		if err != nil {
			if failures++; failures == 1 {
				c.Log.Error("The cluster is not answering; retrying. Check the kubeconfig and the network", "err", err)
			}
			pause = kube.Backoff(failures, probeInterval, err)
		} else if failures > 0 {
			failures = 0
			c.Log.Info("The cluster is answering again")
		}
		if skew := c.Client.Skew(); logged.Began("ahead", skew > kube.SkewTolerance) {
			c.Log.Warn("This machine's clock is ahead of the API server's; deadlines follow the server's. Check time synchronisation",
				"ahead", skew.Round(100*time.Millisecond))
		}
		if !kube.Sleep(ctx, pause) {
			return
		}
	}
}

func (c *Cluster) logRestore() {
	c.Log.Warn("resourceVersions have gone backwards, as after a restore of etcd; listing everything again and rebuilding ledgers. See docs/undo.md#after-a-restore-of-etcd")
}
