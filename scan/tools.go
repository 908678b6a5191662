package scan

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

// inheriting are the kinds that get another object's keys without being controlled by it.
var inheriting = []string{"events", "endpoints", "controllerrevisions.apps"}

// otherTools finds the objects that carry the TTL key of another clean-up tool.
type otherTools struct {
	*scanner
	resource kube.Resource
	finding  Finding
}

// newOtherTools gives a kind of runs the rule that it would have anyway, which waits for their end.
func (s *scanner) newOtherTools(r kube.Resource, runs *finished) *otherTools {
	f := &otherTools{scanner: s, resource: r, finding: Finding{
		ID: ruleName("keyed-" + r.String()), Title: r.Kind + " with another tool's TTL",
		Rule:    []string{"apiVersion: " + r.APIVersion(), "kind: " + r.Kind, "skipControlled: true"},
		Caution: "Each goes at the time that its key gives. If that tool no longer runs, many may be overdue.",
	}}
	if runs != nil {
		f.finding.ID, f.finding.Rule = runs.finding.ID, runs.finding.Rule
	}
	return f
}

// ruleName cuts a name to the length that a rule's may have.
func ruleName(name string) string {
	const maxLength = 63
	if len(name) <= maxLength {
		return name
	}
	return fmt.Sprintf("%s-%08x", name[:maxLength-9], crc32.ChecksumIEEE([]byte(name)))
}

func (f *otherTools) observe(o *kube.Object) {
	tools := ttl.ToolsOn(o)
	isNamespace := f.resource == kube.Namespaces
	if !f.resource.Namespaced && !isNamespace {
		// kube-janitor never acts on these, so its key there has never meant anything.
		tools = slices.DeleteFunc(tools, func(tool config.Tool) bool { return tool == config.KubeJanitor })
	}
	if len(tools) == 0 || !f.deletable(o) || o.Controller() != nil || isNamespace && f.Protected.Match(o.Name) || slices.Contains(inheriting, f.resource.String()) {
		return
	}
	f.finding.add(slim(o))
	f.finding.Tools = union(f.finding.Tools, tools)
}

func (f *otherTools) finish() *Finding { return &f.finding }

func union[T ~string](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
