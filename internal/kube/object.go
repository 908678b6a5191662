package kube

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// WorkspaceAnnotation is where kcp writes an object's logical cluster.
const WorkspaceAnnotation = "kcp.io/cluster"

// Object is one API object on its way to becoming facts. Do not keep it: it holds all its JSON.
// It is not safe for concurrent use.
type Object struct {
	Key             `json:"-"`
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
	Generation      int64     `json:"generation"`
	Created         time.Time `json:"creationTimestamp"`
	// Terminating is true once the object has a deletionTimestamp.
	Terminating bool                    `json:"-"`
	Labels      map[string]string       `json:"labels"`
	Annotations map[string]string       `json:"annotations"`
	Owners      []metav1.OwnerReference `json:"ownerReferences"`

	resource Resource
	members  members
	// raw and content are made when they are first asked for.
	raw     []byte
	content map[string]any
}

// ParseObject reads an object's metadata from its JSON, which it keeps for Content and Decode.
// It leaves the workspace empty, since only the caller knows whether the annotation can be trusted.
func ParseObject(raw []byte) (*Object, error) {
	var fields members
	if err := Unmarshal(raw, &fields); err != nil {
		return nil, fmt.Errorf("reading an object: %w", err)
	}
	return newObject(fields)
}

func newObject(fields members) (*Object, error) {
	var m struct {
		Object
		Name              string     `json:"name"`
		Namespace         string     `json:"namespace"`
		DeletionTimestamp *time.Time `json:"deletionTimestamp"`
		ManagedFields     skipped    `json:"managedFields"`
	}
	m.members = fields
	if err := m.DecodeField("metadata", &m); err != nil {
		return nil, fmt.Errorf("reading an object's metadata: %w", err)
	}
	m.Key, m.Terminating = Key{Namespace: m.Namespace, Name: m.Name}, m.DeletionTimestamp != nil
	return &m.Object, nil
}

// Decode reads the object into a typed value. It stops at the first field that does not fit.
func (o *Object) Decode(into any) error { return Unmarshal(o.JSON(), into) }

// DecodeField is Decode for one field of the top level, if the object has it. It reads no other.
func (o *Object) DecodeField(name string, into any) error {
	if value := o.members[name]; value != nil && string(value) != "null" {
		return Unmarshal(value, into)
	}
	return nil
}

// JSON is the whole object, with each field as it was read. Do not change it.
func (o *Object) JSON() []byte {
	if o.raw == nil {
		o.raw = []byte{'{'}
		for _, name := range slices.Sorted(maps.Keys(o.members)) {
			o.raw, _ = jsontext.AppendQuote(o.raw, name) // It mends invalid UTF-8.
			o.raw = append(append(append(o.raw, ':'), o.members[name]...), ',')
		}
		o.raw = append(bytes.TrimSuffix(o.raw, []byte{','}), '}')
	}
	return o.raw
}

// Manifest is the object without white space, and with its type, which the items of a list lack.
func (o *Object) Manifest() []byte {
	typed := maps.Clone(o.members)
	typed["apiVersion"], typed["kind"] = strconv.AppendQuote(nil, o.resource.APIVersion()), strconv.AppendQuote(nil, o.resource.Kind)
	text, _ := json.Marshal(typed, lenient, json.Deterministic(true), jsontext.PreserveRawStrings(true)) // They were read as JSON.
	return text
}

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
			Template jsontext.Value `json:"f:template"`
		} `json:"f:spec"`
		Revision jsontext.Value `json:"f:revision"`
	} `json:"fieldsV1"`
}

// Writes returns the object's managedFields. There are none if the server does not track them.
func (o *Object) Writes() []Write {
	var metadata struct {
		Writes []Write `json:"managedFields"`
	}
	_ = o.DecodeField("metadata", &metadata) // The API server has validated them.
	return metadata.Writes
}

// End is the end of the second in which the write was made.
func (w *Write) End() time.Time { return w.Time.Add(time.Second) }

// HasLabel reports whether the manager set a label to its present value.
func (w *Write) HasLabel(key string) bool {
	_, owns := w.Fields.Metadata.Labels["f:"+key]
	return owns
}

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
