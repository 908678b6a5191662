package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/pass"
)

func (p *program) addOnce() {
	var options pass.OnceOptions
	const help = "Delete what is due, waiting out any grace period, then exit."
	command := p.command("once", help, func(ctx context.Context) error { return p.once(ctx, options) })
	addIn(command, &p.options.In, "Delete only in this namespace.")
	command.Flag("all-namespaces", "Say that --namespace is meant as Tidemark's own, although it has no state yet.").
		Short('A').BoolVar(&p.everywhere)
	command.Flag("rule", "Run only this rule.").PlaceHolder("NAME").StringVar(&options.Rule)
	command.Flag("force", "Pass that rule's brake, as an approval would. A pause still holds.").BoolVar(&options.Force)
}

func (p *program) once(ctx context.Context, options pass.OnceOptions) error {
	if err := p.checkScope(ctx); err != nil {
		return err
	}
	rules, err := p.rules(ctx)
	if err != nil {
		return err
	}
	if rules.LacksArchive && !p.options.DryRun {
		return errors.New("the installed rules delete through an archive, which only their file names; give --config.file")
	}
	one, err := pass.New(p.options.Options, rules, nil, p.log)
	if err != nil {
		return err
	}
	p.log.Info("Making one pass", "config", cmp.Or(p.options.ConfigFile, "none"),
		"in", cmp.Or(p.options.In, "all namespaces"), "dry_run", p.options.DryRun)
	deleted, err := one.Once(ctx, options)
	p.log.Info("The pass has ended", "deleted", deleted, "complete", err == nil)
	return err
}

// elsewhere reports whether --namespace is not the default, and may have been meant as kubectl's.
func (p *program) elsewhere() bool { return p.options.Namespace != ownNamespace() && !p.everywhere }

// checkScope refuses a --namespace that stands for -n. It would spare that namespace, delete in all others, and miss the state with its pauses.
func (p *program) checkScope(ctx context.Context) error {
	if p.options.In != "" && p.everywhere {
		return errors.New("-n cannot go with --all-namespaces; leave out one")
	}
	if !p.elsewhere() || p.options.In != "" && p.options.In != p.options.Namespace {
		return nil
	}
	home, err := p.clusterAtHand()
	if home == nil || err != nil {
		return err
	}
	key := kube.Key{Namespace: p.options.Namespace, Name: state.Name(p.options.Shard.Index)}
	_, err = home.Client.GetMeta(ctx, kinds.ConfigMaps, key)
	if kube.IsGone(err, kinds.ConfigMaps, key.Name) || kube.IsGone(err, kube.Namespaces, key.Namespace) {
		return fmt.Errorf("--namespace names Tidemark's own, and %s has no ConfigMap %s, so nothing was deleted; "+
			"to delete only there write `-n %[1]s`, or to delete everywhere else add --all-namespaces", key.Namespace, key.Name)
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether --namespace %s is Tidemark's own, so nothing was deleted: %w", key.Namespace, kube.WithHint(err))
	}
	return nil
}
