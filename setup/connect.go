package setup

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/prometheus/common/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/fleet"
)

type Connector struct {
	options Options
	fence   deletion.Fence
	log     *slog.Logger
	// Home is the cluster of --kubeconfig, which holds the Lease and the certificates.
	Home func() (*cluster.Cluster, error)
}

// NewConnector takes a nil fence when there is no election.
func NewConnector(options Options, fence deletion.Fence, log *slog.Logger) *Connector {
	c := &Connector{options: options, fence: fence, log: log}
	c.Home = sync.OnceValues(func() (*cluster.Cluster, error) {
		config, err := c.homeConfig()
		if err != nil {
			return nil, err
		}
		return c.connect(config, "", nil)
	})
	return c
}

// Kubeconfig follows kubectl's rules, and then looks for a surrounding cluster.
func (c *Connector) Kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.options.Kubeconfig
	rules.MigrationRules = nil // They would write to the user's home.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.options.Context})
}

func (c *Connector) homeConfig() (*rest.Config, error) {
	config, err := c.Kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to work on: give --kubeconfig, set KUBECONFIG, or run in a Pod")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig and --context", err)
	}
	return config, nil
}

// connect makes a cluster with this process's settings, without contacting it.
func (c *Connector) connect(config *rest.Config, name string, provider *cluster.Cluster) (*cluster.Cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "tidemark/" + version.Version
	return cluster.New(config, cluster.Options{
		Name: name, Provider: provider, Log: c.log, DryRun: c.options.DryRun, DeleteRate: c.options.DeleteRate, Fence: c.fence,
	})
}

// HomeIfAny is Home, or nil if there is no kubeconfig.
func (c *Connector) HomeIfAny() (*cluster.Cluster, error) {
	if _, err := c.Kubeconfig().ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, nil
	}
	return c.Home()
}

// FollowState keeps a control current until stop is called. A fleet needs no cluster of its own, and then has no state.
func (c *Connector) FollowState(control *state.Control) (stop func()) {
	home, err := c.Home()
	if err != nil {
		c.log.Warn("Working without the state: no pause or approval reaches this process, and a restart counts anew", "err", err)
		return func() {}
	}
	return control.Follow(c.options.Store(home), home.Informers)
}

func (c *Connector) Fleet(section *config.Clusters) (fleet.Fleet, error) {
	shard := c.options.Shard
	if err := shard.Validate(); err != nil {
		return nil, err
	}
	options := fleet.Options{Connect: c.connect, Shard: shard, Log: c.log}
	switch {
	case section == nil && shard.Total > 1:
		return nil, errors.New("--total-shards divides clusters, and the config has no `clusters`; " +
			"for more replicas on one cluster use --leader-elect")
	case section == nil:
		home, err := c.Home()
		return fleet.NewSingle(home), err
	case c.options.Node != "":
		return nil, errors.New("--node serves one node of one cluster, so the config must not have `clusters`")
	case section.KCP == nil:
		return fleet.NewDirectory(section.KubeconfigDir, options), nil
	}
	provider, err := c.homeConfig()
	if err != nil {
		return nil, err
	}
	return fleet.NewKCP(provider, section.KCP.Exports, section.KCP.Selects, options)
}
