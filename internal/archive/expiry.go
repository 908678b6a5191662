package archive

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/state"
)

// PruneInterval is the pause between two calls of Prune, and so how long a record may outlast archive.keep.
func (a *Archive) PruneInterval() time.Duration { return min(max(a.keep/10, time.Second), time.Hour) }

// Prune removes the records that are older than `keep`, behind the brake like any rule for data.
// It leaves every file that the archive did not write.
func (a *Archive) Prune(ctx context.Context, deleter *deletion.Deleter, guard *state.Guard, now time.Time) (removed int, err error) {
	status := guard.Status(now)
	if !status.Known {
		return 0, deletion.Holdf(deletion.Unknown, "the state is not known")
	}
	if status.Counts {
		// What has fallen due since the last two turns had its countdown.
		tally, sudden := brake.Tally{DataKind: "records"}, status.Cutoff.Add(-a.keep).Add(-2*a.PruneInterval())
		if err := a.olderThan(ctx, now.Add(-a.keep), func(_ string, at time.Time) error {
			if tally.Waiting++; at.Before(sudden) {
				tally.Sudden, tally.Data = tally.Sudden+1, tally.Data+1
			}
			return nil
		}); err != nil {
			return 0, err
		}
		guard.Count(tally, now)
	}
	gate := func() *deletion.Hold { return guard.Hold(brake.ByRule) }
	if hold := gate(); hold != nil {
		return 0, hold
	}
	var failure error
	err = a.olderThan(ctx, now.Add(-a.keep), func(key string, _ time.Time) error {
		target := deletion.Outside(func(ctx context.Context) error { return a.remove(ctx, key) })
		switch done, err := deleter.Delete(ctx, deletion.Request{Target: target, Gate: gate}); {
		case done:
			removed++
		case errors.Is(err, deletion.ErrWithdrawn):
			return err
		case err != nil && failure == nil:
			failure = a.about(key, err)
		}
		return nil
	})
	return removed, errors.Join(err, failure)
}

// olderThan visits the records from before a time.
func (a *Archive) olderThan(ctx context.Context, cutoff time.Time, visit func(key string, at time.Time) error) error {
	names, err := a.top(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if day, foreign := time.Parse(dayLayout, name); foreign != nil || day.After(cutoff) {
			continue
		}
		err = errors.Join(err, a.walk(ctx, name, func(key string) error {
			if at, own := timeOf(key); own && at.Add(time.Second).Before(cutoff) {
				return cmp.Or(visit(key, at), ctx.Err())
			}
			return nil
		}))
	}
	return err
}
