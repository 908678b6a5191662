package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// judged is the deadline as a duration from creation, or else the reason why there is none.
func judged(p *Policy, object *kube.Object) string {
	v := p.Choose(p.Judge(p.Rules, object, midnight.Add(4*time.Hour)), &informer.Namespace{})
	switch v.State {
	case Scheduled:
		return times.FormatDuration(v.Deadline.Time().Sub(midnight))
	case Invalid:
		return "invalid: " + v.Reason()
	default:
		return v.Reason()
	}
}

func check(t *testing.T, got, want string, context ...string) {
	t.Helper()
	if got != want && (!strings.Contains(want, " ") || !strings.HasPrefix(got, want)) {
		t.Errorf("%s\ngot  %s\nwant %s", strings.Join(context, "\n"), got, want)
	}
}

func annotated(annotations string) string { return "metadata: {annotations: {" + annotations + "}}" }

func TestTheStrongestValueSetsTheDeadline(t *testing.T) {
	const all = "after: 1h, afterField: .spec.ttl"
	for _, c := range [][3]string{
		{all, "", "1h"},
		{all, "spec: {ttl: 120}", "2m"},
		{all, "spec: {ttl: 0}", "0s"},
		{all, "spec: {ttl: '90'}", "1m30s"},
		{all, "spec: {ttl: 1.5}", "1.5s"},
		{all, "spec: {ttl: 2d}", "2d"},
		{all, "spec: {ttl: 120}, " + annotated("tidemark.dev/ttl: 5h"), "5h"},
		{all, annotated("tidemark.dev/ttl: 5h, tidemark.dev/expires: T3"), "3h"},
		{all, annotated("tidemark.dev/expires: 2020-01-01"), "0s"},
		{all, annotated("tidemark.dev/ttl: forever"), "tidemark.dev/ttl keeps it for good"},
		{all, annotated("tidemark.dev/renewed-at: T3"), "4h"},
		{all, annotated("tidemark.dev/renewed-at: 2020-01-01"), "1h"},
		{all, annotated("tidemark.dev/keep: '', tidemark.dev/expires: T3"), "it is marked"},
		{all, annotated("tidemark.dev/keep: 'False', tidemark.dev/ttl: junk"), "it is marked"},
		{all, annotated("tidemark.dev/keep: 'false'"), "1h"},
		{all, "metadata: {labels: {tidemark.dev/keep: 'no'}, annotations: {tidemark.dev/keep: 'false'}}", "it is marked"},
		{all, "metadata: {deletionTimestamp: T1}", "it is already being deleted"},
		{all, "metadata: {namespace: kube-system}", "no rule matches"},
		{"dryRun: false", "", "neither the object nor the rule"},

		{all, annotated("tidemark.dev/ttl: 1M"), `invalid: tidemark.dev/ttl is "1M": the unit M could be`},
		{all, annotated("tidemark.dev/ttl: ''"), "invalid: tidemark.dev/ttl"},
		{all, annotated("tidemark.dev/expires: 01/02/2027"), "invalid: tidemark.dev/expires"},
		{all, annotated("tidemark.dev/expires: T1, tidemark.dev/ttl: junk"), "invalid: tidemark.dev/ttl"},
		{all, annotated("tidemark.dev/renewed-at: now"), "invalid: tidemark.dev/renewed-at"},
		{all, annotated("tidemark.dev/kep: 'true'"), "invalid: tidemark.dev/kep is not a key; did you mean tidemark.dev/keep?"},
		{all, annotated("tidemark.dev/TTL: 9d"), "invalid: tidemark.dev/TTL is not a key; did you mean tidemark.dev/ttl?"},
		{all, "metadata: {labels: {tidemark.dev/ttl: 9d}}", "invalid: tidemark.dev/ttl is a label"},
		{all, "metadata: {labels: {tidemark.dev/ttl: 9d}, annotations: {tidemark.dev/ttl: 2d}}", "2d"},
		{all, annotated("tidemark.dev/probe: a"), "1h"},
		{"after: 1h, overrides: false", "metadata: {labels: {tidemark.dev/ttl: 9d, tidemark.dev/expire: a}}", "1h"},
		{"after: 1h, overrides: false", "metadata: {labels: {tidemark.dev/Keep: a}}", "invalid: tidemark.dev/Keep is not"},
		{all, "spec: {ttl: -1}", "invalid: .spec.ttl: it is negative"},
		{all, "spec: {ttl: 9223372036854775807}", "invalid: .spec.ttl: it is longer"},
		{all, "spec: {ttl: true}", "invalid: .spec.ttl: it is neither"},

		{"after: 1h, overrides: false", annotated("tidemark.dev/ttl: junk, tidemark.dev/expires: T3, tidemark.dev/renewed-at: T2"), "1h"},
		{"after: 1h, overrides: false", annotated("tidemark.dev/keep: 'true'"), "it is marked"},
		{"maxAfter: 2h", annotated("tidemark.dev/ttl: 1h"), "1h"},
		{"maxAfter: 2h", annotated("tidemark.dev/ttl: forever"), "2h"},
		{"maxAfter: 2h", annotated("tidemark.dev/expires: 9999-12-31"), "2h"},
		{"maxAfter: 2h", annotated("tidemark.dev/ttl: 9h, tidemark.dev/renewed-at: T3"), "5h"},
		{"maxAfter: 2h", annotated("tidemark.dev/ttl: 1h, tidemark.dev/renewed-at: 2099-01-01"), "invalid: tidemark.dev/renewed-at is in the future"},
		{"maxAfter: 2h", "", "neither the object nor the rule"},
	} {
		check(t, judged(policyOf(t, "ttl: [{name: r, "+thing+", "+c[0]+"}]"), objectOf(t, c[1])), c[2], c[0], c[1])
	}
}

func TestEveryFormOfSince(t *testing.T) {
	const conditions = "{conditions: [Done, Ready=False]}"
	for _, c := range [][3]string{
		{"creation", "", "1h"},
		{conditions, "status: {conditions: [{type: Done, status: 'True', lastTransitionTime: T1}]}", "2h"},
		{conditions, "status: {conditions: [{type: Ready, status: 'False', lastTransitionTime: T3}, {type: Done, status: 'True', lastTransitionTime: T1}]}", "4h"},
		{conditions, "status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: T1}]}", "it is waiting for condition Done or Ready=False"},
		{conditions, annotated("tidemark.dev/expires: 2020-01-01"), "it is waiting for"},
		{conditions, annotated("tidemark.dev/expires: T1") + ", status: {conditions: [{type: Done, status: 'True', lastTransitionTime: T3}]}", "3h"},
		{conditions, "status: {conditions: [{type: Done, status: 'True'}]}", "invalid: condition Done or Ready=False: lastTransitionTime"},
		{conditions, "status: {conditions: done}", "invalid: condition"},
		{"{field: .status.at}", "status: {at: T2}", "3h"},
		{"{field: .status.at}", "status: {at: null}", "it is waiting for .status.at"},
		{"{field: .status.at}", "status: {at: 1772326800}", "invalid: .status.at: it is not a time"},
		{"{field: .status.at}", "status: {at: '0001-01-01T00:00:00Z'}", "invalid: .status.at: it is before 1971"},
		{"{field: '.status.steps[*].at'}", "status: {steps: [{at: T3}, {at: T1}]}", "4h"},
		{"{annotation: done}", annotated("done: '2026-03-01 02:00'"), "3h"},
		{"{annotation: done}", "", "it is waiting for annotation done"},
		{"{label: done, layout: '2006-01-02.15'}", "metadata: {labels: {done: '2026-03-01.02'}}", "4h"},
		{"{label: done, layout: '2006-01-02.15'}", "metadata: {labels: {done: '2026-03-01'}}", "invalid: label done: it does not fit"},
		{"{annotation: done, layout: '2006-01-02 15:04:05 MST'}", annotated("done: '2026-03-01 02:00:00 UTC'"), "3h"},
		{"{annotation: done, layout: '2006-01-02 15:04:05 MST'}", annotated("done: '2026-03-01 02:00:00 PST'"), "invalid: annotation done: a zone's"},
		{"{annotation: done, layout: '2006-01-02 15:04:05 -0700 MST'}", annotated("done: '2026-03-01 02:00:00 -0800 PST'"), "11h"},
		{`{cel: "timestamp(object.status.at) + duration('30m')"}`, "status: {at: T1}", "2h30m"},
		{`{cel: "object.?status.at"}`, "status: {at: T1}", "2h"},
		{`{cel: "object.?status.at"}`, "", "it is waiting for since.cel"},
		{`{cel: "object.status.at"}`, "", "invalid: since.cel: CEL found no status"},
	} {
		check(t, judged(policyOf(t, "ttl: [{name: r, "+thing+", after: 1h, since: "+c[0]+"}]"), objectOf(t, c[1])), c[2], c[0], c[1])
	}
}

func TestTheFirstRuleThatMatchesDecides(t *testing.T) {
	const (
		complete = "status: {conditions: [{type: Complete, status: 'True', lastTransitionTime: T1}]}"
		failed   = "status: {conditions: [{type: Failed, status: 'True', lastTransitionTime: T1}]}"
		owned    = "metadata: {ownerReferences: [{uid: u, controller: true}]}"
	)
	for _, c := range [][3]string{
		{"preset: job, outcome: failed", failed, "10h"},
		{"preset: job, outcome: failed", complete, "1m"},
		{"preset: job, outcome: failed", "", "it is waiting for its finish"},
		{"preset: job, outcome: any", complete, "10h"},
		{thing + ", selector: a=b", "metadata: {labels: {a: b}}", "9h"},
		{thing + ", selector: a=b", "", "1m"},
		{thing + ", namespaces: [e*]", "", "9h"},
		{thing + ", namespaces: [other]", "", "1m"},
		{thing + ", excludeNamespaces: ['e??']", "", "1m"},
		{thing + ", namespaceSelector: a=b", "", "1m"},
		{thing + ", namespaceSelector: '!a', matchAll: true", "", "9h"},
		{thing + ", skipControlled: true", owned, "1m"},
		{thing + ", since: creation, when: object.spec.x > 1", "spec: {x: 2}", "9h"},
		{thing + ", since: creation, when: object.spec.x > 1", "spec: {x: 1}", "1m"},
		{thing + ", since: creation, when: object.spec.x > 1", "spec: {}", "invalid: when: CEL found no x"},
	} {
		p := policyOf(t, "ttl: [{name: first, after: 9h, "+c[0]+"}, {name: second, after: 1m, "+thing+"}]")
		check(t, judged(p, objectOf(t, c[1])), c[2], c[0], c[1])
	}
}

func TestARuleWithNoTTLReportsAFailedConditionIfThatBlocksAnother(t *testing.T) {
	const first = "ttl: [{name: first, when: object.spec.x > 1, " + thing + "}"
	check(t, judged(policyOf(t, first+", {name: second, after: 1m, "+thing+"}]"), objectOf(t, "")), "invalid: when: CEL found no spec")
	check(t, judged(policyOf(t, first+"]"), objectOf(t, "")), "neither the object nor the rule")
}

func TestAProtectedNamespaceDoesNotGoAsAProject(t *testing.T) {
	p := policyOf(t, "ttl: [{name: r, apiVersion: project.openshift.io/v1, kind: Project, matchAll: true, after: 1h}]")
	p.Resource = kube.Resource{Group: "project.openshift.io", Version: "v1", Name: "projects", Kind: "Project"}
	check(t, judged(p, objectOf(t, "metadata: {name: kube-system}")), "no rule matches")
	check(t, judged(p, objectOf(t, "metadata: {name: preview}")), "1h")
}

func TestAnUnknownNamespaceNeverFallsThrough(t *testing.T) {
	p := policyOf(t, "ttl: [{name: first, after: 9h, namespaceSelector: a=b, "+thing+"}, {name: second, after: 1m, "+thing+"}]")
	if v := p.Choose(p.Judge(p.Rules, objectOf(t, ""), midnight), nil); v.State != Undecided {
		t.Errorf("got %s", v.Reason())
	}
}

func TestOtherToolsKeysAreReadByTheirOwnGrammar(t *testing.T) {
	const controller = "k8s-ttl-controller.twin.sh/"
	kyverno := func(value string) string { return "metadata: {labels: {cleanup.kyverno.io/ttl: '" + value + "'}}" }
	for object, want := range map[string]string{
		annotated("janitor/ttl: 2w"):                                                 "14d",
		annotated("janitor/ttl: 0s"):                                                 "janitor/ttl keeps it for good",
		annotated("janitor/ttl: Forever"):                                            "janitor/ttl keeps it for good",
		annotated("janitor/ttl: 1h30m"):                                              "invalid: janitor/ttl",
		annotated("janitor/ttl: 99999999999w"):                                       "invalid: janitor/ttl",
		annotated("janitor/expires: T2"):                                             "2h",
		annotated("janitor/expires: '2026-03-01T05:30'"):                             "5h30m",
		annotated("janitor/expires: '2026-03-02'"):                                   "1d",
		annotated("janitor/expires: '2026-03-02 10:00'"):                             "invalid: janitor/expires",
		annotated(controller + "ttl: 1.5d"):                                          "1d12h",
		annotated(controller + "ttl: 1w1h"):                                          "7d1h",
		annotated(controller + "ttl: -1h"):                                           "invalid: k8s-ttl",
		annotated(controller + "ttl: 2 days"):                                        "invalid: k8s-ttl",
		annotated(controller + "refreshed-at: yesterday"):                            "neither the object",
		annotated(controller + "ttl: 1h, " + controller + "refreshed-at: T3"):        "4h",
		annotated(controller + "ttl: 1h, " + controller + "refreshed-at: yesterday"): "invalid: " + controller + "refreshed-at",
		kyverno("2d"): "2d", kyverno("1.5h"): "1h30m", kyverno("2026-03-01T030000Z"): "3h", kyverno("2026-03-03"): "2d",
		kyverno("1y2d"): "invalid: cleanup", kyverno("1.5d"): "invalid: cleanup", kyverno("999999999999h"): "invalid: cleanup",
		"metadata: {labels: {cleanup.kyverno.io/ttl: 1h}, annotations: {cleanup.kyverno.io/propagation-policy: Orphaned}}": "invalid: cleanup",

		annotated("janitor/ttl: 1h, janitor/expires: T2, " + controller + "ttl: 3h"): "3h",
		annotated("janitor/ttl: 0s, " + controller + "ttl: 3h"):                      "janitor/ttl keeps it for good",
		annotated("janitor/ttl: 1h, " + controller + "ttl: junk"):                    "invalid: k8s-ttl",
		annotated("janitor/ttl: junk, tidemark.dev/ttl: 5m"):                         "5m",
	} {
		p := policyOf(t, "compat: [kube-janitor, k8s-ttl-controller, kyverno]\nttl: [{name: r, "+thing+"}]")
		check(t, judged(p, objectOf(t, object)), want, object)
	}
	capped := policyOf(t, "compat: [k8s-ttl-controller]\nttl: [{name: r, maxAfter: 1d, "+thing+"}]")
	check(t, judged(capped, objectOf(t, annotated(controller+"ttl: 1h, "+controller+"refreshed-at: '2099-01-01T00:00:00Z'"))), "invalid: "+controller+"refreshed-at is in the future")
	p := policyOf(t, "compat: [kyverno]\nttl: [{name: r, "+thing+"}]")
	check(t, judged(p, objectOf(t, annotated("janitor/ttl: 1h"))), "neither the object", "a tool that compat does not name")
}

func TestAKeyInTheWrongPlaceIsNamed(t *testing.T) {
	const all = "compat: [kube-janitor, k8s-ttl-controller, kyverno]\n"
	for _, c := range [][3]string{
		{all, "labels: {janitor/ttl: 30d}", "janitor/ttl is a label"},
		{all, "labels: {janitor/expires: '2027-01-01'}", "janitor/expires is a label"},
		{all, "labels: {k8s-ttl-controller.twin.sh/ttl: 30d}", "twin.sh/ttl is a label"},
		{all, "annotations: {cleanup.kyverno.io/ttl: 30d}", "kyverno.io/ttl is an annotation"},
		{all, "labels: {cleanup.kyverno.io/ttl: 1h, cleanup.kyverno.io/propagation-policy: Orphan}", "propagation-policy is a label"},

		{all, "labels: {janitor/ttl: 2h}, annotations: {janitor/ttl: 2h}", "2h from"},
		{"", "labels: {tidemark.dev/ttl: 2h}, annotations: {tidemark.dev/ttl: 2h}", "2h from"},
		{all, "labels: {janitor/ttl: 30d}, annotations: {tidemark.dev/ttl: 2h}", "2h from"},
		{"", "labels: {janitor/ttl: 30d}", "1h from"},
	} {
		p := policyOf(t, c[0]+"ttl: [{name: r, "+thing+", after: 1h}]")
		if v, _ := p.Apply(p.Rules[0], objectOf(t, "metadata: {"+c[1]+"}"), midnight); !strings.Contains(v.Reason(), c[2]) {
			t.Errorf("%s: %s", c[1], v.Reason())
		}
	}
}
