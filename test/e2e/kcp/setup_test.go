// Package kcp_test runs the daemon against a real kcp with two shards, if one is on PATH,
// and against responses recorded from one.
package kcp_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

var shared struct {
	sync.Mutex
	kcp  *rig.KCP
	err  error
	stop func()
}

// suite stops kcp after the last test.
type suite struct{ *testing.M }

func (s suite) Run() int {
	code := s.M.Run()
	if shared.stop != nil {
		shared.stop()
	}
	return code
}

func TestMain(m *testing.M) { rig.Main(suite{m}) }

// realKCP returns the package's kcp, which starts when first asked for.
func realKCP(t *testing.T) *rig.KCP {
	rig.Program(t, "kcp")
	shared.Lock()
	defer shared.Unlock()
	if shared.stop == nil {
		started, finish, ended := make(chan *rig.KCP), make(chan struct{}), make(chan struct{})
		shared.stop = func() { close(finish); <-ended }
		go func() {
			defer close(ended)
			shared.err = rig.Run(context.Background(), func(t rig.T) {
				started <- rig.StartKCP(t, 2)
				<-finish
			})
		}()
		select {
		case shared.kcp = <-started:
		case <-ended:
		}
	}
	if shared.kcp == nil {
		t.Fatalf("kcp did not start: %v", shared.err)
	}
	return shared.kcp
}

const (
	apiVersion = "market.example.org/v1"

	claimLogicalClusters = "{group: core.kcp.io, resource: logicalclusters, verbs: [get, list, watch]"
	claimNamespaces      = "{resource: namespaces, verbs: [get, list, watch]"
	claimConfigMaps      = "{resource: configmaps, verbs: [get, list, watch, delete]"
	claimEvents          = "{resource: events, verbs: [create]"
)

// provider is a workspace with exports. Its tenants are its children.
type provider struct {
	*rig.Workspace
	t   *testing.T
	kcp *rig.KCP
	// kubeconfig has the rights of the example in the docs, and no others.
	kubeconfig string
}

func newProvider(t *testing.T) *provider {
	t.Parallel()
	return newSoleProvider(t)
}

// newSoleProvider is for a test that disturbs all of kcp, and so runs alone.
func newSoleProvider(t *testing.T) *provider {
	kcp := realKCP(t)
	p := &provider{Workspace: kcp.CreateWorkspace(t, "root", rig.UniqueName("provider"), 0), t: t, kcp: kcp}
	p.Create(rig.Ref("v1", "Namespace", "", rig.SystemNamespace))
	p.ApplyFiles("examples/kcp/rbac.yaml")
	p.kubeconfig = rig.WriteFile(t, t.TempDir()+"/kubeconfig", rig.KubeconfigText(kcp.URL+"/clusters/"+p.Path, kcp.CA, kcp.UserToken))
	return p
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

func claimList(claims []string, suffix string) string {
	var items []string
	for _, claim := range claims {
		items = append(items, claim+suffix+"}")
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// export offers a kind, under the name of its plural.
func (p *provider) export(kind string, claims ...string) {
	p.Create(rig.Parse(p.t, `
apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata: {name: v1.%[1]s.market.example.org}
spec:
  group: market.example.org
  scope: Namespaced
  names: {plural: %[1]s, singular: %[2]s, kind: %[3]s, listKind: %[3]sList}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}`,
		plural(kind), strings.ToLower(kind), kind))
	p.Create(rig.Parse(p.t, `
apiVersion: apis.kcp.io/v1alpha2
kind: APIExport
metadata: {name: %[1]s}
spec:
  resources: [{name: %[1]s, group: market.example.org, schema: v1.%[1]s.market.example.org, storage: {crd: {}}}]
  permissionClaims: %[2]s`, plural(kind), claimList(claims, "")))
}

// tenant makes a workspace on a shard, and binds the export of Bids there.
func (p *provider) tenant(name string, shard int, claims ...string) *rig.Workspace {
	w := p.kcp.CreateWorkspace(p.t, p.Path, name, shard)
	p.bind(w, "Bid", claims...)
	return w
}

func (p *provider) bind(w *rig.Workspace, kind string, claims ...string) {
	binding := rig.Parse(p.t, `
apiVersion: apis.kcp.io/v1alpha2
kind: APIBinding
metadata: {name: %[1]s}
spec:
  reference: {export: {path: %[2]q, name: %[1]s}}
  permissionClaims: %[3]s`, plural(kind), p.Path, claimList(claims, ", selector: {matchAll: true}, state: Accepted"))
	rig.Until(p.t, func() error {
		_, err := w.TryCreate(binding)
		return err
	})
	w.WaitFor(binding, "to be bound", func(o *rig.Object) bool { return rig.Field(o, "status", "phase") == "Bound" })
	w.WaitFor(rig.Ref("v1", "Namespace", "", "default"), "to exist", func(*rig.Object) bool { return true })
}

func (p *provider) daemon(config string, args ...string) *rig.Daemon {
	return rig.StartDaemon(p.t, rig.DaemonOptions{Config: config, Kubeconfig: p.kubeconfig, Args: args})
}

func (p *provider) scope(exports string) string { return scope(p.Path, exports) }

// scope selects the tenants whose names start with "in-".
func scope(provider, exports string) string {
	return fmt.Sprintf("clusters: {kcp: {exports: [%s], workspaces: [%q]}}\n", exports, provider+":in-*")
}

const bidRule = "ttl: [{name: bids, apiVersion: " + apiVersion + ", kind: Bid}]"

func bid(name, ttl string) *rig.Object {
	o := rig.Ref(apiVersion, "Bid", "default", name)
	if ttl != "" {
		o.SetAnnotations(map[string]string{"tidemark.dev/ttl": ttl})
	}
	return o
}

func binding(kind string) *rig.Object {
	return rig.Ref("apis.kcp.io/v1alpha2", "APIBinding", "", plural(kind))
}

// waitForgotten waits until no series names the workspace.
func waitForgotten(t *testing.T, d *rig.Daemon, path string) {
	t.Helper()
	rig.Until(t, func() error {
		for _, series := range d.Metrics() {
			if series.Labels["cluster"] == path {
				return fmt.Errorf("%s still has a series for %s", series.Name, path)
			}
		}
		return nil
	})
}
