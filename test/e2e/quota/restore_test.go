package quota_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/test/rig"
)

func TestARestoredEtcdNeedsNoRestart(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	in := install(t, rig.DaemonOptions{Config: `
ttl: [{name: opt-in, apiVersion: v1, kind: Secret}]
externals:
  - {name: data, owner: {apiVersion: v1, kind: ServiceAccount}, directory: {root: ` + root + `, layout: "{namespace}/{name}"}, every: 1s, startupDelay: 0s, grace: 1h}`})
	t.Run("at its old revision", func(t *testing.T) { restoreEtcd(t, in.with(t), root, false) })
	t.Run("at a bumped revision", func(t *testing.T) {
		// Two restores within half a minute are taken for one.
		in.daemon.Restart()
		restoreEtcd(t, in.with(t), root, true)
	})
}

func restoreEtcd(t *testing.T, c *installation, root string, bump bool) {
	ns := c.Namespace()
	quota := c.enforce(ns, "limit: 10, "+count)
	var old []*rig.Object
	for i := range 8 {
		old = append(old, c.Create(numbered(ns, i)))
	}
	owner, expired := c.Create(rig.Ref("v1", "ServiceAccount", ns, "owner")), c.Create(rig.Ref("v1", "Secret", ns, "expired"))
	rig.Must(t, os.MkdirAll(filepath.Join(root, ns, "owner"), 0o750))
	c.waitUsage(quota, "8", "0")
	restore := c.BackUpEtcd()

	t.Log("What happens now will be undone: the quota empties and grows, and an owner goes.")
	for _, o := range old {
		c.Delete(o)
	}
	c.edit(quota, "limit: 20")
	c.Delete(owner)
	c.WaitGone(c.Annotate(expired, "tidemark.dev/ttl", "0s"))
	for i := range 100 {
		c.Annotate(namespace(ns), "revision", time.Duration(i).String())
	}
	c.waitUsage(quota, "0", "0")
	c.daemon.WaitMetric(1, "tidemark_external_orphans")
	logged := len(c.daemon.LogLines("restore of etcd", "docs/undo.md#after-a-restore-of-etcd"))

	restore(bump)
	c.proxy.Forget()
	t.Log("Creates go on from the first moment, and are admitted up to the restored limit.")
	next := len(old)
	rig.Until(t, func() error {
		next++
		_, err := c.TryCreate(numbered(ns, next))
		if stored := len(c.List("v1", "ConfigMap", ns)); stored > 10 {
			t.Fatalf("%d objects are stored under a limit of 10", stored)
		} else if stored < 10 || !apierrors.IsForbidden(err) {
			return fmt.Errorf("%d are stored, and the last create gave %w", stored, err)
		}
		return nil
	})
	c.waitUsage(quota, "10", "0")
	c.waitReason(quota, "Enforcing")
	c.cannotCreate(rig.ConfigMap(ns, "more"), "limit 10")
	if writes := c.proxy.Count(rig.Match{Verb: "update", Group: "tidemark.dev"}); writes > 100 {
		t.Errorf("it took %d writes", writes)
	}

	t.Log("TTLs go on, and the owner that is back keeps its directory.")
	c.WaitGone(c.Annotate(expired, "tidemark.dev/ttl", "0s"))
	c.daemon.WaitMetric(0, "tidemark_external_orphans")
	if len(c.daemon.LogLines("restore of etcd", "docs/undo.md#after-a-restore-of-etcd")) != logged+1 {
		t.Error("the restore was not logged once")
	}
}
