package quota_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestTwoReplicas(t *testing.T) {
	t.Parallel()
	in := &installation{Cluster: startCluster(t), t: t}
	balancer := rig.StartBalancer(t)
	start := func() (d *rig.Daemon, remove func()) {
		address := rig.Address(t)
		// The limit holds only if a write is stored before its reservation expires, also in a burst on a busy machine.
		flags := slices.DeleteFunc(webhookFlags(address, balancer.Address), func(flag string) bool { return flag == reservationTTL })
		d = in.Daemon(rig.DaemonOptions{Config: "{}", Args: append(flags, "--quota.reservation-ttl=12s", "--leader-elect")})
		return d, balancer.Add(address)
	}
	leader, _ := start()
	leader.WaitLog("Leading")
	standby, _ := start()
	// An API server keeps its connections, so two of them are surer to reach both replicas.
	servers := []*rig.Cluster{in.Cluster, in.AddAPIServer()}
	create := func(ns string, i int) error { return errorOf(servers[i%2].TryCreate(numbered(ns, i))) }
	decisions := func(d *rig.Daemon, ns string) float64 {
		return d.Metric("tidemark_quota_admissions_total", "namespace="+ns)
	}

	// enforce returns a namespace whose quota both API servers send to the webhook, and not to the same replica.
	enforce := func(c *installation, limit int) (string, *rig.Object) {
		ns := c.Namespace()
		quota := c.enforce(ns, "limit: 0, "+count)
		rig.Until(c.t, func() error {
			before := []float64{decisions(leader, ns), decisions(standby, ns)}
			for i := range servers {
				if err := create(ns, i); err == nil {
					c.Delete(numbered(ns, i))
					return errors.New("an API server does not call the webhook yet")
				}
			}
			if decisions(leader, ns) == before[0] || decisions(standby, ns) == before[1] {
				c.enforce(c.Namespace(), "limit: 0, "+count) // a changed configuration makes them connect again
				return errors.New("both API servers reach the same replica")
			}
			return nil
		})
		c.edit(quota, "limit: %d", limit)
		c.waitUsage(quota, "0", "0")
		return ns, quota
	}

	t.Run("400 creates from 64 clients store exactly 100", func(t *testing.T) {
		c := in.with(t)
		ns, quota := enforce(c, 100)
		before := []float64{decisions(leader, ns), decisions(standby, ns)}
		got := burst(400, 64, func(i int) error { return create(ns, i) })
		if stored := len(c.List("v1", "ConfigMap", ns)); stored != 100 || got.stored != 100 || got.denied != 300 {
			t.Errorf("%d are stored; the clients got %+v", stored, got)
		}
		if decisions(leader, ns) == before[0] || decisions(standby, ns) == before[1] {
			t.Error("one replica decided all")
		}
		c.waitUsage(quota, "100", "0")
		if standby.Metrics().Has("tidemark_quota_used") {
			t.Error("the standby exports gauges, which doubles their sum")
		}
	})

	t.Run("the leader reports a rejection by either replica", func(t *testing.T) {
		c := in.with(t)
		ns, quota := enforce(c, 0)
		c.edit(quota, size)
		for i, asked := range []string{"71", "72"} {
			rig.Until(t, func() error {
				if o, err := servers[i].TryCreate(sized(ns, "large", asked)); err == nil {
					c.Delete(o)
				}
				_, report := leader.Get("/api/v1/report")
				if !strings.Contains(strings.ReplaceAll(report, " ", ""), `"requested":"`+asked+`"`) {
					return errors.New("the report is " + report)
				}
				return nil
			})
		}
	})

	t.Run("grants leave no room unused", func(t *testing.T) {
		c := in.with(t)
		ns, quota := enforce(c, 600)
		if got := burst(600, 16, func(i int) error { return create(ns, i) }); got.stored != 600 {
			t.Errorf("got %+v, want all 600 stored", got)
		}
		c.denied(create(ns, 600), "1 short")
		c.waitUsage(quota, "600", "0")
	})

	t.Run("with the leader killed mid-burst the limit holds and the room comes back", func(t *testing.T) {
		c := in.with(t)
		ns, quota := enforce(c, 100)
		var stored atomic.Int64
		got := burst(192, 64, func(i int) error {
			err := create(ns, i)
			if err == nil && stored.Add(1) == 20 {
				leader.Kill()
			}
			return err
		})
		count := len(c.List("v1", "ConfigMap", ns))
		if count > 100 || count != got.stored {
			t.Fatalf("%d are stored; the clients got %+v", count, got)
		}
		standby.WaitLog("Leading")
		c.waitUsage(quota, strconv.Itoa(count), "0")
		rest := burst(110, 8, func(i int) error { return create(ns, 1000+i) })
		if count+rest.stored != 100 || len(rest.others) > 0 {
			t.Errorf("after %d, the clients got %+v", count, rest)
		}
	})
}
