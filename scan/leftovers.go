package scan

import (
	"fmt"
	"hash/crc32"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const maxFinalizers = 5

// releasedVolumes finds those whose claim is gone. They get no rule, since someone chose to retain their data.
func releasedVolumes() finder {
	f := &Finding{
		ID: "released-volumes", Title: "Released volumes",
		Caution: "Their claims are gone and their data was retained. Deleting the object does not delete the disk.",
	}
	return finder{Finding: f, observe: func(o *kube.Object, slim object) {
		var volume corev1.PersistentVolume
		if o.Decode(&volume) == nil && volume.Status.Phase == corev1.VolumeReleased {
			f.add(slim)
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
	return finder{Finding: f, observe: func(o *kube.Object, slim object) {
		var deleted metav1.PartialObjectMetadata
		if !o.Terminating || o.Decode(&deleted) != nil || deleted.DeletionTimestamp.After(s.now) {
			return
		}
		f.add(object{Key: o.Key, size: slim.size})
		f.Ages.add(s.now.Sub(deleted.DeletionTimestamp.Time))
		finalizers := union(f.Finalizers, deleted.Finalizers)
		f.Finalizers = finalizers[:min(len(finalizers), maxFinalizers)]
	}}
}

// inheriting are the kinds that get another object's keys without being controlled by it.
var inheriting = []string{"events", "endpoints", "controllerrevisions.apps"}

// otherTools finds the objects that carry the TTL key of another clean-up tool. A kind of runs gets the rule that it
// would have anyway, which waits for their end.
func (s *scanner) otherTools(r kube.Resource, runs *Finding) finder {
	f := &Finding{
		ID: ruleName("keyed-" + r.String()), Title: r.Kind + " with another tool's TTL",
		Rule:    []string{"apiVersion: " + r.APIVersion(), "kind: " + r.Kind, "skipControlled: true", "notifyBefore: 1d", awaitApproval},
		Caution: "Each goes at the time that its key gives. If that tool no longer runs, many may be overdue.",
	}
	if runs != nil {
		f.ID, f.Rule = runs.ID, runs.Rule
	}
	isNamespace, inherits := r == kube.Namespaces, slices.Contains(inheriting, r.String())
	return finder{Finding: f, observe: func(o *kube.Object, slim object) {
		tools := ttl.ToolsOn(o)
		if !r.Namespaced && !isNamespace {
			// kube-janitor never acts on these, so its key there has never meant anything.
			tools = slices.DeleteFunc(tools, func(tool config.Tool) bool { return tool == config.KubeJanitor })
		}
		if len(tools) == 0 || inherits || !s.deletable(o) || o.Controller() != nil || isNamespace && s.Protected.Match(o.Name) {
			return
		}
		f.add(slim)
		f.Tools = union(f.Tools, tools)
	}}
}

func ruleName(name string) string {
	const maxLength = 63
	if len(name) <= maxLength {
		return name
	}
	return fmt.Sprintf("%s-%08x", name[:maxLength-9], crc32.ChecksumIEEE([]byte(name)))
}

func union[T ~string](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
