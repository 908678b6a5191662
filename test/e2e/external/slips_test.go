package external_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// No config in this file has a safety key.

func TestAFirstStartLeavesAHandMadeFolderUntilItIsApprovedAndTheFreezeEnds(t *testing.T) {
	c, disk := newDisk(t)
	disk.own("a", "b")
	disk.fill("../backups/2026-12")
	home, config := "--namespace="+c.Namespace(), disk.plainConfig(rounds)
	const freeze = "\nfreezes: [{from: 2020-01-01, until: 2100-01-01}]"
	d := start(c, rig.DaemonOptions{Config: config + freeze, Args: []string{home}})
	d.WaitMetric(1, "tidemark_external_halted")
	d.Reload(config)
	waitRounds(d, 3)
	disk.expect("../backups/2026-12")
	says(t, c.Tidemark(config, "plan", home), 0, "held", "backups/2026-12", "tidemark approve scratch")
	if status := c.Tidemark("", "status", home).Stdout; !strings.Contains(status, "rule scratch waits") {
		t.Errorf("the status is\n%s", status)
	}

	d.Reload(config + freeze)
	waitRounds(d, 1)
	says(t, c.Tidemark(config, "approve", "--all", home), 0, "backups/2026-12", "Approved rule scratch")
	d.WaitMetric(0, "tidemark_external_halted")
	waitRounds(d, 3)
	disk.expect("../backups/2026-12")
	d.Reload(config)
	disk.waitGone("../backups/2026-12")
	disk.expect("a", "b")
}

func TestTheWrongOwnerKindDeletesNothing(t *testing.T) {
	c, disk := newDisk(t)
	all := []string{"a", "b", "c"}
	disk.own(all...)
	home, config := "--namespace="+c.Namespace(), disk.plainConfig(rounds)
	d := start(c, rig.DaemonOptions{Config: config, Args: []string{home}})
	c.Approve("scratch", home)
	d.Reload(strings.Replace(config, "ConfigMap", "Secret", 1))
	d.WaitMetric(1, "tidemark_external_halted")
	d.Restart()
	waitRounds(d, 3)
	disk.expect(all...)
}

func TestMoreThanThreeOrphansThatWereNotSeenGoingWaitForAnApproval(t *testing.T) {
	c, disk := newDisk(t)
	disk.own(numbered(20)...)
	home := "--namespace=" + c.Namespace()
	d := start(c, rig.DaemonOptions{Config: disk.plainConfig(rounds), Args: []string{home}})
	c.Approve("scratch", home)
	d.WaitLog("The halt has ended")
	rig.Eventually(t, "the approval to be stored", func() bool { return strings.Contains(c.Tidemark("", "status", home).Stdout, "no halted") })
	d.Stop()
	orphans := []string{"w", "x", "y", "z"}
	disk.fill(orphans...)
	d.Restart()
	d.WaitMetric(1, "tidemark_external_halted")
	waitRounds(d, 3)
	disk.expect(orphans...)
	c.Approve("scratch", home)
	disk.waitGone(orphans...)
}
