package hooks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

const count = "sources: [{kind: Pod, op: count}]"

var plurals = map[schema.GroupVersionKind]string{
	{Version: "v1", Kind: "Pod"}:                       "pods",
	{Group: "apps", Version: "v1", Kind: "Deployment"}: "deployments",
}

// derive returns the webhooks but for the validators and the probe, which every cluster has.
func derive(in Input) []admissionv1.ValidatingWebhook {
	in.Plurals = plurals
	hooks, _ := Derive(in)
	return hooks[len(validators()) : len(hooks)-1]
}

func TestWebhooksMatchOnlyWhatCanAddUsage(t *testing.T) {
	const replicas = "sources: [{apiVersion: apps/v1, kind: Deployment, path: .spec.replicas}]"
	for _, c := range []struct {
		fields   string
		failOpen bool
		want     string
	}{
		{count, false, "enforce CREATE [pods] Fail, release DELETE [pods] Ignore"},
		{count, true, "enforce CREATE [pods] Ignore, release DELETE [pods] Ignore"},
		{"enforcement: Audit, " + count, false, "advise CREATE [pods] Ignore"},
		{"scopeSelectors: [{matchLabels: {a: b}}], " + count, false, "enforce CREATE [pods] Fail, enforce UPDATE [pods] Fail, release DELETE [pods] Ignore"},
		{"enforcement: Warn, sources: [{kind: Pod, path: .spec.a}]", false, "advise CREATE [pods] Ignore, advise UPDATE [pods pods/resize pods/ephemeralcontainers] Ignore"},
		{replicas, false, "enforce CREATE [deployments] Fail, enforce UPDATE [deployments deployments/scale] Fail, release DELETE [deployments] Ignore"},
	} {
		var got []string
		for _, hook := range derive(Input{Quotas: []*spec.Quota{validQuota(t, "ns", "q", c.fields)}, FailOpen: c.failOpen}) {
			got = append(got, fmt.Sprintf("%s %s %v %s", RoleOf(hook.Name), hook.Rules[0].Operations[0], hook.Rules[0].Resources, *hook.FailurePolicy))
			if *hook.SideEffects != admissionv1.SideEffectClassNoneOnDryRun {
				t.Errorf("%s has the side effects %s", hook.Name, *hook.SideEffects)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %v, want %s", c.fields, got, c.want)
		}
	}
}

// enforced reports whether a webhook reviews creates in a namespace with these labels.
func enforced(t *testing.T, hooks []admissionv1.ValidatingWebhook, namespace labels.Set) bool {
	return slices.ContainsFunc(hooks, func(hook admissionv1.ValidatingWebhook) bool {
		selector, err := metav1.LabelSelectorAsSelector(hook.NamespaceSelector)
		if err != nil {
			t.Fatal(err)
		}
		return RoleOf(hook.Name) == Enforce && selector.Matches(namespace)
	})
}

func TestWebhooksMatchExactlyTheNamespacesOfTheQuotas(t *testing.T) {
	selectors := []string{
		"{matchLabels: {j: a}}", "{matchLabels: {j: b}}", "{matchLabels: {k: a}}", "{matchLabels: {j: a, k: b}}",
		"{matchExpressions: [{key: k, operator: In, values: [a, b]}]}", "{matchExpressions: [{key: k, operator: NotIn, values: [a]}]}",
		"{matchExpressions: [{key: j, operator: DoesNotExist}]}", "{}",
	}
	values := []string{"", "a", "b", "c"}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		var quotas []*spec.Quota
		for range 1 + random.IntN(3) {
			if random.IntN(3) == 0 {
				quotas = append(quotas, validQuota(t, pick(values[1:]), "q", count))
			} else {
				quotas = append(quotas, validQuota(t, "", "q", "namespaceSelectors: ["+pick(selectors)+", "+pick(selectors[:4])+"], "+count))
			}
		}
		hooks, set := derive(Input{Quotas: quotas, Exempt: spec.Globs{"c"}}), spec.NewSet(quotas)
		for range 30 {
			namespace := labels.Set{nameLabel: pick(values[1:])}
			for _, key := range []string{"j", "k"} {
				if value := pick(values); value != "" {
					namespace[key] = value
				}
			}
			if want := namespace[nameLabel] != "c" && len(slices.Collect(set.Covering(namespace[nameLabel], namespace))) > 0; enforced(t, hooks, namespace) != want {
				t.Fatalf("seed %d: {%s} is reviewed: %t", seed, namespace, !want)
			}
		}
	}
}

func TestManyQuotasMakeFewWebhooks(t *testing.T) {
	var local, tenants, unlike []*spec.Quota
	for i := range 100 {
		local = append(local, validQuota(t, fmt.Sprint("ns", i), "q", count))
		tenants = append(tenants, validQuota(t, "", "q", fmt.Sprintf("namespaceSelectors: [{matchLabels: {tenant: t%d}}], %s", i, count)))
		unlike = append(unlike, validQuota(t, "", "q", fmt.Sprintf("namespaceSelectors: [{matchLabels: {k%d: v}}], %s", i, count)))
	}
	for name, quotas := range map[string][]*spec.Quota{"local": local, "tenants": tenants, "unlike": unlike} {
		hooks := derive(Input{Quotas: quotas})
		if everywhere := enforced(t, hooks, labels.Set{nameLabel: "other"}); len(hooks) != 2 || everywhere != (name == "unlike") {
			t.Errorf("%s: %d webhooks; they match every namespace: %t", name, len(hooks), everywhere)
		}
	}
}

func TestExemptGlobsBecomeACondition(t *testing.T) {
	hook := derive(Input{Quotas: []*spec.Quota{validQuota(t, "", "q", count)}, Exempt: spec.Globs{"cni", "infra-*", "t[0-9]?"}})[0]
	if want := `!request.namespace.matches("^(infra-.*|t[0-9].)$")`; len(hook.MatchConditions) != 1 || hook.MatchConditions[0].Expression != want {
		t.Errorf("got %v, want %s", hook.MatchConditions, want)
	}
}

func TestTheDigestFollowsTheWebhooksAndNotTheOrderOfTheQuotas(t *testing.T) {
	a, b := validQuota(t, "a", "q", count), validQuota(t, "b", "q", count)
	digest := func(quotas ...*spec.Quota) string {
		_, digest := Derive(Input{Quotas: quotas, Plurals: plurals})
		return digest
	}
	if digest(a, b) != digest(b, a) || digest(a, b) == digest(a) {
		t.Errorf("got %s, %s and %s", digest(a, b), digest(b, a), digest(a))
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
