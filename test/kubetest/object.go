package kubetest

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidemark/tidemark/internal/kube"
)

// ParseObject makes an object from YAML.
func ParseObject(t testing.TB, format string, args ...any) *kube.Object {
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

// Quota makes a quota with the limit 10 and the given fields. Without a namespace it is global.
func Quota(t testing.TB, namespace, name, fields string) *kube.Object {
	t.Helper()
	return ParseObject(t, "{metadata: {namespace: %q, name: %q, uid: %[2]q, generation: 1}, spec: {limit: 10, %s}}", namespace, name, fields)
}
