package rig

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const crdKind = "CustomResourceDefinition"

// Namespace creates a namespace with labels given as KEY=VALUE, and returns its new name.
func (c *Cluster) Namespace(labelPairs ...string) string {
	c.t.Helper()
	set, err := labels.ConvertSelectorToLabelsMap(strings.Join(labelPairs, ","))
	Must(c.t, err)
	namespace := Ref("v1", "Namespace", "", UniqueName("test"))
	namespace.SetLabels(set)
	return c.Create(namespace).GetName()
}

// DeleteNamespace deletes a namespace and stands in for the namespace
// controller: it deletes the given contents, then lets the namespace go.
func (c *Cluster) DeleteNamespace(name string, contents ...*Object) {
	c.t.Helper()
	namespace := Ref("v1", "Namespace", "", name)
	c.Delete(namespace)
	for _, o := range contents {
		c.Delete(o)
	}
	c.FinalizeNamespace(name)
}

// FinalizeNamespace waits until a namespace is terminating, and lets it go.
// Objects that are still in it stay in storage.
func (c *Cluster) FinalizeNamespace(name string) {
	c.t.Helper()
	namespace := c.WaitFor(Ref("v1", "Namespace", "", name), "to be terminating", func(o *Object) bool { return o.GetDeletionTimestamp() != nil })
	unstructured.RemoveNestedField(namespace.Object, "spec", "finalizers")
	_, err := c.Client(namespace).Update(c.t.Context(), namespace, metav1.UpdateOptions{}, "finalize")
	c.must("finalizing", namespace, err)
	c.WaitGone(namespace)
}

// CRD describes a custom kind that accepts any content.
type CRD struct {
	APIVersion, Kind string
	Plural           string // default: the kind with an s
	ClusterScoped    bool
	Status           bool   // has the status subresource; without it, a create may carry a status
	Scale            string // the field of spec and of status behind the scale subresource, if it has one
}

// InstallCRD installs the kind, waits until it can be used, and returns its definition.
func (c *Cluster) InstallCRD(crd CRD) *Object {
	c.t.Helper()
	group, version, _ := strings.Cut(crd.APIVersion, "/")
	scope, subresources := "Namespaced", []string{}
	if crd.ClusterScoped {
		scope = "Cluster"
	}
	if crd.Status {
		subresources = append(subresources, "status: {}")
	}
	if crd.Scale != "" {
		subresources = append(subresources, fmt.Sprintf("scale: {specReplicasPath: .spec.%s, statusReplicasPath: .status.%[1]s}", crd.Scale))
	}
	return c.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  names: {plural: %[1]s, kind: %[3]s}
  scope: %[4]s
  versions:
    - name: %[5]s
      served: true
      storage: true
      subresources: {%[6]s}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`,
		cmp.Or(crd.Plural, strings.ToLower(crd.Kind)+"s"), group, crd.Kind, scope, version, strings.Join(subresources, ", "))
}

// ApplyFiles applies the files that match a pattern within the repository, such as "deploy/crds/*.yaml".
func (c *Cluster) ApplyFiles(pattern string) {
	c.t.Helper()
	paths, err := filepath.Glob(Root(c.t, pattern))
	Must(c.t, err)
	if len(paths) == 0 {
		c.t.Fatalf("no file matches %s", pattern)
	}
	for _, path := range paths {
		c.Apply(ReadFile(c.t, path))
	}
}

func (c *Cluster) waitServed(crd *Object) {
	c.t.Helper()
	c.WaitFor(crd, "to be established", func(o *Object) bool { return IsTrue(o, "Established") })
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, entry := range versions {
		version := &Object{Object: entry.(map[string]any)}
		if Field(version, "served") != "true" {
			continue
		}
		gvk := schema.GroupVersionKind{Group: Field(crd, "spec", "group"), Version: Field(version, "name"), Kind: Field(crd, "spec", "names", "kind")}
		c.resources.Delete(gvk)
		resource := c.Resource(gvk.ToAPIVersionAndKind())
		Until(c.t, func() error {
			_, err := resource.List(c.t.Context(), metav1.ListOptions{Limit: 1})
			return err
		})
	}
}

// ConfigMap returns an empty ConfigMap to create.
func ConfigMap(namespace, name string) *Object { return Ref("v1", "ConfigMap", namespace, name) }

// Pod returns the least Pod that can be created.
func Pod(namespace, name string) *Object {
	pod := Ref("v1", "Pod", namespace, name)
	pod.Object["spec"] = podSpec()
	return pod
}

// Job returns the least Job that can be created.
func Job(namespace, name string) *Object {
	job := Ref("batch/v1", "Job", namespace, name)
	job.Object["spec"] = map[string]any{"template": map[string]any{"spec": podSpec()}}
	return job
}

func podSpec() map[string]any {
	return map[string]any{
		"restartPolicy": "Never",
		"containers":    []any{map[string]any{"name": "main", "image": "example.invalid/work"}},
	}
}

// Outcome is how a Job ended.
type Outcome bool

// The outcomes of a Job.
const (
	Succeeded Outcome = true
	Failed    Outcome = false
)

// JobStatus returns the status that the Job controller gives a Job that ended at the given second.
func JobStatus(outcome Outcome, at time.Time) map[string]any {
	stamp := Timestamp(at)
	condition := func(name string) any {
		return map[string]any{"type": name, "status": "True", "lastProbeTime": stamp, "lastTransitionTime": stamp}
	}
	status := map[string]any{"startTime": Timestamp(at.Add(-time.Minute))}
	if outcome == Succeeded {
		status["succeeded"], status["completionTime"] = int64(1), stamp
		status["conditions"] = []any{condition("SuccessCriteriaMet"), condition("Complete")}
	} else {
		status["failed"] = int64(1)
		status["conditions"] = []any{condition("FailureTarget"), condition("Failed")}
	}
	return status
}

// FinishJob stands in for the Job controller. The API keeps whole seconds of at.
func (c *Cluster) FinishJob(job *Object, outcome Outcome, at time.Time) *Object {
	c.t.Helper()
	stored, err := c.mergePatch(job, map[string]any{"status": JobStatus(outcome, at)}, "status")
	c.must("finishing", job, err)
	return stored
}

// Timestamp formats a time as the API does.
func Timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// CreateMany creates the objects that build returns for 0 to n-1, 32 at a time.
// Where a create drops the status that an object carries, a second request sets it.
func (c *Cluster) CreateMany(n int, build func(i int) *Object) {
	c.t.Helper()
	group, ctx := errgroup.WithContext(c.t.Context())
	group.SetLimit(32)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		o := build(i)
		client := c.Client(o)
		group.Go(func() error {
			stored, err := client.Create(ctx, o, metav1.CreateOptions{})
			if status, has := o.Object["status"]; err == nil && has && Field(stored, "status") != Field(o, "status") {
				stored.Object["status"] = status
				_, err = client.UpdateStatus(ctx, stored, metav1.UpdateOptions{})
			}
			if err != nil {
				return fmt.Errorf("creating %s: %w", describe(o), err)
			}
			return nil
		})
	}
	Must(c.t, group.Wait())
}
