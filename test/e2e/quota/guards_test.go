package quota_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

// The paths by which something is deleted. Each is also the name of its rule, and of its objects.
var (
	objectPaths = []string{"ttl", "tenant", "reclaim", "sweep"}
	allPaths    = append([]string{"external", "archive"}, objectPaths...)
)

// paths has one thing that is due on each path. It lives here because reclaiming needs a quota.
type paths struct {
	*installation
	namespace, root, archive string
	// limit and keep go into the config.
	limit, keep int
}

func (p *paths) config(more string) string {
	return strings.NewReplacer("LIMIT", strconv.Itoa(p.limit)).Replace(fmt.Sprintf(`%s
archive: {directory: %q, keep: %ds}
x-jobs: &jobs {preset: job, maxNewlyOverdue: LIMIT}
ttl:
  - {<<: *jobs, name: ttl, selector: path=ttl, after: 1m}
  - {<<: *jobs, name: tenant, selector: path=tenant, after: 7d, delegate: {maxAfter: 7d}}
  - {<<: *jobs, name: reclaim, selector: path=reclaim, after: 7d, reclaim: {after: 1m}}
sweeps:
  - {name: sweep, apiVersion: batch/v1, kind: Job, selector: path=sweep, since: {label: ended, layout: "2006-01-02"}, after: 1h, every: 1s, maxNewlyOverdue: LIMIT}
externals:
  - {name: external, owner: {apiVersion: v1, kind: Service}, directory: {root: %q, layout: "{namespace}/{name}"},
     every: 1s, startupDelay: 0s, grace: 1s, brake: {items: LIMIT, percent: 0}}`, more, p.archive, p.keep, p.root))
}

// prepare starts a namespace in which a quota has no room for any Job, and a tenant wants hers gone.
func (p *paths) prepare() {
	p.namespace = p.Namespace()
	p.enforce(p.namespace, "limit: 0, enforcement: Audit, scopeSelectors: [{matchLabels: {path: reclaim}}], sources: [{apiVersion: batch/v1, kind: Job, op: count}]")
	rule := p.Apply("{apiVersion: tidemark.dev/v1alpha1, kind: ExpiryRule, metadata: {namespace: %s, name: own}, spec: {kind: Job, after: 1m}}", p.namespace)
	p.WaitFor(rule, "Ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
}

func (p *paths) file(path string) string {
	if path == "external" {
		return filepath.Join(p.root, p.namespace, "external", "data")
	}
	return filepath.Join(p.archive, "2020-01-01", p.namespace, "000000_Job_archive_AAAAAAAAAA.json")
}

func (p *paths) create(path string, change func(*rig.Object)) {
	if !slices.Contains(objectPaths, path) {
		rig.WriteFile(p.t, p.file(path), "{}")
		return
	}
	job := rig.Job(p.namespace, path)
	job.SetLabels(map[string]string{"path": path, "ended": "2020-01-01"})
	if change != nil {
		change(job)
	}
	// A sweep does not wait for the Job to finish.
	if job = p.Create(job); path != "sweep" {
		p.FinishJob(job, rig.Succeeded, time.Now().Add(-time.Hour))
	}
}

func (p *paths) has(path string) bool {
	if slices.Contains(objectPaths, path) {
		return p.Exists(rig.Job(p.namespace, path))
	}
	_, err := os.Stat(p.file(path))
	return err == nil
}

func TestEachGuardStopsEachPath(t *testing.T) {
	t.Parallel()
	p := &paths{root: t.TempDir(), archive: t.TempDir(), limit: 100, keep: 10}
	p.installation = install(t, rig.DaemonOptions{Config: p.config("")})
	p.InstallCRD(rig.CRD{APIVersion: "jobset.x-k8s.io/v1alpha2", Kind: "JobSet"})
	d, parent := p.daemon, (*rig.Object)(nil)
	restart := func(more string) { d.Stop(); d.SetConfig(p.config(more)); d.Restart() }
	for _, guard := range []struct {
		name  string
		paths []string
		// on is called before the objects are made, then after, and off ends the guard.
		on, then, off func()
		change        func(*rig.Object)
	}{{
		name: "a pause", paths: allPaths,
		on:  func() { p.Tidemark("", "pause").OK(); d.WaitMetric(1, "tidemark_paused") },
		off: func() { p.Tidemark("", "resume").OK() },
	}, {
		name: "a freeze", paths: allPaths,
		on:  func() { restart("freezes: [{from: 2020-01-01, until: 2100-01-01}]") },
		off: func() { d.Reload(p.config("")) },
	}, {
		name: "a protected namespace", paths: append([]string{"external"}, objectPaths...),
		on:  func() { restart("protectedNamespaces: [" + p.namespace + "]") },
		off: func() { d.Reload(p.config("")) },
	}, {
		name: "keep", paths: objectPaths,
		change: func(o *rig.Object) { o.SetAnnotations(map[string]string{"tidemark.dev/keep": "true"}) },
		off:    func() { p.Kubectl("annotate", "jobs", "--all", "-n", p.namespace, "tidemark.dev/keep-").OK() },
	}, {
		name: "a parent that runs", paths: objectPaths,
		on: func() { parent = p.Create(rig.Ref("jobset.x-k8s.io/v1alpha2", "JobSet", p.namespace, "set")) },
		change: func(o *rig.Object) {
			o.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())})
		},
		// A quota passes over for a minute what could not be reclaimed.
		off: func() { p.Delete(parent); restart("") },
	}, {
		name: "a state that is damaged", paths: allPaths,
		on: func() {
			p.Patch(rig.ConfigMap(rig.SystemNamespace, "tidemark-state"), "data: {version: '99'}")
			d.WaitMetric(0, "tidemark_state_available")
		},
		off: func() { p.Patch(rig.ConfigMap(rig.SystemNamespace, "tidemark-state"), "data: {version: '1'}") },
	}, {
		name: "the brake", paths: allPaths,
		on:   func() { d.Stop() },
		then: func() { p.limit, p.keep = 0, 9; d.SetConfig(p.config("")); d.Restart() },
		off:  func() { p.Approve("ttl", "tenant", "reclaim", "sweep", "external", "archive:keep") },
	}} {
		t.Log(guard.name)
		p.prepare()
		if guard.on != nil {
			guard.on()
		}
		for _, path := range guard.paths {
			p.create(path, guard.change)
		}
		if guard.then != nil {
			guard.then()
		}
		rig.Consistently(t, 3*time.Second, guard.name+" keeps everything", func() bool {
			return !slices.ContainsFunc(guard.paths, func(path string) bool { return !p.has(path) })
		})
		if plan := p.Tidemark(rig.ReadFile(t, d.ConfigFile), "plan", "-o", "json").Stdout; strings.Contains(plan, `"state": "due"`) {
			t.Errorf("under %s the plan is\n%s", guard.name, plan)
		}
		guard.off()
		for _, path := range guard.paths {
			rig.Eventually(t, "the path "+path+" to go on after "+guard.name, func() bool { return !p.has(path) })
		}
	}
}
