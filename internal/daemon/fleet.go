package daemon

import (
	"context"

	"github.com/tidemark/tidemark/internal/kube"
)

// FleetOptions say how this process shares its work with others.
type FleetOptions struct {
	LeaderElect        bool
	Shard, TotalShards int
}

// clusters finds the endpoints to work on.
type clusters struct {
	idle
	daemon *Daemon
	home   *kube.Endpoint
}

func newClusters(d *Daemon) (*clusters, error) {
	home, err := d.home()
	return &clusters{daemon: d, home: home}, err
}

// serveAll serves each endpoint for as long as it belongs to this process, until ctx ends.
func (c *clusters) serveAll(ctx context.Context) { c.daemon.serve(ctx, c.home) }

// open returns today's endpoints, and an error for those that are missing.
func (c *clusters) open(context.Context) ([]*kube.Endpoint, error) {
	return []*kube.Endpoint{c.home}, nil
}
