package scan

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

const maxFinalizers = 5

// releasedVolumes finds those whose claim is gone. They get no rule, since someone chose to retain their data.
func releasedVolumes() finder {
	f := &Finding{
		ID: "released-volumes", Title: "Released volumes",
		Caution: "Their claims are gone and their data was retained. Deleting the object does not delete the disk.",
	}
	return finder{Finding: f, observe: func(o *kube.Object, size int64) {
		var volume corev1.PersistentVolume
		if o.Decode(&volume) == nil && volume.Status.Phase == corev1.VolumeReleased {
			f.add(slim(o, size))
			f.addStorage(volume.Spec.Capacity.Storage())
		}
	}}
}

// stuckTerminating finds the objects that are still there after the time at which they were to go.
func (s *scanner) stuckTerminating(r kube.Resource) finder {
	f := &Finding{
		ID: "terminating-" + r.String(), Title: r.Kind + " stuck terminating", Ages: &Ages{},
		Caution: "No rule helps: the controller behind a finalizer, or a Pod's node, has to let go.",
	}
	return finder{Finding: f, observe: func(o *kube.Object, size int64) {
		var deleted metav1.PartialObjectMetadata
		if !o.Terminating || o.Decode(&deleted) != nil || deleted.DeletionTimestamp.After(s.now) {
			return
		}
		f.add(object{Key: o.Key, size: size})
		f.Ages.add(s.now.Sub(deleted.DeletionTimestamp.Time))
		finalizers := union(f.Finalizers, deleted.Finalizers)
		f.Finalizers = finalizers[:min(len(finalizers), maxFinalizers)]
	}}
}
