package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
)

const acceptAggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// Catalog is everything that a cluster serves.
type Catalog struct {
	// Served has each resource once, in its preferred version, in the server's order of priority.
	Served []Served
	// Stale are the API groups that do not answer. What they serve may be missing.
	Stale []string
}

// Catalog reads aggregated discovery, which Kubernetes has since 1.30.
func (d *Discovery) Catalog(ctx context.Context) (Catalog, error) {
	var catalog Catalog
	if d.Known != nil {
		catalog.keep(d.Known()...)
		return catalog, nil
	}
	for _, path := range []string{"/api", "/apis"} {
		var list apidiscoveryv2.APIGroupDiscoveryList
		err := d.client.do(ctx, request{method: http.MethodGet, path: path, accept: acceptAggregated, timeout: discoveryTimeout}, &list)
		if err == nil && list.Kind != "APIGroupDiscoveryList" {
			err = errors.New("the server has no aggregated discovery; it needs Kubernetes 1.30 or later")
		}
		if err != nil {
			return Catalog{}, fmt.Errorf("cannot discover the cluster's kinds: %w", WithHint(err))
		}
		for _, group := range list.Items {
			catalog.add(group)
		}
	}
	return catalog, nil
}

func (c *Catalog) add(group apidiscoveryv2.APIGroupDiscovery) {
	for _, version := range group.Versions {
		if version.Freshness == apidiscoveryv2.DiscoveryFreshnessStale && !slices.Contains(c.Stale, group.Name) {
			c.Stale = append(c.Stale, group.Name)
		}
		for _, r := range version.Resources {
			if r.ResponseKind == nil {
				continue
			}
			c.keep(Served{
				Resource: Resource{
					Group: group.Name, Version: version.Version, Name: r.Resource, Kind: r.ResponseKind.Kind,
					Namespaced: r.Scope == apidiscoveryv2.ScopeNamespace,
				},
				Singular: r.SingularResource, ShortNames: r.ShortNames, Verbs: r.Verbs,
			})
		}
	}
}

// keep adds the resources that it does not have in another version.
func (c *Catalog) keep(all ...Served) {
	for _, s := range all {
		if !slices.ContainsFunc(c.Served, func(other Served) bool { return other.Name == s.Name && other.Group == s.Group }) {
			c.Served = append(c.Served, s)
		}
	}
}

// NamespaceContents returns the kinds whose objects go with their Namespace, apart from Events.
// With an error they are only those that could be discovered.
func (d *Discovery) NamespaceContents(ctx context.Context) ([]Resource, error) {
	catalog, err := d.Catalog(ctx)
	if len(catalog.Stale) > 0 {
		err = fmt.Errorf("the API group %s does not answer; check `kubectl get apiservices`", strings.Join(catalog.Stale, ", "))
	}
	var kinds []Resource
	for _, kind := range catalog.Served {
		isEvent := kind.String() == "events" || kind.String() == "events.events.k8s.io"
		if kind.Namespaced && !isEvent && slices.Contains(kind.Verbs, "list") && slices.Contains(kind.Verbs, "delete") {
			kinds = append(kinds, kind.Resource)
		}
	}
	return kinds, err
}
