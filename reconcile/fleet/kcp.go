package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/kube"
)

// KCP is the fleet of the workspaces that bind some APIExports. Its endpoints are the provider's
// workspace and one virtual workspace for each export and kcp shard, however many workspaces there are.
type KCP struct {
	options  Options
	config   *rest.Config
	provider *kube.Endpoint
	exports  []string
	selects  func(path string) bool

	// publishing orders the writes to kube.Workspaces. Their listeners run under it, and not under mu.
	publishing sync.Mutex

	mu       sync.Mutex
	slices   *view[slice]
	tenants  map[string]*tenants // by URL
	problems []string            // as last logged
}

// NewKCP returns the fleet of the exports in the workspace that config points at. It
// serves the workspaces whose path selects accepts.
func NewKCP(config *rest.Config, exports []string, selects func(path string) bool, options Options) (*KCP, error) {
	_, name, found := strings.Cut(config.Host, "/clusters/")
	if name = strings.Trim(name, "/"); !found || name == "" || strings.ContainsAny(name, "/*") {
		return nil, fmt.Errorf("clusters.kcp needs a kubeconfig whose server is the workspace of the APIExports, such as https://HOST/clusters/root:provider, not %s", config.Host)
	}
	provider, err := options.Connect(config, name, nil)
	if err != nil {
		return nil, err
	}
	return &KCP{
		options: options, config: config, provider: provider, exports: exports, selects: selects,
		slices: newView[slice](), tenants: map[string]*tenants{},
	}, nil
}

// Run implements Fleet.
func (k *KCP) Run(ctx context.Context, serve Serve) {
	defer k.provider.Close()
	var wg sync.WaitGroup
	defer wg.Wait()
	monitor := newMonitor(k.options.Log)
	wg.Go(func() { monitor.run(ctx) })
	wg.Go(func() { serve(ctx, k.provider) })

	var members map[string]member
	subscription := k.provider.Informers.Subscribe(endpointSlices, kube.Want{Content: true, Fresh: true}, func(event kube.Event) {
		next := map[string]member{}
		for _, url := range k.onSlice(event) {
			if next[url] = members[url]; next[url].config == nil {
				next[url] = member{config: k.configFor(url), connect: k.connect, serve: func(ctx context.Context, endpoint *kube.Endpoint) {
					k.serveVirtual(ctx, url, endpoint, serve)
				}}
			}
		}
		members = next
		monitor.want(members)
	})
	defer subscription.Close()
	<-ctx.Done()
}

// Open implements Fleet. The provider's endpoint comes first.
func (k *KCP) Open(ctx context.Context) ([]*kube.Endpoint, error) {
	k.options.Log = slog.New(slog.DiscardHandler) // The caller reports the problems.
	var urls []string
	replay(ctx, k.provider, endpointSlices, kube.Want{Content: true}, func(event kube.Event) { urls = k.onSlice(event) })
	endpoints := []*kube.Endpoint{k.provider}
	for _, url := range urls {
		endpoint, err := k.connect(k.configFor(url))
		if err != nil {
			return endpoints, err
		}
		endpoints = append(endpoints, endpoint)
		t := k.track(url, endpoint)
		replay(ctx, endpoint, apiBindings, kube.Want{}, k.handler(t, t.onBinding))
		replay(ctx, endpoint, logicalClusters, kube.Want{}, k.handler(t, t.onLogicalCluster))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return endpoints, errors.Join(k.gaps()...)
}

func (k *KCP) configFor(url string) *rest.Config {
	config := rest.CopyConfig(k.config)
	config.Host = url
	return config
}

func (k *KCP) connect(config *rest.Config) (*kube.Endpoint, error) {
	return k.options.Connect(config, k.provider.Name, k.provider)
}

func (k *KCP) onSlice(event kube.Event) (urls []string) {
	k.update(nil, func() []string {
		k.slices.apply(event, readSlice, func(kube.Key) {})
		urls, _ = virtualWorkspaces(k.slices, k.exports)
		return nil
	})
	return urls
}

func (k *KCP) serveVirtual(ctx context.Context, url string, endpoint *kube.Endpoint, serve Serve) {
	t := k.track(url, endpoint)
	// A ledger goes when its workspace is absent, which a watch that is still catching up cannot prove.
	bindings := endpoint.Informers.Subscribe(apiBindings, kube.Want{Fresh: true}, k.handler(t, t.onBinding))
	// Without a permission claim the kind is absent, and the bindings alone decide.
	clusters := endpoint.Follow(ctx, logicalClusters.APIVersion(), logicalClusters.Kind, kube.Want{}, k.handler(t, t.onLogicalCluster))
	serve(ctx, endpoint)
	clusters.Close()
	bindings.Close()
	k.update(nil, func() []string {
		delete(k.tenants, url)
		if urls, _ := virtualWorkspaces(k.slices, k.exports); slices.Contains(urls, url) {
			return nil // It is the daemon that stops; the workspaces have not left.
		}
		return slices.Collect(maps.Keys(t.byWorkspace))
	})
}

func (k *KCP) track(url string, endpoint *kube.Endpoint) *tenants {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tenants[url] = newTenants(endpoint)
	return k.tenants[url]
}

func (k *KCP) handler(t *tenants, apply func(kube.Event) []string) func(kube.Event) {
	return func(event kube.Event) { k.update(t, func() []string { return apply(event) }) }
}

// update makes a change, and tells the provider and t, unless that is nil, of the workspaces it touched.
func (k *KCP) update(t *tenants, change func() (touched []string)) {
	k.publishing.Lock()
	defer k.publishing.Unlock()
	k.mu.Lock()
	touched := change()
	gaps := k.gaps()
	problems := texts(slices.DeleteFunc(slices.Clone(gaps), isStarting))
	logChanges(k.options.Log, k.problems, problems)
	k.problems = problems
	all := slices.Collect(maps.Values(k.tenants))
	k.mu.Unlock()

	// Tenants change only under publishing, so they can be read without mu.
	if len(gaps) > 0 {
		k.provider.Workspaces.SetComplete(false)
	}
	for _, workspace := range touched {
		k.publish(k.provider.Workspaces, workspace, all...)
		if t != nil {
			k.publish(t.endpoint.Workspaces, workspace, t)
		}
	}
	k.provider.Workspaces.SetComplete(len(gaps) == 0)
	if t != nil {
		t.endpoint.Workspaces.SetComplete(t.bindings.stale == nil)
	}
}

func (k *KCP) publish(to *kube.Workspaces, workspace string, sources ...*tenants) {
	path, bound, terminating := "", false, false
	for _, t := range sources {
		seen, boundHere := t.path(workspace)
		path, bound, terminating = cmp.Or(path, seen), bound || boundHere, terminating || t.terminating[workspace]
	}
	if bound && (terminating || path != "" && !k.inScope(path)) {
		to.Exclude(workspace)
	} else {
		to.Set(workspace, path)
	}
}

func (k *KCP) inScope(path string) bool { return k.selects(path) && k.options.Shard.Owns(path) }

// gaps are the reasons why some workspaces may be unknown.
func (k *KCP) gaps() []error {
	urls, gaps := virtualWorkspaces(k.slices, k.exports)
	for _, url := range urls {
		if t := k.tenants[url]; t == nil {
			gaps = append(gaps, errNotListed)
		} else if t.bindings.stale != nil {
			gaps = append(gaps, fmt.Errorf("virtual workspace %s: %w%s", url, t.bindings.stale,
				ifRefused(t.bindings.stale, "it needs rights on apiexports/content in the provider's workspace")))
		}
	}
	return gaps
}

func isStarting(err error) bool { return errors.Is(err, errNotListed) }

// Snapshot implements Fleet.
func (k *KCP) Snapshot() Snapshot {
	k.mu.Lock()
	defer k.mu.Unlock()
	causes := map[string]error{}
	for _, t := range k.tenants {
		cause := cmp.Or(t.bindings.stale, t.endpoint.Down())
		for _, path := range t.endpoint.Workspaces.All() {
			causes[path] = cmp.Or(causes[path], cause)
		}
	}
	return newSnapshot(causes, k.problems)
}
