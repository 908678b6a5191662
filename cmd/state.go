package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kingpin/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/daemon"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

// eachStore calls do for the state of every shard in --namespace, or only for that of --shard. One that fails stops no other.
func (p *program) eachStore(ctx context.Context, do func(state.Store) error) error {
	home, err := daemon.Home(p.options, p.log)
	if err != nil {
		return err
	}
	defer home.Close()
	return p.eachStoreIn(ctx, home.Client, do)
}

func (p *program) eachStoreIn(ctx context.Context, client *kube.Client, do func(state.Store) error) error {
	store := state.Store{Client: client, Namespace: p.options.Namespace}
	shards, err := p.shards(ctx, store)
	for _, store.Shard = range shards {
		err = errors.Join(err, do(store))
	}
	return err
}

func (p *program) shards(ctx context.Context, store state.Store) ([]int, error) {
	fleet := p.options.Fleet
	if p.shardGiven {
		return []int{fleet.Shard}, nil
	}
	shards, err := store.Shards(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot look for the state in namespace %s: %w", store.Namespace, err)
	}
	if len(shards) == 0 || fleet.TotalShards > 1 {
		for shard := range max(fleet.TotalShards, 1) {
			shards = append(shards, shard)
		}
	}
	slices.Sort(shards)
	return slices.Compact(shards), nil
}

// noDaemon is said of a state that no leader has written.
func noDaemon(store state.Store) string {
	return fmt.Sprintf("no daemon has recorded its rules in ConfigMap %s; check --namespace, and that the daemon has the rights that `tidemark rbac` prints", store)
}

func (p *program) addLive(command *kingpin.CmdClause) {
	command.Flag("live", "Use the TTL rules and sweeps of the daemon that is installed in --namespace.").BoolVar(&p.live)
}

// useLiveRules reads the installed rules if --live asks for them, and says when the built-in ones are used.
func (p *program) useLiveRules(ctx context.Context) error {
	switch {
	case !p.live && p.options.ConfigFile == "":
		fmt.Fprintln(p.stderr, "note: using the built-in rules; give --live for the installed ones, or --config.file")
		return nil
	case !p.live:
		return nil
	case p.configGiven:
		return errors.New("--live takes the rules from the cluster, so it cannot go with --config.file; leave out one")
	case p.options.Offline != nil:
		return errors.New("--live needs a cluster, so it cannot go with --objects; give --config.file")
	}
	home, err := daemon.Home(p.options, p.log)
	if err != nil {
		return err
	}
	defer home.Close()
	store := state.Store{Client: home.Client, Namespace: p.options.Namespace, Shard: p.options.Fleet.Shard}
	state, err := store.Read(ctx)
	switch {
	case err != nil:
		return err
	case state.Rules == "" && len(state.Names) > 0:
		return fmt.Errorf("the installed rules are too large for ConfigMap %s; give --config.file in place of --live", store)
	case state.Rules == "":
		return errors.New(noDaemon(store))
	}
	p.options.ConfigFile, p.options.Live = "", &daemon.LiveRules{From: "ConfigMap " + store.String(), Text: state.Rules}
	for _, line := range p.stopsOf(state) {
		fmt.Fprintln(p.stderr, "note:", line)
	}
	return nil
}
