package deploy_test

import (
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark/tidemark/test/rig"
)

const jobRules = "ttl: [{name: jobs, preset: job, after: 1d}]"

// checkPod renders the Pod of the hook.
func checkPod(t *testing.T, values, config string) corev1.PodSpec {
	t.Helper()
	return as[corev1.Pod](t, render(t, values, setConfig(t, config), "--no-hooks=false").one(t, "Pod")).Spec
}

func TestWhatCheckAcceptsAndTheDaemonRefusesFailsTheUpgrade(t *testing.T) {
	t.Parallel()
	const quota = `{"apiVersion": "tidemark.dev/v1alpha1", "kind": "CustomQuota", "metadata": {"name": "pods"}, "spec": {"limit": 1, "sources": [{"kind": "Pod", "op": "count"}]}}`
	const manifests = "config holds Kubernetes manifests"
	for name, c := range map[string]struct{ values, config, want string }{
		"a quota":                 {"", rig.ReadFile(t, rig.Root(t, "examples", "quotas", "gpus.yaml")), manifests},
		"JSON":                    {"", quota, manifests},
		"a List":                  {"", `{"apiVersion": "v1", "kind": "List", "items": [` + quota + "]}", manifests},
		"after an empty document": {"", "---\n# Nothing.\n--- " + quota, manifests},
		"an array":                {"", "---\n---\n- " + quota, manifests},
		"shards of one cluster":   {"fleet: {totalShards: 2}", jobRules, "config has no `clusters`"},
		"shards of kcp's quotas":  {"{fleet: {totalShards: 2}, quotas: {url: 'https://example.org'}}", "clusters: {kcp: {exports: [widgets]}}", "cannot divide quotas on kcp"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Tidemark(t, rig.DaemonOptions{Args: []string{"check", file(t, c.config)}}).OK()
			if result := template(t, c.values, setConfig(t, c.config)); result.Code == 0 || !strings.Contains(result.Stderr, c.want) {
				t.Errorf("want an error with %q, have code %d and %s", c.want, result.Code, result.Stderr)
			}
		})
	}
	render(t, "", setConfig(t, "# Rules.\n---\nx-map: &map\n  apiVersion: v1\n  kind: ConfigMap\nttl:\n- <<: *map\n  name: maps\n---\n"))
}

func TestTheCheckPodNeedsOnlyANodeThatItMayRunOn(t *testing.T) {
	t.Parallel()
	const (
		nodes = "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}}"
		term  = "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {a: b}}}]}"
		pods  = "podAffinity: " + term + ", podAntiAffinity: " + term
	)
	spec := checkPod(t, "deployment: {nodeSelector: {pool: infra}, tolerations: [{operator: Exists}], affinity: {"+nodes+", "+pods+"}}", jobRules)
	if a := spec.Affinity; a.NodeAffinity == nil || a.PodAffinity != nil || a.PodAntiAffinity != nil || spec.NodeSelector["pool"] != "infra" || len(spec.Tolerations) != 1 {
		t.Errorf("it has the affinity %v, the selector %v and the tolerations %v", a, spec.NodeSelector, spec.Tolerations)
	}
	// Only these are known to pass the namespace's LimitRange.
	if r := spec.Containers[0].Resources; r.Requests.Memory().String() != "64Mi" || r.Limits.Memory().String() != "256Mi" {
		t.Errorf("want the replicas' resources, have %v", &r)
	}
	if a := checkPod(t, "deployment: {resources: null, affinity: {"+pods+"}}", jobRules).Affinity; a != nil {
		t.Errorf("it has the affinity %v", a)
	}
}

func TestTheCheckPodHasTheWorkloadsSecurityContexts(t *testing.T) {
	t.Parallel()
	const node = "{deployment: {enabled: false}, daemonSet: {enabled: true, "
	for _, c := range []struct{ kind, values, config string }{
		{"Deployment", "", jobRules},
		{"Deployment", "deployment: {podSecurityContext: {runAsUser: 1000, runAsGroup: 1000}, securityContext: {seLinuxOptions: {level: s0}}}", jobRules},
		{"DaemonSet", node + "podSecurityContext: {runAsUser: 0}}}", nodeDisk},
	} {
		have, want := checkPod(t, c.values, c.config), podTemplate(t, render(t, c.values, setConfig(t, c.config)).one(t, c.kind)).Spec
		if !reflect.DeepEqual(have.SecurityContext, want.SecurityContext) || !reflect.DeepEqual(have.Containers[0].SecurityContext, want.Containers[0].SecurityContext) {
			t.Errorf("%s gives %v and %v", c.values, have.SecurityContext, have.Containers[0].SecurityContext)
		}
	}
	if have := checkPod(t, node+"}}", nodeDisk).SecurityContext; !*have.RunAsNonRoot {
		t.Errorf("it runs as root unasked: %v", have)
	}
}

func TestTheCheckPodHasAPriorityClassOnceThatIsInUse(t *testing.T) {
	parallelBut(t, &quotas)
	r := install(t, "quotas: {enabled: false}")
	defer r.uninstall()
	// Helm stores the hooks that it is told not to run.
	for _, step := range [][2]string{
		{"", ""},
		{"", r.name},
		{"deployment: {priorityClassName: mine}", ""},
		{"deployment: {priorityClassName: mine}", "mine"},
	} {
		r.apply(step[0], setConfig(t, jobRules)).OK()
		hooks := objects(rig.ParseAll(t, r.helm("get", "hooks", r.name).OK()))
		if have := as[corev1.Pod](t, hooks.one(t, "Pod")).Spec.PriorityClassName; have != step[1] {
			t.Errorf("%q gives the class %q, want %q", step[0], have, step[1])
		}
	}
}
