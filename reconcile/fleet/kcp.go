package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

// KCP is the fleet of the workspaces that bind some APIExports. Its clusters are the provider's
// workspace and one virtual workspace for each export and kcp shard, however many workspaces there are.
type KCP struct {
	options  Options
	config   *rest.Config
	provider *cluster.Cluster
	exports  []string
	selects  func(path string) bool
	slices   *informer.Cache[slice]
	problems problems

	// publishing orders the writes to cluster.Workspaces. Their listeners run under it, and not under mu.
	publishing sync.Mutex

	mu      sync.Mutex
	tenants map[string]*tenants // by URL
}

// NewKCP returns the fleet of the exports in the workspace that config points at. It
// serves the workspaces whose path selects accepts.
func NewKCP(config *rest.Config, exports []string, selects func(path string) bool, options Options) (*KCP, error) {
	_, name, found := strings.Cut(config.Host, "/clusters/")
	if name = strings.Trim(name, "/"); !found || name == "" || strings.ContainsAny(name, "/*") {
		return nil, fmt.Errorf("clusters.kcp needs a kubeconfig whose server is the workspace of the APIExports, "+
			"such as https://HOST/clusters/root:provider, not %s", config.Host)
	}
	provider, err := options.Connect(config, name, nil)
	if err != nil {
		return nil, err
	}
	provider.MakeProvider()
	return &KCP{
		options: options, config: config, provider: provider, exports: exports, selects: selects,
		slices: informer.NewCache(provider.Informers, endpointSlices, kube.Query{Content: true}, readSlice), tenants: map[string]*tenants{},
	}, nil
}

func (k *KCP) Run(ctx context.Context, serve Serve) {
	defer k.provider.Close()
	defer shared.Start(ctx, func(ctx context.Context) { serve(ctx, k.provider) })()

	changed, configs := shared.NewSignal(), map[string]*rest.Config{}
	defer k.slices.Watch(func(informer.Change[slice]) { changed.Raise() })()
	m := monitor{log: k.options.Log, connect: func(url string, _ *rest.Config) (*cluster.Cluster, error) { return k.connect(url) }}
	m.serve = func(ctx context.Context, url string, c *cluster.Cluster) { k.serveVirtual(ctx, url, c, serve) }
	m.members = func() map[string]*rest.Config {
		last := configs
		configs = map[string]*rest.Config{}
		for _, url := range k.onSlices() {
			configs[url] = cmp.Or(last[url], &rest.Config{Host: url})
		}
		return configs
	}
	m.run(ctx, changed)
}

// Open implements Fleet. The provider's cluster comes first.
func (k *KCP) Open(ctx context.Context) ([]*cluster.Cluster, error) {
	k.options.Log = slog.New(slog.DiscardHandler) // The caller reports the problems.
	k.slices.Load(ctx)
	clusters := []*cluster.Cluster{k.provider}
	for _, url := range k.onSlices() {
		c, err := k.connect(url)
		if err != nil {
			return clusters, err
		}
		clusters = append(clusters, c)
		t := k.track(url, c)
		paths, terminating := t.caches()
		listener(k, t, t.onBinding)(paths.Load(ctx))
		listener(k, t, t.onLogicalCluster)(terminating.Load(ctx))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return clusters, errors.Join(k.gaps()...)
}

func (k *KCP) connect(url string) (*cluster.Cluster, error) {
	config := rest.CopyConfig(k.config)
	config.Host = url
	return k.options.Connect(config, k.provider.Name, k.provider)
}

func (k *KCP) onSlices() (urls []string) {
	k.update(nil, func() []string {
		urls, _ = virtualWorkspaces(k.slices, k.exports)
		return nil
	})
	return urls
}

func (k *KCP) serveVirtual(ctx context.Context, url string, c *cluster.Cluster, serve Serve) {
	t := k.track(url, c)
	paths, terminating := t.caches()
	defer k.update(nil, func() []string {
		delete(k.tenants, url)
		if urls, _ := virtualWorkspaces(k.slices, k.exports); slices.Contains(urls, url) {
			return nil // It is the daemon that stops; the workspaces have not left.
		}
		return slices.Collect(maps.Keys(t.paths))
	})
	defer paths.Watch(listener(k, t, t.onBinding))()
	defer terminating.Watch(listener(k, t, t.onLogicalCluster))()
	serve(ctx, c)
}

func (k *KCP) track(url string, c *cluster.Cluster) *tenants {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tenants[url] = &tenants{cluster: c, paths: map[string]map[string]string{}, stale: kube.ErrStarting, terminating: map[string]bool{}}
	return k.tenants[url]
}

func listener[T any](k *KCP, t *tenants, apply func(informer.Change[T]) []string) func(informer.Change[T]) {
	return func(change informer.Change[T]) { k.update(t, func() []string { return apply(change) }) }
}

// update makes a change, and tells the provider and t, unless that is nil, of the workspaces it touched.
func (k *KCP) update(t *tenants, change func() (touched []string)) {
	k.publishing.Lock()
	defer k.publishing.Unlock()
	k.mu.Lock()
	touched := change()
	gaps := k.gaps()
	k.problems.set(k.options.Log, slices.DeleteFunc(slices.Clone(gaps), func(err error) bool { return errors.Is(err, kube.ErrStarting) }))
	all := slices.Collect(maps.Values(k.tenants))
	k.mu.Unlock()

	// Tenants change only under publishing, so they can be read without mu.
	if len(gaps) > 0 {
		k.provider.Workspaces.SetComplete(false)
	}
	for _, workspace := range touched {
		k.publish(k.provider.Workspaces, workspace, all...)
		if t != nil {
			k.publish(t.cluster.Workspaces, workspace, t)
		}
	}
	k.provider.Workspaces.SetComplete(len(gaps) == 0)
	if t != nil {
		t.cluster.Workspaces.SetComplete(t.stale == nil)
	}
}

func (k *KCP) publish(to *cluster.Workspaces, workspace string, sources ...*tenants) {
	path, bound, terminating := "", false, false
	for _, t := range sources {
		seen, boundHere := t.path(workspace)
		path, bound, terminating = cmp.Or(path, seen), bound || boundHere, terminating || t.terminating[workspace]
	}
	if bound && (terminating || path != "" && (!k.selects(path) || !k.options.Shard.Owns(path))) {
		to.Exclude(workspace)
	} else {
		to.Set(workspace, path)
	}
}

// gaps are the reasons why some workspaces may be unknown.
func (k *KCP) gaps() []error {
	urls, gaps := virtualWorkspaces(k.slices, k.exports)
	for _, url := range urls {
		if t := k.tenants[url]; t == nil {
			gaps = append(gaps, kube.ErrStarting)
		} else if t.stale != nil {
			gaps = append(gaps, fmt.Errorf("virtual workspace %s: %w%s", url, t.stale,
				ifRefused(t.stale, "it needs rights on apiexports/content in the provider's workspace")))
		}
	}
	return gaps
}

func (k *KCP) Snapshot() Snapshot {
	k.mu.Lock()
	defer k.mu.Unlock()
	causes := map[string]error{}
	for _, t := range k.tenants {
		cause := cmp.Or(t.stale, t.cluster.Down())
		for _, path := range t.cluster.Workspaces.All() {
			causes[path] = cmp.Or(causes[path], cause)
		}
	}
	return newSnapshot(causes, k.problems.current())
}

var endpointSlices = kube.Resource{Group: "apis.kcp.io", Version: "v1alpha1", Name: "apiexportendpointslices", Kind: "APIExportEndpointSlice"}

// slice is what an APIExportEndpointSlice says: a virtual workspace's URL for each kcp shard that has a binding.
type slice struct {
	urls []string
	err  error
}

func readSlice(object *kube.Object) slice {
	var status struct {
		Endpoints []struct {
			URL string `json:"url"`
		} `json:"endpoints"`
	}
	s := slice{err: object.DecodeField("status", &status)}
	for _, endpoint := range status.Endpoints {
		// Our credentials go there.
		if u, err := url.Parse(endpoint.URL); err != nil || u.Scheme != "https" {
			s.err = fmt.Errorf("its endpoint %q is not an https URL", endpoint.URL)
			continue
		}
		s.urls = append(s.urls, endpoint.URL)
	}
	return s
}

// virtualWorkspaces returns the URLs of the exports, and what keeps that list from being whole.
func virtualWorkspaces(slices *informer.Cache[slice], exports []string) (urls []string, problems []error) {
	stale := slices.Stale()
	if stale != nil {
		problems = append(problems, fmt.Errorf("the provider's workspace: %w%s", stale,
			ifRefused(stale, "the kubeconfig must point at the kcp workspace of the APIExports, and allow access to it")))
	}
	for _, export := range exports {
		s, found := slices.Get(kube.Key{Name: export})
		urls = append(urls, s.urls...)
		if !found && stale == nil {
			problems = append(problems, fmt.Errorf("the workspace has no APIExportEndpointSlice named %q: "+
				"create the APIExport and a slice of its name, or correct clusters.kcp.exports", export))
		} else if s.err != nil {
			problems = append(problems, fmt.Errorf("APIExportEndpointSlice %s: %w", export, s.err))
		}
	}
	return urls, problems
}

// ifRefused returns a fix to append to err, unless the server gave no verdict.
func ifRefused(err error, fix string) string {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || kube.IsKindMissing(err) {
		return "; " + fix
	}
	return ""
}
