// Package smoke runs the main job on each etcd that users may have.
package smoke

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// etcd 3.4 cannot report a watch's progress on request, so the API server
// serves lists and bookmarks differently on it.
func TestListedAndWatchedJobsExpireOnOldAndNewEtcd(t *testing.T) {
	for _, etcd := range []string{"etcd", "etcd-3.4"} {
		t.Run(etcd, func(t *testing.T) {
			c := rig.StartCluster(t, rig.ClusterOptions{Etcd: etcd})
			ns := c.Namespace()
			finished := func(name string, ago time.Duration) *rig.Object {
				return c.FinishJob(c.Create(rig.Job(ns, name)), rig.Succeeded, time.Now().Add(-ago))
			}
			// More than fit into one page of a list.
			const fresh = 1100
			c.Multiply(finished("fresh"+rig.First, 0), fresh)
			listed := finished("listed", 2*time.Hour)

			d := c.Daemon(rig.DaemonOptions{Config: fmt.Sprintf("ttl: [{name: jobs, preset: job, after: 1h, namespaces: [%s]}]", ns)})
			c.WaitGone(listed)
			c.WaitGone(finished("watched", time.Hour-time.Second))

			d.WaitMetric(2, "tidemark_ttl_deleted_objects_total", "rule=jobs")
			d.WaitMetric(fresh, "tidemark_ttl_tracked_objects", "rule=jobs")
			if code := d.Stop(); code != 0 {
				t.Errorf("exit code %d after SIGTERM", code)
			}
		})
	}
}
