package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/reconcile/fleet"
)

// FleetOptions say how this process shares its work with others.
type FleetOptions struct {
	LeaderElect        bool
	Shard, TotalShards int
}

func (o FleetOptions) shard() fleet.Shard { return fleet.Shard{Index: o.Shard, Total: o.TotalShards} }

func findFleet(section *config.Clusters, flags Options, connector *connector, log *slog.Logger) (fleet.Fleet, error) {
	shard := flags.Fleet.shard()
	if err := shard.Validate(); err != nil {
		return nil, err
	}
	options := fleet.Options{Connect: connector.connect, Shard: shard, Log: log}
	switch {
	case section == nil && shard.Total > 1:
		return nil, errors.New("--total-shards divides clusters, and the config has no `clusters`; for more replicas on one cluster use --leader-elect")
	case section == nil:
		home, err := connector.home()
		return fleet.NewSingle(home), err
	case flags.Node != "":
		return nil, errors.New("--node serves one node of one cluster, so the config must not have `clusters`")
	case section.KCP == nil:
		return fleet.NewDirectory(section.KubeconfigDir, options), nil
	}
	provider, err := connector.homeConfig()
	if err != nil {
		return nil, err
	}
	return fleet.NewKCP(provider, section.KCP.Exports, section.KCP.Selects, options)
}

// strandedCheck is how often externals are looked at for a cluster that is not in the fleet.
const strandedCheck = 5 * time.Second

// warnOfStranded logs each external that no cluster is there for. It has no series to say so: they end with a cluster.
func (d *Daemon) warnOfStranded(ctx context.Context) {
	var logged logonce.States
	for d.clustered() && kube.Sleep(ctx, strandedCheck) {
		began, _ := logged.Only(d.stranded(everyRule))
		for _, cause := range began {
			d.log.Warn("An external is idle", "err", cause)
		}
	}
}

func everyRule(*config.Rule) bool { return true }

// stranded describes each wanted external whose cluster should be among this shard's, and is not.
func (d *Daemon) stranded(wanted func(*config.Rule) bool) (causes []string) {
	members := d.members.all()
	for _, e := range d.configs.current().Externals {
		present := slices.ContainsFunc(members, func(m *member) bool { return m.Name == e.Cluster })
		if e.Cluster != "" && wanted(&e.Rule) && d.options.Fleet.shard().Owns(e.Cluster) && !present {
			causes = append(causes, fmt.Sprintf("rule %s: the fleet has no cluster %s, so all its data is kept; add the kubeconfig, or remove the rule", e.Name, e.Cluster))
		}
	}
	return causes
}
