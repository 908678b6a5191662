package main

import (
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 20, name: "bin", title: "1,000 ConfigMaps that fall due together, until in the bin and gone", run: benchBin})
}

func benchBin(b *bench) {
	n := b.size(1_000)
	r := b.shortTurns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
			const config = "{brake: none, ttl: [{name: maps, apiVersion: v1, kind: ConfigMap}]}"
			d := c.Daemon(rig.DaemonOptions{Config: config, Args: []string{"--delete.rate=0"}})
			d.WaitMetric(1, "tidemark_rule_ready")
			measured := drainConfigMaps(t, c, n, func(metadata.ResourceInterface, string) {})
			d.WaitMetricAtLeast(float64(n), "tidemark_archive_writes_total", "result=success")
			return measured
		}},
		contender{"bare DELETEs", func(t rig.T, c *rig.Cluster) figures {
			return drainConfigMaps(t, c, n, func(client metadata.ResourceInterface, first string) {
				var workers errgroup.Group
				workers.SetLimit(32)
				for i := range n {
					workers.Go(func() error { return client.Delete(t.Context(), rig.Numbered(first, i), metav1.DeleteOptions{}) })
				}
				rig.Must(t, workers.Wait())
			})
		}},
	)
	b.atLeast("rate ÷ bare DELETEs", r.ratio("ConfigMaps/s", tidemark, "bare DELETEs"), 0.4)
}

// drainConfigMaps is drain for ConfigMaps.
func drainConfigMaps(t rig.T, c *rig.Cluster, n int, atDeadline func(client metadata.ResourceInterface, first string)) figures {
	due, first := firstDeadline(), rig.ConfigMap(c.Namespace(), "map"+rig.First)
	first.SetAnnotations(map[string]string{"tidemark.dev/expires": rig.Timestamp(due)})
	c.Multiply(c.Create(first), n)
	all, err := metadata.NewForConfig(c.Config)
	rig.Must(t, err)
	client := all.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(first.GetNamespace())
	wait := watchDeparturesOf(t, client, n)
	sleepUntilDue(t, due)
	atDeadline(client, first.GetName())
	wait()
	return figures{"ConfigMaps/s": float64(n) / time.Since(due).Seconds()}
}
