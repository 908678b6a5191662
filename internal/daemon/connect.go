package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/common/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark/tidemark/internal/kube"
)

// kubeconfig follows kubectl's rules, and then looks for a surrounding cluster.
func (d *Daemon) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = d.options.Kubeconfig
	rules.MigrationRules = nil // They would write to the user's home.
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: d.options.Context})
}

func (d *Daemon) homeConfig() (*rest.Config, error) {
	config, err := d.kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to work on: give --kubeconfig, set KUBECONFIG, or run in a Pod")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig and --context", err)
	}
	return config, nil
}

func (d *Daemon) connectHome() (*kube.Endpoint, error) {
	config, err := d.homeConfig()
	if err != nil {
		return nil, err
	}
	return d.connect(config, "", nil)
}

// connect makes an endpoint with this process's settings, without contacting it.
func (d *Daemon) connect(config *rest.Config, name string, provider *kube.Endpoint) (*kube.Endpoint, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "tidemark/" + version.Version
	return kube.NewEndpoint(config, kube.Options{
		Name: name, Provider: provider, Log: d.log,
		DryRun: d.options.DryRun, DeleteRate: d.options.DeleteRate,
		Fence: func(ctx context.Context) (context.Context, context.CancelFunc, error) { return d.election.fence(ctx) },
	})
}
