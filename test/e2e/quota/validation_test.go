package quota_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/test/rig"
)

// warnings returns what kubectl says of a create in a server-side dry run, which must pass.
func (in *installation) warnings(o *rig.Object) string {
	in.t.Helper()
	text, err := yaml.Marshal(o.Object)
	rig.Must(in.t, err)
	result := in.Kubectl("create", "--dry-run=server", "-f", rig.WriteFile(in.t, in.t.TempDir()+"/object.yaml", string(text)))
	result.OK()
	return result.Stderr
}

func (in *installation) invalid(err error, parts ...string) {
	in.t.Helper()
	if !apierrors.IsInvalid(err) {
		in.t.Errorf("got %v, want Invalid with %q", err, parts)
		return
	}
	mentions(in.t, err.Error(), parts...)
}

func TestAFieldThatTheSchemaLacksIsRefused(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	enforced := c.enforce(ns, "limit: 1, "+count)
	c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: vats.spelling.example.org},
		spec: {group: spelling.example.org, scope: Namespaced, names: {kind: Vat, plural: vats}, versions: [{name: v1, storage: true, served: true,
		schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {litres: {type: integer},
		extra: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: string}}}}}}}}}]}}`)
	const vat, claim = "apiVersion: spelling.example.org/v1, kind: Vat, ", "kind: PersistentVolumeClaim, "
	quota := func(source string) *rig.Object { return c.quota(ns, "limit: 1, sources: [{%s}]", source) }
	rig.Eventually(t, "the CRD's schema", func() bool { return c.warnings(quota(vat+"path: .spec.litres")) == "" })

	for source, want := range map[string][]string{
		claim + "path: .spec.resources.request.storage":                               {"spec.sources[0].path", `did you mean "requests"?`},
		claim + "cel: 'object.spec.?resorces.requests.storage.orValue(0)'":            {"spec.sources[0].cel", `did you mean "resources"?`},
		claim + "op: count, selectors: [{fieldSelectors: [.spec.storageClasName=a]}]": {"fieldSelectors[0]", `did you mean "storageClassName"?`},
		"kind: Pod, path: .spec.containers.resources":                                 {"Pod.spec.containers[*].resources"},
		"kind: Pod, path: '.spec.containers[*].resource.limits.cpu'":                  {`did you mean "resources"?`},
		vat + "path: .spec.liters":                                                    {`did you mean "litres"?`},
	} {
		c.invalid(errorOf(c.TryCreate(quota(source))), want...)
	}
	for _, source := range []string{
		vat + "path: .spec.extra.anything", vat + "path: .metadata.annotations.size", vat + "cel: 'object.spec.?onlyElsewhere.orValue(0)'",
		`kind: Pod, path: '.spec.containers[?(@.name=="a")].resources.limits.cpu'`,
	} {
		if said := c.warnings(quota(source)); said != "" {
			t.Errorf("%s: %s", source, said)
		}
	}
	c.invalid(errorOf(c.TryPatch(enforced, "spec: {sources: [{kind: ConfigMapp, op: count}]}")), "spec.sources[0].kind", "ConfigMap?")
}

func TestATeamLearnsItsOwnShareAndAnOverrideForNoTeamWarns(t *testing.T) {
	c := use(t)
	label := rig.UniqueName("team")
	web, research := c.Namespace(label+"=web"), c.Namespace(label+"=research")
	spec := "limit: 5, per: {namespaceLabel: " + label + "}, overrides: [{group: %s, limit: 9, until: '2040-01-02T03:04:00Z'}], " + count
	quota := c.enforce("", spec, "research")
	mentions(t, c.warnings(c.quota("", spec, "reserch")), "the override for reserch has no effect", "did you mean research?")
	if said := c.warnings(c.quota("", spec, "web")); said != "" {
		t.Errorf("an override for a team that exists: %s", said)
	}

	c.Create(numbered(web, 0))
	c.Create(numbered(web, 1))
	for ns, want := range map[string]string{
		web:      "(group web) has room: requested 1, used 2, reserved 0, limit 5",
		research: "(group research) has room: requested 1, used 0, reserved 0, limit 9 until 2040-01-02 03:04 UTC",
	} {
		rig.Until(t, func() error {
			if said := c.warnings(numbered(ns, 2)); said != "Warning: GlobalCustomQuota "+quota.GetName()+" "+want+"\n" {
				return fmt.Errorf("a dry run says %q, want %q", said, want)
			}
			return nil
		})
	}
	if result := c.Kubectl("create", "configmap", "real", "-n", web); result.Code != 0 || result.Stderr != "" {
		t.Errorf("a real create: %s", result.Output())
	}
}

func TestAQuotaInBytesChargesAReviewWhatIsThenStored(t *testing.T) {
	c := use(t)
	ns := c.Namespace()
	c.InstallCRD(rig.CRD{APIVersion: "bytes.example.org/v1", Kind: "Report"})
	c.invalid(errorOf(c.TryCreate(c.quota(ns, "limit: 1, sources: [{kind: Pod, op: size, path: .spec}]"))), "size takes no path")
	const sources = "sources: [{apiVersion: bytes.example.org/v1, kind: Report, op: size}, {kind: ConfigMap, op: size}]"
	quota := c.enforce(ns, "limit: 0, "+sources)
	text := strings.Repeat("<é>", 1000)
	report := rig.Parse(t, "{apiVersion: bytes.example.org/v1, kind: Report, metadata: {name: a, namespace: %s}, spec: {text: %q}}", ns, text)

	var total int
	for _, o := range []*rig.Object{report, sized(ns, "a", text)} {
		_, err := c.TryCreate(o)
		c.denied(err, "exceeded quota")
		var requested int
		_, figures, _ := strings.Cut(err.Error(), "requested ")
		if _, err := fmt.Sscanf(figures, "%d,", &requested); err != nil || requested < len(text) {
			t.Fatalf("it requested %s", figures)
		}
		total += requested
		c.edit(quota, "limit: %d", total)
		c.Create(o)
		c.waitUsage(quota, fmt.Sprint(total), "0")
	}
	c.denied(errorOf(c.TryPatch(report, `spec: {text: "`+text+`x"}`)), "requested 1,")
	c.Label(report, "tidemark.dev/keep", "true")
	c.Patch(report, "spec: {text: short}")
	c.Create(sized(ns, "b", "fits now"))
}

// kindMayNotBeListed is a step of TestUnderFaults.
func kindMayNotBeListed(_ *testing.T, c *installation) {
	const answer = `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": {"allowed": false}}`
	ns := c.Namespace()
	stored := c.enforce(ns, "limit: 1, "+count)
	defer c.proxy.Inject(rig.Match{Resource: "selfsubjectaccessreviews"}, rig.Fault{Status: 201, Body: answer})()
	c.invalid(errorOf(c.TryCreate(c.quota(ns, "limit: 1, "+count))), "may not list configmaps", "{apiVersion: v1, kind: ConfigMap} to quotas.kinds")
	c.edit(stored, "enforcement: Warn")
}
