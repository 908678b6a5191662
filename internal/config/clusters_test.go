package config_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/config"
)

func TestWhatAFleetCannotDoIsRefusedByName(t *testing.T) {
	const kcp = "clusters: {kcp: {exports: [bids]}}\n"
	for _, test := range []struct{ text, want string }{
		{"clusters: {kubeconfigDir: /a, kcp: {exports: [bids]}}", "clusters.kcp: cannot go with kubeconfigDir"},
		{"clusters: {kcp: {workspaces: [root]}}", "clusters.kcp.exports: is missing"},
		{"clusters: {kcp: {exports: ['root:bids']}}", "without a workspace path"},
		{"clusters: {kcp: {exports: [bids, bids]}}", "given twice"},
		{"clusters: {kcp: {exports: [bids], workspaces: []}}", "clusters.kcp.workspaces: is empty"},
		{"clusters: {kcp: {exports: [bids], workspaces: [root/tenants]}}", "no workspace can match it"},
		{"clusters: {kubeconfigDir: /a}\nttl: [{name: local, preset: pod, runOn: node}]", "rule local: a node belongs to one cluster"},
		{kcp + "ttl: [{name: all, kind: '*'}]", "rule all: on kcp"},
		{kcp + "sweeps: [{name: bulk, apiVersion: v1, kind: ConfigMap, selector: a=b, since: {label: at, layout: '2006-01-02.15'}, after: 1h, every: 1h}]", "rule bulk: kcp has no deletecollection"},
		{kcp + "externals: [{name: data, cluster: a, owner: {apiVersion: v1, kind: ConfigMap}, directory: {root: /srv/data, layout: '{namespace}/{name}'}}]", "rule data: kcp does not tell"},
	} {
		if _, err := config.Parse("config.yaml", []byte(test.text)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s\ngot %v, want an error with %q", test.text, err, test.want)
		}
	}
}

func TestAWorkspaceGlobCoversDescendantsButNotItsParent(t *testing.T) {
	kcp := config.KCP{Workspaces: []config.WorkspaceGlob{"root:tenants:*"}}
	for path, want := range map[string]bool{"root:tenants:a": true, "root:tenants:a:b": true, "root:tenants": false, "root:tenants-b:a": false} {
		if kcp.Selects(path) != want {
			t.Errorf("Selects(%s) = %t", path, !want)
		}
	}
}
