package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/prometheus/common/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
)

// connector makes clusters with this process's settings.
type connector struct {
	options Options
	fence   kube.Fence
	log     *slog.Logger
	// home is the cluster of --kubeconfig, which holds the Lease and the certificates.
	home func() (*cluster.Cluster, error)
}

func newConnector(options Options, fence kube.Fence, log *slog.Logger) *connector {
	c := &connector{options: options, fence: fence, log: log}
	c.home = sync.OnceValues(c.connectHome)
	return c
}

// ClusterAtHand returns the cluster of --kubeconfig, read-only, or nil if there is none.
func ClusterAtHand(options Options, log *slog.Logger) (*cluster.Cluster, error) {
	options.DryRun = true
	return HomeIfAny(options, log)
}

// HomeIfAny returns the cluster of --kubeconfig, or nil if there is none.
func HomeIfAny(options Options, log *slog.Logger) (*cluster.Cluster, error) {
	c := newConnector(options, nil, log)
	if _, err := c.kubeconfig().ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, nil
	}
	return c.home()
}

// kubeconfig follows kubectl's rules, and then looks for a surrounding cluster.
func (c *connector) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.options.Kubeconfig
	rules.MigrationRules = nil // They would write to the user's home.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.options.Context})
}

func (c *connector) homeConfig() (*rest.Config, error) {
	config, err := c.kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to work on: give --kubeconfig, set KUBECONFIG, or run in a Pod")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig and --context", err)
	}
	return config, nil
}

func (c *connector) connectHome() (*cluster.Cluster, error) {
	if offline := c.options.Offline; offline != nil {
		return offline.connect(c.log)
	}
	config, err := c.homeConfig()
	if err != nil {
		return nil, err
	}
	return c.connect(config, "", nil)
}

// connect makes a cluster with this process's settings, without contacting it.
func (c *connector) connect(config *rest.Config, name string, provider *cluster.Cluster) (*cluster.Cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "tidemark/" + version.Version
	return cluster.New(config, cluster.Options{
		Name: name, Provider: provider, Log: c.log,
		DryRun: c.options.DryRun, DeleteRate: c.options.DeleteRate,
		Fence: c.fence,
	})
}
