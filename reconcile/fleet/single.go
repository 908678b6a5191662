package fleet

import (
	"context"

	"github.com/tidemark/tidemark/internal/kube"
)

type single struct{ endpoint *kube.Endpoint }

// NewSingle returns the fleet of one cluster that never leaves.
func NewSingle(endpoint *kube.Endpoint) Fleet { return single{endpoint} }

func (s single) Run(ctx context.Context, serve Serve) { serve(ctx, s.endpoint) }

func (s single) Open(context.Context) ([]*kube.Endpoint, error) {
	return []*kube.Endpoint{s.endpoint}, nil
}

func (s single) Snapshot() Snapshot {
	cause := ""
	if !s.endpoint.Up() {
		cause = notAnswering
	}
	return newSnapshot(map[string]string{s.endpoint.Name: cause}, nil)
}
