package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 31, name: "external", title: "A round over 100,000 directories, 100 of them ownerless", run: benchExternal})
}

// It counts requests and memory, which hardly vary, so one turn is enough.
func benchExternal(b *bench) {
	items, orphans := b.size(100_000), b.size(100)
	b.rounds = 1
	r := b.turns(contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
		root, namespace := t.TempDir(), c.Namespace()
		first := c.Create(rig.ConfigMap(namespace, "pipeline-run-"+rig.First))
		c.Multiply(first, items-orphans)
		for i := range items {
			rig.Must(t, os.MkdirAll(filepath.Join(root, namespace, rig.Numbered(first.GetName(), i)), 0o750))
		}
		proxy := c.Proxy()
		d := c.Daemon(rig.DaemonOptions{Kubeconfig: proxy.Kubeconfig, Config: fmt.Sprintf(`
brake: none
externals:
  - name: scratch
    owner: {apiVersion: v1, kind: ConfigMap}
    directory: {root: %s, layout: "{namespace}/{name}"}
    startupDelay: 0s
    grace: 1s`, root)})
		awaitRound(t, d, "tidemark_external_rounds_total")
		d.WaitMetric(float64(orphans), "tidemark_external_deleted_total")
		d.WaitMetric(float64(items-orphans), "tidemark_external_items")
		d.WaitMetric(1, "tidemark_rule_ready")
		return figures{
			"items":                float64(items),
			"requests":             workRequests(proxy),
			"reads of live owners": float64(proxy.Count(rig.Match{Verb: "get", Resource: "configmaps"}) - orphans),
			"peak MiB":             d.PeakRSS() / mib,
		}
	}})
	b.atMost("reads of live owners", r.worst(tidemark, "reads of live owners"), 0)
	b.atMost("peak MiB", r.worst(tidemark, "peak MiB"), 70)
}
