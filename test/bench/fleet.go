package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 40, name: "failover", title: "From a signal to the leader until its successor deletes", run: benchFailover})
	register(benchmark{order: 41, name: "fleet", title: "200 clusters join and leave, three times over", run: benchFleet})
}

const configMapRule = "ttl: [{name: maps, apiVersion: v1, kind: ConfigMap}]\n"

func benchFailover(b *bench) {
	r := b.turns(
		contender{"SIGTERM", func(_ rig.T, c *rig.Cluster) figures { return failover(c, syscall.SIGTERM) }},
		contender{"SIGKILL", func(_ rig.T, c *rig.Cluster) figures { return failover(c, syscall.SIGKILL) }},
	)
	b.atMost("seconds after SIGTERM, at worst", r.worst("SIGTERM", "seconds"), 6)
	b.atMost("seconds after SIGKILL, at worst", r.worst("SIGKILL", "seconds"), 25)
}

func failover(c *rig.Cluster, signal os.Signal) figures {
	options := rig.DaemonOptions{Config: configMapRule, Args: []string{"--leader-elect", "--namespace=" + c.Namespace()}}
	leader := c.Daemon(options)
	leader.WaitMetric(1, "tidemark_leader")
	c.Daemon(options).WaitLog("Standing by")
	due := rig.ConfigMap(c.Namespace(), "due")
	due.SetAnnotations(map[string]string{"tidemark.dev/ttl": "0s"})

	start := time.Now()
	leader.Signal(signal)
	leader.Wait()
	c.WaitGone(c.Create(due))
	return figures{"seconds": time.Since(start).Seconds()}
}

// footprint is what a daemon holds on to.
type footprint struct{ goroutines, watches, series, heap, rss float64 }

const (
	briefly = 4 * time.Second
	// pastConnections outlasts the timer of HTTP/2's health check, which holds a closed connection for 30 s.
	pastConnections = 36 * time.Second
)

// benchFleet points every kubeconfig at one server. One cluster stays throughout, and is the baseline.
func benchFleet(b *bench) {
	n, dir := b.size(200), b.TempDir()
	kubeconfig := rig.ReadFile(b, b.cluster.Kubeconfig)
	rig.WriteFile(b, filepath.Join(dir, "resident"), kubeconfig)
	idleWatches := configMapWatches(b.cluster)
	d := rig.StartDaemon(b, rig.DaemonOptions{
		Config: fmt.Sprintf("clusters: {kubeconfigDir: %q}\n", dir) + configMapRule,
		// Frequent collections keep the heap close to what is live.
		Env: []string{"GOGC=10"},
	})
	printHeader("", "goroutines", "watches", "series", "heap MiB", "RSS MiB")
	measure := func(what string, clusters int, settle time.Duration) footprint {
		d.WaitMetric(float64(clusters), "tidemark_clusters")
		d.WaitMetric(float64(clusters), "tidemark_rule_ready")
		d.WaitMetric(float64(clusters), "tidemark_cluster_up")
		f := settledFootprint(d, settle)
		f.watches = configMapWatches(b.cluster) - idleWatches
		printRow(what, number(f.goroutines), number(f.watches), number(f.series), number(f.heap/mib), number(f.rss/mib))
		return f
	}
	churn := func(round int, settle time.Duration) (full, left footprint) {
		path := func(i int) string { return filepath.Join(dir, fmt.Sprintf("round-%d-cluster-%d", round, i)) }
		for i := range n {
			rig.WriteFile(b, path(i), kubeconfig)
		}
		full = measure(fmt.Sprintf("joined %d", round), n+1, briefly)
		for i := range n {
			rig.Must(b, os.Remove(path(i)))
		}
		return full, measure(fmt.Sprintf("left %d", round), 1, settle)
	}

	baseline := measure("baseline", 1, briefly)
	full, first := churn(0, pastConnections)
	churn(1, briefly)
	churn(2, briefly)
	_, last := churn(3, pastConnections)
	b.atMost("goroutines over the baseline", last.goroutines-baseline.goroutines, 0)
	b.atMost("watches over the baseline", last.watches-baseline.watches, 0)
	b.atMost("series over the baseline", last.series-baseline.series, 0)
	// Go never frees the record of a goroutine, but reuses it. So the first round raises the heap for good, and is its baseline.
	b.atMost("heap ÷ that after a first round", last.heap/first.heap, 1.1)
	b.atMost("RSS MiB for each idle cluster", (full.rss-baseline.rss)/mib/float64(n), 1)
}

// settledFootprint takes the least heap of many scrapes, which leaves out garbage.
func settledFootprint(d *rig.Daemon, period time.Duration) footprint {
	f := footprint{heap: math.Inf(1)}
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		metrics := d.Metrics()
		f.heap = min(f.heap, metrics.Sum("go_memstats_heap_alloc_bytes"))
		f.series = float64(len(metrics))
	}
	f.goroutines, f.rss = d.Goroutines(), d.RSS()
	return f
}

func configMapWatches(c *rig.Cluster) float64 {
	return c.Metrics().Sum("apiserver_longrunning_requests", "verb=WATCH", "resource=configmaps")
}
