package archive

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
)

const (
	// wastedBytesPerSecond is how fast a Namespace that keeps failing may be written, up to a pause of maxPause.
	wastedBytesPerSecond = 64 << 10
	maxPause             = 15 * time.Minute
	// retryMemory is far longer than a rule waits between two attempts.
	retryMemory = time.Hour
)

// retries is what failed attempts leave for the next at the same object.
type retries struct {
	mu sync.Mutex
	// unanswered are those whose DELETE may or may not have landed. The next replaces their records,
	// or a DELETE that keeps failing would fill the archive.
	unanswered map[types.UID]*attempt
	// holds keep a large Namespace from being written again at once.
	holds   map[types.UID]*deletion.Hold
	sweptAt time.Time
}

func (r *retries) hold(uid types.UID) *deletion.Hold {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.holds[uid]
}

func (r *retries) take(uid types.UID) *attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer delete(r.unanswered, uid)
	return r.unanswered[uid]
}

// change calls edit under the lock, and now and then forgets the objects that are no longer tried.
func (r *retries) change(now time.Time, edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holds == nil {
		r.unanswered, r.holds = map[types.UID]*attempt{}, map[types.UID]*deletion.Hold{}
	}
	if now.Sub(r.sweptAt) > time.Minute {
		r.sweptAt = now
		maps.DeleteFunc(r.unanswered, func(_ types.UID, a *attempt) bool { return now.Sub(a.shared.Time) > retryMemory })
		maps.DeleteFunc(r.holds, func(_ types.UID, hold *deletion.Hold) bool { return hold.At(now) == nil })
	}
	edit()
}

// Finish implements deletion.Safeguard.
func (a *attempt) Finish(ctx context.Context, err error) {
	r, d, now := &a.recorder.retries, a.deletion, a.cluster.Now()
	if err == nil || a.keys == nil {
		return
	}
	if hold := a.pause(err, now); hold != nil {
		r.change(now, func() { r.holds[d.UID] = hold })
	}
	if !a.whole || !a.needed && deletion.Stayed(err) {
		a.discard(ctx)
		return
	}
	r.change(now, func() { r.unanswered[d.UID] = a })
}

// pause is the wait after a Namespace was written in vain, in step with its size.
func (a *attempt) pause(err error, now time.Time) *deletion.Hold {
	wait := min(time.Duration(a.written/wastedBytesPerSecond)*time.Second, maxPause)
	hold := deletion.HoldIn(err)
	noLongerWanted := errors.Is(err, deletion.ErrWithdrawn) || apierrors.IsConflict(err) || hold != nil && hold.Fault == nil
	if wait == 0 || len(a.keys) == 1 || noLongerWanted {
		return nil
	}
	if hold == nil {
		hold = deletion.Faultf("archive", "its last DELETE failed: %s", err.Error())
	}
	pause := *hold
	pause.Until = now.Add(wait)
	return &pause
}
