package stamp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// maxPause bounds the back-off between the stamps of one object. It keeps a state that comes and
// goes, or a controller that puts its own annotations back, from making a loop.
const maxPause = 10 * time.Minute

const flushTimeout = 2 * time.Second

// Writer writes the stamps of one kind, one request at a time. The schedule's lock guards it.
type Writer struct {
	*Table
	Cluster *cluster.Cluster
	// Activity returns the value of policy.ActivityKey that an entry lacks, or nil.
	Activity func(*schedule.Entry) *string
	// Log is for lines about an object.
	Log func(level slog.Level, r *policy.Rule, key kube.Key, message string, attributes ...any)

	// queue is nil until there is something to write.
	queue   workqueue.TypedDelayingInterface[kube.Key]
	objects map[kube.Key]history
	// queued wait for their turn, and for denied RBAC withholds the verb. void are those in the queue whose stamp is
	// no longer true. They go first: the next process would believe it.
	queued, denied, void sets.Set[kube.Key]
	// streak counts the failures in a row.
	streak int
	swept  policy.Instant
}

type history struct {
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

// Queued queues an entry whose stamp does not agree with its decision. Its write is worked out when its turn comes.
func (w *Writer) Queued(e *schedule.Entry, entered bool) {
	if !entered {
		return
	}
	if add, remove := w.work(e); add == nil && remove == nil && w.Activity(e) == nil {
		return
	}
	key := e.Key()
	if w.queue == nil {
		w.queue, w.objects = workqueue.NewTypedDelayingQueue[kube.Key](), map[kube.Key]history{}
		w.queued, w.denied, w.void = sets.New[kube.Key](), sets.New[kube.Key](), sets.New[kube.Key]()
		w.schedule.Go(w.run)
	}
	if m := w.states[key]; m != nil && m.void {
		w.void.Insert(key)
	}
	w.queued.Insert(key)
	w.queue.Add(key)
}

func (w *Writer) run(ctx context.Context) {
	context.AfterFunc(ctx, w.queue.ShutDown)
	for key, stopped := w.queue.Get(); !stopped && ctx.Err() == nil; key, stopped = w.queue.Get() {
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
	w.schedule.Update(func(now policy.Instant) {
		if void, found := w.void.PopAny(); found {
			key = void
		}
		next = w.plan(key, now)
	})
	if next != nil {
		err := w.send(ctx, key, next)
		w.schedule.Update(func(now policy.Instant) { pause = w.finish(key, next, err, now) })
	}
	kube.Sleep(ctx, pause)
	return key
}

func (w *Writer) send(ctx context.Context, key kube.Key, next *write) error {
	return w.Cluster.Client.Annotate(ctx, next.resource, key, next.version, next.annotation, next.text)
}

// Flush makes the writes without which the next process would delete early. It is called once ctx has ended and
// all work with it, and without the lock.
func (w *Writer) Flush(ctx context.Context) {
	left := map[kube.Key]*write{}
	w.schedule.Inspect(func() {
		for key := range w.queued.Union(sets.KeySet(w.objects)) {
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
			w.schedule.Inspect(func() {
				w.Log(slog.LevelWarn, next.rule, key, "Cannot write "+next.annotation+" before stopping", "err", kube.WithHint(err))
			})
		}
	}
}

// writes returns those that an object needs. Either may be nil.
func (w *Writer) writes(key kube.Key, now policy.Instant) (add, remove *write) {
	b := w.schedule
	e := b.Get(key)
	if e == nil {
		return nil, nil
	}
	id := e.Identity()
	starts, ends := w.work(e)
	if starts != nil {
		add = &write{starts, b.Resource, id.ResourceVersion, policy.MatchedKey, new(starts.NewStamp(id.UID, now))}
	} else if text := w.Activity(e); text != nil {
		add = &write{e.Rule.Admin(), b.Resource, id.ResourceVersion, policy.ActivityKey, text}
	}
	if ends != nil {
		remove = &write{ends, b.Resource, id.ResourceVersion, policy.MatchedKey, nil}
	}
	return add, remove
}

// plan is nil if there is nothing to write for now.
func (w *Writer) plan(key kube.Key, now policy.Instant) *write {
	if now >= w.swept.Add(maxPause) {
		w.swept = now
		maps.DeleteFunc(w.objects, func(_ kube.Key, h history) bool { return max(h.nextAdd, h.nextRetry).Add(maxPause) < now })
	}
	h := w.objects[key]
	switch add, remove := w.writes(key, now); {
	case add == nil && remove == nil:
		h.failures = 0
		w.objects[key] = h
		w.setDenied(key, false)
	case now < h.nextRetry:
		w.queue.AddAfter(key, h.nextRetry.Sub(now))
	case add != nil && now >= h.nextAdd:
		return add
	case remove != nil:
		return remove
	default:
		w.queue.AddAfter(key, h.nextAdd.Sub(now))
	}
	w.queued.Delete(key)
	return nil
}

// finish records a write's result, and returns how long to wait before the next.
func (w *Writer) finish(key kube.Key, sent *write, err error, now policy.Instant) time.Duration {
	h := w.objects[key]
	defer func() { w.objects[key] = h }()
	w.queued.Delete(key)
	w.setDenied(key, apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot patch resource") && !w.Cluster.KCP())
	if err != nil && !apierrors.IsConflict(err) && !kube.IsGone(err, sent.resource, key.Name) {
		w.schedule.CountError(sent.rule, health.ReasonPatch)
		w.streak++
		if h.failures++; h.failures == 1 && !kube.IsUnreachable(err) {
			w.Log(slog.LevelWarn, sent.rule, key, "Cannot write "+sent.annotation+"; retrying", "err", kube.WithHint(err))
		}
		pause := kube.Backoff(h.failures, schedule.MaxRetryPause, err)
		h.nextRetry = now.Add(pause)
		w.queue.AddAfter(key, pause)
		return kube.Backoff(w.streak, schedule.FirstGap, err)
	}
	w.streak, h.failures = 0, 0
	if m := w.states[key]; m != nil && w.schedule.Get(key).Identity().ResourceVersion == sent.version {
		m.leftAlone = true
	}
	if err == nil && sent.text != nil {
		h.added++
		h.nextAdd = now.Add(kube.Backoff(h.added, maxPause, nil))
		if h.added == schedule.TroubleStreak && sent.annotation == policy.MatchedKey {
			w.Log(slog.LevelWarn, sent.rule, key, "An object's clock keeps starting anew. If its state does not come and go, "+
				"something overwrites "+policy.MatchedKey+"; remove that annotation from its manifest")
		}
	}
	return 0
}

func (w *Writer) setDenied(key kube.Key, denied bool) {
	before := len(w.denied) > 0
	if w.denied.Delete(key); denied {
		w.denied.Insert(key)
	}
	if before != (len(w.denied) > 0) {
		w.schedule.Report()
	}
}

// Busy reports whether a single pass has writes left to wait for, given how many failures in a row it bears.
func (w *Writer) Busy(maxStreak int) bool { return len(w.queued) > 0 && w.streak < maxStreak }

func (w *Writer) Failure() error {
	left := len(w.queued)
	for key, h := range w.objects {
		if h.failures > 0 && !w.queued.Has(key) {
			left++
		}
	}
	if left == 0 {
		return nil
	}
	return fmt.Errorf("the clock could not be written on %d of %s; the log says why", left, w.schedule.Resource)
}

func (w *Writer) Problem(r *policy.Rule) error {
	if len(w.denied) == 0 || !r.Stamps() && r.Since.Activity == nil {
		return nil
	}
	cause := errors.New("RBAC withholds the verb patch, which writes the rule's clocks")
	return kube.WithHint(apierrors.NewForbidden(w.schedule.Resource.GroupResource(), "", cause))
}
