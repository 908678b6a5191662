package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/suggest"
)

const (
	// ResolveInterval is how often a kind that cannot be found is looked for again.
	ResolveInterval = 2 * time.Second
	// discoveryMaxAge lets many rules share one answer without hiding a change for long.
	discoveryMaxAge  = time.Second
	discoveryTimeout = 10 * time.Second
)

// KindMissingError means that the server answered, and does not serve the kind.
type KindMissingError struct {
	APIVersion, Kind string
	// Nearest is a served kind with a similar name, if there is one.
	Nearest string
}

func (e *KindMissingError) Error() string {
	fix := "install its CRD, or correct apiVersion and kind"
	if e.Nearest != "" {
		fix = "did you mean " + e.Nearest + "?"
	}
	return fmt.Sprintf("the cluster serves no kind %s in %s; %s", e.Kind, e.APIVersion, fix)
}

func IsKindMissing(err error) bool { return errors.As(err, new(*KindMissingError)) }

// Served is a resource with the other names it goes by and the verbs it supports.
type Served struct {
	Resource
	Singular   string
	ShortNames []string
	Verbs      []string
}

// Named reports whether name is the kind, its plural, singular or a short name, in any case.
func (s Served) Named(name string) bool {
	name = strings.ToLower(name)
	return name == strings.ToLower(s.Kind) || name == s.Name || name == s.Singular || slices.Contains(s.ShortNames, name)
}

// Discovery finds resources. It asks about one API group at a time, so a dead group stops no other.
type Discovery struct {
	// Known, if set, answers in the server's place.
	Known func() []Served

	client *Client
	groups sync.Map // a *groupAnswer by schema.GroupVersion
}

// NewDiscovery makes no request.
func NewDiscovery(client *Client) *Discovery { return &Discovery{client: client} }

type groupAnswer struct {
	mu     sync.Mutex
	at     time.Time
	served []Served
	err    error
}

// Resolve finds the resource that kind names in apiVersion; see Served.Named.
func (d *Discovery) Resolve(ctx context.Context, apiVersion, kind string) (Resource, error) {
	served, err := d.Served(ctx, apiVersion)
	if err != nil {
		return Resource{}, err
	}
	found, err := Find(served, apiVersion, kind)
	return found.Resource, err
}

// Find picks kind from what apiVersion serves, or returns a KindMissingError.
func Find(served []Served, apiVersion, kind string) (Served, error) {
	var kinds []string
	for _, s := range served {
		if s.Named(kind) {
			return s, nil
		}
		kinds = append(kinds, s.Kind)
	}
	return Served{}, &KindMissingError{APIVersion: apiVersion, Kind: kind, Nearest: suggest.Nearest(kind, kinds)}
}

// Served lists the resources of an apiVersion: none, if it does not exist.
func (d *Discovery) Served(ctx context.Context, apiVersion string) ([]Served, error) {
	if d.Known != nil {
		return slices.DeleteFunc(d.Known(), func(s Served) bool { return s.APIVersion() != apiVersion }), nil
	}
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return nil, err
	}
	stored, _ := d.groups.LoadOrStore(gv, &groupAnswer{})
	answer := stored.(*groupAnswer)
	answer.mu.Lock()
	defer answer.mu.Unlock()
	if time.Since(answer.at) < discoveryMaxAge {
		return slices.Clone(answer.served), answer.err
	}
	var list metav1.APIResourceList
	err = d.client.do(ctx, request{method: http.MethodGet, path: groupVersionPath(gv.Group, gv.Version), timeout: discoveryTimeout}, &list)
	if apierrors.IsNotFound(err) {
		err = d.confirmAbsent(ctx, gv)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	answer.at, answer.served, answer.err = time.Now(), nil, nil
	if err != nil {
		answer.err = fmt.Errorf("cannot discover %s: %w", gv, WithHint(err))
	}
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			answer.served = append(answer.served, Served{
				Resource: Resource{Group: gv.Group, Version: gv.Version, Name: r.Name, Kind: r.Kind, Namespaced: r.Namespaced},
				Singular: r.SingularName, ShortNames: r.ShortNames, Verbs: r.Verbs,
			})
		}
	}
	return slices.Clone(answer.served), answer.err
}

// errBare404 is deliberately not a status error: nobody may take it for an absence.
var errBare404 = errors.New("the answer was 404, and the API server's index does not confirm it; check any proxy in front of the server")

// confirmAbsent returns nil if the server's index lacks a version. The 404 of a group that does not
// exist is plain text, and so looks like that of a proxy that has lost its route.
func (d *Discovery) confirmAbsent(ctx context.Context, gv schema.GroupVersion) error {
	if d.client.Virtual() {
		return nil // A virtual workspace need not have an index.
	}
	var index metav1.APIGroupList
	err := d.client.do(ctx, request{method: http.MethodGet, path: "/apis", timeout: discoveryTimeout}, &index)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	listed := gv == schema.GroupVersion{Version: "v1"} || slices.Contains(metav1.ExtractGroupVersions(&index), gv.String())
	if listed || index.Kind != "APIGroupList" {
		return errBare404
	}
	return nil
}

const acceptAggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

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
