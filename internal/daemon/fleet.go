package daemon

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/fleet"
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
	fleet  fleet.Fleet
}

func newClusters(d *Daemon) (*clusters, error) {
	found, err := d.findFleet(d.config.current().Clusters)
	return &clusters{daemon: d, fleet: found}, err
}

func (d *Daemon) findFleet(section *config.Clusters) (fleet.Fleet, error) {
	shard := fleet.Shard{Index: d.options.Fleet.Shard, Total: d.options.Fleet.TotalShards}
	if err := shard.Validate(); err != nil {
		return nil, err
	}
	options := fleet.Options{Connect: d.connect, Shard: shard, Log: d.log}
	switch {
	case section == nil && shard.Total > 1:
		return nil, errors.New("--total-shards divides clusters, and the config has no `clusters`; for more replicas on one cluster use --leader-elect")
	case section == nil:
		home, err := d.home()
		return fleet.NewSingle(home), err
	case d.options.Node != "":
		return nil, errors.New("--node serves one node of one cluster, so the config must not have `clusters`")
	case section.KCP == nil:
		return fleet.NewDirectory(section.KubeconfigDir, options), nil
	}
	provider, err := d.homeConfig()
	if err != nil {
		return nil, err
	}
	return fleet.NewKCP(provider, section.KCP.Exports, section.KCP.Selects, options)
}

// serveAll serves each endpoint for as long as it belongs to this process, until ctx ends.
func (c *clusters) serveAll(ctx context.Context) { c.fleet.Run(ctx, c.daemon.serve) }

// open returns today's endpoints, and an error for those that are missing.
func (c *clusters) open(ctx context.Context) ([]*kube.Endpoint, error) { return c.fleet.Open(ctx) }

func (c *clusters) collectors() []prometheus.Collector {
	return []prometheus.Collector{collector.NewFleet(c.daemon.clustered(), func() (fleet.Snapshot, bool) {
		// Standbys and the Pods of a DaemonSet would count the leader's clusters again.
		return c.fleet.Snapshot(), c.daemon.leading() && c.daemon.options.Node == ""
	})}
}

func (c *clusters) report() (string, any) { return "fleet", c.fleet.Snapshot() }

// isProvider reports whether s is the kcp workspace of the APIExports. It holds
// the quotas and the webhook's configuration; rules do not apply to its objects.
func (s *site) isProvider() bool {
	section := s.configs.current().Clusters
	return section != nil && section.KCP != nil && s.Provider == nil
}
