package main

import (
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 11, name: "drain", title: "3,000 Jobs that fall due together, until gone", run: benchDrain, freshTurns: true})
	register(benchmark{order: 12, name: "lateness", title: "300 Jobs due over 10 s, from deadline until gone", run: benchLateness})
}

// headStart lets fixtures be stored and seen before the first of them is due.
const headStart = 12 * time.Second

func firstDeadline() time.Time { return time.Now().Add(headStart).Truncate(time.Second) }

func startTunedBuiltIn(t rig.T, c *rig.Cluster) {
	c.ControllerManager("ttl-after-finished-controller,garbage-collector-controller",
		"--kube-api-qps=5000", "--kube-api-burst=5000", "--concurrent-ttl-after-finished-syncs=32", "--concurrent-gc-syncs=32")
	awaitCollector(t, c)
}

func startCollectingJobs(t rig.T, c *rig.Cluster, flags ...string) {
	c.Daemon(rig.DaemonOptions{Config: jobRule, Args: flags})
	awaitCollector(t, c)
}

func benchDrain(b *bench) {
	n := b.size(3_000)
	b.rounds *= 5 // One turn's rate varies by a fifth.
	r := b.turns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
			startCollectingJobs(t, c, "--delete.rate=0")
			return drain(t, c, n, func(*rig.Object) {})
		}},
		contender{"bare DELETEs", func(t rig.T, c *rig.Cluster) figures {
			return drain(t, c, n, func(first *rig.Object) { deleteAll(t, c, first, n) })
		}},
		contender{"tuned built-in", func(t rig.T, c *rig.Cluster) figures {
			startTunedBuiltIn(t, c)
			return drain(t, c, n, func(*rig.Object) {})
		}},
	)
	b.plot("Draining 3,000 Jobs, a second (more is better)", "Jobs/s", r)
	b.atLeast("rate ÷ bare DELETEs", r.pairedRatio("Jobs/s", tidemark, "bare DELETEs"), 0.85)
	b.atLeast("rate ÷ tuned built-in", r.pairedRatio("Jobs/s", tidemark, "tuned built-in"), 4)
	b.atMost("requests for each Job", r.median(tidemark, "requests each"), 1)
}

// drain stores n Jobs, calls atDeadline when they fall due, and times their going from then.
func drain(t rig.T, c *rig.Cluster, n int, atDeadline func(first *rig.Object)) figures {
	namespace, due := c.Namespace(), firstDeadline()
	first := storeJobs(t, c, namespace, n, jobBytes, due)
	wait := watchDepartures(t, c, namespace, n)
	requests := jobRequests(c)
	sleepUntilDue(t, due)
	atDeadline(first)
	wait()
	elapsed := time.Since(due)
	return figures{"Jobs/s": float64(n) / elapsed.Seconds(), "requests each": (jobRequests(c) - requests) / float64(n)}
}

func sleepUntilDue(t rig.T, due time.Time) {
	if late := time.Since(due); late > 0 {
		t.Fatalf("the Jobs were due %s before they were all stored: the machine is too busy to measure on", late)
	}
	time.Sleep(time.Until(due))
}

// jobRequests is the API server's own count of requests for Jobs, watches apart.
func jobRequests(c *rig.Cluster) float64 {
	requests := c.Metrics().Select("apiserver_request_total", "resource=jobs")
	return requests.Sum("apiserver_request_total") - requests.Sum("apiserver_request_total", "verb=WATCH")
}

func deleteAll(t rig.T, c *rig.Cluster, first *rig.Object, n int) {
	client := jobClient(t, c, first.GetNamespace())
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	var workers errgroup.Group
	workers.SetLimit(32)
	for i := range n {
		workers.Go(func() error { return client.Delete(t.Context(), rig.Numbered(first.GetName(), i), options) })
	}
	rig.Must(t, workers.Wait())
}

func benchLateness(b *bench) {
	perSecond := b.size(30)
	r := b.turns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
			startCollectingJobs(t, c)
			return lateness(t, c, perSecond)
		}},
		contender{"tuned built-in", func(t rig.T, c *rig.Cluster) figures {
			startTunedBuiltIn(t, c)
			return lateness(t, c, perSecond)
		}},
	)
	b.plot("From deadline until gone, p99 in ms (less is better)", "p99 ms", r)
	b.atMost("p99 ÷ tuned built-in", r.ratio("p99 ms", tidemark, "tuned built-in"), 0.5)
	b.atMost("Jobs deleted early, in any round", r.worst(tidemark, "early"), 0)
}

// lateness has Jobs fall due in ten groups, since the API keeps their finish in whole seconds.
func lateness(t rig.T, c *rig.Cluster, perSecond int) figures {
	namespace, start := c.Namespace(), firstDeadline()
	deadlines := map[string]time.Time{}
	for second := range 10 {
		due := start.Add(time.Duration(second) * time.Second)
		first := storeJobs(t, c, namespace, perSecond, jobBytes, due)
		for i := range perSecond {
			deadlines[rig.Numbered(first.GetName(), i)] = due
		}
	}
	wait := watchDepartures(t, c, namespace, len(deadlines))
	sleepUntilDue(t, start)

	var delays []float64
	var early float64
	for name, d := range wait() {
		delays = append(delays, d.gone.Sub(deadlines[name]).Seconds()*1000)
		if d.begun.Before(deadlines[name]) {
			early++
		}
	}
	return figures{"p50 ms": quantile(delays, 0.5), "p99 ms": quantile(delays, 0.99), "early": early}
}
