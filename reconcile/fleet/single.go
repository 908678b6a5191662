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
	return newSnapshot(map[string]error{s.endpoint.Name: s.endpoint.Down()}, nil)
}
