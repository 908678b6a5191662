package ttl

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestAFinishedChildWaitsForTheParentThatWouldRunItAgain(t *testing.T) {
	t.Parallel()
	const status = "status: {conditions: [{type: %s, status: '%s', lastTransitionTime: '2026-02-01T00:00:00Z'}]}"
	kind := func(group, version, name, kind string) kube.Resource {
		return kube.Resource{Group: group, Version: version, Name: name, Kind: kind, Namespaced: true}
	}
	for _, c := range []struct {
		preset               string
		child, parent        kube.Resource
		childEnds, parentEnd string
	}{
		{"tekton-taskrun", kind("tekton.dev", "v1", "taskruns", "TaskRun"), kind("tekton.dev", "v1", "pipelineruns", "PipelineRun"), "Succeeded", "Succeeded"},
		{"job", kind("batch", "v1", "jobs", "Job"), kind("jobset.x-k8s.io", "v1alpha2", "jobsets", "JobSet"), "Complete", "Completed"},
		{"job", kind("batch", "v1", "jobs", "Job"), kind("kubeflow.org", "v2beta1", "mpijobs", "MPIJob"), "Complete", "Succeeded"},
	} {
		for what, change := range map[string]func(*observed) (goes bool){
			"ends": func(o *observed) bool {
				o.Put(c.parent, "{metadata: {namespace: a, name: p}, "+status+"}", c.parentEnd, "True")
				return true
			},
			"goes": func(o *observed) bool { o.Delete(c.parent, "a", "p"); return true },
			"is replaced": func(o *observed) bool {
				o.Delete(c.parent, "a", "p")
				o.Put(c.parent, "{metadata: {namespace: a, name: p}}")
				return true
			},
			"is behind a proxy's 404": func(o *observed) bool { o.refuse(c.parent, http.StatusNotFound); return false },
			"may not be read":         func(o *observed) bool { o.refuse(c.parent, http.StatusForbidden); return false },
		} {
			t.Run(c.parent.Kind+" "+what, func(t *testing.T) {
				withObserved(t, []kube.Resource{c.child, c.parent}, func(o *observed) {
					o.Put(c.parent, "{metadata: {namespace: a, name: p, uid: u}, "+status+"}", c.parentEnd, "Unknown")
					owner := fmt.Sprintf("{apiVersion: %s, kind: %s, name: p, uid: u, controller: true}", c.parent.APIVersion(), c.parent.Kind)
					o.Put(c.child, "{metadata: {namespace: a, name: step, ownerReferences: [%s]}, "+status+"}", owner, c.childEnds, "True")
					o.Put(c.child, "{metadata: {namespace: a, name: alone}, "+status+"}", c.childEnds, "True")
					o.load("name: r, after: 0s, preset: " + c.preset)
					if pass(time.Hour); o.Count("delete", c.child.Name) != 1 || o.count().Held["parent"] != 1 {
						t.Fatalf("deleted %v, and counted %+v", o.Requests("delete", c.child.Name), o.count())
					}
					goes := change(o)
					if pass(time.Minute); (o.Count("delete", c.child.Name) == 2) != goes {
						t.Errorf("deleted %v", o.Requests("delete", c.child.Name))
					}
					// A parent that cannot be read keeps its children for good, so someone has to be told.
					if status := o.engine.Health.Snapshot("")[0]; status.Ready != goes {
						t.Errorf("the rule is %+v", status)
					}
				})
			})
		}
	}
}

func (o *observed) refuse(resource kube.Resource, code int) {
	o.Hook(func(_ context.Context, r kubetest.Request) int {
		return map[string]int{resource.Name: code}[r.Resource]
	})
}

func TestAnArgoPodWaitsUntilItsWorkflowHasRecordedIt(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		const pod = "{metadata: {namespace: a, name: p, labels: {workflows.argoproj.io/completed: '%t'}}, " +
			"status: {phase: Succeeded, conditions: [{type: Ready, lastTransitionTime: '2026-02-01T00:00:00Z'}]}}"
		o.load("name: r, after: 0s, preset: pod")
		for deletions, recorded := range []bool{false, true} {
			o.Put(kube.Pods, pod, recorded)
			if pass(time.Minute); o.Count("delete", "pods") != deletions {
				t.Errorf("recorded is %t, and it was deleted %d times", recorded, o.Count("delete", "pods"))
			}
		}
	})
}
