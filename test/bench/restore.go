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
	register(benchmark{order: 19, name: "restore", title: "5,000 ConfigMaps, from a directory until created again", run: benchRestore, freshTurns: true})
}

func benchRestore(b *bench) {
	const applied = "Tidemark, after server-side apply"
	const contents = "Tidemark, a Namespace's applied contents"
	n := b.size(5_000)
	first := func(t rig.T, c *rig.Cluster) *rig.Object {
		return rig.Parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {a: %s}}",
			c.Namespace(), "settings"+rig.First, strings.Repeat("x", kib))
	}
	r := b.shortTurns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures { return restoreAll(t, c, c.Create(first(t, c)), n) }},
		contender{applied, func(t rig.T, c *rig.Cluster) figures { return restoreAll(t, c, c.ApplyObject(first(t, c)), n) }},
		contender{contents, func(t rig.T, c *rig.Cluster) figures { return restoreContents(t, c, c.ApplyObject(first(t, c)), n) }},
		contender{"bare creates", func(t rig.T, c *rig.Cluster) figures { return createAll(t, c, first(t, c), n) }},
	)
	b.atMost("time ÷ bare creates", r.pairedRatio("s", tidemark, "bare creates"), 2)
	b.atMost("the same for a Namespace's applied contents", r.pairedRatio("s", contents, "bare creates"), 2)
	b.atMost("the same after server-side apply", r.pairedRatio("s", applied, "bare creates"), 2)
}

// restoreAll has a rule take n copies of an object, and times their restore.
func restoreAll(t rig.T, c *rig.Cluster, first *rig.Object, n int) figures {
	c.Multiply(first, n)
	return timeRestore(t, c, expire(t, c, "ConfigMap", first.GetNamespace()), n)
}

// restoreContents has a rule take their Namespace, which is then emptied as its controller would.
func restoreContents(t rig.T, c *rig.Cluster, first *rig.Object, n int) figures {
	c.Multiply(first, n)
	config := expire(t, c, "Namespace", first.GetNamespace())
	rig.Must(t, c.Client(first).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	c.DeleteNamespace(first.GetNamespace())
	return timeRestore(t, c, config, n+1)
}

func expire(t rig.T, c *rig.Cluster, kind, namespace string) (config string) {
	config = fmt.Sprintf(`
brake: none
archive: {directory: %q}
ttl: [{name: all, apiVersion: v1, kind: %s, namespaces: [%s], after: 0s}]`, t.TempDir(), kind, namespace)
	c.Tidemark(config, "once", "--delete.rate=0").OK()
	return config
}

func timeRestore(t rig.T, c *rig.Cluster, config string, n int) figures {
	began := time.Now()
	output := c.Tidemark(config, "restore", "--rule=all").OK()
	took := time.Since(began)
	if !strings.Contains(output, fmt.Sprintf("Objects restored: %d\n", n)) {
		t.Fatalf("not all %d came back", n)
	}
	return figures{"s": took.Seconds()}
}

// createAll first has as many objects come and go as a restore does, so that its API server is as warm.
func createAll(t rig.T, c *rig.Cluster, first *rig.Object, n int) figures {
	c.Multiply(c.Create(first.DeepCopy()), n)
	expire(t, c, "ConfigMap", first.GetNamespace())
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
