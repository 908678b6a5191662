package ttl

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// familyKinds are by the letter that a test names an object with.
var familyKinds = map[string]kube.Resource{
	"c": kinds.CronJobs, "p": kube.Pods, "v": kinds.Claims, "t": things, "m": kinds.ConfigMaps,
	"j": {Group: "batch", Version: "v1", Name: "jobs", Kind: "Job", Namespaced: true},
	"d": {Group: "apps", Version: "v1", Name: "deployments", Kind: "Deployment", Namespaced: true},
	"r": {Group: "apps", Version: "v1", Name: "replicasets", Kind: "ReplicaSet", Namespaced: true},
	"s": {Group: "apps", Version: "v1", Name: "statefulsets", Kind: "StatefulSet", Namespaced: true},
}

const keepLabel, keepAnnotation = "labels: {tidemark.dev/keep: 'true'}", "annotations: {tidemark.dev/keep: 'true'}"

func withFamilies(t *testing.T, test func(*observed)) {
	t.Helper()
	withObserved(t, []kube.Resource{kinds.CronJobs, kinds.Claims, kinds.ConfigMaps, familyKinds["j"], familyKinds["d"], familyKinds["r"], familyKinds["s"]}, test)
}

// family stores a chain of objects, each of which owns the next, and gives one of them a mark.
func (o *observed) family(namespace, chain, marked, mark string) {
	owners := ""
	for name := range strings.SplitSeq(chain, "") {
		kind, own := familyKinds[name], map[string]string{marked: mark}[name]
		o.Put(kind, "{metadata: {namespace: %s, name: %s, uid: %[1]s-%[2]s, ownerReferences: [%s], %s}}", namespace, name, owners, own)
		owners = fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s-%[3]s}", kind.APIVersion(), kind.Kind, name, namespace)
	}
}

func familyRule(name, keys string) string {
	return fmt.Sprintf("name: r, apiVersion: %s, kind: %s, since: creation, after: 1m%s", familyKinds[name].APIVersion(), familyKinds[name].Kind, keys)
}

func TestKeepHoldsAnObjectsOwnersAndCoversWhatItOwns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ chain, kept, mark, due, want string }{
		{"jp", "p", keepLabel, "j", "it owns Pod p"},
		{"cjpv", "v", keepLabel, "c", "it owns PersistentVolumeClaim v"},
		{"jm", "m", keepLabel, "j", "it owns ConfigMap m"},
		{"dm", "d", keepLabel, "m", "it belongs to Deployment d"},
		{"drp", "p", keepLabel, "d", "it owns Pod p"},
		{"sv", "v", keepAnnotation, "s", "it owns PersistentVolumeClaim v"},
		{"tsv", "v", keepLabel, "t", "it owns PersistentVolumeClaim v"},
		{"jp", "j", keepAnnotation, "p", "it belongs to Job j"},
		{"cj", "c", keepLabel, "j", "it belongs to CronJob c"},
		{"tdrp", "t", keepAnnotation, "p", "it belongs to Thing t"},
	} {
		t.Run(c.chain+" "+c.kept, func(t *testing.T) {
			withFamilies(t, func(o *observed) {
				o.family("a", c.chain, c.kept, c.mark)
				o.family("b", c.chain, "", "")
				config, due := o.loadConfig("brake: none\nttl: [{"+familyRule(c.due, "")+"}]"), familyKinds[c.due]
				if pass(3 * time.Minute); o.Count("delete", due.Name) != 1 || o.count().Held["kept"] != 1 || o.logged(c.want) != 1 {
					t.Fatalf("deleted %v, and counted %+v", o.Requests("delete", due.Name), o.count())
				}
				x, err := Explain(o.t.Context(), o.previewOptions(), config, kube.Served{Resource: due}, kube.Key{Namespace: "a", Name: c.due})
				if !strings.HasPrefix(x.Held, c.want) {
					t.Errorf("explain says %+v, %v", x, err)
				}
				o.family("a", c.chain, c.kept, "labels: {tidemark.dev/keep: 'false'}")
				if pass(2 * time.Minute); o.Count("delete", due.Name) != 2 {
					t.Error("it stays without the mark")
				}
			})
		})
	}
}

func TestAKeptDependentHoldsNothingThatLeavesItOrSaysSo(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{", propagation: Orphan", ", keepHolds: false"} {
		withFamilies(t, func(o *observed) {
			o.family("a", "jp", "p", keepLabel)
			o.load(familyRule("j", keys))
			if pass(2 * time.Minute); o.Count("delete", "jobs") != 1 || o.Count("list", "pods") > 0 {
				t.Errorf("%s: %+v", keys, o.count())
			}
		})
	}
}

func TestAJobCostsOneRequestBesideKeptObjects(t *testing.T) {
	t.Parallel()
	withFamilies(t, func(o *observed) {
		o.family("kept", "cjp", "p", keepLabel)
		for i := range 50 {
			o.family(fmt.Sprint("n", i), "cjp", "", "")
		}
		o.load(familyRule("j", ""))
		pass(2 * time.Minute)
		reads := 0
		for _, kind := range familyKinds {
			reads += o.Count("get", kind.Name) + o.Count("list", kind.Name)
		}
		// One list each of Jobs, CronJobs, Pods, claims and ConfigMaps.
		if o.Count("delete", "jobs") != 50 || reads != 5 {
			t.Errorf("%d DELETEs took %d reads", o.Count("delete", "jobs"), reads)
		}
	})
}

func TestARelativeThatCannotBeReadHolds(t *testing.T) {
	t.Parallel()
	for due, withheld := range map[string]string{"j": "p", "p": "j"} {
		withFamilies(t, func(o *observed) {
			o.family("a", "jp", "", "")
			o.refuse(familyKinds[withheld], http.StatusForbidden)
			o.load(familyRule(due, ""))
			pass(2 * time.Minute)
			if status := o.engine.Health.Snapshot("")[0]; o.Count("delete", familyKinds[due].Name) > 0 || !strings.Contains(status.Cause, "tidemark rbac") {
				t.Errorf("the rule is %+v", status)
			}
			o.Hook(nil)
			if pass(time.Minute); o.Count("delete", familyKinds[due].Name) != 1 {
				t.Error("it has not recovered")
			}
		})
	}
}

func TestACRDStaysForAnObjectThatIsKeptOrProtected(t *testing.T) {
	t.Parallel()
	crds := kube.Resource{Group: "apiextensions.k8s.io", Version: "v1", Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}
	for namespace, mark := range map[string]string{"a": keepAnnotation, "kube-system": ""} {
		withObserved(t, []kube.Resource{crds}, func(o *observed) {
			o.Put(crds, `{metadata: {name: things.example.org},
				spec: {group: example.org, scope: Namespaced, names: {plural: things, kind: Thing}, versions: [{name: v0}, {name: v1, served: true}]}}`)
			o.family(namespace, "t", "t", mark)
			o.thing("b", "plain")
			o.load("name: r, apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, matchAll: true, after: 0s")
			if pass(time.Minute); o.Count("delete", crds.Name) > 0 || o.logged("it defines Thing "+namespace+"/t") != 1 {
				t.Fatalf("got %+v", o.count())
			}
			o.Delete(things, namespace, "t")
			if pass(time.Minute); o.Count("delete", crds.Name) != 1 {
				t.Error("it stays for good")
			}
		})
	}
}

func TestAClusterScopedOwnerStaysForWhatItsNamespacesAndCRDsHold(t *testing.T) {
	t.Parallel()
	tenants := kube.Resource{Group: "teams.example.org", Version: "v1", Name: "tenants", Kind: "Tenant"}
	stages := kube.Resource{Group: tenants.Group, Version: "v1", Name: "stages", Kind: "Stage"}
	crds := kube.Resource{Group: "apiextensions.k8s.io", Version: "v1", Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}
	const owned = "{metadata: {name: %s, uid: %[1]s, ownerReferences: [{apiVersion: teams.example.org/v1, kind: %s, name: %s, uid: %[3]s}], %s}}"
	for _, c := range []struct {
		kind                    kube.Resource
		name, owner, mark, want string
	}{
		{kube.Namespaces, "a", "Tenant held", "", "it owns Namespace a, and it contains Thing x"},
		{kube.Namespaces, "a", "Stage stage", "", "it owns Namespace a, and it contains Thing x"},
		{kube.Namespaces, "b", "Tenant held", keepAnnotation, "it owns Namespace b, which is marked"},
		{kube.Namespaces, "kube-public", "Tenant held", "", "it owns Namespace kube-public, which is protected"},
		{crds, "things.example.org", "Tenant held", "", "it owns CustomResourceDefinition things.example.org, and it defines Thing a/x"},
	} {
		withObserved(t, []kube.Resource{tenants, stages, crds}, func(o *observed) {
			kind, owner, _ := strings.Cut(c.owner, " ")
			o.Put(tenants, "{metadata: {name: held, uid: held}}")
			o.Put(tenants, "{metadata: {name: free, uid: free}}")
			o.Put(stages, owned, "stage", "Tenant", "held", "")
			o.Put(kube.Namespaces, owned, "empty", "Tenant", "free", "")
			o.Put(c.kind, owned, c.name, kind, owner, c.mark)
			o.Put(things, keptThing)
			o.load("name: r, apiVersion: teams.example.org/v1, kind: Tenant, after: 1m")
			if pass(3 * time.Minute); o.Count("delete", tenants.Name) != 1 || o.logged(c.want) != 1 {
				t.Fatalf("%s: deleted %v", c.want, o.Requests("delete", tenants.Name))
			}
			o.Delete(c.kind, "", c.name)
			if pass(time.Minute); o.Count("delete", tenants.Name) != 2 {
				t.Errorf("%s: it stays for good", c.want)
			}
		})
	}
}

func TestAListWithoutAResourceVersionHoldsNoNamespaceButFeedsNoWatch(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		o.rewrite = func(r *http.Request, response *http.Response) {
			if strings.HasSuffix(r.URL.Path, "/things") {
				response.Body = io.NopCloser(strings.NewReader(`{"metadata": {}, "items": []}`))
			}
		}
		o.Put(kube.Namespaces, "{metadata: {name: a}}")
		o.load(previews, "name: things, THINGS")
		if pass(2 * time.Minute); o.Count("delete", "namespaces") != 1 || o.Count("watch", "things") > 0 || o.logged("has no resourceVersion") != 1 {
			t.Errorf("got %+v", o.engine.Health.Snapshot(""))
		}
	})
}
