package cmd

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/internal/plan"
)

func TestAPlanOfManifestsShowsWhatIsUnusedAndWhatIsIdle(t *testing.T) {
	const rules = `
ttl:
  - {name: maps, apiVersion: v1, kind: ConfigMap, unused: true, after: 2d, dryRun: %t}
  - {name: previews, apiVersion: v1, kind: Namespace, selector: env=preview, since: {activity: [ReplicaSet]}, after: 3d}`
	live, dry := fileWith(t, fmt.Sprintf(rules, false)), fileWith(t, fmt.Sprintf(rules, true))
	objects := "--objects=" + fileWith(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: busy, labels: {env: preview}, creationTimestamp: "2020-01-01T00:00:00Z"}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: quiet, labels: {env: preview}, creationTimestamp: "2020-01-01T00:00:00Z"}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {namespace: busy, name: web, creationTimestamp: "2020-03-01T00:00:00Z"}
spec: {template: {spec: {volumes: [{configMap: {name: used}}]}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: busy, name: used}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: busy, name: spare}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: busy, name: going, deletionTimestamp: "2020-03-01T00:00:00Z"}}`)

	got, p := planOf(t, objects, "--at=2020-03-02", "--config.file="+dry)
	if got != "quiet due, busy scheduled, spare waiting" || p.Totals[0].Waiting != 1 || p.Items[2].Reason != "it is unused, but its clock has not started, and a dry run starts none" {
		t.Errorf("%s\n%+v", got, p)
	}
	got, p = planOf(t, objects, "--at=2020-03-02", "--config.file="+live, "--against="+dry)
	if got != "spare waiting" || p.Items[0].Change != plan.NewlyDeleted {
		t.Errorf("leaving dry run: %+v", p)
	}
	byAge := fileWith(t, "ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, after: 2d}]")
	for want, configs := range map[plan.Change][2]string{plan.Later: {byAge, live}, plan.Sooner: {live, byAge}} {
		_, p = planOf(t, objects, "--against="+configs[0], "--config.file="+configs[1])
		changes := map[string]plan.Change{}
		for _, item := range p.Items {
			changes[item.Name] = item.Change
		}
		if changes["spare"] != want {
			t.Errorf("want spare to go %s: %v", want, changes)
		}
	}
}
