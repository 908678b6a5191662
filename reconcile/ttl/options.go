package ttl

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// Options say where and which rules run.
type Options struct {
	Endpoint *kube.Endpoint
	// Runs reports whether this process runs a rule.
	Runs func(*config.Rule) bool
	// Node narrows Pods to those of one node.
	Node string
	// Siblings, if set, are the other virtual workspaces of a kcp provider. A kind that one of them serves is not missing.
	Siblings func() []*kube.Endpoint

	// Reloaded, if set, is when a reload last changed the Digest, or zero. With it a halt outlasts a change of leader.
	Reloaded func() time.Time

	// Health and History are needed only by an Engine.
	Health  *health.Board
	History *History
}

func (o Options) want(p *policy) kube.Want {
	want := kube.Want{Content: p.needsContent(), Fresh: p.ranks()}
	if o.Node != "" {
		want.FieldSelector = "spec.nodeName=" + o.Node
	}
	return want
}

// workspaces are those in scope. A plain cluster has one, without a name.
func (o Options) workspaces() []string {
	if o.Endpoint.Provider == nil {
		return []string{""}
	}
	return slices.Collect(maps.Keys(o.Endpoint.Workspaces.All()))
}
