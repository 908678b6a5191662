// Package pass goes through the clusters one time: for `plan`, `explain` and `once`.
package pass

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/setup"
)

type Pass struct {
	options   setup.Options
	config    *config.Config
	log       *slog.Logger
	control   *state.Control
	connector *setup.Connector
	fleet     fleet.Fleet
	// offline takes the place of every cluster, if it is set.
	offline *Offline
	now     func() time.Time
	// missed is true once a cluster could not be reached.
	missed atomic.Bool
}

// New contacts no cluster. offline may be nil.
func New(options setup.Options, loaded *config.Config, offline *Offline, log *slog.Logger) (_ *Pass, err error) {
	p := &Pass{options: options, log: log, offline: offline, now: time.Now, control: state.NewControl(options.Commands(), log)}
	if p.connector = setup.NewConnector(options, nil, log); offline != nil {
		for _, external := range loaded.Externals {
			log.Warn("A plan of manifests leaves out a rule for outside data", "rule", external.Name)
		}
		loaded = new(*loaded)
		loaded.Clusters, loaded.Externals = nil, nil // They reach beyond the manifests.
		p.now = func() time.Time { return offline.At }
		p.connector.Home = func() (*cluster.Cluster, error) {
			return cluster.New(offline.Objects.Config(), cluster.Options{DryRun: true, Log: log, Now: p.now, Served: offline.Objects.Served})
		}
	}
	p.config = options.Adopt(loaded, log)
	p.control.Install(p.config.Installed())
	p.fleet, err = p.connector.Fleet(p.config.Clusters)
	return p, err
}

// CheckRule refuses a name, other than "", that is not that of a rule in the config.
func (p *Pass) CheckRule(name string) error {
	if _, known := p.config.Brakes()[name]; name != "" && !known {
		return fmt.Errorf("the config has no rule %q; %s", name, suggest.Among(name, p.config.Names(config.EveryRule)))
	}
	return nil
}

// loadState reads the stored pauses and halts for a preview, and says why it could not. No cluster at all is no news.
func (p *Pass) loadState(ctx context.Context) error {
	home, err := p.connector.Home()
	if err != nil || p.offline != nil {
		return nil //nolint:nilerr // A fleet needs no cluster of its own.
	}
	if err = p.control.Load(ctx, p.options.Store(home)); kube.IsUnreachable(err) {
		return nil
	}
	return err
}

// eachCluster finds today's clusters, and calls do at the same time for each that answers and serves objects.
// Its error also names the wanted externals that have no cluster.
func (p *Pass) eachCluster(ctx context.Context, wanted func(*config.Rule) bool, do func(*cluster.Cluster) error) error {
	clusters, missing := p.fleet.Open(ctx)
	p.missed.Store(missing != nil)
	for _, c := range clusters {
		defer c.Close()
	}
	for _, cause := range p.options.Stranded(p.config, clusters, wanted) {
		missing = errors.Join(errors.New(cause), missing)
	}
	return errors.Join(missing, gather(clusters, func(c *cluster.Cluster) error {
		err := c.Client.Probe(ctx)
		if err != nil {
			p.missed.Store(true)
		} else if c.ServesObjects() {
			err = do(c)
			c.Events.Flush(ctx)
		}
		if c.Name != "" {
			return prefixLines("cluster "+c.Name+": ", err)
		}
		return err
	}))
}

func (p *Pass) preview(c *cluster.Cluster, runs func(*config.Rule) bool) ttl.PreviewOptions {
	return ttl.PreviewOptions{Cluster: c, Runs: runs, Node: p.options.Node, Control: p.control}
}

func ofRule(name string, err error) error { return prefixLines("rule "+name+": ", err) }

func prefixLines(prefix string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(prefix + strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
}

func gather[T any](items []T, do func(T) error) error {
	return errors.Join(shared.Map(items, len(items), do)...)
}
