package plan

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Withheld says what the caller may not read, if err is such a refusal, and is otherwise empty.
// It leaves out the advice to grant the right, which a tenant cannot follow.
func Withheld(err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(status) {
		return ""
	}
	if details := status.ErrStatus.Details; details != nil && details.Kind != "" {
		return "you may not read " + schema.GroupResource{Group: details.Group, Resource: details.Kind}.String()
	}
	return "you may not read all that it depends on"
}

// Excuse turns a refusal into a warning that says what follows from it, if the survey is of one namespace.
// It returns any other error.
func (s *Survey) Excuse(err error, consequence string) error {
	withheld := Withheld(err)
	if s.Namespace == "" || withheld == "" {
		return err
	}
	s.Warn("%s, since %s", consequence, withheld)
	return nil
}
