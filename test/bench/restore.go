package main

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 19, name: "restore", title: "5,000 ConfigMaps, from a directory until created again", run: benchRestore})
}

func benchRestore(b *bench) {
	const applied = "Tidemark, after server-side apply"
	n := b.size(5_000)
	first := func(t rig.T, c *rig.Cluster) *rig.Object {
		return rig.Parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {a: %s}}",
			c.Namespace(), "settings"+rig.First, strings.Repeat("x", kib))
	}
	r := b.turns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures { return restoreAll(t, c, c.Create(first(t, c)), n) }},
		contender{applied, func(t rig.T, c *rig.Cluster) figures { return restoreAll(t, c, c.ApplyObject(first(t, c)), n) }},
		contender{"bare creates", func(t rig.T, c *rig.Cluster) figures { return createAll(t, c, first(t, c), n) }},
	)
	b.atMost("time ÷ bare creates", r.ratio("s", tidemark, "bare creates"), 2)
	b.atMost("the same after server-side apply", r.ratio("s", applied, "bare creates"), 2)
}

// restoreAll has a rule take n copies of an object, and times their restore.
func restoreAll(t rig.T, c *rig.Cluster, first *rig.Object, n int) figures {
	c.Multiply(first, n)
	config := fmt.Sprintf(`
brake: none
archive: {directory: %q}
ttl: [{name: all, apiVersion: v1, kind: ConfigMap, namespaces: [%s], after: 0s}]`, t.TempDir(), first.GetNamespace())
	c.Tidemark(config, "once", "--delete.rate=0").OK()
	began := time.Now()
	output := c.Tidemark(config, "restore", "--rule=all").OK()
	took := time.Since(began)
	if !strings.Contains(output, fmt.Sprintf("Objects restored: %d\n", n)) {
		t.Fatalf("not all %d came back", n)
	}
	return figures{"s": took.Seconds()}
}

func createAll(t rig.T, c *rig.Cluster, first *rig.Object, n int) figures {
	client, began := c.Client(first), time.Now()
	var workers errgroup.Group
	workers.SetLimit(32)
	for i := range n {
		workers.Go(func() error {
			object := first.DeepCopy()
			object.SetName(rig.Numbered(first.GetName(), i))
			_, err := client.Create(t.Context(), object, metav1.CreateOptions{})
			return err
		})
	}
	rig.Must(t, workers.Wait())
	return figures{"s": time.Since(began).Seconds()}
}
