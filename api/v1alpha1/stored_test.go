package v1alpha1

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// The files are what releases have stored. Add to them, and never change one.
func TestStoredObjectsOpenWhole(t *testing.T) {
	scheme := runtime.NewScheme()
	files, err := filepath.Glob("testdata/*.json")
	if err = errors.Join(err, AddToScheme(scheme)); err != nil || len(files) < 3 {
		t.Fatalf("found %v: %v", files, err)
	}
	for _, file := range files {
		stored, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode(stored, nil, nil)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		var before, after any
		written, err := json.Marshal(object.DeepCopyObject())
		if err = errors.Join(err, json.Unmarshal(stored, &before), json.Unmarshal(written, &after)); err != nil || !reflect.DeepEqual(before, after) {
			t.Errorf("%s is written back as %s (%v)", file, written, err)
		}
	}
}
