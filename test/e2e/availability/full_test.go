package availability_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestWhileEtcdIsFullTheLastLeaderGoesOnDeleting(t *testing.T) {
	t.Parallel()
	p := pair{Cluster: rig.StartCluster(t, rig.ClusterOptions{})}
	p.home, p.namespace = p.Namespace(), p.Namespace()
	p.leader = p.start()
	p.leader.WaitMetric(1, "tidemark_leader")
	p.standby = p.start()
	// Nothing can be created later, so this object is due all along, and waits for the end of the term.
	allow := p.leader.proxy.Inject(deletes, rig.Fault{Status: 403})
	due := p.Create(p.configMap("0s"))

	p.Kubectl("create", "clusterrolebinding", "own-tidemark", "--clusterrole=view", "--serviceaccount="+p.home+":own-tidemark").OK()

	free := p.FillEtcd()
	p.leader.WaitLog("Lost the Lease", "database space exceeded")
	allow()
	p.WaitGone(due)
	p.leader.WaitLog("etcd is full", "disarm")
	p.standby.WaitLog("etcd is full")
	if p.leader.Metric("tidemark_leader") != 0 || p.standby.proxy.Count(deletes) > 0 {
		t.Error("the missing leader does not show, or the standby has deleted")
	}
	refused := p.Tidemark("", "pause", "--namespace="+p.home)
	_, command, found := strings.Cut(refused.Stderr, "`kubectl ")
	if refused.Code != 1 || !found {
		t.Fatalf("pause says %s", refused.Output())
	}
	command, _, _ = strings.Cut(command, "`")
	if out := p.Kubectl(strings.Fields(command)...).OK(); !strings.Contains(out, `"own-tidemark" deleted`) {
		t.Errorf("its command gave %s", out)
	}

	free()
	rig.Eventually(t, "a leader", func() bool { return p.leader.Metric("tidemark_leader")+p.standby.Metric("tidemark_leader") == 1 })
	p.WaitGone(p.Create(p.configMap("0s")))
}
