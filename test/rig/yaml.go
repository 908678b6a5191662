package rig

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Object is any Kubernetes object. Helpers that act on one read only its
// apiVersion, kind, namespace and name, so a stale copy or a Ref will do.
type Object = unstructured.Unstructured

// Ref returns an object that has nothing but its identity.
func Ref(apiVersion, kind, namespace, name string) *Object {
	o := &Object{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// Parse reads one object from YAML or JSON. Like every helper that takes text
// and args, it treats text as a format only if there are args.
func Parse(t T, text string, args ...any) *Object {
	t.Helper()
	objects := ParseAll(t, text, args...)
	if len(objects) != 1 {
		t.Fatalf("want one object, got %d in:\n%s", len(objects), text)
	}
	return objects[0]
}

// ParseAll reads a stream of YAML documents.
func ParseAll(t T, text string, args ...any) []*Object {
	t.Helper()
	text = expand(text, args)
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	var objects []*Object
	for {
		var o *Object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		if o != nil {
			objects = append(objects, o)
		}
	}
}

func parseValue(t T, text string) any {
	t.Helper()
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func expand(text string, args []any) string {
	if len(args) == 0 {
		return text
	}
	return fmt.Sprintf(text, args...)
}

// Field returns the value at path as text, or "" if there is none.
func Field(o *Object, path ...string) string {
	if o == nil {
		return ""
	}
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// Condition returns one of the object's status conditions, for Field to read, or nil.
func Condition(o *Object, conditionType string) *Object {
	if o == nil {
		return nil
	}
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, condition := range conditions {
		if fields, ok := condition.(map[string]any); ok && fields["type"] == conditionType {
			return &Object{Object: fields}
		}
	}
	return nil
}

// IsTrue reports whether the object has the condition with status True.
func IsTrue(o *Object, conditionType string) bool {
	return Field(Condition(o, conditionType), "status") == "True"
}

// UniqueName returns prefix with a random suffix.
func UniqueName(prefix string) string { return fmt.Sprintf("%s-%08x", prefix, rand.Uint32()) }

func describe(o *Object) string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}
