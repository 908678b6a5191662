package daemon

import (
	"context"

	"github.com/tidemark/tidemark/internal/kube"
)

// QuotaOptions are the settings of the webhook and the ledgers.
type QuotaOptions struct{}

type quotas struct {
	idle
	daemon *Daemon
}

func newQuotas(d *Daemon) (*quotas, error) { return &quotas{daemon: d}, nil }

// explain returns a line for each quota that the object counts against.
func (q *quotas) explain(context.Context, *site, kube.Resource, *kube.Object) ([]string, error) {
	return nil, nil
}
