package kube

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// WorkspaceAnnotation is where kcp writes an object's logical cluster.
const WorkspaceAnnotation = "kcp.io/cluster"

// Object is one API object on its way to becoming facts. Do not keep it: it holds all its JSON.
// It is not safe for concurrent use.
type Object struct {
	Key
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Created         time.Time
	// Terminating is true once the object has a deletionTimestamp.
	Terminating bool
	Labels      map[string]string
	Annotations map[string]string
	Owners      []metav1.OwnerReference

	resource Resource
	raw      []byte
	content  map[string]any
}

// ParseObject reads an object's metadata from its JSON, which it keeps for Content and Decode.
// It leaves the workspace empty, since only the caller knows whether the annotation can be trusted.
func ParseObject(raw []byte) (*Object, error) {
	var head struct {
		Metadata struct {
			Name              string                  `json:"name"`
			Namespace         string                  `json:"namespace"`
			UID               types.UID               `json:"uid"`
			ResourceVersion   string                  `json:"resourceVersion"`
			Generation        int64                   `json:"generation"`
			CreationTimestamp time.Time               `json:"creationTimestamp"`
			DeletionTimestamp *time.Time              `json:"deletionTimestamp"`
			Labels            map[string]string       `json:"labels"`
			Annotations       map[string]string       `json:"annotations"`
			OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
	}
	if err := Unmarshal(raw, &head); err != nil {
		return nil, fmt.Errorf("reading an object's metadata: %w", err)
	}
	m := head.Metadata
	return &Object{
		Key:             Key{Namespace: m.Namespace, Name: m.Name},
		UID:             m.UID,
		ResourceVersion: m.ResourceVersion,
		Generation:      m.Generation,
		Created:         m.CreationTimestamp,
		Terminating:     m.DeletionTimestamp != nil,
		Labels:          m.Labels,
		Annotations:     m.Annotations,
		Owners:          m.OwnerReferences,
		raw:             raw,
	}, nil
}

// Decode reads the object into a typed value. It stops at the first field that does not fit.
func (o *Object) Decode(into any) error { return Unmarshal(o.raw, into) }

// Size is the length of the JSON that the object was read from.
func (o *Object) Size() int { return len(o.raw) }

// JSON is the object as it was read. Do not change it.
func (o *Object) JSON() []byte { return o.raw }

// Controller is the owner that manages the object, or nil.
func (o *Object) Controller() *metav1.OwnerReference {
	for i, owner := range o.Owners {
		if owner.Controller != nil && *owner.Controller {
			return &o.Owners[i]
		}
	}
	return nil
}

// KeepKey is the label or annotation that exempts an object from every deletion.
const KeepKey = "tidemark.dev/keep"

// RestoredKey is the annotation of a restored object, with the UID of the one that was deleted.
const RestoredKey = "tidemark.dev/restored-from"

// Kept reports whether the object carries KeepKey with any value but "false".
func (o *Object) Kept() bool {
	label, labelled := o.Labels[KeepKey]
	annotation, annotated := o.Annotations[KeepKey]
	return labelled && label != "false" || annotated && annotation != "false"
}

// Older reports whether resourceVersion a is provably before b. Both must be of one resource.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
