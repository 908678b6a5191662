// Package rbac works out the least rights that one Tidemark process needs.
// The chart derives the same from its values, and a test holds the two together.
package rbac

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// Process is how the daemon is to be run.
type Process struct {
	Config      *config.Config
	DryRun      bool
	Node        string
	LeaderElect bool
	Shard       int
	// Quotas is true if the process serves the webhook.
	Quotas  bool
	Webhook webhook.Options
	// QuotaKinds are counted by quotas that the cluster may not have yet.
	QuotaKinds []Kind
}

type Rights struct {
	// Cluster holds everywhere, and Namespace in the process's own.
	Cluster, Namespace Grants
	// Discovered is the part of Cluster that the chart cannot derive from the config.
	Discovered Grants
	// Warnings say what had to be guessed, and what was left out.
	Warnings []string
}

var (
	read       = []string{"get", "list", "watch"}
	namespaces = kube.Namespaces.GroupResource()
	events     = schema.GroupResource{Resource: "events"}
	configMaps = kinds.ConfigMaps.GroupResource()
	secrets    = kinds.Secrets.GroupResource()
	webhooks   = schema.GroupResource{Group: "admissionregistration.k8s.io", Resource: "validatingwebhookconfigurations"}
	leases     = schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}
)

type derivation struct {
	Process
	Rights
	cluster *cluster.Cluster
	errs    []error
}

// Derive returns a process's rights. The cluster, which may be nil, gives exact plurals, the kinds
// behind kind "*", and those that its quotas count.
func Derive(ctx context.Context, p Process, cluster *cluster.Cluster) (Rights, error) {
	if p.Config.Clusters != nil && p.Config.Clusters.KCP != nil {
		return Rights{}, errors.New("on kcp, rights come from the APIExport and not from the rules; start from examples/kcp/rbac.yaml")
	}
	d := &derivation{Process: p, cluster: cluster, Rights: Rights{Cluster: Grants{}, Namespace: Grants{}, Discovered: Grants{}}}
	for _, rule := range p.Config.TTL {
		if rule.RunsOn(p.Node) {
			d.addTTL(ctx, &rule)
		}
	}
	for _, rule := range p.Config.Sweeps {
		if rule.RunsOn(p.Node) && !rule.Off() {
			d.addKind(ctx, Kind{string(rule.APIVersion), rule.Kind}, d.verbs(&rule.Rule, "deletecollection", "list"), []string{"list"})
			d.addParents(rule.Kind)
		}
	}
	for _, rule := range p.Config.Externals {
		if rule.RunsOn(p.Node) {
			d.addKind(ctx, Kind{string(rule.Owner.APIVersion), rule.Owner.Kind}, read, nil)
			d.Cluster.add(namespaces, "kube-system", "get") // Its UID is the cluster's identity.
		}
	}
	if p.Config.Storage != nil && p.Node == "" {
		d.Cluster.add(schema.GroupResource{Resource: "/metrics"}, "", "get")
		if !p.DryRun {
			d.Cluster.add(events, "", "create")
		}
	}
	d.Namespace.add(configMaps, state.Name(p.Shard), read...)
	if !p.DryRun && p.Node == "" {
		d.Namespace.own(configMaps, state.Name(p.Shard))
		d.addQuotas(ctx)
		if p.LeaderElect {
			d.Namespace.own(leases, lease.Name(p.Shard))
		}
	}
	return d.Rights, errors.Join(d.errs...)
}

// verbs withholds the one that deletes from a rule in dry run.
func (d *derivation) verbs(rule *config.Rule, deleting string, reading ...string) []string {
	if d.DryRun || rule.DryRun {
		return reading
	}
	return append(slices.Clone(reading), deleting)
}

func (d *derivation) addTTL(ctx context.Context, rule *config.TTLRule) {
	verbs := d.verbs(&rule.Rule, "delete", read...)
	if !d.DryRun {
		d.Cluster.add(events, "", "create")
	}
	// A rule that runs elsewhere counts too, since it holds the objects that it matches.
	selects := slices.ContainsFunc(d.Config.TTL, func(other config.TTLRule) bool { return other.NamespaceSelector != nil })
	if selects || d.Config.Alertmanager.CopiedLabels(rule) != nil {
		d.Cluster.add(namespaces, "", "list", "watch")
	}
	deletes, undone := !d.DryRun && !rule.DryRun, d.Config.UndoOfTTL(rule) > 0
	if deletes && undone {
		d.addUndo(rule.APIVersion.Group())
	}
	// A list of the kinds that there are today would hold every Namespace from the day that a CRD is added.
	archived := (d.Config.Archive != nil || undone) && rule.Archived() && deletes
	if rule.ForCRDs() || rule.ForNamespaces() && (archived || rule.HeldByKeep()) {
		d.Cluster.add(schema.GroupResource{Group: "*", Resource: "*"}, "", "list")
	}
	if rule.Unused {
		d.addSearch(ctx)
	}
	if rule.Since.Matched || rule.Since.Activity != nil {
		verbs = d.verbs(&rule.Rule, "patch", verbs...)
	}
	for _, kind := range rule.Related() {
		d.addKind(ctx, Kind(kind), []string{"list", "watch"}, nil)
	}
	if rule.Preset != nil {
		d.addParents(rule.Kind)
	}
	if rule.Delegate != nil {
		d.Cluster.add(ttl.ExpiryRules.GroupResource(), "", "list", "watch")
		if !d.DryRun {
			d.Cluster.add(schema.GroupResource{Group: ttl.ExpiryRules.Group, Resource: ttl.ExpiryRules.Name + "/status"}, "", "update")
		}
	}
	var following []string
	if rule.HeldByKeep() {
		following = []string{"list", "watch"}
	}
	switch {
	case rule.Kind != config.AnyKind:
		d.addKind(ctx, Kind{string(rule.APIVersion), rule.Kind}, verbs, following)
	case d.cluster == nil:
		d.errs = append(d.errs, fmt.Errorf(`rule %s: only a cluster can say which kinds "*" covers; give --kubeconfig, without --offline`, rule.Name))
	default:
		only := func(other *config.Rule) bool { return other.Name == rule.Name }
		covered, err := ttl.Covered(ctx, ttl.PreviewOptions{Cluster: d.cluster, Runs: only}, d.Config)
		d.errs = append(d.errs, err)
		for _, resource := range covered {
			d.discover(resource, verbs)
			addFamily(resource, following, d.discover)
		}
	}
}

// addFamily grants what it takes to find a kept object among a resource's owners and dependents. Without listing it grants nothing.
func addFamily(resource schema.GroupResource, listing []string, grant func(schema.GroupResource, []string)) {
	if listing == nil {
		return
	}
	for _, kind := range kinds.Dependents(resource.Group, resource.Resource) {
		grant(kind.GroupResource(), listing)
	}
	for _, kind := range kinds.Owners() {
		if kind == kinds.CronJobs {
			grant(kind.GroupResource(), listing)
		} else {
			grant(kind.GroupResource(), []string{"get"})
		}
	}
}

// addSearch grants what the search for an unused object's name lists. It names each API group, since a wildcard
// would also open every Secret.
func (d *derivation) addSearch(ctx context.Context) {
	for _, resource := range kinds.SearchedBuiltIn() {
		d.Cluster.add(resource, "", "list")
	}
	if d.cluster == nil {
		d.warn("left out the custom resources that `unused` must list, since no cluster was asked; give --kubeconfig, without --offline")
		return
	}
	catalog, err := d.cluster.Discovery.Catalog(ctx)
	d.errs = append(d.errs, err)
	groups := catalog.Stale
	for _, served := range catalog.Served {
		groups = append(groups, served.Group)
	}
	for _, group := range groups {
		if kinds.SearchedWhole(group) {
			d.Cluster.add(schema.GroupResource{Group: group, Resource: "*"}, "", "list")
		}
	}
}

func (d *derivation) addQuotas(ctx context.Context) {
	var counted []schema.GroupVersionKind
	var unread error
	if d.cluster != nil {
		counted, unread = quota.CountedKinds(ctx, d.cluster)
	}
	if !d.Quotas {
		if len(counted) > 0 {
			d.warn("the cluster has quotas, which these rights leave out; for the daemon that serves them, give its --webhook.* flags")
		}
		return
	}
	d.errs = append(d.errs, unread)
	own := v1alpha1.GroupVersion.WithResource
	for _, quotas := range []string{"customquotas", "globalcustomquotas"} {
		d.Cluster.add(own(quotas).GroupResource(), "", "list", "watch")
		d.Cluster.add(own(quotas+"/status").GroupResource(), "", "update")
	}
	d.Cluster.add(own("quantityledgers").GroupResource(), "", "get", "list", "watch", "create", "update", "delete")
	d.Cluster.add(namespaces, "", read...)
	d.Cluster.add(schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}, "", "get")
	for _, kind := range counted {
		switch resource, err := d.cluster.Discovery.Resolve(ctx, kind.GroupVersion().String(), kind.Kind); {
		case kube.IsKindMissing(err):
			d.warn("left out a kind that a quota counts: %v", err)
		case err != nil:
			d.errs = append(d.errs, err)
		default:
			d.discover(resource.GroupResource(), read)
		}
	}
	for _, kind := range d.QuotaKinds {
		d.discover(d.resolve(ctx, kind), read)
	}
	d.Cluster.add(webhooks, cmp.Or(d.Webhook.Configuration, webhook.DefaultConfiguration), "get", "update")
	if d.Webhook.Configuration == "" {
		d.Cluster.add(webhooks, "", "create")
	}
	if d.Webhook.CertDir == "" {
		d.Namespace.own(secrets, webhook.SecretName)
	}
}

// addUndo grants what the bin and retained volumes need. An object of any kind can own a claim,
// and a custom one by way of the other kinds of its group.
func (d *derivation) addUndo(group string) {
	if kinds.IsCustom(group) {
		d.Cluster.add(schema.GroupResource{Group: group, Resource: "*"}, "", "list")
	}
	d.Namespace.add(secrets, "", "create", "list", "patch", "delete")
	d.Cluster.add(kinds.Claims.GroupResource(), "", "get", "list")
	d.Cluster.add(kinds.StatefulSets.GroupResource(), "", "list")
	d.Cluster.add(kinds.Volumes.GroupResource(), "", "get", "list", "patch")
}

func (d *derivation) addParents(child string) {
	for _, parent := range kinds.ParentKinds(child) {
		d.Cluster.add(parent.GroupResource(), "", "get")
	}
}

// addKind takes the verbs by which the relatives of a kind that is deleted are listed.
func (d *derivation) addKind(ctx context.Context, kind Kind, verbs, listing []string) {
	resource, grant := d.resolve(ctx, kind), d.discover
	if resource == kind.guess() {
		grant = func(resource schema.GroupResource, verbs []string) { d.Cluster.add(resource, "", verbs...) }
	}
	grant(resource, verbs)
	addFamily(resource, listing, grant)
}

func (d *derivation) discover(resource schema.GroupResource, verbs []string) {
	d.Cluster.add(resource, "", verbs...)
	d.Discovered.add(resource, "", verbs...)
}

// resolve falls back on a guess, since a kind's CRD may be installed later.
func (d *derivation) resolve(ctx context.Context, kind Kind) schema.GroupResource {
	why := "no cluster was asked"
	if d.cluster != nil {
		resource, err := d.cluster.Discovery.Resolve(ctx, kind.APIVersion, kind.Kind)
		if err == nil {
			return resource.GroupResource()
		}
		if why = err.Error(); !kube.IsKindMissing(err) {
			d.errs = append(d.errs, err)
		}
	} else if kind.builtIn() {
		return kind.guess()
	}
	d.warn("took %s to be %s, since %s", kind.Kind, kind.guess(), why)
	return kind.guess()
}

func (d *derivation) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(d.Warnings, warning) {
		d.Warnings = append(d.Warnings, warning)
	}
}
