package quota_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestEachGroupIsExactFromItsFirstRequestAndLeavesNothingBehind(t *testing.T) {
	c := use(t)
	label := rig.UniqueName("team")
	quota := c.enforce("", "limit: 5, per: {namespaceLabel: %s}, overrides: [{group: b, limit: 9, until: %q}], "+count, label, rig.Timestamp(time.Now().Add(time.Hour)))
	name := "quota=" + quota.GetName()
	a, b := []string{c.Namespace(label + "=a"), c.Namespace(label + "=a")}, c.Namespace(label+"=b")
	result := burst(60, 12, func(i int) error { return errorOf(c.TryCreate(numbered([]string{a[0], a[1], b}[i%3], i))) })
	if result.stored != 5+9 || len(result.others) > 0 {
		t.Fatalf("got %+v", result)
	}
	c.cannotCreate(rig.ConfigMap(b, "more"), quota.GetName()+" (group b)", "limit 9")
	c.daemon.WaitMetric(5, "tidemark_quota_used", name, "group=a")
	c.daemon.WaitMetric(9, "tidemark_quota_limit", name, "group=b")
	c.waitStatus(quota, "the largest namespace", func(o *rig.Object) bool {
		namespaces, _ := o.Object["status"].(map[string]any)["namespaces"].([]any)
		return len(namespaces) > 0 && fmt.Sprint(namespaces[0]) == fmt.Sprintf("map[group:b name:%s used:9]", b)
	})
	mentions(t, c.Tidemark("{}", "explain", "gcq/"+quota.GetName()).OK(), "a: 5 of 5", "b: 9 of 9, until", b+": 9")

	c.edit(quota, "overrides: [{group: b, limit: 12, until: %q}]", rig.Timestamp(time.Now().Add(2*time.Second)))
	c.daemon.WaitMetric(5, "tidemark_quota_limit", name, "group=b")
	c.cannotCreate(rig.ConfigMap(b, "more"), "limit 5")

	c.Label(rig.Ref("v1", "Namespace", "", b), label, "a")
	c.daemon.WaitMetric(14, "tidemark_quota_used", name, "group=a")
	rig.Eventually(t, "the group's ledger and series to go", func() bool {
		return len(c.daemon.Metrics().Select("tidemark_quota_admissions_total", name, "group=b")) == 0
	})
	c.daemon.WaitMetric(5+9, "tidemark_quota_admissions_total", name, "result=allowed")
}
