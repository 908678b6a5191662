package storage_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

// fillEtcd checks what the runbook says of an etcd that is really full.
func fillEtcd(t *testing.T, c *rig.Cluster) {
	ns := c.Namespace()
	goes := map[*rig.Object]bool{
		c.Create(rig.ConfigMap(ns, "small")):                                  true,
		c.FinishJob(c.Create(rig.Job(ns, "done")), rig.Succeeded, time.Now()): true,
		c.SetStatus(c.Create(rig.Pod(ns, "done")), "{phase: Succeeded}"):      false,
		rig.Ref("v1", "Namespace", "", c.Namespace()):                         false,
	}
	report := c.Create(rig.ConfigMap(ns, "report"))
	var err error
	for version := 0; err == nil && version < 1000; version++ {
		_, err = c.Client(report).Update(t.Context(), configMap(ns, "report", version, 500<<10), metav1.UpdateOptions{})
	}
	if err == nil || !strings.Contains(err.Error(), "database space exceeded") {
		t.Fatalf("filling etcd ended with %v", err)
	}
	for o, want := range goes {
		if err := c.Client(o).Delete(t.Context(), o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); (err == nil) != want {
			t.Errorf("deleting the %s: %v", o.GetKind(), err)
		}
	}

	before := c.Metrics().Sum("apiserver_storage_size_bytes")
	c.ShrinkEtcd()
	after := c.Metrics().Sum("apiserver_storage_size_bytes")
	if t.Logf("from %.0f to %.0f bytes", before, after); after > 4<<20 {
		t.Error("the history is still there")
	}
	c.Create(rig.ConfigMap(ns, "again"))
}
