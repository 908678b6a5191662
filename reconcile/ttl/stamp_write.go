package ttl

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// maxStampPause bounds the back-off between the stamps of one object. It keeps a state that comes and
	// goes, or a controller that puts its own annotations back, from making a loop.
	maxStampPause = 10 * time.Minute
)

// stamper writes the stamps of one kind, one request at a time. The tracker's lock guards it.
type stamper struct {
	queue   []kube.Key
	objects map[kube.Key]*stampWrites
	running bool
	// streak counts failures in a row, and swept is when objects was last cleared of the quiet ones.
	streak int
	swept  instant
	// denied are the objects for which RBAC withholds the verb.
	denied map[kube.Key]bool
}

// stampWrites is the recent history of one object.
type stampWrites struct {
	queued             bool
	added, failures    int
	nextAdd, nextRetry instant
	// timer queues it again after a back-off.
	timer *time.Timer
}

// stampWrite is one PATCH. Without a text it removes the annotation.
type stampWrite struct {
	rule     *compiledRule
	resource kube.Resource
	key      kube.Key
	version  string
	text     *string
}

// restamp queues an object, whose write is worked out when its turn comes. The caller holds the lock.
func (t *tracker) restamp(key kube.Key) {
	s := &t.stamper
	if s.objects == nil {
		s.objects, s.denied = map[kube.Key]*stampWrites{}, map[kube.Key]bool{}
	}
	if s.objects[key] == nil {
		s.objects[key] = &stampWrites{}
	}
	if !s.objects[key].queued {
		s.objects[key].queued, s.queue = true, append(s.queue, key)
	}
	if !s.running {
		s.running = true
		t.requests.Go(t.writeStamps)
	}
}

func (t *tracker) writeStamps() {
	for {
		var w *stampWrite
		t.update(func(now instant) { w = t.nextStamp(now) })
		if w == nil {
			return
		}
		err := t.engine.Cluster.Client.Annotate(t.ctx, w.resource, w.key, w.version, matchedKey, w.text)
		var pause time.Duration
		t.update(func(now instant) { pause = t.finishStamp(w, err, now) })
		kube.Sleep(t.ctx, pause)
	}
}

// nextStamp is nil when the queue is empty.
func (t *tracker) nextStamp(now instant) *stampWrite {
	s := &t.stamper
	for len(s.queue) > 0 {
		key, history := s.queue[0], s.objects[s.queue[0]]
		s.queue, history.queued = s.queue[1:], false
		var add, remove *compiledRule
		e := t.schedule.get(key)
		if e != nil {
			add, remove = t.schedule.stampWork(e)
		}
		w := &stampWrite{rule: cmp.Or(add, remove), resource: t.schedule.resource, key: key}
		switch {
		case w.rule == nil:
			history.failures = 0
			t.noteStampRight(key, false)
			continue
		case now < history.nextRetry:
			t.restampIn(history.nextRetry.sub(now), key)
			continue
		case add != nil && now >= history.nextAdd:
			w.text = new(add.newStamp(e.identity().uid, now))
		case remove == nil:
			t.restampIn(history.nextAdd.sub(now), key)
			continue
		}
		w.version = e.identity().resourceVersion
		return w
	}
	s.queue, s.running = nil, false
	return nil
}

func (t *tracker) restampIn(wait time.Duration, key kube.Key) {
	history := t.stamper.objects[key]
	if history.timer != nil {
		history.timer.Stop()
	}
	history.timer = time.AfterFunc(wait, func() { t.update(func(instant) { t.restamp(key) }) })
}

// finishStamp records a write's result, and returns how long to wait before the next.
func (t *tracker) finishStamp(w *stampWrite, err error, now instant) time.Duration {
	s, history := &t.stamper, t.stamper.objects[w.key]
	about := &entry{scope: &scope{key: scopeOf(w.key)}, name: w.key.Name, verdict: verdict{rule: w.rule}}
	t.noteStampRight(w.key, apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot patch resource") && !t.engine.Cluster.KCP())
	if err != nil && !apierrors.IsConflict(err) && !kube.IsGone(err, w.resource, w.key.Name) {
		t.engine.countError(w.rule, health.ReasonPatch)
		s.streak++
		if history.failures++; history.failures == 1 && !kube.IsUnreachable(err) {
			t.logSome(slog.LevelWarn, about, "Cannot write "+matchedKey+"; retrying, and keeping the object meanwhile", "err", kube.WithHint(err))
		}
		pause := kube.Backoff(history.failures, maxRetryPause, err)
		history.nextRetry = now.add(pause)
		t.restampIn(pause, w.key)
		return kube.Backoff(s.streak, firstGap, err)
	}
	s.streak, history.failures = 0, 0
	if e := t.schedule.get(w.key); e != nil && e.facts().lasting != nil && e.identity().resourceVersion == w.version {
		e.rare.lasting.match.leftAlone = true
	}
	if err == nil && w.text != nil {
		history.added++
		history.nextAdd = now.add(kube.Backoff(history.added, maxStampPause, nil))
		if history.added == troubleStreak {
			t.logSome(slog.LevelWarn, about, "An object's clock keeps starting anew. If its state does not come and go, something overwrites "+
				matchedKey+"; remove that annotation from its manifest")
		}
	}
	return 0
}

// sweep forgets the objects that have been quiet for a while.
func (s *stamper) sweep(now instant) {
	if s.running || now < s.swept.add(maxStampPause) {
		return
	}
	s.swept = now
	maps.DeleteFunc(s.objects, func(_ kube.Key, w *stampWrites) bool { return max(w.nextAdd, w.nextRetry).add(maxStampPause) < now })
	if len(s.objects) == 0 {
		s.objects = nil
	}
}

// busy reports whether a single pass has writes left to wait for.
func (s *stamper) busy() bool { return s.running && s.streak < onceStreak }

// failure says what a single pass could not write, or is nil.
func (s *stamper) failure(resource kube.Resource) error {
	left := 0
	for _, w := range s.objects {
		if w.queued || w.failures > 0 {
			left++
		}
	}
	if left == 0 {
		return nil
	}
	return fmt.Errorf("%s could not be written on %d of %s; the log says why", matchedKey, left, resource)
}

func (t *tracker) noteStampRight(key kube.Key, denied bool) {
	s := &t.stamper
	before := len(s.denied) > 0
	if delete(s.denied, key); denied {
		s.denied[key] = true
	}
	if before != (len(s.denied) > 0) {
		t.report()
	}
}

// stampProblem says why a rule cannot write its stamps, or is nil.
func (t *tracker) stampProblem(r *compiledRule) error {
	if len(t.stamper.denied) == 0 || !r.stamps() {
		return nil
	}
	return kube.WithHint(apierrors.NewForbidden(t.schedule.resource.GroupResource(), "", fmt.Errorf("RBAC withholds the verb patch, which writes %s", matchedKey)))
}
