package deploy_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidemark/tidemark/test/rig"
)

const (
	nodePods = "ttl: [{name: pods, runOn: node, preset: pod, after: 1h}]"
	nodeDisk = `externals:
  - {name: live, runOn: node, owner: {apiVersion: v1, kind: Pod}, directory: {root: /var/live/, layout: "{namespace}/{name}"}}
  - {name: dry, runOn: node, owner: {apiVersion: v1, kind: Pod}, directory: {root: /var/dry, layout: "{namespace}/{name}"}, dryRun: true}`
)

func selects(t *testing.T, selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	rig.Must(t, err)
	return !parsed.Empty() && parsed.Matches(labels.Set(set))
}

func TestPodsPassTheRestrictedLevelUnlessTheyNeedTheHostsDisk(t *testing.T) {
	t.Parallel()
	ns := rig.Shared(t).Namespace("pod-security.kubernetes.io/enforce=restricted")
	admit := func(workload *rig.Object) error {
		o := rig.Pod(ns, "tidemark")
		o.Object["spec"] = workload.Object["spec"].(map[string]any)["template"].(map[string]any)["spec"]
		return tryDry(t, o)
	}
	all := render(t, "{daemonSet: {enabled: true}, quotas: {certManager: {enabled: true}, clientCASecret: ca}}", setConfig(t, nodePods), "--namespace="+ns)
	rig.Shared(t).ApplyObject(all.one(t, "PriorityClass"))
	rig.Must(t, admit(all.one(t, "Deployment")))
	rig.Must(t, admit(all.one(t, "DaemonSet")))

	all = render(t, "daemonSet: {enabled: true}", setConfig(t, nodeDisk), "--namespace="+ns)
	rig.Must(t, admit(all.one(t, "Deployment")))
	if err := admit(all.one(t, "DaemonSet")); err == nil || !strings.Contains(err.Error(), "hostPath") {
		t.Errorf("the level is not enforced: %v", err)
	}
}

func TestTheDaemonSetMountsOnlyTheRootsOfItsRules(t *testing.T) {
	t.Parallel()
	spec := podTemplate(t, render(t, "daemonSet: {enabled: true}", setConfig(t, nodeDisk)).one(t, "DaemonSet")).Spec
	var have []string
	for i, volume := range spec.Volumes {
		if mount := spec.Containers[0].VolumeMounts[i]; volume.HostPath != nil && mount.Name == volume.Name {
			have = append(have, fmt.Sprint(volume.HostPath.Path, " at ", mount.MountPath, " ", mount.ReadOnly, " ", *mount.MountPropagation))
		}
	}
	if want := []string{"/var/live at /var/live false HostToContainer", "/var/dry at /var/dry true HostToContainer"}; !slices.Equal(have, want) {
		t.Errorf("the host paths are %q, want %q", have, want)
	}
}

func TestReplicasAreSpreadAndBudgeted(t *testing.T) {
	t.Parallel()
	all := render(t, "daemonSet: {enabled: true}", setConfig(t, nodePods))
	replica, node := podTemplate(t, all.one(t, "Deployment")), podTemplate(t, all.one(t, "DaemonSet"))
	selectors := []*metav1.LabelSelector{as[policyv1.PodDisruptionBudget](t, all.one(t, "PodDisruptionBudget")).Spec.Selector}
	for _, constraint := range replica.Spec.TopologySpreadConstraints {
		selectors = append(selectors, constraint.LabelSelector)
	}
	if len(selectors) != 3 {
		t.Errorf("want spreading over nodes and zones, have %v", replica.Spec.TopologySpreadConstraints)
	}
	for _, selector := range selectors {
		if !selects(t, selector, replica.Labels) || selects(t, selector, node.Labels) {
			t.Errorf("%v does not select the replicas alone", selector)
		}
	}
	if len(render(t, "deployment: {replicas: 1}").ofKind("PodDisruptionBudget")) > 0 {
		t.Error("a single replica has a budget")
	}
}

func TestWhateverServesQuotasHasAPriorityClass(t *testing.T) {
	t.Parallel()
	const fleet = "{config: {clusters: {kubeconfigDir: /c}}, fleet: {kubeconfigSecret: c}, quotas: "
	// Releases of one name can stand in different namespaces, and must not claim the same class.
	taken := map[string]bool{}
	for namespace, values := range map[string]string{"a": "", "b": fleet + "{url: 'https://b.example.org'}}", "c": fleet + "{url: 'https://c.example.org'}}"} {
		all := render(t, values, "--namespace="+namespace)
		class := all.one(t, "PriorityClass")
		if used := podTemplate(t, all.one(t, "Deployment")).Spec.PriorityClassName; used != class.GetName() || taken[used] {
			t.Errorf("%q makes the class %s and uses %q, beside %v", values, class.GetName(), used, taken)
		}
		taken[class.GetName()] = true
	}
	for _, values := range []string{fleet + "{enabled: false}}", "dryRun: true", "deployment: {priorityClassName: mine}"} {
		if len(render(t, values).ofKind("PriorityClass")) > 0 {
			t.Errorf("%s makes a class", values)
		}
	}
}

func TestTheNodesNameIsReadOnceAndValuesCanReferToIt(t *testing.T) {
	t.Parallel()
	all := render(t, "daemonSet: {enabled: true, env: [{name: MINE, value: on-$(NODE_NAME)}]}", setConfig(t, nodePods))
	p := &pod{PodTemplateSpec: podTemplate(t, all.one(t, "DaemonSet"))}
	if env := p.environment(); !slices.Contains(env, "TIDEMARK_NODE="+nodeName) || !slices.Contains(env, "MINE=on-"+nodeName) {
		t.Errorf("the environment is %q", env)
	}
	if read := slices.DeleteFunc(p.container().Env, func(v corev1.EnvVar) bool { return v.ValueFrom == nil }); len(read) != 1 {
		t.Errorf("want one variable from a field, have %v", read)
	}
}

func TestGosMemoryLimitFollowsTheContainers(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]corev1.EnvVar{
		"{}":                                        {{Name: "GOMEMLIMIT", Value: "204MiB"}},
		"{resources: {limits: {memory: 1.5Gi}}}":    {{Name: "GOMEMLIMIT", Value: "1228MiB"}},
		"{resources: {limits: {memory: 500M}}}":     {{Name: "GOMEMLIMIT", Value: "381MiB"}},
		"{resources: {limits: null}}":               nil,
		"{env: [{name: GOMEMLIMIT, value: 99MiB}]}": {{Name: "GOMEMLIMIT", Value: "99MiB"}},
	} {
		env := podTemplate(t, render(t, "deployment: "+values).one(t, "Deployment")).Spec.Containers[0].Env
		if have := slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Name != "GOMEMLIMIT" }); !slices.Equal(have, want) {
			t.Errorf("%s gives %v, want %v", values, have, want)
		}
	}
}

type alerts struct {
	Groups []struct {
		Rules []struct {
			Alert, Expr string
			Annotations map[string]string
		}
	}
}

func TestTheOptionalObjectsInstallAndPointAtTheDaemon(t *testing.T) {
	parallelBut(t, &quotas)
	c := rig.Shared(t)
	installKinds(t, "monitoring.coreos.com/v1", "ServiceMonitor", "PodMonitor", "PrometheusRule")
	r := install(t, `
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true, runbookURL: "https://example.org/runbook", disabled: [TidemarkNoLeader]}
  dashboards: {enabled: true}
networkPolicy: {enabled: true, webhookFrom: [{ipBlock: {cidr: 192.0.2.0/24}}]}`)
	defer r.uninstall()
	replica := podTemplate(t, r.one(t, "Deployment"))

	type monitor struct {
		Spec struct {
			Selector                       *metav1.LabelSelector
			Endpoints, PodMetricsEndpoints []struct {
				Port        string
				HonorLabels bool
			}
		}
	}
	byService := as[monitor](t, c.Get(r.one(t, "ServiceMonitor"))).Spec
	scraped := slices.DeleteFunc(r.ofKind("Service"), func(o *rig.Object) bool { return !selects(t, byService.Selector, o.GetLabels()) })
	service := as[corev1.Service](t, scraped.one(t, "Service")).Spec
	if fmt.Sprint(byService.Endpoints) != "[{"+service.Ports[0].Name+" true}]" || service.Ports[0].TargetPort.StrVal != "http" ||
		!selects(t, &metav1.LabelSelector{MatchLabels: service.Selector}, replica.Labels) || r.one(t, "ServiceMonitor").GetLabels()["release"] != "prometheus" {
		t.Errorf("the ServiceMonitor %+v does not reach the daemon through %+v", byService, service)
	}

	var shipped alerts
	rig.Must(t, yaml.Unmarshal([]byte(rig.ReadFile(t, rig.Root(t, "alerts", "tidemark.yaml"))), &shipped))
	expressions := map[string]string{}
	for _, group := range as[struct{ Spec alerts }](t, c.Get(r.one(t, "PrometheusRule"))).Spec.Groups {
		for _, rule := range group.Rules {
			expressions[rule.Alert] = rule.Expr
			if url := rule.Annotations["runbook_url"]; rule.Alert != "" && url != "https://example.org/runbook#"+strings.ToLower(rule.Alert) {
				t.Errorf("%s links to %s", rule.Alert, url)
			}
		}
	}
	for _, group := range shipped.Groups {
		for _, rule := range group.Rules {
			if rule.Alert != "" && (expressions[rule.Alert] == rule.Expr) == (rule.Alert == "TidemarkNoLeader") {
				t.Errorf("%s is installed as %q", rule.Alert, expressions[rule.Alert])
			}
		}
	}

	for _, path := range glob(t, "dashboards/*.json") {
		stored := c.Get(rig.ConfigMap(r.namespace, r.name+"-dashboard-"+strings.TrimSuffix(filepath.Base(path), ".json")))
		if strings.TrimSpace(rig.Field(stored, "data", "tidemark-"+filepath.Base(path))) != strings.TrimSpace(rig.ReadFile(t, path)) ||
			stored.GetLabels()["grafana_dashboard"] != "1" {
			t.Errorf("%s is not installed as it is", path)
		}
	}

	policy := as[networkingv1.NetworkPolicy](t, c.Get(r.one(t, "NetworkPolicy"))).Spec
	if !selects(t, &policy.PodSelector, replica.Labels) || len(policy.Ingress) != 1 ||
		policy.Ingress[0].Ports[0].Port.StrVal != "webhook" || policy.Ingress[0].From[0].IPBlock.CIDR != "192.0.2.0/24" {
		t.Errorf("want only the API server let in, have %+v", policy)
	}

	r.upgrade("monitoring: {podMonitor: {enabled: true}}")
	if byPod := as[monitor](t, c.Get(r.one(t, "PodMonitor"))).Spec; !selects(t, byPod.Selector, replica.Labels) ||
		fmt.Sprint(byPod.PodMetricsEndpoints) != "[{http true}]" {
		t.Errorf("the PodMonitor %+v does not reach the daemon", byPod)
	}
}

func TestBadValuesAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	const disk = `owner: {apiVersion: v1, kind: Pod}, name: disk, directory: {layout: "{namespace}/{name}", root: `
	for _, c := range [][2]string{
		{"dryrun: true", "dryrun"},
		{`dryRun: "false"`, "dryRun"},
		{"config: {tll: []}", "tll"},
		{`config: ""`, "config"},
		{`config: "ttl: ["`, "not valid YAML"},
		{"config: {ttl: [{name: a, preset: jbo}]}", `"jbo" is not a preset`},
		{"config: {ttl: [{name: a}]}", "names no kind"},
		{`config: {ttl: [{name: a, apiVersion: "*/v1", kind: Job}]}`, "do not name one kind"},
		{`rbac: {extraRules: [{apiGroups: [""], resources: ["*"], verbs: [get]}]}`, "extraRules"},
		{"deployment: {resources: {limits: {memory: 256m}}}", "memory"},
		{"deployment: {extraArgs: [--dry-run]}", "use dryRun"},
		{"deployment: {extraArgs: [--log.level=debug]}", "use logLevel"},
		{"deployment: {enabled: false}", "nothing would run"},
		{"daemonSet: {enabled: true}", "nothing to do"},
		{"config: {" + nodePods + "}", "set daemonSet.enabled"},
		{"{daemonSet: {enabled: true}, config: {externals: [{runOn: node, " + disk + "/}}]}}", "absolute path below /"},
		{"{config: {externals: [{" + disk + "/data-2}}]}, deployment: {volumeMounts: [{name: d, mountPath: /data}]}}", "nothing is mounted at /data-2"},
		{"{config: {clusters: {kubeconfigDir: /c}}, quotas: {enabled: false}}", "set fleet.kubeconfigSecret"},
		{"{config: {clusters: {kubeconfigDir: /c}}, fleet: {kubeconfigSecret: c}}", "set quotas.url"},
		{"fleet: {shard: 1}", "below fleet.totalShards"},
		{"monitoring: {serviceMonitor: {enabled: true}, podMonitor: {enabled: true}}", "twice"},
		{"monitoring: {prometheusRule: {enabled: true, disabled: [Nope]}}", "no alert Nope"},
		{"networkPolicy: {enabled: true}", "networkPolicy.webhookFrom"},
	} {
		if result := template(t, c[0]); result.Code == 0 || !strings.Contains(result.Stderr, c[1]) {
			t.Errorf("%s: want an error with %q, have code %d and %s", c[0], c[1], result.Code, result.Stderr)
		}
	}
}

func TestAConfigInUTF16IsRefused(t *testing.T) {
	t.Parallel()
	if result := template(t, "", setConfig(t, "\xff\xfe{\x00}\x00")); result.Code == 0 || !strings.Contains(result.Stderr, "save the file as UTF-8") {
		t.Errorf("have code %d and %s", result.Code, result.Stderr)
	}
}

// Helm drops keys that are null. Had it dropped this one, the rule would match every Job.
func TestAnEmptySelectorInValuesStillReachesTheLoader(t *testing.T) {
	t.Parallel()
	config := rig.Field(render(t, "config: {ttl: [{name: jobs, preset: job, after: 1d, selector: null}]}").one(t, "ConfigMap"), "data", "tidemark.yaml")
	if result := rig.Tidemark(t, rig.DaemonOptions{Args: []string{"check", file(t, config)}}); result.Code != 1 || !strings.Contains(result.Output(), "selector") {
		t.Errorf("%s is not refused: %s", config, result.Output())
	}
}
