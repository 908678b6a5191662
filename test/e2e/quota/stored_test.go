package quota_test

import (
	"path/filepath"
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

func TestTheCRDsTakeStoredObjectsWhole(t *testing.T) {
	c := use(t)
	files, err := filepath.Glob(rig.Root(t, "api", "v1alpha1", "testdata", "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found %v: %v", files, err)
	}
	for _, file := range files {
		stored := rig.Parse(t, "%s", rig.ReadFile(t, file))
		if stored.GetNamespace() != "" {
			stored.SetNamespace(c.Namespace())
		}
		got := c.Create(stored.DeepCopy())
		if stored.GetKind() != "QuantityLedger" {
			// A create drops a quota's status, and the daemon then writes its own.
			rig.Until(t, func() error {
				update := c.Get(stored)
				update.Object["status"] = stored.Object["status"]
				got, err = c.Client(stored).UpdateStatus(t.Context(), update, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
				return err
			})
		}
		for _, part := range []string{"spec", "status"} {
			if !reflect.DeepEqual(got.Object[part], stored.Object[part]) {
				t.Errorf("%s: its %s became %v", file, part, got.Object[part])
			}
		}
		c.Delete(stored)
	}
}
