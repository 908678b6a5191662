package main

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 21, name: "unused", title: "Unused ConfigMaps that fall due together, until gone", run: benchUnused})
}

const unusedRules = `
brake: none
ttl:
  - {name: plain, apiVersion: v1, kind: ConfigMap, selector: plain}
  - {name: unused, apiVersion: v1, kind: ConfigMap, unused: true, after: 1s}`

func benchUnused(b *bench) {
	each, namespaces := b.size(10), make([]string, 100)
	for i := range namespaces {
		namespaces[i] = b.cluster.Namespace()
	}
	spread := func(name string, each int) contender {
		return contender{name, func(t rig.T, c *rig.Cluster) figures { return storeUnused(t, c, namespaces, each).drain(func() {}) }}
	}
	r := b.turns(spread("1,000 in 100 namespaces", each), spread("10,000", 10*each))
	b.atMost("lists for 1,000 in 100 namespaces", r.worst("1,000 in 100 namespaces", "lists"), 2_000)
	b.atMost("time, ten times the objects ÷ 1,000", r.ratio("seconds", "10,000", "1,000 in 100 namespaces"), 12)

	busy, perSecond := b.cluster.Namespace(), b.size(30)
	b.cluster.Multiply(b.cluster.Create(rig.Pod(busy, "pod"+rig.First)), b.size(5_000))
	r = b.turns(
		contender{"1,000 beside 5,000 Pods", func(t rig.T, c *rig.Cluster) figures {
			backlog, plain := storeUnused(t, c, []string{busy}, b.size(1_000)), figures{}
			start, wait := storePlain(t, c, busy, perSecond)
			sleepUntilDue(t, start)
			measured := backlog.drain(func() { plain = wait() })
			measured["p50 ms"], measured["p99 ms"] = plain["p50 ms"], plain["p99 ms"]
			return measured
		}},
		contender{"the plain rule alone", func(t rig.T, c *rig.Cluster) figures {
			storeUnused(t, c, nil, 0)
			start, wait := storePlain(t, c, busy, perSecond)
			sleepUntilDue(t, start)
			return wait()
		}},
	)
	b.atMost("lists of Pods", r.worst("1,000 beside 5,000 Pods", "lists of Pods"), 3)
	b.atMost("a plain rule's lateness, meanwhile ÷ alone", r.ratio("p50 ms", "1,000 beside 5,000 Pods", "the plain rule alone"), 2)
}

// unusedBacklog is a daemon whose rule for unused ConfigMaps is paused until all of them are due.
type unusedBacklog struct {
	t       rig.T
	cluster *rig.Cluster
	daemon  *rig.Daemon
	proxy   *rig.Proxy
}

func storeUnused(t rig.T, c *rig.Cluster, namespaces []string, each int) unusedBacklog {
	for _, namespace := range namespaces {
		c.Multiply(c.Create(rig.ConfigMap(namespace, "map"+rig.First)), each)
	}
	first := c.Daemon(rig.DaemonOptions{Config: "{brake: none, ttl: [{name: unused, apiVersion: v1, kind: ConfigMap, selector: none}]}"})
	rig.Eventually(t, "the rule to be installed", func() bool { return c.Tidemark("", "pause", "--rule=unused").Code == 0 })
	first.Kill()
	u := unusedBacklog{t: t, cluster: c, proxy: c.Proxy()}
	u.daemon = c.Daemon(rig.DaemonOptions{Config: unusedRules, Kubeconfig: u.proxy.Kubeconfig})
	u.daemon.WaitMetric(1, "tidemark_rule_ready", "rule=unused")
	u.awaitOverdue(len(namespaces) * each)
	return u
}

func (u unusedBacklog) awaitOverdue(want int) {
	rig.Within(u.t, 15*time.Minute, func() error {
		if overdue := u.daemon.Metric("tidemark_ttl_overdue_objects", "rule=unused"); overdue != float64(want) {
			return fmt.Errorf("%v ConfigMaps are overdue, want %d", overdue, want)
		}
		return nil
	})
}

// drain ends the pause, and counts every page of every list until the backlog is gone.
func (u unusedBacklog) drain(meanwhile func()) figures {
	u.proxy.Forget()
	began := time.Now()
	u.cluster.Tidemark("", "resume", "--rule=unused").OK()
	meanwhile()
	u.awaitOverdue(0)
	measured := figures{"seconds": time.Since(began).Seconds(), "lists": float64(u.proxy.Count(rig.Match{Verb: "list"})), "lists of Pods": 0}
	for _, r := range u.proxy.Requests(rig.Match{Verb: "list", Resource: "pods"}) {
		if !r.Query.Has("continue") {
			measured["lists of Pods"]++
		}
	}
	return measured
}

// storePlain has ConfigMaps of the plain rule fall due in each of ten seconds. wait returns how late they went.
func storePlain(t rig.T, c *rig.Cluster, namespace string, perSecond int) (start time.Time, wait func() figures) {
	start, deadlines := firstDeadline(), map[string]time.Time{}
	for second := range 10 {
		due, first := start.Add(time.Duration(second)*time.Second), rig.ConfigMap(namespace, fmt.Sprint("plain", second, rig.First))
		first.SetLabels(map[string]string{"plain": "true"})
		first.SetAnnotations(map[string]string{"tidemark.dev/expires": rig.Timestamp(due)})
		c.Multiply(c.Create(first), perSecond)
		for i := range perSecond {
			deadlines[rig.Numbered(first.GetName(), i)] = due
		}
	}
	all, err := metadata.NewForConfig(c.Config)
	rig.Must(t, err)
	client := all.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(namespace)
	departures := watchSelectedDepartures(t, client, "plain", len(deadlines))
	return start, func() figures {
		var delays []float64
		for name, d := range departures() {
			delays = append(delays, d.gone.Sub(deadlines[name]).Seconds()*1000)
		}
		return figures{"p50 ms": quantile(delays, 0.5), "p99 ms": quantile(delays, 0.99)}
	}
}
