// Package availability_test shows that replicas take over from each other, and how a DaemonSet shares the work.
package availability_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	deletes = rig.Match{Verb: "delete"}
	leases  = rig.Match{Resource: "leases"}
)

// replica is a daemon behind a proxy of its own, which shows what it sends.
type replica struct {
	*rig.Daemon
	proxy *rig.Proxy
}

// pair is a leader and a standby that expire the annotated ConfigMaps of one namespace.
type pair struct {
	*rig.Cluster
	leader, standby replica
	home, namespace string
}

func startPair(t *testing.T, flags ...string) pair {
	t.Parallel()
	p := pair{Cluster: rig.Shared(t)}
	p.home, p.namespace = p.Namespace(), p.Namespace()
	p.leader = p.start(flags...)
	p.leader.WaitMetric(1, "tidemark_leader")
	p.standby = p.start(flags...)
	p.standby.WaitLog("Standing by")
	return p
}

func (p pair) start(flags ...string) replica {
	proxy := p.Proxy()
	return replica{proxy: proxy, Daemon: p.Daemon(rig.DaemonOptions{
		Config:     fmt.Sprintf("ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [%s], maxNewlyOverdue: 1000}]", p.namespace),
		Kubeconfig: proxy.Kubeconfig,
		Args:       append([]string{"--leader-elect", "--namespace=" + p.home}, flags...),
	})}
}

func (p pair) configMap(ttl string) *rig.Object {
	o := rig.ConfigMap(p.namespace, rig.UniqueName("map"))
	o.SetAnnotations(map[string]string{"tidemark.dev/ttl": ttl})
	return o
}

func (p pair) backlog(n int) { p.CreateMany(n, func(int) *rig.Object { return p.configMap("0s") }) }

func (p pair) lease() *rig.Object {
	return p.Get(rig.Ref("coordination.k8s.io/v1", "Lease", p.home, "tidemark"))
}

func TestOnlyTheLeaderDeletesAndSIGTERMHandsOver(t *testing.T) {
	p := startPair(t)
	p.Create(p.configMap("1h"))
	p.WaitGone(p.Create(p.configMap("0s")))
	p.leader.WaitMetric(1, "tidemark_ttl_tracked_objects")
	if n := p.standby.proxy.Count(rig.Match{Writes: true}); n > 0 {
		t.Errorf("the standby sent %d writes", n)
	}
	metrics := p.standby.Metrics()
	if metrics.Sum("tidemark_leader") != 0 || metrics.Has("tidemark_ttl_tracked_objects") || metrics.Has("tidemark_clusters") {
		t.Error("the standby exports gauges that a sum would count twice")
	}

	p.standby.proxy.Down()
	if code := p.leader.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if holder := rig.Field(p.lease(), "spec", "holderIdentity"); holder != "" {
		t.Errorf("the Lease is still held by %s", holder)
	}
	p.standby.proxy.Up()
	p.WaitGone(p.Create(p.configMap("0s")))
	p.standby.WaitMetric(1, "tidemark_ttl_tracked_objects")
}

func TestALeaderThatCannotRenewStopsBeforeItsSuccessorStarts(t *testing.T) {
	p := startPair(t, "--delete.rate=10")
	p.backlog(400)
	gate := p.leader.proxy.Hold(leases)
	rig.Eventually(t, "the successor to delete", func() bool { return p.standby.proxy.Count(deletes) >= 10 })
	old, first := p.leader.proxy.Requests(deletes), p.standby.proxy.Requests(deletes)[0]
	if len(old) == 0 || !old[len(old)-1].At.Before(first.At) {
		t.Fatalf("the old leader's %d deletions do not all come before its successor's first", len(old))
	}
	p.leader.WaitMetric(0, "tidemark_leader")
	p.leader.WaitReady()

	gate.Release()
	p.standby.Stop()
	rig.Eventually(t, "the old leader to delete again", func() bool { return p.leader.proxy.Count(deletes) > len(old) })
}

func TestAFrozenLeaderDeletesNothingWhenItWakes(t *testing.T) {
	p := startPair(t)
	// These fall due while it is frozen, and stay because its successor's deletions are held.
	p.CreateMany(20, func(int) *rig.Object { return p.configMap("14s") })
	p.leader.WaitMetric(20, "tidemark_ttl_tracked_objects")
	gate := p.standby.proxy.Hold(deletes)
	p.leader.Signal(syscall.SIGSTOP)
	defer p.leader.Signal(syscall.SIGCONT)
	gate.Wait()
	before := p.leader.proxy.Count(deletes)

	p.leader.Signal(syscall.SIGCONT)
	p.leader.WaitLog("Lost the Lease")
	rig.Consistently(t, time.Second, "the woken leader deletes nothing", func() bool { return p.leader.proxy.Count(deletes) == before })
	gate.Release()
	rig.Eventually(t, "the successor to finish", func() bool { return len(p.List("v1", "ConfigMap", p.namespace)) == 0 })
}

func TestADeletionMayTakeLongerThanOneRenewalIsGoodFor(t *testing.T) {
	p := startPair(t)
	gate := p.leader.proxy.Hold(deletes)
	due := p.Create(p.configMap("0s"))
	gate.Wait()
	p.leader.proxy.Forget()
	rig.Eventually(t, "14 s of renewals", func() bool { return p.leader.proxy.Count(leases) >= 8 })
	gate.Release()
	p.WaitGone(due)
	// An overloaded machine can cost the leader its Lease, which does cancel the request.
	if n := p.leader.proxy.Count(deletes); n > 0 && len(p.leader.LogLines("Lost the Lease")) == 0 {
		t.Errorf("the deletion was cut off, and sent %d more times", n)
	}
}

func TestAStandbyTakesOverFromAKilledLeader(t *testing.T) {
	p := startPair(t)
	p.leader.Kill()
	p.WaitGone(p.Create(p.configMap("0s")))
	if got := rig.Field(p.lease(), "spec", "leaseTransitions"); got != "1" {
		t.Errorf("leaseTransitions = %q, want 1", got)
	}
}

func TestADryRunStaysOutOfTheElection(t *testing.T) {
	p := startPair(t)
	dry := p.start("--dry-run")
	p.Create(p.configMap("1h"))
	dry.WaitMetric(1, "tidemark_ttl_tracked_objects")
	if n := dry.proxy.Count(leases); n > 0 {
		t.Errorf("a dry run sent %d requests for the Lease", n)
	}
}

func TestAReplicaThatMayNotUseTheLeaseSaysSoAndDeletesNothing(t *testing.T) {
	t.Parallel()
	p := pair{Cluster: rig.Shared(t)}
	p.home, p.namespace = rig.UniqueName("absent"), p.Namespace()
	due := p.Create(p.configMap("0s"))
	only := p.start()
	only.WaitLog("Cannot compete for the Lease", p.home)
	if only.proxy.Count(deletes) > 0 {
		t.Error("it deleted without the Lease")
	}
	p.Create(rig.Ref("v1", "Namespace", "", p.home))
	p.WaitGone(due)
}
