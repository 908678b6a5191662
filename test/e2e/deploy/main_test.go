// Package deploy_test installs the chart and the manifests on a real API server, and runs the
// daemon as their Pods would.
package deploy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

var services *network

// What covers the whole cluster is for one test at a time: the quotas, and the annotated objects that the default config deletes.
var quotas, annotations sync.Mutex

// parallelBut is t.Parallel for a test that needs some of those to itself. Name quotas last: most tests wait for those.
func parallelBut(t *testing.T, exclusive ...*sync.Mutex) {
	t.Parallel()
	for _, lock := range exclusive {
		lock.Lock()
		t.Cleanup(lock.Unlock)
	}
}

// suite closes the network before rig.Main exits.
type suite struct{ *testing.M }

func (s suite) Run() int {
	defer services.close()
	return s.M.Run()
}

func TestMain(m *testing.M) {
	var err error
	if services, err = startNetwork(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	rig.Main(suite{m}, rig.ClusterOptions{Flags: []string{
		"--egress-selector-config-file=" + services.configFile,
		// Some distributions have this on, and it asks for more rights.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}})
}

// as converts an object to its Go type.
func as[T any](t *testing.T, o *rig.Object) (typed T) {
	t.Helper()
	text, err := o.MarshalJSON()
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(text, &typed))
	return typed
}

type objects []*rig.Object

func (all objects) ofKind(kind string) (found objects) {
	for _, o := range all {
		if o.GetKind() == kind {
			found = append(found, o)
		}
	}
	return found
}

func (all objects) one(t *testing.T, kind string) *rig.Object {
	t.Helper()
	found := all.ofKind(kind)
	if len(found) != 1 {
		t.Fatalf("want one %s, have %d", kind, len(found))
	}
	return found[0]
}
