//go:build node

// Package node takes the image and the chart through an installation's life, on a real node. `make test-node` runs it.
package node

import (
	"errors"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/manual"
	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) {
	rig.NodeMain()
	os.Exit(m.Run())
}

const (
	// released is the commit of the last release.
	released = "78e6da4"
	own      = rig.SystemNamespace
	team     = "team"
	rules    = `
ttl:
- {name: annotated, apiVersion: v1, kind: ConfigMap}
- {name: jobs, preset: job, after: 1s, window: {days: [Mon-Sun], timeZone: Europe/Berlin}} # The image has no zone files.
- {name: pods, preset: pod, after: 1s, skipControlled: true}
- {name: previews, apiVersion: v1, kind: Namespace}
`
)

type installation struct {
	*rig.Node
	t *testing.T
}

// Each step builds on those before it.
func TestAnInstallationFromFirstPushToUninstall(t *testing.T) {
	in := installation{rig.StartNode(t), t}
	in.Create(rig.Ref("v1", "Namespace", "", team))
	from, old := "today's tree", rig.Root(t)
	if hasRelease(old) {
		from, old = "the release", unpackRelease(t)
	} else {
		// Only this part is skipped, since the later steps need no release.
		t.Run("upgrade from the release", func(t *testing.T) {
			t.Skipf("not tested, since this clone lacks commit %s; a shallow clone gets it with `git fetch --unshallow`", released)
		})
	}
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"install " + from + ", and upgrade from it", func() { in.upgradeFrom(old) }},
		{"the first try in the docs", in.firstTry},
		{"the page through the API server's service proxy", in.serviceProxy},
		{"commands in the Pod", in.commandsInThePod},
		{"a bad config fails the upgrade", in.badConfig},
		{"a reload, and real Jobs and Pods expire", in.reload},
		{"an expired Namespace comes back with its password and its file", in.undo},
		{"a rolling restart under creates", in.rollingRestart},
		{"a Job of high priority preempts no replica", in.preemption},
		{"the DaemonSet", in.daemonSet},
		{"a cold start under a quota on Pods", in.coldStart},
		{"uninstall, and install afresh", in.uninstall},
	} {
		start := time.Now()
		if step.run(); t.Failed() {
			t.Fatalf("failed: %s", step.name)
		}
		t.Logf("%s: %s", step.name, time.Since(start).Round(time.Second))
	}
}

// push builds a tree's binary, and pushes it in today's image.
func (in installation) push(tree, tag string) {
	dist := in.t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dist, "context/linux", runtime.GOARCH, "tidemark"), ".")
	build.Dir, build.Env = tree, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		in.t.Fatalf("%v: %s", err, out)
	}
	rig.Exec(in.t, rig.Command{Path: "make", Dir: rig.Root(in.t), Args: []string{
		"--old-file=binaries", "push", "DIST=" + dist, "PLATFORMS=linux/" + runtime.GOARCH, "BUILDAH=" + strings.Join(in.Buildah, " "),
		"IMAGE=" + in.Registry + "/tidemark:" + tag, "TLS_VERIFY=false",
	}}).OK()
}

func (in installation) helm(args ...string) rig.Result {
	return rig.Exec(in.t, rig.Command{Path: rig.Program(in.t, "helm"), Args: append(args, "--namespace="+own), Env: []string{"KUBECONFIG=" + in.Kubeconfig}})
}

func (in installation) install(tree, tag string) {
	in.helm("install", "tidemark", filepath.Join(tree, "deploy/helm/tidemark"), "--create-namespace", "--wait",
		"--set=image.repository="+rig.NodeRegistry+"/tidemark", "--set-string=image.tag="+tag).OK()
}

func (in installation) upgrade(args ...string) rig.Result {
	return in.helm(append([]string{"upgrade", "tidemark", rig.Root(in.t, "deploy/helm/tidemark"), "--reset-then-reuse-values", "--wait"}, args...)...)
}

func (in installation) configFlag(text string) string {
	return "--set-file=config=" + rig.WriteFile(in.t, filepath.Join(in.t.TempDir(), "tidemark.yaml"), text)
}

// replicas names the Pods of the Deployment that are not being deleted, with their restarts.
func (in installation) replicas() (all []string) {
	pods := in.Kubectl("get", "pods", "-n", own, "-l", "app.kubernetes.io/component=controller", "-o",
		`jsonpath={range .items[*]}{.metadata.deletionTimestamp} {.metadata.name} {.status.containerStatuses[0].restartCount}{"\n"}{end}`).OK()
	for line := range strings.Lines(pods) {
		if strings.HasPrefix(line, " ") {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return all
}

func (in installation) pod(namespace, name, fields string) *rig.Object {
	return rig.Parse(in.t, "{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s}, spec: %s}", name, namespace, podSpec(fields, ""))
}

func podSpec(fields, container string) string {
	return fmt.Sprintf("{terminationGracePeriodSeconds: 0, containers: [{name: main, image: %q, %s}], %s}", rig.Busybox, container, fields)
}

func (in installation) tryPod(namespace string) error {
	pod := in.pod(namespace, "try", "")
	_, err := in.Client(pod).Create(in.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

var quota = rig.Ref("tidemark.dev/v1alpha1", "CustomQuota", team, "pods")

// wantFull waits until the team's two Pods run, and the quota refuses a third.
func (in installation) wantFull() {
	in.WaitFor(rig.Ref("apps/v1", "Deployment", team, "web"), "to have two Pods", func(o *rig.Object) bool { return rig.Field(o, "status", "readyReplicas") == "2" })
	rig.Until(in.t, func() error {
		if err := in.tryPod(team); err == nil || !strings.Contains(err.Error(), "used 2") {
			return errors.Join(errors.New("a third Pod was not refused by the quota"), err)
		}
		return nil
	})
	if pods := in.List("v1", "Pod", team); len(pods) != 2 {
		in.t.Errorf("%d Pods under a limit of 2", len(pods))
	}
}

func hasRelease(clone string) bool {
	return exec.Command("git", "-C", clone, "cat-file", "-e", released+"^{commit}").Run() == nil
}

func unpackRelease(t *testing.T) (tree string) {
	tree = t.TempDir()
	if out, err := exec.Command("sh", "-c", `git -C "$0" archive "$1" >"$2/tree.tar" && tar -xf "$2/tree.tar" -C "$2"`, rig.Root(t), released, tree).CombinedOutput(); err != nil {
		t.Fatalf("cannot unpack the release: %v: %s", err, out)
	}
	return tree
}

func (in installation) upgradeFrom(old string) {
	in.push(old, "old")
	in.push(rig.Root(in.t), "new")
	in.install(old, "old")
	in.Apply("{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {name: pods, namespace: %s}, spec: {limit: 2, sources: [{kind: Pod, op: count}]}}", team)
	ledger := rig.Field(in.WaitFor(quota, "Ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") }), "status", "firstLedger")
	in.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s},
		spec: {replicas: 3, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: %s}}}`, team, podSpec("", ""))
	in.wantFull()

	in.Kubectl("apply", "--server-side", "--force-conflicts", "-f", rig.Root(in.t, "deploy/crds")).OK()
	in.upgrade("--set-string=image.tag=new", "--set=quotas.port=10443").OK()
	in.wantFull()
	if ledgers := in.List("tidemark.dev/v1alpha1", "QuantityLedger", team); len(ledgers) != 1 || string(ledgers[0].GetUID()) != ledger {
		in.t.Errorf("the release's ledger did not last: %v", ledgers)
	}
}

func (in installation) firstTry() {
	page := strings.Join(manual.Blocks(rig.ReadFile(in.t, rig.Root(in.t, "docs/install.md")), "sh"), "\n")
	for _, command := range []string{"create configmap hello", "annotate configmap hello tidemark.dev/ttl=10s"} {
		if in.Kubectl(strings.Fields(command)...).OK(); !strings.Contains(page, "kubectl "+command) {
			in.t.Errorf("the docs no longer say %q", command)
		}
	}
	port := rig.Port(in.t)
	const forward = "-n tidemark-system port-forward deployment/tidemark"
	tunnel := rig.Start(in.t, rig.Command{Path: rig.Program(in.t, "kubectl"), Args: append(strings.Fields(forward), fmt.Sprint(port, ":9890")), Env: []string{"KUBECONFIG=" + in.Kubeconfig}})
	defer tunnel.Kill()
	tunnel.WaitLog("Forwarding")
	if body, err := rig.Fetch(in.t, fmt.Sprint("http://127.0.0.1:", port)); !strings.Contains(body, "Tidemark") || !strings.Contains(page, "kubectl "+forward) {
		in.t.Errorf("the docs' port-forward gives %v and %.100q", err, body)
	}
	in.WaitGone(rig.ConfigMap("default", "hello"))
}

// The proxy serves the page below a path of its own, and rewrites its links.
func (in installation) serviceProxy() {
	base, err := url.Parse("/api/v1/namespaces/" + own + "/services/tidemark-metrics:http/proxy/")
	rig.Must(in.t, err)
	get := func(link string) string {
		target, err := base.Parse(link)
		if rig.Must(in.t, err); !strings.HasPrefix(target.Path, base.Path) {
			in.t.Fatalf("the link %s leads out of the proxy", link)
		}
		return in.Kubectl("get", "--raw", target.RequestURI()).OK()
	}
	page, followed := "", 0
	rig.Eventually(in.t, "the Service to lead to the leader", func() bool {
		page = get("")
		return !strings.Contains(page, `id="standby"`)
	})
	for _, match := range regexp.MustCompile(`(?:href|src|action)="([^"#:]+|/[^"]*)"`).FindAllStringSubmatch(page, -1) {
		get(html.UnescapeString(match[1]))
		followed++
	}
	if !strings.Contains(page, "configmaps") || followed == 0 {
		in.t.Errorf("the page lacks its rules or its links:\n%s", page)
	}
	if filtered := get("?q=no-such-team"); !strings.Contains(filtered, `value="no-such-team"`) {
		in.t.Errorf("the filter did not reach the page:\n%s", filtered)
	}
}

func (in installation) undo() {
	const ns = "pr-7"
	disk, err := os.MkdirTemp("/tmp", "tidemark-volume-") //nolint:usetesting // The controller manager deletes host paths only there.
	rig.Must(in.t, err)
	defer os.RemoveAll(disk)
	rig.Must(in.t, os.Chmod(disk, 0o777))
	namespace := in.Create(rig.Ref("v1", "Namespace", "", ns))
	volume := in.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: local,
		capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete, hostPath: {path: %q}}}`, disk)
	in.Apply("{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: %s}, stringData: {password: hunter2}}", ns)
	set := in.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: %s}, spec: {selector: {matchLabels: {app: db}},
		template: {metadata: {labels: {app: db}}, spec: %s}, volumeClaimTemplates: [{metadata: {name: data},
		spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`,
		ns, podSpec("", "envFrom: [{secretRef: {name: db}}], volumeMounts: [{name: data, mountPath: /data}]"))
	inDatabase := func(script string) string {
		in.WaitFor(set, "to run", func(o *rig.Object) bool { return rig.Field(o, "status", "readyReplicas") == "1" })
		return in.Kubectl("exec", "-n", ns, "db-0", "--", "sh", "-c", script).OK()
	}
	volumeIs := func(want string) {
		in.WaitFor(volume, "to be "+want, func(o *rig.Object) bool {
			return rig.Field(o, "status", "phase")+" "+rig.Field(o, "spec", "persistentVolumeReclaimPolicy") == want
		})
	}
	inDatabase("echo precious >/data/file")

	in.Annotate(namespace, "tidemark.dev/ttl", "0s")
	in.WaitGone(namespace)
	volumeIs("Released Retain")
	in.t.Log(in.Tidemark("", "restore", "namespace/"+ns).OK())
	if got := inDatabase(`echo "$password $(busybox cat /data/file)"`); strings.TrimSpace(got) != "hunter2 precious" {
		in.t.Errorf("the restored Pod has %q", got)
	}
	volumeIs("Bound Delete")
	in.Delete(namespace)
	in.WaitGone(namespace, volume)
}

func (in installation) commandsInThePod() {
	if out := in.Kubectl("exec", "-n", own, "deployment/tidemark", "--", "tidemark", "check").OK(); !strings.Contains(out, "/etc/tidemark/config/tidemark.yaml: ok") {
		in.t.Errorf("check in the Pod gives %q", out)
	}
	replica, _, _ := strings.Cut(in.replicas()[0], " ")
	in.Kubectl("debug", "-n", own, replica, "--image="+rig.Busybox, "--target=tidemark", "--container=look", "--profile=restricted", "--", "busybox", "grep", "Gid", "/proc/1/status").OK()
	rig.Until(in.t, func() error {
		if groups := in.Kubectl("logs", "-n", own, replica, "--container=look").Output(); !strings.Contains(groups, "Gid:\t65532") {
			return fmt.Errorf("the daemon's groups are %q", groups)
		}
		return nil
	})
}

func (in installation) badConfig() {
	stored := rig.ConfigMap(own, "tidemark")
	before := in.Get(stored).GetResourceVersion()
	result := in.upgrade(in.configFlag("ttl: [{name: jobs, preset: job, aftr: 1d}]"))
	if result.Code == 0 || !strings.Contains(result.Output(), "ttl[0].aftr") || in.Get(stored).GetResourceVersion() != before {
		in.t.Errorf("the upgrade went on, or did not say why not:\n%s", result.Output())
	}
}

func (in installation) reload() {
	job := in.Apply("{apiVersion: batch/v1, kind: Job, metadata: {name: run, namespace: default}, spec: {template: {spec: %s}}}", podSpec("restartPolicy: Never", `command: ["true"]`))
	done := in.Apply("{apiVersion: v1, kind: Pod, metadata: {name: done, namespace: default}, spec: %s}", podSpec("restartPolicy: Never", `command: ["true"]`))
	running := in.Create(in.pod("default", "running", ""))
	in.WaitFor(job, "to complete", func(o *rig.Object) bool { return rig.IsTrue(o, "Complete") })
	before := in.replicas()
	in.upgrade(in.configFlag(rules)).OK()
	in.WaitGone(job, done)
	if after := in.replicas(); fmt.Sprint(after) != fmt.Sprint(before) || in.Get(running).GetDeletionTimestamp() != nil {
		in.t.Errorf("the replicas went from %v to %v, or a Pod that runs was deleted", before, after)
	}
}

func (in installation) rollingRestart() {
	const namespace = "busy"
	in.Create(rig.Ref("v1", "Namespace", "", namespace))
	claims := in.Apply("{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {name: claims, namespace: %s}, spec: {limit: 1M, sources: [{kind: PersistentVolumeClaim, op: count}]}}", namespace)
	in.WaitFor(claims, "Ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
	var stop atomic.Bool
	var creating sync.WaitGroup
	created := 0
	creating.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); !stop.Load(); created++ {
			<-tick
			if _, err := in.TryCreate(rig.Parse(in.t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c%d, namespace: %s},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}`, created, namespace)); err != nil {
				in.t.Errorf("create %d failed: %v", created, err)
			}
		}
	})
	defer creating.Wait()
	defer stop.Store(true)
	in.Kubectl("rollout", "restart", "-n", own, "deployment/tidemark").OK()
	in.Kubectl("rollout", "status", "-n", own, "deployment/tidemark").OK()
	rig.Eventually(in.t, "the old replicas to be gone", func() bool { return len(in.List("v1", "Pod", own)) == 2 })
	stop.Store(true)
	creating.Wait()
	in.WaitFor(claims, "to have counted them all", func(o *rig.Object) bool { return rig.Field(o, "status", "usage", "used") == fmt.Sprint(created) })
	in.t.Logf("%d creates during the restart", created)
}

// The Pod asks for every CPU, so it fits only if both replicas go.
func (in installation) preemption() {
	before := in.replicas()
	in.Apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}")
	cpus := rig.Field(in.Get(rig.Ref("v1", "Node", "", rig.NodeName)), "status", "allocatable", "cpu")
	greedy := in.Apply("{apiVersion: v1, kind: Pod, metadata: {name: greedy, namespace: default}, spec: %s}", podSpec("priorityClassName: urgent", "resources: {requests: {cpu: "+cpus+"}}"))
	defer in.Delete(greedy)
	refused := in.WaitFor(greedy, "to be looked at", func(o *rig.Object) bool { return rig.Condition(o, "PodScheduled") != nil })
	if after := in.replicas(); fmt.Sprint(after) != fmt.Sprint(before) || rig.Field(refused, "status", "nominatedNodeName") != "" || rig.IsTrue(refused, "PodScheduled") {
		in.t.Errorf("the replicas went from %v to %v", before, after)
	}
}

func (in installation) daemonSet() {
	const root = "/var/lib/scratch"
	kept, orphan := in.Path(root+"/default/running"), in.Path(root+"/default/gone")
	rig.WriteFile(in.t, kept+"/file", "")
	rig.WriteFile(in.t, in.Path(root+"/default/owner/file"), "")
	rig.WriteFile(in.t, orphan+"/file", "")
	rig.Must(in.t, os.Chown(orphan, 1000, 1000))
	in.Create(in.pod("default", "owner", ""))
	in.upgrade("--set=daemonSet.enabled=true", in.configFlag(rules+`
externals:
- {name: scratch, runOn: node, owner: {apiVersion: v1, kind: Pod}, directory: {root: `+root+`, layout: "{namespace}/{name}"}, startupDelay: 0s, every: 1s, grace: 1s, brake: {items: 10}}`)).OK()
	rig.Eventually(in.t, "the orphan to go", func() bool {
		_, err := os.Stat(orphan)
		return os.IsNotExist(err)
	})
	if _, err := os.Stat(kept); err != nil {
		in.t.Error(err)
	}
}

func (in installation) coldStart() {
	in.PowerOff()
	in.PowerOn()
	// A Pod that the quota must admit shows that the replicas have come back without needing themselves.
	rig.Within(in.t, 3*time.Minute, func() error { return in.tryPod("busy") })
	victim := in.List("v1", "Pod", team)[0]
	in.Delete(&victim)
	in.WaitGone(&victim)
	in.Kubectl("scale", "-n", team, "deployment/web", "--replicas=4").OK()
	rig.Within(in.t, 3*time.Minute, func() error {
		if pods := in.List("v1", "Pod", team); len(pods) != 2 {
			return fmt.Errorf("%d Pods", len(pods))
		}
		return nil
	})
	in.wantFull()
}

func (in installation) uninstall() {
	in.Delete(rig.Ref("apps/v1", "Deployment", team, "web"))
	in.Patch(quota, "spec: {limit: 0}")
	in.helm("uninstall", "tidemark").OK()
	rig.Until(in.t, func() error { return in.tryPod(team) })
	rig.Eventually(in.t, "the Pods to be gone", func() bool { return len(in.List("v1", "Pod", own)) == 0 })

	in.install(rig.Root(in.t), "new")
	rig.Eventually(in.t, "the quota to hold again", func() bool {
		err := in.tryPod(team)
		return err != nil && strings.Contains(err.Error(), "limit 0")
	})
}
