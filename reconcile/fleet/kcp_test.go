package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
	"github.com/tidemark/tidemark/test/rig"
)

// newTestKCP returns a fleet with two virtual workspaces, to be fed events by hand. Nothing is contacted.
func newTestKCP(t *testing.T) (*KCP, [2]*tenants) {
	inScope := func(path string) bool { return strings.HasPrefix(path, "root:in") }
	server := kubetest.New(t, endpointSlices)
	server.Put(endpointSlices, `{metadata: {name: bids}, status: {endpoints: [{url: "https://kcp.invalid/a"}, {url: "https://kcp.invalid/b"}]}}`)
	k, err := NewKCP(&rest.Config{Host: "https://kcp.invalid/clusters/root:provider", Transport: server}, []string{"bids"}, inScope, testOptions)
	rig.Must(t, err)
	k.slices.Load(t.Context())
	var all [2]*tenants
	for i, url := range k.onSlices() {
		c, err := k.connect(url)
		rig.Must(t, err)
		all[i] = k.track(url, c)
	}
	return k, all
}

// standing is what admission would be told of the workspace "w".
func standing(w *cluster.Workspaces) string {
	impatient, cancel := context.WithCancel(context.Background())
	cancel()
	path, inScope, err := w.Lookup(impatient, "w")
	switch {
	case err != nil:
		return "unknown"
	case !inScope:
		return "excluded"
	}
	return path
}

func TestWhatBringsAWorkspaceInAndTakesItOut(t *testing.T) {
	for _, test := range []struct{ events, want string }{
		{"", "unknown"},
		{"bind", "root:in"},
		{"bind-outside", "excluded"},
		{"bind unbinding", "root:in"},
		{"bind unbound", "unknown"},
		{"bind bind-elsewhere unbound", "root:in"},
		{"bind relist", "root:in"},
		{"bind relist broken", "root:in"},
		{"bind relist synced-bound", "root:in"},
		{"bind relist synced", "unknown"},
		{"bind cluster vanished", "root:in"},
		{"bind terminating", "excluded"},
		{"terminating bind", "excluded"},
		{"bind terminating vanished", "excluded"},
		{"bind bind-elsewhere terminating", "excluded"},
		{"bind terminating unbound vanished", "unknown"},
	} {
		k, all := newTestKCP(t)
		first := all[0]
		bindings, clusters := listener(k, first, first.onBinding), listener(k, first, first.onLogicalCluster)
		key := kube.Key{Workspace: "w", Name: "name"}
		bound := func(path string) informer.Change[string] { return informer.Change[string]{Key: key, New: &path} }
		listed := func(paths map[kube.Key]string, stale error) func() {
			return func() { bindings(informer.Change[string]{All: maps.All(paths), Stale: stale}) }
		}
		steps := map[string]func(){
			"bind":           func() { bindings(bound("root:in")) },
			"bind-outside":   func() { bindings(bound("root:out")) },
			"bind-elsewhere": func() { listener(k, all[1], all[1].onBinding)(bound("root:in")) },
			"unbinding":      func() { bindings(bound("root:in")) },
			"unbound":        func() { bindings(informer.Change[string]{Key: key}) },
			"relist":         listed(nil, kube.ErrStarting),
			"synced":         listed(nil, nil),
			"synced-bound":   listed(map[kube.Key]string{key: "root:in"}, nil),
			"broken":         listed(nil, errors.New("403")),
			"cluster":        func() { clusters(informer.Change[bool]{Key: key, New: new(false)}) },
			"terminating":    func() { clusters(informer.Change[bool]{Key: key, New: new(true)}) },
			"vanished":       func() { clusters(informer.Change[bool]{Key: key}) },
		}
		for step := range strings.FieldsSeq(test.events) {
			steps[step]()
		}
		if got := standing(k.provider.Workspaces); got != test.want {
			t.Errorf("after %q the workspace is %s, want %s", test.events, got, test.want)
		}
		if test.want == "unknown" && len(first.paths)+len(first.terminating) > 0 {
			t.Errorf("after %q something of the workspace is kept", test.events)
		}
	}
}

func TestTheWorkspacesAreCompleteOnlyWhileEveryShardIsListed(t *testing.T) {
	k, all := newTestKCP(t)
	var history []bool
	for _, step := range []struct {
		shard int
		stale error
	}{
		{0, nil},
		{1, nil},
		{1, errors.New("down")},
		{1, nil},
	} {
		listener(k, all[step.shard], all[step.shard].onBinding)(informer.Change[string]{All: maps.All(map[kube.Key]string{}), Stale: step.stale})
		history = append(history, k.provider.Workspaces.Complete())
	}
	if got := fmt.Sprint(history); got != "[false true false true]" {
		t.Errorf("Complete was %s", got)
	}
}

func TestAKubeconfigThatNamesNoWorkspaceIsRefused(t *testing.T) {
	for _, host := range []string{"https://127.0.0.1:1", "https://127.0.0.1:1/clusters/", "https://127.0.0.1:1/clusters/*"} {
		if _, err := NewKCP(&rest.Config{Host: host}, nil, nil, testOptions); err == nil || !strings.Contains(err.Error(), "/clusters/root:provider") {
			t.Errorf("%s: %v", host, err)
		}
	}
}
