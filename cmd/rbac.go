package cmd

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/rbac"
)

type rbacFlags struct {
	output, account string
	quotaFiles      []string
	offline         bool
}

func (p *program) addRBAC() {
	var flags rbacFlags
	const help = "Print the least RBAC that the daemon needs with this config and these flags."
	command := p.command("rbac", help, func(ctx context.Context) error { return p.rbac(ctx, flags) })
	command.Flag("output", "manifests; values, for what the chart cannot derive; or tenants, for the roles of teams.").
		Short('o').Default("manifests").EnumVar(&flags.output, "manifests", "values", "tenants")
	command.Flag("service-account", "The ServiceAccount in --namespace to bind, which also names the roles. Default: tidemark, or tidemark-node with --node.").
		PlaceHolder("NAME").StringVar(&flags.account)
	command.Flag("quota-file", "Also cover the quotas in this file of manifests. Repeatable.").PlaceHolder("FILE").StringsVar(&flags.quotaFiles)
	command.Flag("offline", "Ask no cluster, even if there is a kubeconfig.").BoolVar(&flags.offline)
}

func (p *program) rbac(ctx context.Context, flags rbacFlags) error {
	o := p.options
	if o.Node != "" {
		flags.account = cmp.Or(flags.account, "tidemark-node") // The Deployment's roles must not be replaced.
	}
	flags.account = cmp.Or(flags.account, "tidemark")
	if len(validation.IsDNS1123Subdomain(flags.account)) > 0 {
		return fmt.Errorf("--service-account %q is not a ServiceAccount's name", flags.account)
	}
	if flags.output == "tenants" {
		return rbac.WriteTenantRoles(p.stdout, flags.account)
	}
	loaded, err := config.Load(o.ConfigFile)
	if err != nil {
		return err
	}
	process := rbac.Process{
		Config: loaded, DryRun: o.DryRun, Node: o.Node, LeaderElect: o.LeaderElect, Shard: o.Shard.Index, Webhook: o.Webhook,
		// Values add only the kinds that are counted, and under the chart nobody types the webhook's flags.
		Quotas: o.Webhook.ListenAddress != "" || len(flags.quotaFiles) > 0 || flags.output == "values",
	}
	for _, file := range flags.quotaFiles {
		kinds, err := rbac.ReadQuotaKinds(file)
		if err != nil {
			return fmt.Errorf("--quota-file: %w", err)
		}
		process.QuotaKinds = append(process.QuotaKinds, kinds...)
	}
	var c *cluster.Cluster
	if !flags.offline {
		if c, err = p.clusterAtHand(); err != nil {
			return err
		}
	}
	if c != nil {
		if err := c.Client.Probe(ctx); err != nil {
			return fmt.Errorf("%w; --offline does without a cluster", err)
		}
	}
	// Part of the rights is never printed: applied over the old roles, it would take the rest away.
	rights, err := rbac.Derive(ctx, process, c)
	if err != nil {
		return err
	}
	for _, warning := range rights.Warnings {
		p.warn("%s", warning)
	}
	if flags.output == "values" {
		return rights.WriteValues(p.stdout, process.Node != "")
	}
	return rights.WriteManifests(p.stdout, o.Namespace, flags.account)
}
