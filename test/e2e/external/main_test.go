package external_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	markerName = ".tidemark-root.json"
	ownLimit   = "brake: {percent: 50, items: 10}"
	rounds     = "every: 1s, startupDelay: 0s, grace: 1s"
)

// disk is a root whose directories belong to ConfigMaps of one namespace.
type disk struct {
	t         *testing.T
	c         *rig.Cluster
	root      string
	namespace string
}

func newDisk(t *testing.T) (*rig.Cluster, disk) {
	t.Parallel()
	c := rig.Shared(t)
	return c, disk{t, c, t.TempDir(), c.Namespace()}
}

// config has a limit of its own, which takes the place of an approval: most tests here share one state.
func (d disk) config(settings string) string { return d.plainConfig(settings + ", " + ownLimit) }

func (d disk) plainConfig(settings string) string {
	return fmt.Sprintf(`externals: [{name: scratch, owner: {apiVersion: v1, kind: ConfigMap}, directory: {root: %s, layout: "{namespace}/{name}"}, %s}]`, d.root, settings)
}

func (d disk) fill(paths ...string) {
	for _, path := range paths {
		rig.WriteFile(d.t, filepath.Join(d.root, d.namespace, path, "data"), "precious")
	}
}

func (d disk) own(names ...string) (owners []*rig.Object) {
	for _, name := range names {
		owners = append(owners, d.c.Create(rig.ConfigMap(d.namespace, name)))
	}
	d.fill(names...)
	return owners
}

func (d disk) mark(identity string) {
	rig.WriteFile(d.t, filepath.Join(d.root, markerName), fmt.Sprintf(`{"version":1,"cluster":%q}`, identity))
}

func identity(c *rig.Cluster) string {
	return string(c.Get(rig.Ref("v1", "Namespace", "", "kube-system")).GetUID())
}

func (d disk) has(path string) bool {
	_, err := os.Stat(filepath.Join(d.root, d.namespace, path, "data"))
	return err == nil
}

func (d disk) expect(paths ...string) {
	d.t.Helper()
	for _, path := range paths {
		if !d.has(path) {
			d.t.Errorf("%s was deleted", path)
		}
	}
}

func (d disk) waitGone(paths ...string) {
	d.t.Helper()
	for _, path := range paths {
		rig.Eventually(d.t, path+" to be deleted", func() bool { return !d.has(path) })
	}
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("run-", i))
	}
	return names
}

// start returns once the rule watches its owners.
func start(c *rig.Cluster, options rig.DaemonOptions) *rig.Daemon {
	d := c.Daemon(options)
	d.WaitMetric(1, "tidemark_rule_ready")
	return d
}

func waitRounds(d *rig.Daemon, n float64) {
	d.WaitMetricAtLeast(d.Metric("tidemark_external_rounds_total")+n, "tidemark_external_rounds_total")
}

func says(t *testing.T, result rig.Result, code int, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if result.Code != code || !strings.Contains(result.Output(), part) {
			t.Errorf("want exit code %d and %q, got %d and:\n%s", code, part, result.Code, result.Output())
		}
	}
}

// example returns an example with some text replaced, as it is shipped and as it would run for real.
func example(t *testing.T, name string, replacements ...string) (dry, live string) {
	text := rig.ReadFile(t, rig.Root(t, "examples/externals", name))
	dry = strings.NewReplacer(append(replacements, "grace: 10m", "grace: 1s")...).Replace(text)
	return dry, strings.Replace(dry, "dryRun: true", ownLimit, 1)
}
