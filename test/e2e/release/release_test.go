// Package release holds today's binary to what was written against the last release.
// Its testdata is a copy from that release: add to it, and never change it.
package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// stillHas checks that each line of a file of testdata is among got.
func stillHas(t *testing.T, file string, got []string) {
	t.Helper()
	for line := range strings.SplitSeq(strings.TrimSpace(rig.ReadFile(t, filepath.Join("testdata", file))), "\n") {
		if !slices.Contains(got, line) {
			t.Errorf("%s: %q is gone", file, line)
		}
	}
}

func TestItsExampleConfigsAreStillAccepted(t *testing.T) {
	files, _ := filepath.Glob(rig.Root(t, "test/e2e/release/testdata/examples/*/*.yaml"))
	files = slices.DeleteFunc(files, func(file string) bool { return filepath.Base(filepath.Dir(file)) == "quotas" })
	if out := rig.Tidemark(t, rig.DaemonOptions{Args: append([]string{"check"}, files...)}).OK(); strings.Count(out, ": ok") != 9 {
		t.Errorf("got %s", out)
	}
}

func TestItsCommandsAndFlagsAreStillThereWithTheirDefaults(t *testing.T) {
	var got []string
	flag := regexp.MustCompile(`(?m)^ +(-\w, )?--\S+`)
	for _, command := range []string{"run", "check", "plan", "explain", "once", "rbac", "completion"} {
		for _, found := range flag.FindAllString(rig.Tidemark(t, rig.DaemonOptions{Args: []string{command, "--help"}}).OK(), -1) {
			// A flag may gain a short form.
			for name := range strings.SplitSeq(strings.TrimSpace(found), ", ") {
				got = append(got, command+" "+name)
			}
		}
	}
	stillHas(t, "flags.txt", got)
}

// The daemon runs with one of everything.
func TestItsQuotasMetricsRoutesAndReportKeysStillWork(t *testing.T) {
	c := rig.Shared(t)
	c.ApplyFiles("deploy/crds/*.yaml")
	address, ns := rig.Address(t), c.Namespace()
	d := c.Daemon(rig.DaemonOptions{
		Args: []string{"--webhook.listen-address=" + address, "--webhook.url=https://" + address, "--webhook.drain=0s", "--collector.namespaces"},
		Config: fmt.Sprintf(`
ttl: [{name: maps, apiVersion: v1, kind: ConfigMap, after: 1h}, {name: all, kind: "*", namespaces: [%s]}]
sweeps: [{name: jobs, apiVersion: batch/v1, kind: Job, since: {label: ended-at, layout: "2006-01-02.15"}, after: 1h}]
externals: [{name: scratch, owner: {apiVersion: v1, kind: Secret}, directory: {root: %s, layout: "{namespace}/{name}"}, startupDelay: 0s}]`, ns, t.TempDir()),
	})
	files, _ := filepath.Glob("testdata/examples/quotas/*.yaml")
	texts := []string{"{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {name: maps, namespace: x}, spec: {limit: 5, options: {emitMetricPerClaimUsage: true}, sources: [{kind: ConfigMap, op: count}]}}"}
	for _, file := range files {
		texts = append(texts, rig.ReadFile(t, file))
	}
	for _, text := range texts {
		for _, quota := range rig.ParseAll(t, "%s", text) {
			if quota.GetNamespace() != "" {
				quota.SetNamespace(ns)
			}
			c.WaitFor(c.Create(quota), "Ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
		}
	}
	c.Create(rig.ConfigMap(ns, "stays"))
	c.WaitGone(c.Annotate(c.Create(rig.ConfigMap(ns, "goes")), "tidemark.dev/expires", rig.Timestamp(time.Now())))
	d.WaitMetric(1, "tidemark_quota_expiring", "quota=maps")
	d.WaitMetric(1, "tidemark_quota_claim_usage", "quota=maps")
	d.WaitMetricAtLeast(1, "tidemark_sweep_rounds_total")
	d.WaitMetricAtLeast(1, "tidemark_external_rounds_total")

	_, scrape := d.Get("/metrics")
	var series []string
	for _, match := range regexp.MustCompile(`(?m)^(tidemark_\w+(\{.*\})?) `).FindAllStringSubmatch(scrape, -1) {
		series = append(series, regexp.MustCompile(`="[^"]*"`).ReplaceAllString(match[1], ""))
	}
	stillHas(t, "metrics.txt", series)

	var report any
	_, body := d.Get("/api/v1/report")
	rig.Must(t, json.Unmarshal([]byte(body), &report))
	stillHas(t, "report.txt", keysOf("", report))

	for _, route := range []string{"/", "/-/healthy", "/-/ready"} {
		if status, _ := d.Get(route); status != 200 {
			t.Errorf("%s gives %d", route, status)
		}
	}
}

// keysOf returns the path and type of every value in some JSON.
func keysOf(path string, value any) (keys []string) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			keys = append(keys, keysOf(path+"."+key, value[key])...)
		}
	case []any:
		for _, item := range value {
			keys = append(keys, keysOf(path+"[]", item)...)
		}
	}
	return append(keys, strings.TrimSpace(fmt.Sprintf("%s %T", path, value)))
}
