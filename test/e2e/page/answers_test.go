package page_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const clock = `\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC`

func expiring(namespace, name, ttl string) *rig.Object {
	o := rig.ConfigMap(namespace, name)
	o.SetAnnotations(map[string]string{"tidemark.dev/ttl": ttl})
	return o
}

func workflow(namespace, name string, completed time.Time) *rig.Object {
	o := rig.Ref("flyte.lyft.com/v1alpha1", "FlyteWorkflow", namespace, name)
	o.SetLabels(map[string]string{"termination-status": "terminated", "completed-time": completed.UTC().Format("2006-01-02.15")})
	return o
}

func withoutTheRightToDelete(_ *testing.T, b *browser, s scene) {
	namespace := s.Namespace()
	s.Create(expiring(namespace, "soon", "1h"))
	s.Create(workflow(namespace, "due", time.Now().Add(-48*time.Hour)))
	s.Create(workflow(namespace, "soon", time.Now().Add(-12*time.Hour)))
	reader := s.User(`[{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}, {apiGroups: [""], resources: [configmaps], verbs: [create, update]}]`)
	d := s.Daemon(rig.DaemonOptions{Kubeconfig: reader.Kubeconfig, Args: []string{"--namespace=" + s.Namespace()}, Config: fmt.Sprintf(`
ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, namespaces: [%s]}]
sweeps: [{name: runs, preset: flyteworkflow, after: 1d, namespaces: [%[1]s]}]`, namespace)})
	b.shows(d, map[string]string{
		"#going": "^0$", "#verdict": "maps Not ready runs Not ready",
		"#expiries tr": `first of 2 runs held: forbidden now\nConfigMap maps held: forbidden in \d+ min`,
	})
}

func rejections(t *testing.T, b *browser, s scene) {
	namespace := s.Namespace("tenant=data")
	pod := func(name, memory string) *rig.Object {
		o := notebook(t, name, 0, memory)
		o.SetNamespace(namespace)
		return o
	}
	s.Annotate(s.Create(pod("small", "1Gi")), "tidemark.dev/ttl", "30m")
	s.Annotate(s.Create(pod("large", "6442450944")), "tidemark.dev/ttl", "210m")
	s.Apply(`{apiVersion: tidemark.dev/v1alpha1, kind: GlobalCustomQuota, metadata: {name: ram}, spec: {limit: 12Gi, per: {namespaceLabel: tenant},
		overrides: [{group: data, limit: 10Gi, until: %q}], sources: [{kind: Pod, resource: limits.memory}]}}`,
		rig.Timestamp(time.Now().Add(20*time.Minute)))
	s.leader.WaitMetric(1, "tidemark_quota_ready", "quota=ram")
	rig.Until(t, func() error {
		if _, err := s.TryCreate(pod("next", "8Gi")); s.standby.Metrics().Sum("tidemark_quota_admissions_total", "result=denied") == 0 {
			return fmt.Errorf("the standby has rejected nothing: %w", err)
		}
		return nil
	})
	b.showsAt(s.leader.URL+"/?q=tenant%3Ddata", map[string]string{
		"#verdict": "^One thing needs attention ram for data Rejecting$",
		"#quotas tr": `70% 7Gi 0 10Gi \d+ s ago\nA request for 8Gi was rejected at ` + clock + `, and is 5Gi too much. It will fit at ` + clock +
			` \(in 3 h\).\nAn override sets the limit to 10Gi, in place of 12Gi, until ` + clock + ` \(in 1\d min\).$`,
	})
	b.save("rejecting")
}

func nextLeader(t *testing.T, b *browser, s scene) {
	namespace, home := s.Namespace(), s.Namespace()
	options := rig.DaemonOptions{
		Config: "ttl: [{name: done, preset: job, after: 0s, namespaces: [" + namespace + "]}]", Args: []string{"--leader-elect", "--namespace=" + home},
	}
	first := s.Daemon(options)
	first.WaitMetric(1, "tidemark_leader")
	second := s.Daemon(options)
	for i := range 11 {
		s.WaitGone(s.FinishJob(s.Create(rig.Job(namespace, fmt.Sprint("payroll-", i))), rig.Succeeded, time.Now().Add(-time.Minute)))
	}
	for _, d := range []*rig.Daemon{first, second} {
		b.shows(d, map[string]string{"#recent p": "^and 4 more; .* every deletion since " + clock, "#rules tr": `\d s ago$`})
		b.showsAt(d.URL+"/?q=payroll-0", map[string]string{"#recent tr": `When\nJob done \d+ s ago ` + clock + "$"})
		if page := b.text("main"); strings.Count(page, "payroll") != 1 || strings.Contains(page, namespace) {
			t.Errorf("the page names more than was asked for: %s", page)
		}
		if d == first {
			d.Stop()
		}
	}
	if lease := s.Get(rig.Ref("coordination.k8s.io/v1", "Lease", home, "tidemark")); len(lease.GetAnnotations()) > 0 {
		t.Errorf("each renewal of the Lease carries %v", lease.GetAnnotations())
	}
}
