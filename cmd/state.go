package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kingpin/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/setup"
)

// eachStore calls do for the state of every shard in --namespace, or only for that of --shard. One that fails stops no other.
func (p *program) eachStore(ctx context.Context, do func(state.Store) error) error {
	home, err := p.connector.Home()
	if err != nil {
		return err
	}
	store := p.options.Store(home)
	if p.shardGiven {
		return do(store)
	}
	shards, err := store.Shards(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("cannot look for the state in namespace %s: %w", store.Namespace, err)
	}
	if total := p.options.Shard.Total; len(shards) == 0 || total > 1 {
		for shard := range max(total, 1) {
			shards = append(shards, shard)
		}
	}
	slices.Sort(shards)
	var errs []error
	for _, store.Shard = range slices.Compact(shards) {
		errs = append(errs, do(store))
	}
	return errors.Join(errs...)
}

// noDaemon is said of a state that no leader has written.
func noDaemon(store state.Store) string {
	return fmt.Sprintf("no daemon has recorded its rules in ConfigMap %s; check --namespace, and that the daemon has the rights that `tidemark rbac` prints", store)
}

func (p *program) addLive(command *kingpin.CmdClause) {
	command.Flag("live", "Use the TTL rules and sweeps of the daemon that is installed in --namespace.").BoolVar(&p.live)
}

func (p *program) readOnly() setup.Options {
	options := p.options.Options
	options.DryRun = true
	return options
}

// clusterAtHand returns the cluster of --kubeconfig, read-only, or nil if there is none.
func (p *program) clusterAtHand() (*cluster.Cluster, error) {
	return setup.NewConnector(p.readOnly(), nil, p.log).HomeIfAny()
}

// rules reads the file, or else the installed rules. The built-in ones are only for a cluster that is known to have no others.
func (p *program) rules(ctx context.Context) (*config.Config, error) {
	switch {
	case p.live && p.configGiven:
		return nil, errors.New("--live takes the rules from the cluster, so it cannot go with --config.file; leave out one")
	case !p.live && p.options.ConfigFile != "":
		return config.Load(p.options.ConfigFile)
	}
	store, stored, err := p.readState(ctx)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not read the installed rules: %w; "+
			"ask to be added to the chart's rbac.ruleReaders, or give --config.file", err)
	case err != nil:
		return nil, err
	case len(stored.Names) > 0 || stored.Rules != "" || p.live:
	case p.elsewhere():
		return nil, fmt.Errorf("%s; for the objects in that namespace, write `-n %s`", noDaemon(store), store.Namespace)
	default:
		return p.builtInRules()
	}
	if !p.live {
		fmt.Fprintln(p.stderr, "note: using the rules that are installed in namespace", store.Namespace)
	}
	for _, line := range p.stopsOf(stored) {
		fmt.Fprintln(p.stderr, "note:", line)
	}
	p.options.ConfigFile = ""
	return installedRules(store, stored)
}

func (p *program) readState(ctx context.Context) (state.Store, *state.State, error) {
	home, err := p.connector.Home()
	if err != nil {
		return state.Store{}, nil, err
	}
	store := p.options.Store(home)
	stored, err := store.Read(ctx)
	return store, stored, err
}

func (p *program) builtInRules() (*config.Config, error) {
	fmt.Fprintln(p.stderr, "note: using the built-in rules; give --config.file for others, or an installation's --namespace")
	return config.Load("")
}

func installedRules(store state.Store, stored *state.State) (*config.Config, error) {
	switch {
	case stored.Rules == "" && len(stored.Names) > 0:
		return nil, fmt.Errorf("the installed rules are too large for ConfigMap %s; give --config.file", store)
	case stored.Rules == "":
		return nil, errors.New(noDaemon(store))
	}
	return config.ParseInstalled("ConfigMap "+store.String(), []byte(stored.Rules))
}
