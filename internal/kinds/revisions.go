package kinds

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Revisions describes a preset whose objects are the numbered versions of something.
// They are ordered by number, because a restore or a rollback leaves their times in any order.
type Revisions struct {
	// Clock says what the time from Finish is.
	Clock string
	// MetadataOnly is true if nothing else is read.
	MetadataOnly bool
	// NewestIsCurrent is true if an object does not itself show that it is the current version.
	// The one with the highest number must then stay.
	NewestIsCurrent bool
	// Of says which version of what an object is, or why the preset does not cover it.
	Of func(*kube.Object) (revision Revision, mismatch string)
	// retired is when an object went out of use, or zero if it has not.
	retired func(*kube.Object) (time.Time, error)
}

// Revision is an object's place in a history.
type Revision struct {
	// Group is the same for all versions of one thing in a namespace.
	Group  string
	Number int32
}

var helmRelease = &Revisions{Clock: "its replacement", MetadataOnly: true, Of: helmRevision, retired: helmRetired}

// helmRevision goes by labels and name, so that no Secret's data is read.
func helmRevision(o *kube.Object) (Revision, string) {
	release, version := o.Labels["name"], o.Labels["version"]
	number, err := strconv.ParseInt(version, 10, 32)
	switch {
	case o.Labels["owner"] != "helm" || err != nil || o.Name != "sh.helm.release.v1."+release+".v"+version:
		return Revision{}, "it is not Helm's record of a release"
	case o.Labels["status"] != "superseded":
		return Revision{}, "it is not a superseded revision"
	}
	return Revision{release, int32(number)}, ""
}

// helmRetired is when the label status was last written. Helm's own label modifiedAt can be as old as the
// revision's deploy, so it decides only where the server keeps no managedFields.
func helmRetired(o *kube.Object) (time.Time, error) {
	at := lastWrite(o, func(w *kube.Write) bool { return w.HasLabel("status") })
	text, labelled := o.Labels["modifiedAt"]
	if !labelled {
		return at, nil
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("its label modifiedAt is %q, not a number of seconds; correct or remove it", text)
	}
	return times.Latest(at, time.Unix(seconds, 0)), nil
}

const revisionKey = "deployment.kubernetes.io/revision"

var replicaSet = &Revisions{Clock: "its last change at 0 replicas", NewestIsCurrent: true, Of: replicaSetRevision, retired: replicaSetRetired}

func replicaSetRevision(o *kube.Object) (Revision, string) {
	owner := o.Controller()
	number, err := strconv.ParseInt(o.Annotations[revisionKey], 10, 32)
	if owner == nil || owner.Kind != "Deployment" || !strings.HasPrefix(owner.APIVersion, "apps/") || err != nil {
		return Revision{}, "it is not a revision of a Deployment"
	}
	return Revision{string(owner.UID), int32(number)}, ""
}

// replicaSetRetired asks what the Deployment controller asks before it removes one. A ReplicaSet
// does not record when it was scaled down, but that was no later than its last write.
func replicaSetRetired(o *kube.Object) (time.Time, error) {
	var spec struct {
		Replicas *int `json:"replicas"`
	}
	var status struct {
		Replicas           int   `json:"replicas"`
		ObservedGeneration int64 `json:"observedGeneration"`
	}
	if o.DecodeField("spec", &spec) != nil || o.DecodeField("status", &status) != nil {
		return time.Time{}, errors.New("it does not read as a ReplicaSet; check the rule's preset")
	}
	if spec.Replicas == nil || *spec.Replicas != 0 || status.Replicas != 0 || status.ObservedGeneration < o.Generation {
		return time.Time{}, nil
	}
	return lastWrite(o, func(*kube.Write) bool { return true }), nil
}

// DeployedAt is when an object was created, or for an old revision that a later deploy has reused, no earlier than that deploy.
func DeployedAt(o *kube.Object) time.Time {
	reused := o.Annotations["deployment.kubernetes.io/revision-history"] != ""
	// A ReplicaSet has its number in an annotation, and a ControllerRevision in a field.
	return lastWrite(o, func(w *kube.Write) bool { return reused && w.HasAnnotation(revisionKey) || w.Fields.Revision != nil })
}

// lastWrite is no earlier than the object's creation.
func lastWrite(o *kube.Object, counts func(*kube.Write) bool) time.Time {
	at := o.Created
	for _, write := range o.Writes() {
		if counts(&write) {
			at = times.Latest(at, write.Time)
		}
	}
	return at
}
