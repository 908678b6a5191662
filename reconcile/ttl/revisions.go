package ttl

import (
	"unique"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// revisions is nil unless the rule's objects are numbered versions, as Helm's and a Deployment's are.
func (r *compiledRule) revisions() *kinds.Revisions {
	if r.Preset == nil {
		return nil
	}
	return r.Preset.Revisions
}

// keepsCurrent reports whether the newest of each group is in use, whatever it looks like.
func (r *compiledRule) keepsCurrent() bool {
	return r.revisions() != nil && r.revisions().NewestIsCurrent
}

// spares is how many of each group are spared.
func (r *compiledRule) spares() (count int) {
	if r.KeepLast != nil {
		count = r.KeepLast.Count
	}
	if r.keepsCurrent() {
		count++
	}
	return count
}

// revisionMismatch says why a preset for revisions does not cover an object.
func (r *compiledRule) revisionMismatch(object *kube.Object) (mismatch string) {
	if r.revisions() != nil {
		_, mismatch = r.revisions().Of(object)
	}
	return mismatch
}

// rank gives a readable object its group, if the rule spares any. A revision that is still in use
// is ranked too, or the one before it would pass for the current one.
func (r *compiledRule) rank(v *verdict, object *kube.Object) {
	switch {
	case r.spares() == 0 || object.Terminating:
	case r.revisions() != nil:
		revision, _ := r.revisions().Of(object)
		v.group, v.revision = unique.Make(revision.Group), revision.Number
	case v.since != 0:
		v.group = unique.Make(groupOf(r.KeepLast.GroupBy, object))
	}
}
