package unused

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// helmIn returns a function that runs Helm on the release shop, each time in a new second, and says when that began.
func helmIn(t *testing.T, namespace, manifest string) (helm func(verb string, args ...string) time.Time) {
	c, chart := rig.Shared(t), t.TempDir()
	rig.WriteFile(t, filepath.Join(chart, "Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")
	rig.WriteFile(t, filepath.Join(chart, "templates", "all.yaml"), manifest)
	return func(verb string, args ...string) time.Time {
		next := time.Now().Truncate(time.Second).Add(time.Second)
		rig.Eventually(t, "the next second", func() bool { return time.Now().After(next) })
		if verb == "upgrade" {
			args = append(args, chart, "--install", "--disable-openapi-validation")
		}
		rig.Exec(t, rig.Command{
			Path: rig.Program(t, "helm"), Env: []string{"KUBECONFIG=" + c.Kubeconfig}, Args: append([]string{verb, "shop", "-n", namespace}, args...),
		}).OK()
		return next
	}
}

func wantSince(t *testing.T, config, namespace, object string, earliest time.Time) {
	t.Helper()
	if x := explanation(t, rig.Shared(t).Tidemark(config, "explain", object, "-n", namespace, "-o", "json")); x.Since.Before(earliest) {
		t.Errorf("%s counts from %s, which is before %s", object, x.Since, earliest)
	}
}

func TestAHelmRevisionCountsFromTheUpgradeOrRollbackThatReplacedIt(t *testing.T) {
	t.Parallel()
	ns := rig.Shared(t).Namespace()
	helm := helmIn(t, ns, "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {a: '{{ .Release.Revision }}'}}")
	const config = "ttl: [{name: r, preset: helm-release, after: 1h}]"
	helm("upgrade")
	wantSince(t, config, ns, "secret/sh.helm.release.v1.shop.v1", helm("upgrade"))
	wantSince(t, config, ns, "secret/sh.helm.release.v1.shop.v2", helm("rollback"))
}

func reusedRevisions(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	for kind, revisions := range map[string]string{"Deployment": "ReplicaSet", "StatefulSet": "ControllerRevision"} {
		ns := c.Namespace()
		config := "ttl: [{name: r, apiVersion: v1, kind: Namespace, namespaces: [" + ns + "], since: {activity: [" + revisions + "]}, after: 1h}]"
		helm := helmIn(t, ns, strings.Replace(template, "Deployment", kind, 1))
		var last time.Time
		for i, tag := range []string{"a", "b", "a"} {
			last = helm("upgrade", "--set=tag="+tag)
			rig.Eventually(t, "a new revision", func() bool {
				return slices.ContainsFunc(c.List("apps/v1", revisions, ns), func(o rig.Object) bool {
					return o.Object["revision"] == int64(i+1) || o.GetAnnotations()["deployment.kubernetes.io/revision"] == strconv.Itoa(i+1)
				})
			})
		}
		if all := c.List("apps/v1", revisions, ns); len(all) != 2 {
			t.Fatalf("%d of %s, so none was reused", len(all), revisions)
		}
		wantSince(t, config, ns, "namespace/"+ns, last)
	}
}
