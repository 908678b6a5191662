package deploy_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/test/rig"
)

// defaultQuota counts the kinds in the chart's quotas.kinds.
const defaultQuota = "{apiVersion: tidemark.dev/v1alpha1, kind: CustomQuota, metadata: {name: q}, spec: {sources: [{kind: Pod}, {kind: PersistentVolumeClaim}]}}"

// wantSameRights runs `tidemark rbac` with each workload's own arguments and config.
func wantSameRights(t *testing.T, all objects) {
	t.Helper()
	config := rig.Field(all.one(t, "ConfigMap"), "data", "tidemark.yaml")
	for _, workload := range slices.Concat(all.ofKind("Deployment"), all.ofKind("DaemonSet")) {
		spec := podTemplate(t, workload).Spec
		args := []string{"rbac", "--offline"}
		for _, arg := range spec.Containers[0].Args {
			if strings.HasPrefix(arg, "--webhook.listen-address") {
				args = append(args, "--quota-file="+file(t, defaultQuota))
			}
			if !strings.HasPrefix(arg, "--config.file") {
				args = append(args, strings.ReplaceAll(arg, "$(NODE_NAME)", nodeName))
			}
		}
		printed := rig.ParseAll(t, rig.Tidemark(t, rig.DaemonOptions{Config: config, Args: args}).OK())
		byChart, byCommand := granted(t, all, spec.ServiceAccountName), granted(t, printed, spec.ServiceAccountName)
		if len(byChart) == 0 || !slices.Equal(byChart, byCommand) {
			t.Errorf("to the %s the chart grants\n%v\nand the command\n%v", workload.GetKind(), byChart, byCommand)
		}
		// Only a rule for Namespaces may list every kind: it looks for what is kept in them, and records the rest.
		if strings.Contains(config, "kind: Namespace") {
			byChart = slices.DeleteFunc(byChart, func(r right) bool { return r == right{verb: "list", group: "*", resource: "*"} })
		}
		// A rule for a custom kind may list that kind's group, to find the claims that go with an object.
		byChart = slices.DeleteFunc(byChart, func(r right) bool {
			return r.verb == "list" && kinds.IsCustom(r.group) && strings.Contains(config, "apiVersion: "+r.group+"/")
		})
		if strings.Contains(fmt.Sprint(byChart), "*") {
			t.Errorf("there is a wildcard in %v", byChart)
		}
	}
}

func TestTheChartGrantsWhatTheCommandPrints(t *testing.T) {
	t.Parallel()
	presets, plurals := "ttl:\n", "ttl:\n"
	for _, name := range kinds.PresetNames() {
		presets += fmt.Sprintf("  - {name: %s, preset: %[1]s}\n", name)
	}
	for i, kind := range []string{"Ingress", "NetworkPolicy", "Gateway", "Endpoints", "Box", "Batch", "Mesh", "Redis", "jobs", "status", "bid"} {
		plurals += fmt.Sprintf("  - {name: r%d, apiVersion: example.org/v1, kind: %s}\n", i, kind)
	}
	const alerts = "alertmanager: {urls: ['http://am'], labels: [team]}\nttl: [{name: a, preset: job, after: 1d, notifyBefore: "
	const mixed = `
x-hours: &hours {label: ended, layout: "2006-01-02.15"}
ttl:
  - {name: a, preset: job, after: 1d, dryRun: true, delegate: {maxAfter: 2d}}
  - {name: b, apiVersion: v1, kind: Secret, dryRun: "false", namespaceSelector: a=b}
  - {name: c, preset: pod, runOn: node, after: 1h}
sweeps:
  - {name: d, preset: flyteworkflow, after: 3d}
  - {name: e, apiVersion: v1, kind: Service, since: *hours, after: 1d, dryRun: yes}
  - {name: f, apiVersion: v1, kind: Event, since: *hours, after: 0}
  - {name: g, apiVersion: v1, kind: Event, since: *hours, after: forever}
  - {name: h, apiVersion: v1, kind: Event, since: *hours, after: 0 days}
externals:
  - {name: i, runOn: node, owner: {apiVersion: v1, kind: ConfigMap}, directory: {root: /scratch, layout: "{namespace}/{name}"}}
  - {name: j, owner: {apiVersion: apps/v1, kind: Deployment}, exec: {list: [ls], delete: [rm]}}`
	const lasting = `
ttl:
  - {name: a, apiVersion: apps/v1, kind: Deployment, since: matched, after: 1d}
  - {name: b, apiVersion: batch/v1, kind: CronJob, since: matched, after: 1d, dryRun: true}
  - {name: c, apiVersion: v1, kind: Service, since: creation, unused: "false", after: 1d}
  - {name: d, apiVersion: v1, kind: Namespace, selector: a=b, after: 1d, keepHolds: false, archive: false, since: {activity: [ReplicaSet, ControllerRevision, Deployment, StatefulSet,
      DaemonSet, Job, CronJob, ingress, Pod, ConfigMap, Secret, Service, PersistentVolumeClaim, Rollout.v1alpha1.argoproj.io]}}`
	unused := func(kind string) string {
		return "ttl: [{name: a, apiVersion: v1, kind: " + kind + ", selector: a=b, unused: true, after: 1d}]"
	}

	for name, c := range map[string]struct{ values, config string }{
		"default":      {},
		"no undo":      {"quotas: {enabled: false}", "undo: 0s\n" + unused("Secret")},
		"own undo":     {"quotas: {enabled: false}", "{undo: 0, ttl: [{name: a, apiVersion: v1, kind: Service, undo: 1h}]}"},
		"no quotas":    {values: "quotas: {enabled: false}"},
		"cert-manager": {values: "quotas: {certManager: {enabled: true}}"},
		"storage":      {"quotas: {enabled: false}", "storage: {limit: 8Gi}"},
		"presets":      {config: presets},
		"plurals":      {config: plurals},
		"alerts":       {"quotas: {enabled: false}", alerts + "1h}]"},
		"no warnings":  {"quotas: {enabled: false}", alerts + "0s}]"},
		"lasting":      {"quotas: {enabled: false}", lasting},
		"claims":       {"quotas: {enabled: false}", unused("PersistentVolumeClaim")},
		"ConfigMaps":   {"{quotas: {enabled: false}, dryRun: true}", unused("configmaps")},
		"Secrets":      {"quotas: {enabled: false}", unused("Secret")},
		"mixed":        {"daemonSet: {enabled: true}", mixed},
		"dry run":      {"{daemonSet: {enabled: true}, dryRun: true}", mixed},
		"as values":    {values: "daemonSet: {enabled: true}\nconfig:" + strings.ReplaceAll(mixed, "\n", "\n  ")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var flags []string
			if c.config != "" {
				flags = append(flags, setConfig(t, c.config))
			}
			wantSameRights(t, render(t, c.values, flags...))
		})
	}
}

func TestTheChartLetsARuleForUnusedObjectsListEachCustomGroup(t *testing.T) {
	t.Parallel()
	all := render(t, "", setConfig(t, "ttl: [{name: a, apiVersion: v1, kind: ConfigMap, unused: true, after: 1d}]"),
		"--api-versions=vm.example.org/v1,vm.example.org/v1/Machine,gateway.networking.k8s.io/v1,metrics.k8s.io/v1beta1,tidemark.dev/v1alpha1,v1/Secret")
	wildcards := slices.DeleteFunc(granted(t, all, "tidemark"), func(r right) bool { return !strings.Contains(fmt.Sprint(r), "*") })
	want := []right{{verb: "list", group: "gateway.networking.k8s.io", resource: "*"}, {verb: "list", group: "vm.example.org", resource: "*"}}
	if !slices.Equal(wildcards, want) {
		t.Errorf("the wildcards are %v", wildcards)
	}
}

func TestEachShardMayHoldOnlyItsOwnLease(t *testing.T) {
	t.Parallel()
	config := "{clusters: {kubeconfigDir: /clusters}, ttl: [{name: jobs, preset: job}]}"
	all := render(t, "{fleet: {kubeconfigSecret: clusters, shard: 2, totalShards: 3}, quotas: {enabled: false}}", setConfig(t, config))
	printed := rig.ParseAll(t, rig.Tidemark(t, rig.DaemonOptions{Config: config, Args: []string{"rbac", "--leader-elect", "--shard=2", "--total-shards=3"}}).OK())
	atHome := slices.DeleteFunc(granted(t, printed, "tidemark"), func(r right) bool { return r.namespace == "" })
	if byChart := granted(t, all, "tidemark"); !slices.Equal(byChart, atHome) || !strings.Contains(fmt.Sprint(byChart), "tidemark-shard-2") {
		t.Errorf("the chart grants %v, and the command %v", byChart, atHome)
	}
}

func TestValuesFromTheCommandGrantWhatTheChartCannotDerive(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	installKinds(t, "zoo.example.org/v1", "Fox") // Its plural is foxs.
	ns := c.Namespace()
	config := `
ttl:
  - {name: foxes, apiVersion: zoo.example.org/v1, kind: Fox, after: 0s, namespaces: [` + ns + `]}
  - {name: rest, kind: "*", excludeKinds: [Secret], namespaces: [` + ns + `]}
externals:
  - {name: dens, runOn: node, owner: {apiVersion: v1, kind: pvc}, directory: {root: /dens, layout: "{namespace}/{name}"}}`
	values := "{quotas: {enabled: false}, daemonSet: {enabled: true}}"
	r := install(t, values, setConfig(t, config))
	defer r.uninstall()
	if !strings.Contains(r.notes, "tidemark rbac -o values") {
		t.Errorf("the notes do not say that rights are missing:\n%s", r.notes)
	}
	r.upgrade(values, setConfig(t, config),
		"--values="+file(t, c.Tidemark(config, "rbac", "-o", "values").OK()),
		"--values="+file(t, c.Tidemark(config, "rbac", "-o", "values", "--node=any").OK()))

	r.run("Deployment")
	c.WaitGone(
		c.Create(rig.Ref("zoo.example.org/v1", "Fox", ns, "red")),
		c.Annotate(c.Create(rig.Ref("v1", "LimitRange", ns, "limits")), "tidemark.dev/ttl", "0s"))
	awaitAccess(t, account(r.namespace, r.name+"-node"), right{verb: "watch", resource: "persistentvolumeclaims"}, true)
	for _, resource := range []string{"secrets", "namespaces", "nodes"} {
		awaitAccess(t, account(r.namespace, r.name), right{verb: "delete", resource: resource}, false)
	}
}

func TestTheCommandWarnsOfQuotasThatItLeavesOut(t *testing.T) {
	parallelBut(t, &quotas)
	c := rig.Shared(t)
	c.ApplyFiles("deploy/crds/*.yaml")
	defer c.Delete(countQuota(c, c.Namespace(), "Secret"))
	defer c.Delete(countQuota(c, c.Namespace(), "Unicorn"))

	without := c.Tidemark("", "rbac")
	if out := without.OK(); strings.Contains(out, "webhook") || !strings.Contains(without.Stderr, "the cluster has quotas") {
		t.Errorf("without the webhook's flags:\n%s", without.Output())
	}
	with := c.Tidemark("", "rbac", "--webhook.listen-address=:9443")
	if rights := granted(t, rig.ParseAll(t, with.OK()), "tidemark"); !slices.Contains(rights, right{verb: "list", resource: "secrets"}) ||
		!strings.Contains(with.Stderr, "Unicorn") {
		t.Errorf("with them:\n%s", with.Output())
	}
}

func TestTheCommandPrintsNothingUnlessItKnowsEverything(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	down := c.Proxy()
	down.Down()
	broken := c.Proxy()
	broken.Inject(rig.Match{Resource: "customquotas"}, rig.Fault{Status: 403})
	for want, options := range map[string]rig.DaemonOptions{
		"--offline does without": {Kubeconfig: down.Kubeconfig},
		"cannot list":            {Kubeconfig: broken.Kubeconfig, Args: []string{"--webhook.listen-address=:9443"}},
		"only a cluster can say": {Config: `ttl: [{name: all, kind: "*"}]`},
		"--service-account":      {Args: []string{"--service-account=No Name"}},
		"--quota-file":           {Args: []string{"--quota-file=" + filepath.Join(t.TempDir(), "absent")}},
	} {
		options.Args = append([]string{"rbac"}, options.Args...)
		if result := rig.Tidemark(t, options); result.Code != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("want %q and no roles, have code %d and:\n%s", want, result.Code, result.Output())
		}
	}
}

func TestTenantsReadTheirQuotasAndWriteNothing(t *testing.T) {
	parallelBut(t, &quotas)
	c := rig.Shared(t)
	c.ControllerManager("clusterrole-aggregation-controller")
	own, other, tenant := c.Namespace(), c.Namespace(), rig.UniqueName("tenant")
	c.Kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user="+tenant, "--namespace="+own).OK()
	r := install(t, "rbac: {globalQuotaReaders: {gpus: [{kind: User, name: "+tenant+"}]}}")
	defer r.uninstall()

	may := func(want bool, verb, resource, namespace, name string) {
		t.Helper()
		awaitAccess(t, tenant, right{verb, "tidemark.dev", resource, namespace, name}, want)
	}
	may(true, "list", "customquotas", own, "")
	may(true, "get", "globalcustomquotas", "", "gpus")
	may(false, "list", "customquotas", other, "")
	may(false, "get", "globalcustomquotas", "", "storage")
	may(false, "list", "globalcustomquotas", "", "")
	may(false, "list", "quantityledgers", own, "")
	for _, verb := range []string{"create", "update", "patch", "delete", "deletecollection"} {
		for _, resource := range []string{"customquotas", "customquotas/status", "quantityledgers", "quantityledgers/status"} {
			may(false, verb, resource, own, "")
		}
		may(false, verb, "globalcustomquotas", "", "gpus")
	}
}
