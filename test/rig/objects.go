package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// discover waits until the API server serves a kind.
func (c *Cluster) discover(gvk schema.GroupVersionKind) metav1.APIResource {
	c.t.Helper()
	if known, ok := c.resources.Load(gvk); ok {
		return known.(metav1.APIResource)
	}
	path := "/apis/" + gvk.GroupVersion().String()
	if gvk.Group == "" {
		path = "/api/" + gvk.Version
	}
	var resource metav1.APIResource
	Until(c.t, func() error {
		body, err := fetch(c.t, c.HTTP, c.URL+path)
		if err != nil {
			return err
		}
		var list metav1.APIResourceList
		if err := json.Unmarshal([]byte(body), &list); err != nil {
			return err
		}
		for _, resource = range list.APIResources {
			if resource.Kind == gvk.Kind && !strings.Contains(resource.Name, "/") {
				return nil
			}
		}
		return fmt.Errorf("%s has no kind %q", path, gvk.Kind)
	})
	c.resources.Store(gvk, resource)
	return resource
}

// Resource returns the admin's client for a kind, for calls whose errors matter.
func (c *Cluster) Resource(apiVersion, kind string) dynamic.NamespaceableResourceInterface {
	c.t.Helper()
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	return c.Dynamic.Resource(gvk.GroupVersion().WithResource(c.discover(gvk).Name))
}

// Client returns the admin's client for the object's kind and namespace.
func (c *Cluster) Client(o *Object) dynamic.ResourceInterface {
	c.t.Helper()
	resource := c.Resource(o.GetAPIVersion(), o.GetKind())
	if !c.discover(o.GroupVersionKind()).Namespaced {
		return resource
	}
	return resource.Namespace(cmp.Or(o.GetNamespace(), "default"))
}

func (c *Cluster) must(verb string, o *Object, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s %s: %v", verb, describe(o), err)
	}
}

// TryCreate creates an object, and leaves a refusal to the caller.
func (c *Cluster) TryCreate(o *Object) (*Object, error) {
	c.t.Helper()
	return c.Client(o).Create(c.t.Context(), o, metav1.CreateOptions{})
}

// Create creates an object and returns it as stored.
func (c *Cluster) Create(o *Object) *Object {
	c.t.Helper()
	stored, err := c.TryCreate(o)
	c.must("creating", o, err)
	return stored
}

// Apply applies each YAML document on the server, and returns the last as stored.
func (c *Cluster) Apply(text string, args ...any) *Object {
	c.t.Helper()
	var stored *Object
	for _, o := range ParseAll(c.t, text, args...) {
		stored = c.ApplyObject(o)
	}
	return stored
}

// ApplyObject applies an object on the server. For a CRD it waits until the kind can be used.
func (c *Cluster) ApplyObject(o *Object) *Object {
	c.t.Helper()
	stored, err := c.Client(o).Apply(c.t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: "rig", Force: true})
	c.must("applying", o, err)
	if o.GetKind() == crdKind {
		c.waitServed(stored)
	}
	return stored
}

// Get returns the object as it is now, or nil if it is gone.
func (c *Cluster) Get(o *Object) *Object {
	c.t.Helper()
	stored, err := c.Client(o).Get(c.t.Context(), o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	c.must("reading", o, err)
	return stored
}

// Exists reports whether an object of that name is stored, terminating or not.
func (c *Cluster) Exists(o *Object) bool {
	c.t.Helper()
	return c.Get(o) != nil
}

// List returns the objects of a kind in a namespace, or in all for "".
func (c *Cluster) List(apiVersion, kind, namespace string) []Object {
	c.t.Helper()
	list, err := c.Resource(apiVersion, kind).Namespace(namespace).List(c.t.Context(), metav1.ListOptions{})
	Must(c.t, err)
	return list.Items
}

// TryPatch sends a merge patch, written in YAML, and leaves a refusal to the caller.
func (c *Cluster) TryPatch(o *Object, patch string, subresource ...string) (*Object, error) {
	c.t.Helper()
	return c.mergePatch(o, parseValue(c.t, patch), subresource...)
}

func (c *Cluster) mergePatch(o *Object, patch any, subresource ...string) (*Object, error) {
	c.t.Helper()
	body, err := json.Marshal(patch)
	Must(c.t, err)
	return c.Client(o).Patch(c.t.Context(), o.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
}

// Patch sends a merge patch, written in YAML.
func (c *Cluster) Patch(o *Object, patch string, args ...any) *Object {
	c.t.Helper()
	stored, err := c.TryPatch(o, expand(patch, args))
	c.must("patching", o, err)
	return stored
}

// Annotate sets one annotation.
func (c *Cluster) Annotate(o *Object, key, value string) *Object {
	c.t.Helper()
	return c.Patch(o, "metadata: {annotations: {%q: %q}}", key, value)
}

// Label sets one label.
func (c *Cluster) Label(o *Object, key, value string) *Object {
	c.t.Helper()
	return c.Patch(o, "metadata: {labels: {%q: %q}}", key, value)
}

// SetStatus merges YAML into the object's status, through the subresource.
func (c *Cluster) SetStatus(o *Object, status string, args ...any) *Object {
	c.t.Helper()
	stored, err := c.mergePatch(o, map[string]any{"status": parseValue(c.t, expand(status, args))}, "status")
	c.must("setting the status of", o, err)
	return stored
}

// Delete deletes an object, if it exists, with no grace period. Finalizers still hold it.
func (c *Cluster) Delete(o *Object) {
	c.t.Helper()
	err := c.Client(o).Delete(c.t.Context(), o.GetName(), immediately())
	if !apierrors.IsNotFound(err) {
		c.must("deleting", o, err)
	}
}

func immediately() metav1.DeleteOptions {
	return metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground), GracePeriodSeconds: new(int64)}
}

// WaitFor waits until the object exists and cond holds, and returns it.
func (c *Cluster) WaitFor(o *Object, what string, cond func(*Object) bool) *Object {
	c.t.Helper()
	var stored *Object
	Until(c.t, func() error {
		if stored = c.Get(o); stored == nil || !cond(stored) {
			return fmt.Errorf("waiting for %s %s; its status is %s", describe(o), what, Field(stored, "status"))
		}
		return nil
	})
	return stored
}

// WaitGone waits until none of the objects exists.
func (c *Cluster) WaitGone(objects ...*Object) {
	c.t.Helper()
	for _, o := range objects {
		Eventually(c.t, describe(o)+" to go", func() bool { return !c.Exists(o) })
	}
}

// Events returns the Events about an object.
func (c *Cluster) Events(o *Object) []Object {
	c.t.Helper()
	list, err := c.Resource("v1", "Event").Namespace(o.GetNamespace()).List(c.t.Context(), metav1.ListOptions{
		FieldSelector: "involvedObject.kind=" + o.GetKind() + ",involvedObject.name=" + o.GetName(),
	})
	Must(c.t, err)
	return list.Items
}
