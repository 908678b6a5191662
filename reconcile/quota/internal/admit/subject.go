package admit

import (
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
)

// subject is the object that a review is about.
type subject struct {
	// before is nil for a create, and after for a delete.
	before, after *kube.Object
	// identity is the one of the two whose name, UID and workspace the client cannot choose.
	identity *kube.Object
	kind     schema.GroupVersionKind
	resource kube.Resource
}

func readSubject(request *admissionv1.AdmissionRequest, kcp bool) (s subject, err error) {
	if request.Operation != admissionv1.Delete {
		s.after, err = readObject(request.Object, "object")
		s.identity = s.after
	}
	if request.Operation != admissionv1.Create && err == nil {
		s.before, err = readObject(request.OldObject, "oldObject")
		s.identity = s.before
	}
	if err != nil {
		return s, err
	}
	id := s.identity
	id.Namespace = request.Namespace
	if kcp {
		id.Workspace = id.Annotations[kube.WorkspaceAnnotation]
	}
	if len(id.Name) > maxName || len(id.UID) > maxIdentifier || len(id.Workspace) > maxIdentifier || len(id.Namespace) > validation.DNS1123LabelMaxLength {
		return s, malformed("the object's name, namespace or UID is too long")
	}
	s.kind = schema.GroupVersionKind(request.Kind)
	s.resource = kube.Resource{Group: request.Resource.Group, Version: request.Resource.Version, Name: request.Resource.Resource, Namespaced: true}
	return s, nil
}

// A few kinds allow longer names than most, and none longer than etcd's keys are meant to be.
const maxName, maxIdentifier = 4096, 128

// isIdentifier reports whether text could be a UID, and takes no more room in a ledger than its length.
func isIdentifier(text string) bool {
	return text != "" && len(text) <= maxIdentifier &&
		!strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) })
}

func readObject(raw runtime.RawExtension, field string) (*kube.Object, error) {
	object, err := kube.ParseObject(raw.Raw)
	if err != nil {
		return nil, malformed("request.%s is missing or has no readable metadata", field)
	}
	return object, nil
}

// identifiable says why the ledger could not follow the subject, or gives nil.
func (s *subject) identifiable() error {
	id := s.identity
	if id.Name == "" || !isIdentifier(string(id.UID)) || (s.before != nil && ledger.ParseVersion(id.ResourceVersion) == 0) {
		return malformed("the object lacks its name, UID or resourceVersion")
	}
	// A reservation whose object cannot be asked for would never expire.
	if len(content.IsPathSegmentName(id.Name)) > 0 || len(content.IsDNS1123Label(id.Namespace)) > 0 {
		return malformed("no object can have this name and namespace")
	}
	return nil
}
