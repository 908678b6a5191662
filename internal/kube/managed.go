package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// FieldManager is our name in an object's managedFields.
const FieldManager = "tidemark"

// Annotate sets one annotation as FieldManager, or removes it if value is nil. The server refuses that with
// a conflict unless the object is still at the version.
func (c *Client) Annotate(ctx context.Context, resource Resource, key Key, version, annotation string, value *string) error {
	if err := checkKey(resource, key); err != nil {
		return err
	}
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	}
	var stored metav1.PartialObjectMetadata
	if err := c.do(ctx, request{
		method: http.MethodPatch, workspace: key.Workspace, path: resource.path(key), query: url.Values{"fieldManager": {FieldManager}},
		accept: acceptMetadata, body: map[string]metadata{"metadata": {version, map[string]*string{annotation: value}}},
	}, &stored); err != nil {
		return err
	}
	if text, present := stored.Annotations[annotation]; present != (value != nil) || present && text != *value {
		return fmt.Errorf("the server undid the change; make its admission policies leave %s alone", annotation)
	}
	return nil
}

// CreateAs is Create in the name of a field manager. It returns the new object's UID.
func (c *Client) CreateAs(ctx context.Context, resource Resource, key Key, manager string, in any) (types.UID, error) {
	var stored struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
	}
	key.Name = ""
	err := c.do(ctx, request{
		method: http.MethodPost, workspace: key.Workspace, path: resource.path(key), query: url.Values{"fieldManager": {manager}},
		accept: acceptMetadata, body: in,
	}, &stored)
	return stored.Metadata.UID, err
}

// PatchAs sends a JSON merge patch in the name of a field manager.
func (c *Client) PatchAs(ctx context.Context, resource Resource, key Key, manager string, patch any) error {
	if err := checkKey(resource, key); err != nil {
		return err
	}
	return c.do(ctx, request{
		method: http.MethodPatch, workspace: key.Workspace, path: resource.path(key), query: url.Values{"fieldManager": {manager}},
		accept: acceptMetadata, body: patch,
	}, nil)
}

// Write is an entry of managedFields: what one manager owns, and when it last changed any of that, in whole seconds.
type Write struct {
	Manager     string    `json:"manager"`
	Operation   string    `json:"operation"`
	Subresource string    `json:"subresource"`
	Time        time.Time `json:"time"`
	Fields      struct {
		Metadata struct {
			Labels      map[string]struct{} `json:"f:labels"`
			Annotations map[string]struct{} `json:"f:annotations"`
		} `json:"f:metadata"`
		Spec struct {
			Template json.RawMessage `json:"f:template"`
		} `json:"f:spec"`
		Revision json.RawMessage `json:"f:revision"`
	} `json:"fieldsV1"`
}

// Writes returns the object's managedFields. There are none if the server does not track them.
func (o *Object) Writes() []Write {
	var head struct {
		Metadata struct {
			ManagedFields []Write `json:"managedFields"`
		} `json:"metadata"`
	}
	_ = Unmarshal(o.raw, &head) // The API server has validated them.
	return head.Metadata.ManagedFields
}

// End is the end of the second in which the write was made.
func (w *Write) End() time.Time { return w.Time.Add(time.Second) }

// HasLabel reports whether the manager set a label to its present value.
func (w *Write) HasLabel(key string) bool {
	_, owns := w.Fields.Metadata.Labels["f:"+key]
	return owns
}

// HasAnnotation is HasLabel for an annotation.
func (w *Write) HasAnnotation(key string) bool {
	_, owns := w.Fields.Metadata.Annotations["f:"+key]
	return owns
}

// LabelledAt says when each label was set at the latest, apart from those that the object was created with.
func (o *Object) LabelledAt() (at map[string]time.Time) {
	for _, w := range o.Writes() {
		for key := range o.Labels {
			if w.Time.After(o.Created) && w.HasLabel(key) && w.End().After(at[key]) {
				if at == nil {
					at = map[string]time.Time{}
				}
				at[key] = w.End()
			}
		}
	}
	return at
}
