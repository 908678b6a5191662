package policy

import (
	"fmt"
	"unique"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// revisions is nil unless the rule's objects are numbered versions, as Helm's and a Deployment's are.
func (r *Rule) revisions() *kinds.Revisions {
	if r.Preset == nil {
		return nil
	}
	return r.Preset.Revisions
}

// KeepsCurrent reports whether the newest of each group is in use, whatever it looks like.
func (r *Rule) KeepsCurrent() bool {
	return r.revisions() != nil && r.revisions().NewestIsCurrent
}

// Spares is how many of each group are spared.
func (r *Rule) Spares() (count int) {
	if r.KeepLast != nil {
		count = r.KeepLast.Count
	}
	if r.KeepsCurrent() {
		count++
	}
	return count
}

// revisionMismatch says why a preset for revisions does not cover an object.
func (r *Rule) revisionMismatch(object *kube.Object) (mismatch string) {
	if r.revisions() != nil {
		_, mismatch = r.revisions().Of(object)
	}
	return mismatch
}

// rank gives a readable object its group, if the rule spares any. A revision that is still in use
// is ranked too, or the one before it would pass for the current one.
func (r *Rule) rank(v *Decision, object *kube.Object) {
	switch {
	case r.Spares() == 0 || object.Terminating:
	case r.revisions() != nil:
		revision, _ := r.revisions().Of(object)
		v.Group, v.Revision = unique.Make(revision.Group), revision.Number
	case v.Since != 0:
		v.Group = unique.Make(groupOf(r.KeepLast.GroupBy, object))
	}
}

// groupOf is the object's group. Those without the owner or the label form one of their own.
func groupOf(by config.GroupBy, object *kube.Object) string {
	if by.Label != "" {
		return object.Labels[string(by.Label)]
	}
	if controller := object.Controller(); controller != nil {
		return string(controller.UID)
	}
	if len(object.Owners) > 0 {
		return string(object.Owners[0].UID)
	}
	return ""
}

func (r *Rule) Sparing() string {
	switch {
	case r.KeepsCurrent() && r.KeepLast == nil:
		return "it is the current revision"
	case r.KeepsCurrent():
		return fmt.Sprintf("keepLast spares the current revision and the %d before it", r.KeepLast.Count)
	}
	return fmt.Sprintf("keepLast spares the newest %d of its group", r.KeepLast.Count)
}
