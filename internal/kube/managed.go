package kube

import (
	"encoding/json"
	"time"
)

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
