package admit

import (
	"cmp"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
)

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
		s.after, err = kube.ParseObject(request.Object.Raw)
	}
	if request.Operation != admissionv1.Create && err == nil {
		s.before, err = kube.ParseObject(request.OldObject.Raw)
	}
	if err != nil {
		return s, malformed("request.object or request.oldObject is missing or has no readable metadata")
	}
	s.identity = cmp.Or(s.before, s.after)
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
