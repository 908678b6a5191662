package expr

import (
	"fmt"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const secret = "hunter2"

func sample(t testing.TB) (object map[string]any) {
	t.Helper()
	if err := utiljson.Unmarshal([]byte(`{
		"metadata": {"name": "a", "labels": {"app.kubernetes.io/name": "web", "a.b": "c"}},
		"spec": {"replicas": 3, "zero": 0, "off": false, "blank": "", "none": [], "null": null, "password": "`+secret+`",
			"containers": [{"name": "x=y", "image": "a.io/b", "resources": {"limits": {"nvidia.com/gpu": "2"}}}, {"name": "z"}]},
		"status": {"phase": "Running"}}`), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestPathsFindValues(t *testing.T) {
	for text, want := range map[string]string{
		".spec.replicas": "[3]", "{.spec.replicas}": "[3]", "$.spec.replicas": "[3]", ".spec['replicas']": "[3]",
		".spec.missing.deeper": "[]", ".spec.null": "[]", ".spec.containers[5].name": "[]", ".spec.none[*].name": "[]",
		".spec.containers[*].name":                             "[x=y z]",
		`.spec.containers[*].resources.limits.nvidia\.com/gpu`: "[2]",
		`.metadata.labels.app\.kubernetes\.io/name`:            "[web]",
		`.spec.containers[?(@.image=="a.io/b")].name`:          "[x=y]",
	} {
		path, err := ParsePath(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got, err := path.Values(sample(t)); fmt.Sprint(got) != want || err != nil {
			t.Errorf("%s gave %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestPathsThatWouldSilentlyFindNothingAreRefused(t *testing.T) {
	for text, cure := range map[string]string{
		".spec.containers[*].resources.limits.nvidia.com/gpu":    `.spec.containers[*].resources.limits.nvidia\.com/gpu`,
		".spec.containers[*].resources.limits['nvidia.com/gpu']": `.spec.containers[*].resources.limits.nvidia\.com/gpu`,
		".metadata.labels.app.kubernetes.io/name":                `.metadata.labels.app\.kubernetes\.io/name`,
		`.metadata.labels.app.kubernetes\.io/name`:               `.metadata.labels.app\.kubernetes\.io/name`,
		".metadata.labels.a.b":                                   `.metadata.labels.a\.b`,
		".spec.sizes.example.org/disk":                           `.spec.sizes.example\.org/disk`,

		"spec.replicas": "starts with a dot", ".spec.replicas extra": "not a JSONPath", ".spec.": "not a JSONPath",
		".spec[": "not a JSONPath", ".a}{.b": "not a JSONPath", ".spec.replicas>1": "not a JSONPath",
		"." + strings.Repeat("a", MaxLength): "longer than",
	} {
		if _, err := ParsePath(text); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("%.60s gave %v; want an error with %s", text, err, cure)
		}
	}
}

var selectors = map[string]bool{
	".status.phase=Running": true, ".status.phase == 'Running'": true, `.status.phase!="Running"`: false, ".status.phase!=Failed": true,
	".spec.replicas=3": true, ".spec.off=false": true, ".spec.missing!=x": true, ".spec.missing=x": false, `.spec.missing=""`: true,
	".spec.containers[*].name=z": true, ".spec.containers[*].name!=z": false,
	`.spec.containers[?(@.name=="x=y")].image`: true, `.spec.containers[?(@.name!="z")].name="x=y"`: true,
	".spec.replicas": true, ".spec.zero": false, ".spec.off": false, ".spec.blank": false, ".spec.none": false, ".spec.missing": false,
}

func TestFieldSelectors(t *testing.T) {
	for text, want := range selectors {
		selector, err := ParseFieldSelector(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got, err := selector.Matches(sample(t)); got != want || err != nil {
			t.Errorf("%s gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{".a=", "=b", ".a=b,.c=d", `.a="b`, ".a>=1", ".a===b"} {
		if _, err := ParseFieldSelector(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestCELKnowsWhetherMetadataIsEnough(t *testing.T) {
	for text, want := range map[string]bool{
		`object.metadata.name == "a"`: true, `has(object.metadata.labels) && true`: true,
		`object.spec.replicas > 1`: false, `has(object.status)`: false, `object["spec"] != null`: false,
		`[object].all(o, has(o.spec))`: false, `object.metadata.name == object.?spec.name.orValue("")`: false,
	} {
		if compiled, err := CompileCondition(text); err != nil || compiled.MetadataOnly() != want {
			t.Errorf("%s: want metadata only %v; err %v", text, want, err)
		}
	}
}

func TestCELFailuresNameTheCauseAndNoValue(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for text, cause := range map[string]string{
		`object.spec.absent > 1`:                                "no absent; guard it with has()",
		`object.spec[object.spec.password] > 1`:                 "computed key",
		`int(object.spec.password) > 1`:                         "CEL failed",
		`timestamp(object.spec.password) > timestamp(0)`:        "CEL failed",
		`quantity(object.spec.password).isInteger()`:            "CEL failed",
		`object.spec.password`:                                  "not true or false",
		strings.Repeat(ten+".all(x, ", 8) + "true" + "))))))))": "cost limit",
	} {
		compiled, err := CompileCondition(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if _, err := compiled.Holds(sample(t)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s gave %v; want an error about %q", text, err, cause)
		}
	}
}

func FuzzFieldSelector(f *testing.F) {
	for text := range selectors {
		f.Add(text)
	}
	object := sample(f)
	f.Fuzz(func(t *testing.T, text string) {
		selector, err := ParseFieldSelector(text)
		if err != nil {
			return
		}
		first, err := selector.Matches(object)
		if err != nil && strings.Contains(err.Error(), secret) && !strings.Contains(text, secret) {
			t.Errorf("%q echoes a value: %v", text, err)
		}
		if second, _ := selector.Matches(object); first != second {
			t.Errorf("%q gave %v and then %v", text, first, second)
		}
	})
}
