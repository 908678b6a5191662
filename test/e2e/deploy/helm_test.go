package deploy_test

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// Helm runs for a moment, and would spend much of that collecting garbage.
const noGC = "GOGC=off"

func chart(t *testing.T) string { return rig.Root(t, "deploy", "helm", "tidemark") }

func file(t *testing.T, text string) string {
	return rig.WriteFile(t, filepath.Join(t.TempDir(), "file.yaml"), text)
}

func setConfig(t *testing.T, config string) string { return "--set-file=config=" + file(t, config) }

// template runs Helm without a cluster.
func template(t *testing.T, values string, flags ...string) rig.Result {
	t.Helper()
	return templateOf(t, chart(t), values, flags...)
}

func templateOf(t *testing.T, dir, values string, flags ...string) rig.Result {
	t.Helper()
	return rig.Exec(t, rig.Command{Path: rig.Program(t, "helm"), Env: []string{noGC}, Args: append([]string{
		"template", "tidemark", dir, "--namespace=" + rig.SystemNamespace, "--kube-version=1.34.0", "--no-hooks", "--values=" + file(t, values),
	}, flags...)})
}

func render(t *testing.T, values string, flags ...string) objects {
	t.Helper()
	return rig.ParseAll(t, template(t, values, flags...).OK())
}

// release is the chart, installed in a namespace of its own.
type release struct {
	objects
	t               *testing.T
	c               *rig.Cluster
	name, namespace string
	notes           string
	uninstalled     bool
}

// firstInstall brings the CRDs.
var firstInstall sync.Once

func install(t *testing.T, values string, flags ...string) *release {
	t.Helper()
	c := rig.Shared(t)
	r := &release{t: t, c: c, name: rig.UniqueName("tidemark"), namespace: c.Namespace()}
	flags = append(flags, "--install")
	firstInstall.Do(func() { r.upgrade(values, flags...) })
	if r.objects == nil {
		r.upgrade(values, append(flags, "--skip-crds")...)
	}
	return r
}

func (r *release) helm(args ...string) rig.Result {
	r.t.Helper()
	return rig.Exec(r.t, rig.Command{
		Path: rig.Program(r.t, "helm"), Args: append(args, "--namespace="+r.namespace), Env: []string{"KUBECONFIG=" + r.c.Kubeconfig, noGC},
	})
}

// apply leaves out the hook, which needs a kubelet; test/node runs it. It leaves validation to the server, since
// reading the schemas is most of Helm's work.
func (r *release) apply(values string, flags ...string) rig.Result {
	r.t.Helper()
	return r.helm(slices.Concat([]string{
		"upgrade", r.name, chart(r.t), "--no-hooks", "--disable-openapi-validation", "--values=" + file(r.t, values),
	}, flags)...)
}

// upgrade returns once the new rights are in force.
func (r *release) upgrade(values string, flags ...string) {
	r.t.Helper()
	r.notes = r.apply(values, flags...).OK()
	r.objects = rig.ParseAll(r.t, r.helm("get", "manifest", r.name).OK())
	awaitRoles(r.t, r.objects)
}

// uninstall may be called again, so that a test can defer it.
func (r *release) uninstall() {
	r.t.Helper()
	if !r.uninstalled {
		r.uninstalled = true
		r.helm("uninstall", r.name).OK()
	}
}

// run starts a Pod of the release's Deployment or DaemonSet.
func (r *release) run(kind string) *pod {
	r.t.Helper()
	return startPod(r.t, r.one(r.t, kind))
}

// installKinds stands in for an operator's CRDs, and waits until Helm can discover them.
func installKinds(t *testing.T, apiVersion string, kinds ...string) {
	t.Helper()
	c := rig.Shared(t)
	for _, kind := range kinds {
		c.InstallCRD(rig.CRD{APIVersion: apiVersion, Kind: kind})
	}
	rig.Eventually(t, "discovery to have them", func() bool {
		return strings.Count(c.Kubectl("api-resources", "--api-group="+path.Dir(apiVersion)).Stdout, apiVersion) == len(kinds)
	})
}

func TestTheseInstallsRefuseAFieldThatKubernetesDoesNotKnow(t *testing.T) {
	t.Parallel()
	r := &release{t: t, c: rig.Shared(t), name: rig.UniqueName("tidemark"), namespace: rig.Shared(t).Namespace()}
	result := r.apply("{dryRun: true, deployment: {volumes: [{name: data, emptyDri: {}}]}}", "--install", "--skip-crds")
	if result.Code == 0 || !strings.Contains(result.Stderr, "emptyDri") {
		t.Errorf("have code %d and %s", result.Code, result.Stderr)
	}
}
