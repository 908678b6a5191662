package scan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/kube"
)

// released finds the volumes whose claim is gone. They get no rule, since someone chose to retain their data.
type released struct{ finding Finding }

func newReleased() *released {
	return &released{Finding{
		ID: "released-volumes", Title: "Released volumes",
		Caution: "Their claims are gone and their data was retained. Deleting the object does not delete the disk.",
	}}
}

func (f *released) observe(o *kube.Object) {
	var volume struct {
		Spec struct {
			Capacity struct {
				Storage resource.Quantity `json:"storage"`
			} `json:"capacity"`
		} `json:"spec"`
		Status struct {
			Phase corev1.PersistentVolumePhase `json:"phase"`
		} `json:"status"`
	}
	if o.Decode(&volume) == nil && volume.Status.Phase == corev1.VolumeReleased {
		f.finding.add(slim(o))
		f.finding.addStorage(volume.Spec.Capacity.Storage)
	}
}

func (f *released) finish() *Finding { return &f.finding }

const maxFinalizers = 5

// terminating finds the objects that are still there after the time at which they were to go.
type terminating struct {
	now     time.Time
	finding Finding
}

func (s *scanner) newTerminating(r kube.Resource) *terminating {
	return &terminating{s.now, Finding{
		ID: "terminating-" + r.String(), Title: r.Kind + " stuck terminating", Ages: &Ages{},
		Caution: "No rule helps: the controller behind a finalizer, or a Pod's node, has to let go.",
	}}
}

func (f *terminating) observe(o *kube.Object) {
	var deleted struct {
		Metadata struct {
			At         time.Time `json:"deletionTimestamp"`
			Finalizers []string  `json:"finalizers"`
		} `json:"metadata"`
	}
	if !o.Terminating || o.Decode(&deleted) != nil || deleted.Metadata.At.After(f.now) {
		return
	}
	f.finding.add(object{Key: o.Key, size: o.Size()})
	f.finding.Ages.add(f.now.Sub(deleted.Metadata.At))
	finalizers := union(f.finding.Finalizers, deleted.Metadata.Finalizers)
	f.finding.Finalizers = finalizers[:min(len(finalizers), maxFinalizers)]
}

func (f *terminating) finish() *Finding { return &f.finding }
