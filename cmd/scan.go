package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/scan"
)

func (p *program) addScan() {
	var (
		options scan.Options
		output  string
	)
	const help = "Show what fills the cluster, and rules that would help. Changes nothing."
	command := p.command("scan", help, func(ctx context.Context) error { return p.scan(ctx, options, output) })
	addIn(command, &options.Namespace, "Read only this namespace, so that rights in it are enough, and suggest rules for it alone.")
	command.Flag("by", "Also add up the namespaces by this label of theirs, such as team.").PlaceHolder("LABEL").StringVar(&options.By)
	command.Flag("output", "table, json, or config: the suggested rules.").Short('o').Default("table").EnumVar(&output, "table", "json", "config")
	command.Flag("max-requests", "The most lists to send. What is left unread is named.").Default("2000").IntVar(&options.MaxRequests)
}

func (p *program) scan(ctx context.Context, options scan.Options, output string) error {
	if options.MaxRequests < 1 {
		return errors.New("--max-requests must be 1 or more")
	}
	p.takeNamespaceFor(&options.Namespace)
	if options.By != "" && options.Namespace != "" {
		return errors.New("--by adds up namespaces, so it cannot go with -n; leave out one")
	}
	if err := new(config.MetadataKey).UnmarshalText([]byte(options.By)); options.By != "" && err != nil {
		return fmt.Errorf("--by: %q is not the key of a label; write one such as team, without a value", options.By)
	}
	// The suggested config protects what any new one does, whatever --config.file says.
	options.Protected = append(slices.Clip(config.BuiltInProtected), config.Glob(p.options.Namespace))

	c, err := p.clusterAtHand()
	if c == nil {
		return cmp.Or(err, errors.New("no cluster to scan: give --kubeconfig, or set KUBECONFIG"))
	}
	seen, stop := showProgress(p.stderr, isTerminal(p.stderr))
	options.Seen = seen
	report, err := scan.Run(ctx, c, options)
	stop()
	switch {
	case err != nil:
		return err
	case output == "json":
		return plan.WriteJSON(p.stdout, report)
	case output == "config":
		return report.WriteConfig(p.stdout)
	}
	return plan.WriteRows(p.stdout, report.Table(isTerminal(p.stdout)))
}
