package rbac

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/webhook"
)

func derive(t *testing.T, text string, p Process) (Rights, error) {
	t.Helper()
	var err error
	if p.Config, err = config.Parse("test.yaml", []byte(text)); err != nil {
		t.Fatal(err)
	}
	return Derive(t.Context(), p, nil)
}

// lines has "GROUP/RESOURCE NAME VERB,VERB" for each rule.
func lines(g Grants) (all []string) {
	for _, r := range g.rules() {
		if r.NonResourceURLs != nil {
			all = append(all, r.NonResourceURLs[0]+" "+strings.Join(r.Verbs, ","))
			continue
		}
		all = append(all, strings.Join(slices.Concat([]string{r.APIGroups[0] + "/" + r.Resources[0]}, r.ResourceNames, []string{strings.Join(r.Verbs, ",")}), " "))
	}
	return all
}

// withoutState takes out the rights that every process has.
func withoutState(r Rights) {
	maps.DeleteFunc(r.Namespace, func(t target, _ sets.Set[string]) bool { return t.resource == configMaps.Resource })
}

func TestOnlyALeaderMayWriteTheState(t *testing.T) {
	for want, p := range map[string][]Process{
		"[/configmaps create /configmaps tidemark-state-shard-2 get,list,update,watch]": {{Shard: 2}},
		"[/configmaps tidemark-state get,list,watch]":                                   {{DryRun: true}, {Node: "a"}},
	} {
		for _, process := range p {
			if rights, _ := derive(t, "{}", process); fmt.Sprint(lines(rights.Namespace)) != want {
				t.Errorf("%+v has %q", process, lines(rights.Namespace))
			}
		}
	}
}

func TestEachRuleGetsOnlyWhatItUses(t *testing.T) {
	const (
		job          = "ttl: [{name: a, preset: job, keepHolds: false, after: 1d"
		jobSets      = "jobset.x-k8s.io/jobsets get"
		mpiJobs      = "kubeflow.org/mpijobs get"
		claims, pods = "/persistentvolumeclaims list", "/pods get,list"
		configs      = "/configmaps list"
		sweep        = "sweeps: [{name: a, preset: flyteworkflow, after: "
		external     = `externals: [{name: a, owner: {apiVersion: v1, kind: Pod}, directory: {root: /data, layout: "{namespace}/{name}"}}]`
		shared       = "ttl: [{name: a, preset: pod, namespaceSelector: a=b}, {name: b, preset: job}, {name: c, preset: pod, runOn: node, keepHolds: false, after: 1d}]"
	)
	// family adds the get by which the keep of any known owner is seen.
	family := func(cronJobs string, own ...string) []string {
		for owner := range strings.FieldsSeq(`apps/daemonsets apps/deployments apps/replicasets apps/statefulsets argoproj.io/workflows batch/jobs
			flyte.lyft.com/flyteworkflows sparkoperator.k8s.io/sparkapplications tekton.dev/pipelineruns tekton.dev/taskruns`) {
			if !slices.ContainsFunc(own, func(line string) bool { return strings.HasPrefix(line, owner+" ") }) {
				own = append(own, owner+" get")
			}
		}
		return slices.Sorted(slices.Values(append(own, "batch/cronjobs "+cronJobs)))
	}
	for name, c := range map[string]struct {
		config             string
		process            Process
		cluster, namespace []string
	}{
		"no rules":            {config: "{}"},
		"a TTL":               {config: job + "}]", cluster: []string{"/events create", "batch/jobs delete,get,list,watch", jobSets, mpiJobs}},
		"a rule in dry run":   {config: job + ", dryRun: true}]", cluster: []string{"/events create", "batch/jobs get,list,watch", jobSets, mpiJobs}},
		"a sweep":             {config: sweep + "1d}]", cluster: family("list", configs, claims, pods, "flyte.lyft.com/flyteworkflows deletecollection,get,list")},
		"a sweep in dry run":  {config: sweep + "1d, dryRun: true}]", cluster: family("list", configs, claims, pods, "flyte.lyft.com/flyteworkflows get,list")},
		"storage":             {config: "storage: {}", cluster: []string{"/metrics get", "/events create"}},
		"storage on a node":   {config: "storage: {}", process: Process{Node: "a"}},
		"a sweep that is off": {config: sweep + "forever}]"},
		"an external":         {config: external, cluster: []string{"/namespaces kube-system get", "/pods get,list,watch"}},
		"steps of a pipeline": {
			config:  "ttl: [{name: a, preset: tekton-taskrun}]",
			cluster: family("list,watch", "/events create", configs+",watch", claims+",watch", pods+",watch", "tekton.dev/taskruns delete,get,list,watch"),
		},
		"what keep holds": {
			config: "ttl: [{name: a, preset: job}]",
			cluster: family("list,watch",
				"/events create", configs+",watch", claims+",watch", pods+",watch", "batch/jobs delete,get,list,watch", jobSets, mpiJobs),
		},
		"a process in dry run": {
			config: job + "}]", process: Process{DryRun: true, LeaderElect: true, Quotas: true},
			cluster: []string{"batch/jobs get,list,watch", jobSets, mpiJobs},
		},
		"a shard's election": {
			config: "{}", process: Process{LeaderElect: true, Shard: 2},
			namespace: []string{"coordination.k8s.io/leases create", "coordination.k8s.io/leases tidemark-shard-2 get,update"},
		},
		"a node, behind another's rule that selects namespaces": {
			config: shared, process: Process{Node: "a", Quotas: true},
			cluster: []string{
				"/events create", "/namespaces list,watch", "/pods delete,get,list,watch",
				"kubeflow.org/jaxjobs get", mpiJobs, "kubeflow.org/mxjobs get", "kubeflow.org/paddlejobs get", "kubeflow.org/pytorchjobs get",
				"kubeflow.org/tfjobs get", "kubeflow.org/xgboostjobs get", "sparkoperator.k8s.io/sparkapplications get", "tekton.dev/taskruns get",
			},
		},
	} {
		rights, err := derive(t, c.config, c.process)
		withoutState(rights)
		if err != nil || !slices.Equal(lines(rights.Cluster), c.cluster) || !slices.Equal(lines(rights.Namespace), c.namespace) {
			t.Errorf("%s: have %q and %q (%v), want %q and %q", name, lines(rights.Cluster), lines(rights.Namespace), err, c.cluster, c.namespace)
		}
	}
}

func TestTheWebhookMayCreateOnlyWhatNobodyElseProvides(t *testing.T) {
	const configurations = "admissionregistration.k8s.io/validatingwebhookconfigurations "
	own, _ := derive(t, "{}", Process{Quotas: true})
	withoutState(own)
	if !slices.Contains(lines(own.Cluster), configurations+"create") || !slices.Contains(lines(own.Cluster), configurations+"tidemark get,update") ||
		!slices.Equal(lines(own.Namespace), []string{"/secrets create", "/secrets tidemark-webhook get,update"}) {
		t.Errorf("on its own it has %q and %q", lines(own.Cluster), lines(own.Namespace))
	}
	provided, _ := derive(t, "{}", Process{Quotas: true, Webhook: webhook.Options{Configuration: "given", CertDir: "/tls"}})
	withoutState(provided)
	if slices.Contains(lines(provided.Cluster), configurations+"create") || !slices.Contains(lines(provided.Cluster), configurations+"given get,update") ||
		len(provided.Namespace) > 0 {
		t.Errorf("provided for, it has %q and %q", lines(provided.Cluster), lines(provided.Namespace))
	}
}

func TestWhatCannotBeDerivedIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`ttl: [{name: all, kind: "*"}]`:     "only a cluster can say",
		"clusters: {kcp: {exports: [bid]}}": "examples/kcp/rbac.yaml",
	} {
		if _, err := derive(t, text, Process{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: have %v, want %q", text, err, want)
		}
	}
}

func TestAGuessedPluralIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind, plural string
		certain                  bool
	}{
		{"", "Pod", "/pods", true},
		{"", "Endpoints", "/endpoints", true},
		{"networking.k8s.io/v1", "Ingress", "networking.k8s.io/ingresses", true},
		{"networking.k8s.io/v1", "NetworkPolicy", "networking.k8s.io/networkpolicies", true},
		{"storage.k8s.io/v1", "CSIDriver", "storage.k8s.io/csidrivers", true},
		{"example.org/v1", "Gateway", "example.org/gateways", false},
		{"batch/v1", "jobs", "batch/jobs", false},
		{"batch/v1", "Jobs", "batch/jobses", false},
		{"", "PVC", "/pvcs", false},
	} {
		rights, err := derive(t, "ttl: [{name: a, dryRun: true, keepHolds: false, apiVersion: "+cmp.Or(c.apiVersion, "v1")+", kind: "+c.kind+"}]", Process{DryRun: true})
		if have := lines(rights.Cluster); err != nil || !slices.Equal(have, []string{c.plural + " get,list,watch"}) || (len(rights.Warnings) == 0) != c.certain {
			t.Errorf("%s: have %q with warnings %q (%v)", c.kind, have, rights.Warnings, err)
		}
	}
}

func TestOutput(t *testing.T) {
	rights := Rights{Cluster: Grants{}, Namespace: Grants{}, Discovered: Grants{}}
	check := func(want string, write func(*strings.Builder) error) {
		t.Helper()
		var out strings.Builder
		if err := write(&out); err != nil || out.String() != want {
			t.Errorf("have (%v)\n%s\nwant\n%s", err, &out, want)
		}
	}
	manifests := func(out *strings.Builder) error { return rights.WriteManifests(out, "123", "robot") }
	check("rbac:\n  extraRules: []\n", func(out *strings.Builder) error { return rights.WriteValues(out, false) })

	rights.Discovered.add(secrets, "", "list")
	check("rbac:\n  extraNodeRules:\n  - apiGroups:\n    - \"\"\n    resources:\n    - secrets\n    verbs:\n    - list\n",
		func(out *strings.Builder) error { return rights.WriteValues(out, true) })

	rights.Namespace.add(secrets, "one", "update", "get")
	check(`apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: robot
  namespace: "123"
rules:
- apiGroups:
  - ""
  resourceNames:
  - one
  resources:
  - secrets
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: robot
  namespace: "123"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: robot
subjects:
- kind: ServiceAccount
  name: robot
  namespace: "123"
`, manifests)
}
