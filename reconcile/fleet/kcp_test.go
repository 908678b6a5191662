package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/rig"
)

// newTestKCP returns a fleet with two virtual workspaces, to be fed events by hand. Nothing is contacted.
func newTestKCP(t *testing.T) (*KCP, [2]*tenants) {
	inScope := func(path string) bool { return strings.HasPrefix(path, "root:in") }
	k, err := NewKCP(&rest.Config{Host: "https://127.0.0.1:1/clusters/root:provider"}, []string{"bids"}, inScope, testOptions)
	rig.Must(t, err)
	slice, err := kube.ParseObject([]byte(`{"metadata": {"name": "bids"}, "status": {"endpoints": [{"url": "https://127.0.0.1:1/a"}, {"url": "https://127.0.0.1:1/b"}]}}`))
	rig.Must(t, err)
	k.onSlice(kube.Event{Type: kube.Changed, Object: slice})
	var all [2]*tenants
	for i, url := range k.onSlice(kube.Event{Type: kube.Synced}) {
		endpoint, err := k.connect(k.configFor(url))
		rig.Must(t, err)
		all[i] = k.track(url, endpoint)
	}
	return k, all
}

// standing is what admission would be told of the workspace "w".
func standing(w *kube.Workspaces) string {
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
		{"bind relist bind synced", "root:in"},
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
		bindings, clusters := k.handler(first, first.onBinding), k.handler(first, first.onLogicalCluster)
		event := func(kind kube.EventType, path string, terminating bool) kube.Event {
			return kube.Event{Type: kind, Object: &kube.Object{
				Key: kube.Key{Workspace: "w", Name: "name"}, Terminating: terminating, Annotations: map[string]string{pathAnnotation: path},
			}}
		}
		steps := map[string]func(){
			"bind":           func() { bindings(event(kube.Changed, "root:in", false)) },
			"bind-outside":   func() { bindings(event(kube.Changed, "root:out", false)) },
			"bind-elsewhere": func() { k.handler(all[1], all[1].onBinding)(event(kube.Changed, "root:in", false)) },
			"unbinding":      func() { bindings(event(kube.Changed, "root:in", true)) },
			"unbound":        func() { bindings(event(kube.Deleted, "root:in", true)) },
			"relist":         func() { bindings(kube.Event{Type: kube.Listing}) },
			"synced":         func() { bindings(kube.Event{Type: kube.Synced}) },
			"broken":         func() { bindings(kube.Event{Type: kube.Broken, Err: errors.New("403")}) },
			"cluster":        func() { clusters(event(kube.Changed, "", false)) },
			"terminating":    func() { clusters(event(kube.Changed, "", true)) },
			"vanished":       func() { clusters(event(kube.Deleted, "", false)) },
		}
		for step := range strings.FieldsSeq(test.events) {
			steps[step]()
		}
		if got := standing(k.provider.Workspaces); got != test.want {
			t.Errorf("after %q the workspace is %s, want %s", test.events, got, test.want)
		}
		if test.want == "unknown" && len(first.byWorkspace)+len(first.terminating) > 0 {
			t.Errorf("after %q something of the workspace is kept", test.events)
		}
	}
}

func TestTheWorkspacesAreCompleteOnlyWhileEveryShardIsListed(t *testing.T) {
	k, all := newTestKCP(t)
	var history []bool
	for _, step := range []struct {
		shard int
		event kube.Event
	}{
		{0, kube.Event{Type: kube.Synced}},
		{1, kube.Event{Type: kube.Synced}},
		{1, kube.Event{Type: kube.Broken, Err: errors.New("down")}},
		{1, kube.Event{Type: kube.Resumed}},
	} {
		k.handler(all[step.shard], all[step.shard].onBinding)(step.event)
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
