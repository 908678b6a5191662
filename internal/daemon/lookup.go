package daemon

import (
	"log/slog"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark/tidemark/internal/kube"
)

// ClusterAtHand returns a read-only endpoint for the cluster of --kubeconfig, or nil if there is none.
func ClusterAtHand(options Options, log *slog.Logger) (*kube.Endpoint, error) {
	options.DryRun = true
	d := &Daemon{options: options, log: log, election: &election{}}
	if _, err := d.kubeconfig().ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, nil
	}
	return d.connectHome()
}
