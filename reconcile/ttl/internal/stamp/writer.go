package stamp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// maxPause bounds the back-off between the stamps of one object. It keeps a state that comes and
// goes, or a controller that puts its own annotations back, from making a loop.
const maxPause = 10 * time.Minute

// flushTimeout bounds the writes that are made up for at a stop.
const flushTimeout = 2 * time.Second

// Writer writes the stamps of one kind, one request at a time. The schedule's lock guards it.
type Writer struct {
	Table   *Table
	Cluster *cluster.Cluster
	// Update runs its argument under that lock, and Go runs work that the kind's controller waits for.
	Update func(func(policy.Instant))
	Go     func(func(context.Context))
	// Warn logs about an object. Failed is told of each write that failed, and Changed when Problem may have.
	Warn    func(r *policy.Rule, key kube.Key, message string, attributes ...any)
	Failed  func(*policy.Rule)
	Changed func()

	// queue is nil until there is something to write.
	queue   workqueue.TypedDelayingInterface[kube.Key]
	objects map[kube.Key]*history
	// void are the objects in the queue whose stamp is no longer true. They go first: the next process would believe it.
	void map[kube.Key]bool
	// queued counts the objects that wait for their turn, streak the failures in a row, and denied those for which RBAC withholds the verb.
	queued, streak, denied int
	swept                  policy.Instant
}

// history is the recent writes to one object.
type history struct {
	queued, denied     bool
	added, failures    int
	nextAdd, nextRetry policy.Instant
}

// write is one PATCH. Without a text it removes the annotation.
type write struct {
	rule       *policy.Rule
	resource   kube.Resource
	version    string
	annotation string
	text       *string
}

// Add queues an object, whose write is worked out when its turn comes.
func (w *Writer) Add(key kube.Key) {
	if w.queue == nil {
		w.queue, w.objects = workqueue.NewTypedDelayingQueue[kube.Key](), map[kube.Key]*history{}
		w.void = map[kube.Key]bool{}
		w.Go(w.run)
	}
	if m := w.Table.states[key]; m != nil && m.void {
		w.void[key] = true
	}
	if w.objects[key] == nil {
		w.objects[key] = &history{}
	}
	w.setQueued(w.objects[key], true)
	w.queue.Add(key)
}

func (w *Writer) setQueued(h *history, queued bool) { w.queued += set(&h.queued, queued) }

// set changes a flag, and returns what that adds to the count of such flags.
func set(flag *bool, value bool) int {
	was := *flag
	switch *flag = value; {
	case was == value:
		return 0
	case value:
		return 1
	}
	return -1
}

func (w *Writer) run(ctx context.Context) {
	defer context.AfterFunc(ctx, w.queue.ShutDown)()
	for {
		key, stopped := w.queue.Get()
		if stopped || ctx.Err() != nil {
			w.queue.ShutDown()
			return
		}
		for served := false; !served && ctx.Err() == nil; {
			served = w.step(ctx, key) == key
		}
		w.queue.Done(key)
	}
}

// step makes the write for an object, or for one that must go before it, and returns which.
func (w *Writer) step(ctx context.Context, key kube.Key) kube.Key {
	var next *write
	var pause time.Duration
	w.Update(func(now policy.Instant) {
		for key = range w.void {
			break
		}
		delete(w.void, key)
		next = w.plan(key, now)
	})
	if next != nil {
		err := w.send(ctx, key, next)
		w.Update(func(now policy.Instant) { pause = w.finish(key, next, err, now) })
	}
	kube.Sleep(ctx, pause)
	return key
}

func (w *Writer) send(ctx context.Context, key kube.Key, next *write) error {
	return w.Cluster.Client.Annotate(ctx, next.resource, key, next.version, next.annotation, next.text)
}

// Flush makes the writes without which the next process would delete early. It is called once ctx has ended and
// all work with it; locked runs its argument under the schedule's lock.
func (w *Writer) Flush(ctx context.Context, locked func(func())) {
	left := map[kube.Key]*write{}
	locked(func() {
		for key := range w.objects {
			if add, remove := w.writes(key, 0); remove != nil {
				left[key] = remove
			} else if add != nil && add.annotation == policy.ActivityKey {
				left[key] = add
			}
		}
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	for key, next := range left {
		if err := w.send(ctx, key, next); err != nil && !kube.IsGone(err, next.resource, key.Name) && !apierrors.IsConflict(err) {
			locked(func() {
				w.Warn(next.rule, key, "Cannot write "+next.annotation+" before stopping", "err", kube.WithHint(err))
			})
		}
	}
}

// writes returns those that an object needs. Either may be nil.
func (w *Writer) writes(key kube.Key, now policy.Instant) (add, remove *write) {
	b := w.Table.schedule
	e := b.Get(key)
	if e == nil {
		return nil, nil
	}
	id := e.Identity()
	starts, ends := w.Table.work(e)
	if starts != nil {
		add = &write{starts, b.Resource, id.ResourceVersion, policy.MatchedKey, new(starts.NewStamp(id.UID, now))}
	} else if text := w.Table.Activity(e); text != nil {
		add = &write{e.Rule.Admin(), b.Resource, id.ResourceVersion, policy.ActivityKey, text}
	}
	if ends != nil {
		remove = &write{ends, b.Resource, id.ResourceVersion, policy.MatchedKey, nil}
	}
	return add, remove
}

// plan is nil if there is nothing to write for now.
func (w *Writer) plan(key kube.Key, now policy.Instant) *write {
	w.sweep(now)
	h := w.objects[key]
	if h == nil {
		return nil
	}
	add, remove := w.writes(key, now)
	switch w.setQueued(h, false); {
	case add == nil && remove == nil:
		h.failures = 0
		w.setDenied(h, false)
	case now < h.nextRetry:
		w.queue.AddAfter(key, h.nextRetry.Sub(now))
	case add != nil && now >= h.nextAdd:
		w.setQueued(h, true)
		return add
	case remove != nil:
		w.setQueued(h, true)
		return remove
	default:
		w.queue.AddAfter(key, h.nextAdd.Sub(now))
	}
	return nil
}

// finish records a write's result, and returns how long to wait before the next.
func (w *Writer) finish(key kube.Key, sent *write, err error, now policy.Instant) time.Duration {
	h := w.objects[key]
	w.setQueued(h, false)
	w.setDenied(h, apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot patch resource") && !w.Cluster.KCP())
	if err != nil && !apierrors.IsConflict(err) && !kube.IsGone(err, sent.resource, key.Name) {
		w.Failed(sent.rule)
		w.streak++
		if h.failures++; h.failures == 1 && !kube.IsUnreachable(err) {
			w.Warn(sent.rule, key, "Cannot write "+sent.annotation+"; retrying", "err", kube.WithHint(err))
		}
		pause := kube.Backoff(h.failures, schedule.MaxRetryPause, err)
		h.nextRetry = now.Add(pause)
		w.queue.AddAfter(key, pause)
		return kube.Backoff(w.streak, schedule.FirstGap, err)
	}
	w.streak, h.failures = 0, 0
	if m := w.Table.states[key]; m != nil && w.Table.schedule.Get(key).Identity().ResourceVersion == sent.version {
		m.leftAlone = true
	}
	if err == nil && sent.text != nil {
		h.added++
		h.nextAdd = now.Add(kube.Backoff(h.added, maxPause, nil))
		if h.added == schedule.TroubleStreak && sent.annotation == policy.MatchedKey {
			w.Warn(sent.rule, key, "An object's clock keeps starting anew. If its state does not come and go, something overwrites "+
				policy.MatchedKey+"; remove that annotation from its manifest")
		}
	}
	return 0
}

// sweep forgets the objects that have been quiet for a while.
func (w *Writer) sweep(now policy.Instant) {
	if now >= w.swept.Add(maxPause) {
		w.swept = now
		maps.DeleteFunc(w.objects, func(_ kube.Key, h *history) bool {
			return !h.queued && !h.denied && max(h.nextAdd, h.nextRetry).Add(maxPause) < now
		})
	}
}

func (w *Writer) setDenied(h *history, denied bool) {
	before := w.denied > 0
	if w.denied += set(&h.denied, denied); before != (w.denied > 0) {
		w.Changed()
	}
}

// Busy reports whether a single pass has writes left to wait for, given how many failures in a row it bears.
func (w *Writer) Busy(maxStreak int) bool { return w.queued > 0 && w.streak < maxStreak }

// Failure says what a single pass could not write, or is nil.
func (w *Writer) Failure() error {
	left := 0
	for _, h := range w.objects {
		if h.queued || h.failures > 0 {
			left++
		}
	}
	if left == 0 {
		return nil
	}
	return fmt.Errorf("the clock could not be written on %d of %s; the log says why", left, w.Table.schedule.Resource)
}

// Problem says why a rule cannot write its stamps, or is nil.
func (w *Writer) Problem(r *policy.Rule) error {
	if w.denied == 0 || !r.Stamps() && r.Since.Activity == nil {
		return nil
	}
	cause := errors.New("RBAC withholds the verb patch, which writes the rule's clocks")
	return kube.WithHint(apierrors.NewForbidden(w.Table.schedule.Resource.GroupResource(), "", cause))
}
