package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/external"
	"github.com/tidemark/tidemark/reconcile/external/directory"
)

const (
	// moveBackInterval is how long a restored owner waits for its item.
	moveBackInterval = 200 * time.Millisecond
	// maxTrashInterval is how long an item may outlast its time in the trash.
	maxTrashInterval = time.Minute
)

// seen notes whether `tidemark restore` has created an owner. Any other namesake has no claim to old data.
func (r *Rule) seen(o *kube.Object) external.Owner {
	if deleted := o.Annotations[kube.RestoredKey]; deleted != "" && r.directory != nil {
		r.restored.LoadOrStore(ownerOf(o), deleted)
	}
	return ownerOf(o)
}

// keepTrash tends the trash until ctx ends.
func (r *Rule) keepTrash(ctx context.Context) {
	for emptiedAt := time.Now(); r.directory != nil && kube.Sleep(ctx, moveBackInterval); {
		due := time.Since(emptiedAt) > min(max(r.directory.Undo/10, time.Second), maxTrashInterval)
		if err := r.tendTrash(ctx, due); due && ctx.Err() == nil {
			emptiedAt = time.Now()
			r.health.Report("trash", err)
		}
	}
}

// tendTrash moves the items of restored owners back. If none is left, it can then remove what has had its time.
func (r *Rule) tendTrash(ctx context.Context, empty bool) (failure error) {
	if r.directory == nil || r.dryRun {
		return nil
	}
	for owner, deleted := range r.restored.Range {
		if deleted == "" || r.runner.Status().Foreign {
			continue
		}
		switch err := r.directory.MoveBack(ctx, owner.(external.Owner), deleted.(string)); {
		case errors.Is(err, directory.ErrTaken):
			r.log.Warn("Leaving a restored owner's data where it is; move it yourself", "err", err)
		case err != nil:
			failure = fmt.Errorf("cannot move the data of %s back from the trash: %w", owner, err)
			continue
		}
		r.restored.CompareAndSwap(owner, deleted, "")
	}
	if failure != nil || !empty || r.runner.Status().Foreign || r.runner.Status().Err != nil {
		return failure
	}
	return r.directory.EmptyTrash(ctx, r.cluster.Now(), func(ctx context.Context, remove func(context.Context) error) error {
		_, err := r.cluster.Deleter.Delete(ctx, deletion.Request{Target: deletion.Outside(remove), Gate: r.gate})
		if err == nil || errors.Is(err, deletion.ErrWithdrawn) {
			return nil
		}
		return fmt.Errorf("cannot empty the trash: %w", err)
	})
}
