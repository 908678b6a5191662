package ttl

import (
	"context"
	"fmt"
	"unique"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// noteParent remembers the controller that would run an entry's object again, if it has one.
func (e *entry) noteParent(resource kube.Resource, object *kube.Object) {
	if parent, found := kinds.ParentOf(resource, object); found {
		e.extra().parent = unique.Make(parent)
	} else if e.rare != nil {
		e.rare.parent = unique.Handle[kinds.Parent]{}
	}
}

func (f *rareFacts) hasParent() bool { return f.parent != unique.Handle[kinds.Parent]{} }

// parentSteps keep a preset's object until its parent has ended or gone.
func (o Options) parentSteps(e *entry) []kube.Step {
	if e.rule.Preset == nil || !e.facts().hasParent() {
		return nil
	}
	parent := e.facts().parent.Value()
	return []kube.Step{{Reason: "parent", Run: func(ctx context.Context, d kube.Deletion) error {
		key := d.Key
		key.Name = parent.Name
		object, err := o.Cluster.Client.Get(ctx, parent.Resource, key)
		ended := kube.IsGone(err, parent.Resource, parent.Name)
		if err == nil {
			ended, err = parent.Ended(object)
		}
		switch {
		case ended:
			return nil
		case err == nil:
			return fmt.Errorf("its %s %s has not ended, and would run it again", parent.Of.Kind, parent.Name)
		case apierrors.IsForbidden(err) && !parent.Of.Usual:
			// Roles for Jobs and Pods do not have this right unless it was added, and must go on working.
			if o.logged != nil && o.logged.Began(parent.Resource.String(), true) {
				o.Cluster.Log.Warn("Deleting finished objects without knowing whether their parent has ended; it may run them again",
					"parent", parent.Of.Kind, "err", kube.WithHint(err))
			}
			return nil
		}
		return kube.Fault(fmt.Errorf("cannot tell whether %s %s has ended, so %s %s stays: %w", parent.Of.Kind, parent.Name, d.Resource.Kind, d.Key, kube.WithHint(err)))
	}}}
}
