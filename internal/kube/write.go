package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// FieldManager is our name in an object's managedFields.
const FieldManager = "tidemark"

var deleteOptionsType = metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}

// Create stores in, which must carry its apiVersion and kind, and reads the result into out unless
// that is nil. The key gives workspace and namespace; its name is ignored.
func (c *Client) Create(ctx context.Context, resource Resource, key Key, in, out any) error {
	return c.at(ctx, resource, key, request{method: http.MethodPost, body: in}, out)
}

// TryCreate takes a create through admission, and has the server store nothing.
func (c *Client) TryCreate(ctx context.Context, resource Resource, key Key, in any) error {
	return c.at(ctx, resource, key, request{method: http.MethodPost, query: url.Values{"dryRun": {metav1.DryRunAll}}, body: in}, nil)
}

// CreateAs is Create in the name of a field manager. It returns the new object's UID.
func (c *Client) CreateAs(ctx context.Context, resource Resource, key Key, manager string, in any) (types.UID, error) {
	var stored metav1.PartialObjectMetadata
	err := c.at(ctx, resource, key, as(manager, http.MethodPost, in), &stored)
	return stored.UID, err
}

// ApplyAs is a server-side apply in the name of a field manager. It returns the object's UID.
func (c *Client) ApplyAs(ctx context.Context, resource Resource, key Key, manager string, in any) (types.UID, error) {
	var stored metav1.PartialObjectMetadata
	r := as(manager, http.MethodPatch, in)
	r.patch = types.ApplyPatchType
	r.query.Set("fieldValidation", metav1.FieldValidationIgnore) // It spares a second parse. An apply refuses unknown fields anyway.
	err := c.at(ctx, resource, key, r, &stored)
	return stored.UID, err
}

// Update replaces an object, provided that in carries its current resourceVersion.
func (c *Client) Update(ctx context.Context, resource Resource, key Key, in, out any) error {
	return c.at(ctx, resource, key, request{method: http.MethodPut, body: in}, out)
}

// Put is Create for an object that has no resourceVersion, and Update for one that has.
func (c *Client) Put(ctx context.Context, resource Resource, in metav1.Object, out any) error {
	key := Key{Namespace: in.GetNamespace(), Name: in.GetName()}
	if in.GetResourceVersion() == "" {
		return c.Create(ctx, resource, key, in, out)
	}
	return c.Update(ctx, resource, key, in, out)
}

func (c *Client) UpdateStatus(ctx context.Context, resource Resource, key Key, in, out any) error {
	return c.at(ctx, resource, key, request{method: http.MethodPut, path: "/status", body: in}, out)
}

// Patch applies a JSON merge patch as FieldManager. With a resourceVersion in it, the server refuses it for any other.
func (c *Client) Patch(ctx context.Context, resource Resource, key Key, patch, out any) error {
	return c.at(ctx, resource, key, request{method: http.MethodPatch, query: url.Values{"fieldManager": {FieldManager}}, body: patch}, out)
}

// PatchAs sends a JSON merge patch in the name of a field manager.
func (c *Client) PatchAs(ctx context.Context, resource Resource, key Key, manager string, patch any) error {
	return c.at(ctx, resource, key, as(manager, http.MethodPatch, patch), nil)
}

// Annotate sets one annotation as FieldManager, or removes it if value is nil. The server refuses that with
// a conflict unless the object is still at the version.
func (c *Client) Annotate(ctx context.Context, resource Resource, key Key, version, annotation string, value *string) error {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch := map[string]metadata{"metadata": {version, map[string]*string{annotation: value}}}
	var stored metav1.PartialObjectMetadata
	if err := c.at(ctx, resource, key, as(FieldManager, http.MethodPatch, patch), &stored); err != nil {
		return err
	}
	if text, present := stored.Annotations[annotation]; present != (value != nil) || present && text != *value {
		return fmt.Errorf("the server undid the change; make its admission policies leave %s alone", annotation)
	}
	return nil
}

// Delete sends one DELETE. Only a deletion.Deleter may call it.
func (c *Client) Delete(ctx context.Context, resource Resource, key Key, options metav1.DeleteOptions) error {
	options.TypeMeta = deleteOptionsType
	return c.at(ctx, resource, key, request{method: http.MethodDelete, accept: acceptMetadata, body: options}, nil)
}

// DeleteCollection calls deleted for each object that the server names. Only a deletion.Deleter may call it.
func (c *Client) DeleteCollection(ctx context.Context, resource Resource, query Query, options metav1.DeleteOptions, deleted func()) error {
	options.TypeMeta = deleteOptionsType
	r := query.request(http.MethodDelete, resource, query.PageSize)
	r.body = options
	_, err := c.page(ctx, resource, r, func(*Object) error {
		deleted()
		return nil
	})
	return err
}

// as is a write in the name of a field manager, which is answered with metadata only.
func as(manager, method string, body any) request {
	return request{method: method, query: url.Values{"fieldManager": {manager}}, accept: acceptMetadata, body: body}
}
