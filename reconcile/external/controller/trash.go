package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/external"
	"github.com/tidemark/tidemark/reconcile/external/directory"
	"github.com/tidemark/tidemark/reconcile/external/s3"
)

// maxTrashInterval is how long an item may outlast its time in the trash.
const maxTrashInterval = time.Minute

// isFinal reports whether nothing could bring an item back, although the rule has undo and no limit of its own.
func (r *Rule) isFinal(ctx context.Context) bool {
	if r.undo == 0 || r.spec.DryRun || !r.spec.Limits.Strict || r.spec.Directory != nil {
		return false
	}
	bucket, isBucket := r.provider.(*s3.Provider)
	return !isBucket || !bucket.Versioned(ctx)
}

// trash is nil unless the rule moves its items to one.
func (r *Rule) trash() *directory.Provider {
	if d, ok := r.provider.(*directory.Provider); ok && !r.spec.DryRun && !r.cluster.DryRun {
		return d
	}
	return nil
}

// restored are the owners that `tidemark restore` has created. Any other namesake has no claim to old data.
type restored struct {
	mu sync.Mutex
	// owners has the UID that each had, or "" once the trash has been searched for it.
	owners map[external.Owner]string
	wake   chan struct{}
}

func (s *restored) handle(event informer.Event) {
	if event.Type != informer.Changed && event.Type != informer.Deleted {
		return
	}
	owner, deleted := ownerOf(event.Object), event.Object.Annotations[kube.RestoredKey]
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.owners[owner]; event.Type == informer.Deleted {
		delete(s.owners, owner)
	} else if deleted != "" && !known {
		s.owners[owner] = deleted
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// keepTrash moves items back and empties the trash, until ctx ends.
func (r *Rule) keepTrash(ctx context.Context) {
	for r.trash() != nil {
		select {
		case <-ctx.Done():
			return
		case <-r.restored.wake:
		case <-time.After(min(max(r.undo/10, time.Second), maxTrashInterval)):
		}
		if err := errors.Join(r.moveBack(ctx), r.emptyTrash(ctx)); ctx.Err() == nil {
			r.health.Report("trash", err)
		}
	}
}

func (r *Rule) moveBack(ctx context.Context) (failure error) {
	s := &r.restored
	s.mu.Lock()
	owners := maps.Clone(s.owners)
	s.mu.Unlock()
	for owner, deleted := range owners {
		if deleted == "" || r.runner.Status().Foreign {
			continue
		}
		switch item, err := r.trash().MoveBack(ctx, owner, deleted); {
		case errors.Is(err, directory.ErrTaken):
			r.cluster.Log.Warn("Leaving a restored owner's data in the trash; move it yourself", "rule", r.spec.Name, "err", err)
		case err != nil:
			failure = fmt.Errorf("cannot move the data of %s back from the trash: %w", owner, err)
			continue
		case item != "":
			r.cluster.Log.Info("Moved outside data back from the trash", "rule", r.spec.Name, "item", item, "owner", owner.String())
		}
		s.mu.Lock()
		if s.owners[owner] != "" {
			s.owners[owner] = ""
		}
		s.mu.Unlock()
	}
	return failure
}

func (r *Rule) emptyTrash(ctx context.Context) error {
	if r.trash() == nil {
		return nil
	}
	err := r.trash().EmptyTrash(ctx, r.cluster.Now(), func(ctx context.Context, remove func(context.Context) error) error {
		_, err := r.cluster.Deleter.Delete(ctx, deletion.Request{Target: deletion.Outside(remove), Gate: r.gate})
		if errors.Is(err, deletion.ErrWithdrawn) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot empty the trash: %w", err)
	}
	return nil
}
