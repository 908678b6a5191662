// Package spectest makes quotas and objects from YAML, for tests.
package spectest

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// Object parses an object.
func Object(t testing.TB, format string, args ...any) *kube.Object {
	t.Helper()
	// Without the marker, text that starts with a brace is taken for JSON.
	raw, err := yaml.ToJSON(fmt.Appendf([]byte("---\n"), format, args...))
	if err != nil {
		t.Fatal(err)
	}
	object, err := kube.ParseObject(raw)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

// Quota compiles a valid quota with the limit 10 and the given fields. Without a namespace it is global.
func Quota(t testing.TB, namespace, name, fields string) *spec.Quota {
	t.Helper()
	q := spec.Compiler{}.Compile(Object(t, "{metadata: {namespace: %q, name: %q, uid: %[2]q, generation: 1}, spec: {limit: 10, %s}}", namespace, name, fields))
	if len(q.Problems) > 0 {
		t.Fatal(q.Problems)
	}
	return q
}
