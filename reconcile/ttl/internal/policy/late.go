package policy

import (
	"hash/maphash"
	"slices"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
)

// An object arrives late when a label or an annotation makes it overdue on the spot. Its TTL then counts from
// that edit, so that it has a countdown like any other. The time comes from managedFields, and so is the same
// for every process. That record is by manager: a later write of the same manager moves it on.

// CanArriveLate is false for a finished object, for a TTL of 0s and for a time, all of which mean what they say.
func (v *Decision) CanArriveLate() bool {
	return v.State == Scheduled && v.Rule.Preset == nil && !v.Source.NamesTime() && v.Deadline > v.Start
}

// Arrive counts the TTL from an edit, if it had run out by then.
func (v *Decision) Arrive(edited Instant) {
	if v.CanArriveLate() && v.Deadline < edited {
		v.Start, v.Deadline, v.Marks = edited, edited+v.Deadline-v.Start, v.Marks|Late
	}
}

// EditedAt is when the TTL of a decision, or a label that the rules go by, was last written. It is 0 for the object's creation.
func (p *Policy) EditedAt(object *kube.Object, v *Decision) (edited Instant) {
	keys := p.selected
	if v.Rule.Tenant != nil {
		keys = WithKeys(slices.Clone(keys), v.Rule.Tenant.Selector)
	}
	if len(keys) == 0 && v.Source <= FromField {
		return 0
	}
	ttl := sourceNames[v.Source]
	for _, w := range object.Writes() {
		if w.Time.After(object.Created) && (w.HasAnnotation(ttl) || w.HasLabel(ttl) || slices.ContainsFunc(keys, w.HasLabel)) {
			edited = max(edited, Floor(w.End()))
		}
	}
	return edited
}

// lifeKeys are the labels and annotations that set a time, or keep an object.
var lifeKeys = append([]string{kube.KeepKey, RenewedKey, controllerRefreshKey}, sourceNames[fromTTL:]...)

// Fingerprint changes with each label and annotation that the rules go by. It is 0 for an object that has none.
func (p *Policy) Fingerprint(object *kube.Object, choices []Decision) (sum uint64) {
	add := func(metadata map[string]string, keys []string) {
		for _, key := range keys {
			if value, present := metadata[key]; present {
				sum += maphash.Comparable(Seed, [2]string{key, value})
			}
		}
	}
	add(object.Annotations, lifeKeys)
	add(object.Labels, lifeKeys)
	add(object.Labels, p.selected)
	for _, v := range choices {
		if v.Rule.Tenant != nil {
			add(object.Labels, WithKeys(nil, v.Rule.Tenant.Selector))
		}
	}
	return sum
}

var Seed = maphash.MakeSeed()

// Undated reports whether a label that the rules go by has changed on a namespace, and managedFields do not say when.
func (p *Policy) Undated(was, is *informer.Namespace) bool {
	return slices.ContainsFunc(p.namespaceSelected, func(key string) bool {
		old, had := was.Labels[key]
		value, has := is.Labels[key]
		return (had != has || old != value) && is.LabelledAt[key].IsZero()
	})
}

// WithKeys adds the labels that a selector, which may be nil, goes by.
func WithKeys(keys []string, selector *config.Selector) []string {
	if selector == nil {
		return keys
	}
	tests, _ := selector.Requirements()
	for _, test := range tests {
		if !slices.Contains(keys, test.Key()) {
			keys = append(keys, test.Key())
		}
	}
	return keys
}
