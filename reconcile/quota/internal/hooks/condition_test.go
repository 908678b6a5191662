package hooks

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/match"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// serverCostLimit is what an API server lets one match condition cost.
const serverCostLimit = 1_000_000

type object = map[string]any

// reviewer returns whether an API server would review a request under some quotas of one kind.
func reviewer(t *testing.T, operation admissionv1.OperationType, quotas ...*spec.Quota) func(namespace string, before, after object) bool {
	t.Helper()
	return evaluator(t, string(condition(operation, quotas[0].Meters[0].Kind, quotas, match.MaxLength)))
}

func evaluator(t *testing.T, text string) func(namespace string, before, after object) bool {
	t.Helper()
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.HomogeneousAggregateLiterals(),
		cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType), cel.Variable("request", cel.DynType))
	if err != nil {
		t.Fatal(err)
	}
	tree, issues := env.Compile(text)
	if issues.Err() != nil || tree.OutputType() != cel.BoolType {
		t.Fatalf("%v in %s", issues, text)
	}
	program, err := env.Program(tree, cel.CostLimit(serverCostLimit))
	if err != nil {
		t.Fatal(err)
	}
	return func(namespace string, before, after object) bool {
		t.Helper()
		result, _, err := program.Eval(object{"object": after, "oldObject": before, "request": object{"namespace": namespace}})
		if err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return result.Value() == true
	}
}

func parse(t *testing.T, text string) object {
	t.Helper()
	o := object{"metadata": object{}}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

const (
	gpus     = "sources: [{kind: Pod, resource: requests.nvidia.com/gpu}]"
	gpuPath  = `sources: [{kind: Pod, path: '.spec.containers[*].resources.requests.nvidia\.com/gpu'}]`
	fast     = "sources: [{kind: PersistentVolumeClaim, resource: fast.storageclass.storage.k8s.io/requests.storage}]"
	withGPU  = "spec: {containers: [{name: a}, {name: b, resources: {requests: {nvidia.com/gpu: '1'}}}]}"
	withCPU  = "spec: {containers: [{name: a, resources: {requests: {cpu: '1'}}}]}"
	fastDisk = "spec: {storageClassName: fast, resources: {requests: {storage: 1Gi}}}"
)

func TestWhatCannotAddUsageIsNotReviewed(t *testing.T) {
	const scoped = "scopeSelectors: [{matchLabels: {tier: gold}}], " + count
	const byClass = "sources: [{kind: PersistentVolumeClaim, op: count, selectors: [{fieldSelectors: ['.spec.storageClassName=fast']}]}]"
	const tracked = "metadata: {finalizers: [batch.kubernetes.io/job-tracking]}, "
	for _, c := range []struct {
		name, quota, before, after string
		reviewed                   bool
	}{
		{"a GPU", gpus, "", withGPU, true},
		{"no GPU", gpus, "", withCPU, false},
		{"a GPU in an init container", gpus, "", strings.Replace(withGPU, "containers", "initContainers", 1), true},
		{"a GPU by path", gpuPath, "", withGPU, true},
		{"no GPU by path", gpuPath, "", withCPU, false},
		{"CEL proves nothing", "sources: [{kind: Pod, cel: object.spec.size}]", "", withCPU, true},
		{"the class", fast, "", fastDisk, true},
		{"the class in the old annotation", fast, "", "metadata: {annotations: {volume.beta.kubernetes.io/storage-class: fast}}", true},
		{"another class", fast, "", "spec: {storageClassName: slow}", false},
		{"another class by selector", byClass, "", "spec: {storageClassName: slow}", false},
		{"out of scope", scoped, "", "metadata: {labels: {tier: tin}}", false},
		{"into scope", scoped, "metadata: {}", "metadata: {labels: {tier: gold}}", true},
		{"out of scope again", scoped, "metadata: {labels: {tier: gold}}", "metadata: {}", true},
		{"another label", scoped, "metadata: {labels: {tier: gold}}", "metadata: {labels: {tier: gold, a: b}}", false},
		{"a Job's finalizer", gpus, tracked + withGPU, withGPU, false},
		{"a Job's finalizer, by path", gpuPath, tracked + withGPU, withGPU, false},
		{"a Job's finalizer, by CEL", "sources: [{kind: Pod, cel: size(object.spec.containers)}]", tracked + withGPU, withGPU, false},
		{"a new image", gpus, withGPU, strings.Replace(withGPU, "name: b", "name: b, image: new", 1), false},
		{"a resize", gpus, withGPU, strings.Replace(withGPU, "'1'", "'2'", 1), true},
		{"keep", fast, fastDisk, "metadata: {labels: {tidemark.dev/keep: 'true'}, annotations: {tidemark.dev/keep: 'true'}}, " + fastDisk, false},
		{"binding a claim", fast, fastDisk, strings.Replace(fastDisk, "{", "{volumeName: v, ", 1), false},
		{"expanding a claim", fast, fastDisk, strings.Replace(fastDisk, "1Gi", "2Gi", 1), true},
	} {
		operation := admissionv1.Update
		if c.before == "" {
			operation = admissionv1.Create
		}
		if reviewer(t, operation, validQuota(t, "", "q", c.quota))("ns", parse(t, c.before), parse(t, c.after)) != c.reviewed {
			t.Errorf("%s: reviewed is %t", c.name, !c.reviewed)
		}
	}
}

func TestAQuotaBringsNoReviewsToNamespacesThatItDoesNotCover(t *testing.T) {
	const tenant, team = "namespaceSelectors: [{matchLabels: {tenant: a}}], ", "per: {namespaceLabel: team}, "
	namespaces := []labels.Set{{nameLabel: "a"}, {nameLabel: "b"}, {nameLabel: "a", "tenant": "a"}, {nameLabel: "b", "tenant": "a", "team": "x"}, {nameLabel: "c", "team": "x"}}
	quota := func(namespace, fields string) *spec.Quota { return validQuota(t, namespace, "q", fields) }
	for i, quotas := range [][]*spec.Quota{
		{quota("", gpus), quota("a", count)},
		{quota("", gpus), quota("", tenant+count)},
		{quota("a", gpus), quota("b", count), quota("", tenant+count)},
		{quota("a", count), quota("", tenant+gpus)},
		{quota("", team+gpus), quota("", tenant+count), quota("a", count)},
		{quota("", team+count), quota("", gpus)},
	} {
		hooks, set := derive(Input{Quotas: quotas}), spec.NewSet(quotas)
		for _, namespace := range namespaces {
			for _, pod := range []string{withCPU, withGPU} {
				charged := slices.ContainsFunc(slices.Collect(set.Covering(namespace[nameLabel], namespace)), func(q *spec.Quota) bool {
					return q.Meters[0].Constant || pod == withGPU
				})
				reviewed := slices.ContainsFunc(hooks, func(hook admissionv1.ValidatingWebhook) bool {
					return hook.Rules[0].Operations[0] == admissionv1.Create && enforced(t, []admissionv1.ValidatingWebhook{hook}, namespace) &&
						(len(hook.MatchConditions) == 0 || evaluator(t, hook.MatchConditions[0].Expression)(namespace[nameLabel], nil, parse(t, pod)))
				})
				if reviewed != charged {
					t.Errorf("case %d, in {%s}: %s is reviewed: %t", i, namespace, pod, reviewed)
				}
			}
		}
	}
}

func TestConditionsStayAffordable(t *testing.T) {
	long, junk := strings.Repeat("x", 1<<20), make([]any, 100_000)
	for i := range junk {
		junk[i] = object{}
	}
	for _, n := range []int{1, 5, 15, 500} {
		var quotas []*spec.Quota
		for i := range n {
			quotas = append(quotas, validQuota(t, "", "q", fmt.Sprintf("sources: [{kind: Pod, path: '.spec.list[*].a%d'}, {kind: Pod, path: .spec.text}]", i)))
		}
		create, update := reviewer(t, admissionv1.Create, quotas...), reviewer(t, admissionv1.Update, quotas...)
		for _, items := range []int{32, len(junk)} {
			content := object{"text": long, "list": junk[:items]}
			create("ns", nil, object{"metadata": object{}, "spec": object{"list": junk[:items]}})
			if update("ns", object{"metadata": object{"finalizers": []any{"a"}}, "spec": content}, object{"metadata": object{}, "spec": content}) {
				t.Errorf("under %d quotas, clearing a finalizer is reviewed", n)
			}
		}
	}
}

func TestManyQuotasGetShorterConditionsThatStillLetKeepThrough(t *testing.T) {
	var classes, teams []*spec.Quota
	for i := range maxSelectors {
		classes = append(classes, validQuota(t, "", "q", strings.Replace(fast, "fast", fmt.Sprint("class", i), 1)))
		teams = append(teams, validQuota(t, "", "q", fmt.Sprintf("namespaceSelectors: [{matchLabels: {k%d: v}}], %s", i, gpus)))
	}
	kept := parse(t, "metadata: {annotations: {tidemark.dev/keep: 'true'}}, "+fastDisk)
	if reviewer(t, admissionv1.Update, classes...)("ns", parse(t, fastDisk), kept) {
		t.Error("marking a claim keep is reviewed")
	}
	if length := conditionsLength(derive(Input{Quotas: teams})); length > maxConditions {
		t.Errorf("the conditions have %d bytes", length)
	}
}

// anyValue has few keys and values, so that the sources below often find something, in any shape.
func anyValue(random *rand.Rand, depth int) any {
	switch shape := random.IntN(10); {
	case depth == 0 || shape < 2:
		return []any{nil, "x", "1", "2", int64(1), true}[random.IntN(6)]
	case shape < 4:
		return []any{anyValue(random, depth-1), anyValue(random, depth-1)}[:random.IntN(3)]
	}
	members := object{}
	for range random.IntN(4) {
		members[[]string{"a", "b"}[random.IntN(2)]] = anyValue(random, depth-1)
	}
	return members
}

func anyMetadata(random *rand.Rand) object {
	return []object{{}, {"labels": object{"j": "a"}}, {"labels": object{"k": "a"}}, {"labels": object{"k": "b", "j": ""}}}[random.IntN(4)]
}

func TestARequestThatSkipsItsReviewChangesNoUsage(t *testing.T) {
	values := []string{
		"op: count", "path: .a", "path: .a.a", "path: .a.b.a", "path: '.a[*].a'", "path: '.a[*].a[*]'", "path: '.a[0]'", "path: ..b", "path: '.a.*'",
		`path: '.a[?(@.a=="x")].b'`, "path: .metadata.labels.k", "cel: object.a.b", "cel: 'has(object.a.b.a) ? 1 : 2'", "cel: 'object.?b.?a.orValue(3)'",
		"cel: 'has(object.metadata.labels.k) ? 1 : 2'", "cel: size(object)",
	}
	selectors := []string{
		"", "", "{matchLabels: {k: a}}", "{matchLabels: {j: ''}}", "{matchExpressions: [{key: k, operator: NotIn, values: [a]}]}",
		"{matchExpressions: [{key: j, operator: Exists}, {key: k, operator: DoesNotExist}]}, {matchLabels: {k: b}}",
		"{fieldSelectors: ['.b.a=1']}", "{fieldSelectors: ['.b=x', .a]}", "{fieldSelectors: ['.b!=x']}", `{fieldSelectors: ['.b=""']}`,
		"{fieldSelectors: ['.b[*]=x']}", "{fieldSelectors: ['.b=true'], celExpressions: [object.a.a == 1]}",
	}
	skipped := map[admissionv1.OperationType]int{}
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		var sources []string
		for range 1 + random.IntN(2) {
			sources = append(sources, fmt.Sprintf("{kind: Pod, %s, selectors: [%s]}", pick(values), pick(selectors)))
		}
		fields := fmt.Sprintf("scopeSelectors: [%s], sources: [%s]", pick(selectors[:6]), strings.Join(sources, ", "))
		q := validQuota(t, "", "q", fields)
		measure := func(o object) spec.Usage {
			text, err := json.Marshal(o)
			if err != nil {
				t.Fatal(err)
			}
			parsed, err := kube.ParseObject(text)
			if err != nil {
				t.Fatal(err)
			}
			return spec.Read(parsed).Measure(q.Meters[0])
		}
		create, update := reviewer(t, admissionv1.Create, q), reviewer(t, admissionv1.Update, q)
		before := object{"metadata": object{}}
		for range 100 {
			after := object{"metadata": before["metadata"], "a": before["a"], "b": before["b"]}
			switch key := pick([]string{"a", "b", "metadata"}); {
			case key == "metadata":
				after[key] = anyMetadata(random)
			case random.IntN(8) == 0:
				delete(after, key)
			default:
				after[key] = anyValue(random, 3)
			}
			check := func(operation admissionv1.OperationType, reviewed bool, was, will spec.Usage) {
				if reviewed {
					return
				}
				skipped[operation]++
				if _, isNew := will.NewFault(was); isNew || amount.Compare(was.Amount, will.Amount) != 0 {
					t.Fatalf("seed %d, %s: the %s of %v to %v is skipped, and takes %v to %v", seed, fields, operation, before, after, was, will)
				}
			}
			check(admissionv1.Create, create("ns", nil, after), spec.Usage{}, measure(after))
			check(admissionv1.Update, update("ns", before, after), measure(before), measure(after))
			before = after
		}
	}
	if skipped[admissionv1.Create] < 1000 || skipped[admissionv1.Update] < 1000 {
		t.Errorf("too few were skipped to show anything: %v", skipped)
	}
}
