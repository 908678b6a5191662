package spec_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

const count = "sources: [{kind: Pod, op: count}]"

func measure(t *testing.T, fields, object string) spec.Usage {
	t.Helper()
	return spec.Read(kubetest.ParseObject(t, "{%s}", object)).Measure(validQuota(t, "ns", "q", fields).Meters[0])
}

func TestMeasure(t *testing.T) {
	source := func(text string) string { return "sources: [{kind: Pod, " + text + "}]" }
	const (
		net    = "sources: [{kind: Pod, op: sub, path: .b}, {kind: Pod, path: .a}]"
		either = "op: count, selectors: [{celExpressions: ['object.a > 1']}, {matchLabels: {k: v}, fieldSelectors: ['.b=x']}]"
		scoped = "scopeSelectors: [{matchLabels: {k: a}}, {matchLabels: {k: b}}], " + count
	)
	for _, c := range []struct{ fields, object, want, fault string }{
		{count, "", "1", ""},
		{source("path: .a"), "", "0", ""},
		{source("path: .a"), "a: null", "0", ""},
		{source("path: .a"), "a: [0.1, 0.2, 1k, [2]]", "1002300m", ""},
		{source("path: '.a[*].b'"), "a: [{b: 1Gi}, {}, {b: 1Gi}]", "2Gi", ""},
		{source("path: .a"), "a: [3, -1]", "3", ".a is negative"},
		{source("path: .a"), "a: true", "0", ".a is not a number"},
		{source("path: .a"), "a: {b: 1}", "0", ".a is not a number"},
		{source("path: .a"), "a: [9E, 9E]", "0", "total is out of range"},
		{source("cel: 'object.a * 2'"), "a: 4", "8", ""},
		{source("cel: '[quantity(object.a), 1u, 0.5, object.?b]'"), "a: 500m", "2", ""},
		{source("cel: 'object.?a'"), "", "0", ""},
		{source("cel: 'object.a'"), "", "0", "CEL found no a"},
		{source("cel: 'quantity(object.a)'"), "a: '-1'", "0", "is negative"},
		{source("cel: 'quantity(object.a)'"), "a: '1e999999999'", "0", "fails"},
		{net, "a: 7, b: 3", "4", ""},
		{net, "a: 1, b: 3", "0", ""},
		{source(either), "a: 2", "1", ""},
		{source(either), "a: 1, b: x", "0", ""},
		{source(either), "b: x, metadata: {labels: {k: v}}", "1", ""},
		{source(either), "b: x", "0", "the selector"},
		{scoped, "metadata: {labels: {k: b}}", "1", ""},
		{scoped, "metadata: {labels: {k: c}}", "0", ""},
	} {
		got := measure(t, c.fields, c.object)
		if amount.Text(got.Amount) != c.want || (len(got.Faults) > 0) != (c.fault != "") || !strings.Contains(fmt.Sprint(got.Faults), c.fault) {
			t.Errorf("%s of {%s} is %s with faults %v, want %s and %q", c.fields, c.object, amount.Text(got.Amount), got.Faults, c.want, c.fault)
		}
	}
}

func TestOnlyAChangedBadValueIsANewFault(t *testing.T) {
	const fields = "sources: [{kind: Pod, path: .a}]"
	for object, want := range map[string]bool{"a: lots, b: 1": false, "a: 1": false, "a: heaps": true} {
		if _, isNew := measure(t, fields, object).NewFault(measure(t, fields, "a: lots")); isNew != want {
			t.Errorf("{%s}: got %t", object, isNew)
		}
	}
}

func TestQuotasShareTheResultOfAnExpression(t *testing.T) {
	object := kubetest.ParseObject(t, "{a: 2}")
	reading := spec.Read(object)
	reading.Measure(validQuota(t, "ns", "q", "sources: [{kind: Pod, cel: object.a}]").Meters[0])
	*object = *kubetest.ParseObject(t, "{a: 7}") // A second evaluation would see this.
	both := validQuota(t, "ns", "q", "sources: [{kind: Pod, op: count}, {kind: Pod, cel: object.a}]").Meters[0]
	if got, anew := reading.Measure(both).Amount, spec.Read(object).Measure(both).Amount; got.Value() != 3 || anew.Value() != 8 {
		t.Errorf("got %s, and %s from a new reading", &got, &anew)
	}
}

func TestAMeterKnowsWhatItNeeds(t *testing.T) {
	type needs struct{ content, constant bool }
	for fields, want := range map[string]needs{
		count: {constant: true},
		"scopeSelectors: [{matchLabels: {a: b}}], " + count:                        {},
		"sources: [{kind: Pod, path: .metadata.annotations.size}]":                 {},
		"sources: [{kind: Pod, op: count}, {kind: Pod, cel: object.spec.size}]":    {content: true},
		"sources: [{kind: Pod, op: count, selectors: [{fieldSelectors: ['.a']}]}]": {content: true},
	} {
		if m := validQuota(t, "ns", "q", fields).Meters[0]; (needs{m.ReadsContent, m.Constant}) != want {
			t.Errorf("%s: got %+v", fields, m)
		}
	}
}

// The CRD refuses most of these too, but may be older than the daemon.
func TestABadSpecNamesItsFieldAndHasNoMeters(t *testing.T) {
	for fields, want := range map[string]string{
		count:                            "spec.limit",
		"limit: '1e999999999', " + count: "spec.limit",
		"limit: 1, sources: 7":           "does not fit the schema",
		"limit: 1":                       "spec.sources",
		"limit: 1, sources: [{kind: A, op: mul}]":                                           "spec.sources[0].op",
		"limit: 1, sources: [{kind: A, path: .a, cel: '1'}]":                                "spec.sources[0]",
		"limit: 1, sources: [{kind: '*', op: count}]":                                       "spec.sources[0].kind",
		"limit: 1, sources: [{apiVersion: coordination.k8s.io/v1, kind: Lease, op: count}]": "spec.sources[0].kind",
		"limit: 1, sources: [{kind: A, op: count}, {apiVersion: v2, kind: A, op: count}]":   "spec.sources[1].apiVersion",
		"limit: 1, namespaceSelectors: [{matchLabels: {'a b': c}}], " + count:               "spec.namespaceSelectors[0]",
	} {
		q := spec.Compiler{}.Compile(kubetest.ParseObject(t, "spec: {%s}", fields))
		if !strings.Contains(fmt.Sprint(q.Problems), want) || q.Meters != nil {
			t.Errorf("%s: got %v, want %s", fields, q.Problems, want)
		}
	}
}

func TestOnlySourcesAndSelectorsChangeTheBasis(t *testing.T) {
	basis := validQuota(t, "", "q", count).Basis
	for fields, same := range map[string]bool{
		"enforcement: Warn, options: {emitMetricPerClaimUsage: true}, " + count: true,
		"sources: [{apiVersion: v1, kind: Pod, op: count}]":                     true,
		"sources: [{kind: Secret, op: count}]":                                  false,
		"scopeSelectors: [{matchLabels: {a: b}}], " + count:                     false,
		"namespaceSelectors: [{matchLabels: {a: b}}], " + count:                 false,
	} {
		if (validQuota(t, "", "q", fields).Basis == basis) != same {
			t.Errorf("%s: the same basis is %t", fields, !same)
		}
	}
}

func TestASetFindsTheQuotasOfANamespace(t *testing.T) {
	set := spec.NewSet([]*spec.Quota{
		validQuota(t, "a", "own", count),
		validQuota(t, "a", "secrets", "sources: [{kind: Secret, op: count}]"),
		validQuota(t, "", "all", count),
		validQuota(t, "", "both", "namespaceSelectors: [{matchLabels: {j: v, k: v}}], "+count),
		validQuota(t, "", "either", "namespaceSelectors: [{matchLabels: {j: v}}, {matchLabels: {k: v}}], "+count),
	})
	for _, c := range []struct {
		namespace string
		labels    map[string]string
		want      string
	}{
		{"a", nil, "all own"},
		{"b", map[string]string{"j": "v"}, "all either"},
		{"b", map[string]string{"k": "v"}, "all either"},
		{"a", map[string]string{"j": "v", "k": "v"}, "all both either own"},
	} {
		var names []string
		for _, q := range set.Counting(schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, "", c.namespace, c.labels) {
			names = append(names, q.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s %v: got %s, want %s", c.namespace, c.labels, got, c.want)
		}
	}
}

func TestALedgerHasAValidNameWhateverItsQuotaIsCalled(t *testing.T) {
	key := validQuota(t, "", strings.Repeat("a.", 126)+"a", count).LedgerKey("home", spec.Partition{})
	if problems := validation.IsDNS1123Subdomain(key.Name); len(problems) > 0 || key.Namespace != "home" {
		t.Errorf("%s: %v", key, problems)
	}
}

// Another name would lose the ledger at an upgrade, and another basis would have replicas of
// two releases refuse what the other has priced.
func TestAStoredQuotaKeepsItsLedgerAndItsBasis(t *testing.T) {
	read := func(name string) *kube.Object {
		raw, err := os.ReadFile("../../../../api/v1alpha1/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return kubetest.ParseObject(t, "%s", raw)
	}
	q, stored := spec.Compiler{}.Compile(read("globalcustomquota-v1.json")), read("quantityledger-v1.json")
	var ledger struct {
		Status struct {
			Basis string `json:"basis"`
		} `json:"status"`
	}
	if err := stored.Decode(&ledger); err != nil {
		t.Fatal(err)
	}
	if key := q.LedgerKey("tidemark-system", spec.Partition{}); len(q.Problems) > 0 || key != stored.Key || q.Basis != ledger.Status.Basis {
		t.Errorf("got the ledger %s, the basis %s and the problems %v", key, q.Basis, q.Problems)
	}
	if q := (spec.Compiler{}).Compile(read("customquota-v1.json")); len(q.Problems) > 0 {
		t.Error(q.Problems)
	}
}

func validQuota(t testing.TB, namespace, name, fields string) *spec.Quota {
	t.Helper()
	q := spec.Compiler{}.Compile(kubetest.Quota(t, namespace, name, fields))
	if len(q.Problems) > 0 {
		t.Fatal(q.Problems)
	}
	return q
}
