package availability_test

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestARollingRestartUnderLoadFailsNoAdmission(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, service := c.Namespace(), rig.StartBalancer(t)
	c.ApplyFiles("deploy/crds/*.yaml")
	quota := c.Apply(`
apiVersion: tidemark.dev/v1alpha1
kind: CustomQuota
metadata: {namespace: %s, name: secrets}
spec: {limit: "1M", sources: [{kind: Secret, op: count}]}`, ns)
	start := func() *rig.Daemon {
		address := rig.Address(t)
		d := c.Daemon(rig.DaemonOptions{Config: "{}", Args: []string{
			"--leader-elect", "--webhook.listen-address=" + address, "--webhook.url=https://" + service.Address, "--webhook.drain=3s",
		}})
		service.AddWhileReady(address, d)
		return d
	}
	replicas := []*rig.Daemon{start(), start()}
	c.WaitFor(quota, "to be ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })

	var stored atomic.Int64
	var clients sync.WaitGroup
	load, stopLoad := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stopLoad()
	for range 4 {
		clients.Go(func() {
			for load.Err() == nil {
				if _, err := c.TryCreate(rig.Ref("v1", "Secret", ns, rig.UniqueName("load"))); err != nil {
					t.Errorf("an admission failed: %v", err)
					return
				}
				stored.Add(1)
			}
		})
	}
	awaitLoad := func() {
		before := stored.Load()
		rig.Eventually(t, "more admissions", func() bool { return t.Failed() || stored.Load() > before+20 })
	}
	for i, old := range replicas {
		awaitLoad()
		replicas[i] = start()
		old.Signal(syscall.SIGTERM)
		if code := old.Wait(); code != 0 {
			t.Errorf("exit code %d", code)
		}
	}
	awaitLoad()
	stopLoad()
	clients.Wait()
	rig.Eventually(t, "the new leader to count them all", func() bool {
		used := replicas[0].Metrics().Sum("tidemark_quota_used") + replicas[1].Metrics().Sum("tidemark_quota_used")
		return used == float64(stored.Load())
	})
}
