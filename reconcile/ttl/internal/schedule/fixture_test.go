package schedule

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// Every object is created at midnight.
var (
	midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	things   = kube.Resource{Group: "example.org", Version: "v1", Name: "things", Kind: "Thing", Namespaced: true}
)

const thing = "apiVersion: example.org/v1, kind: Thing"

func parse(t *testing.T, text string) (*config.Config, []*policy.Rule) {
	t.Helper()
	c, err := config.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c, policy.Compile(c, nil, func(r *config.Rule) bool { return r.RunsOn("") }, false)
}

// policyOf applies all the rules of a config to things.
func policyOf(t *testing.T, text string) *policy.Policy {
	t.Helper()
	c, rules := parse(t, text)
	return policy.New(c, things, rules)
}

// objectOf reads the inside of a YAML mapping, in which T1 to T3 are those hours of the first day.
func objectOf(t *testing.T, text string) *kube.Object {
	t.Helper()
	text = strings.NewReplacer("T1", "'2026-03-01T01:00:00Z'", "T2", "'2026-03-01T02:00:00Z'", "T3", "'2026-03-01T03:00:00Z'").Replace(text)
	raw, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	if err != nil {
		t.Fatal(err)
	}
	object, err := kube.ParseObject(raw)
	if err != nil {
		t.Fatal(err)
	}
	if object.Created = midnight; object.Namespace == "" {
		object.Namespace = "etl"
	}
	return object
}
