package external_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestADirectoryComesBackWithItsRestoredOwnerAndLeavesTheTrashOnlyWithoutAPause(t *testing.T) {
	c, disk := newDisk(t)
	owners, home := disk.own("restored", "namesake"), "--namespace="+c.Namespace()
	config := disk.config(rounds) + "\nttl: [{name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [" + disk.namespace + "]}]"
	d := c.Daemon(rig.DaemonOptions{Config: config, Args: []string{home}})
	d.WaitMetric(2, "tidemark_external_items")
	for _, owner := range owners {
		c.Annotate(owner, "tidemark.dev/ttl", "0s")
	}
	disk.waitGone("restored", "namesake")
	c.Create(rig.ConfigMap(disk.namespace, "namesake"))
	c.Tidemark("", "restore", "cm/restored", home).OK()
	d.WaitLog("Moved outside data back")
	if disk.expect("restored"); disk.has("namesake") {
		t.Error("a namesake got the old data")
	}

	c.Tidemark("", "pause", home).OK()
	d.WaitMetric(1, "tidemark_paused")
	rig.WriteFile(t, filepath.Join(disk.root, ".tidemark-trash/until-20200101T000000Z.v1/old/data"), "")
	d.Reload("undo: 1s\n" + config)
	left := func() int {
		folders, _ := filepath.Glob(filepath.Join(disk.root, ".tidemark-trash/*"))
		return len(folders)
	}
	before := left()
	rig.Consistently(t, 2*time.Second, "the trash stays", func() bool { return left() == before })
	c.Tidemark("", "resume", home).OK()
	rig.Eventually(t, "only the old folder to go", func() bool { return left() == before-1 })
}

func TestOnceMovesARestoredOwnersDirectoryBackBeforeItEmptiesTheTrash(t *testing.T) {
	c, disk := newDisk(t)
	disk.own("a", "b")
	disk.fill("orphan")
	trash := filepath.Join(disk.root, ".tidemark-trash")
	overdue := filepath.Join(trash, "until-20200101T000000Z.v1", disk.namespace)
	rig.WriteFile(t, overdue+"/restored/data", "precious")
	rig.WriteFile(t, overdue+"/forgotten/data", "")
	c.Annotate(c.Create(rig.ConfigMap(disk.namespace, "restored")), "tidemark.dev/restored-from", "its-old-uid")
	c.Tidemark(disk.config(rounds), "once").OK()
	disk.expect("restored")
	if left, _ := filepath.Glob(trash + "/*/*/*"); len(left) != 1 || filepath.Base(left[0]) != "orphan" {
		t.Errorf("the trash has %q", left)
	}
}

func TestOneMissedOrphanOfACommandNeedsAnApprovalUnlessUndoIsOff(t *testing.T) {
	c, disk := newDisk(t)
	disk.own("a", "b")
	item := func(name string) string {
		return `{"id":"` + name + `","owner":{"namespace":"` + disk.namespace + `","name":"` + name + `"}}`
	}
	config := `externals: [{name: x, owner: {apiVersion: v1, kind: ConfigMap}, exec: {delete: ["true"], list: [echo, '{"items":[` +
		item("a") + "," + item("b") + "," + item("missed") + `]}']}}]`
	says(t, c.Tidemark(config, "plan"), 0, "1 of 3 items looked ownerless")
	says(t, c.Tidemark("undo: 0s\n"+config, "plan"), 0, "the grace period is")
}
