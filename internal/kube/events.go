package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	// maxQueuedEvents is the most that wait, of each priority.
	maxQueuedEvents = 10_000
	eventInterval   = 20 * time.Millisecond
	// One Event is tried eventAttempts times, and backs off up to maxEventBackoff. While none
	// gets through, the whole queue slows to one each maxEventInterval.
	eventAttempts    = 8
	maxEventBackoff  = 30 * time.Second
	maxEventInterval = 2 * time.Second
	eventTimeout     = 10 * time.Second
)

type Event struct {
	Resource        Resource
	Key             Key
	UID             types.UID
	Reason, Message string
	// Namespace is where to store an Event about a cluster-scoped object, if not in "default".
	Namespace string
	// Deadline is set on a warning of what will happen then. Such Events go first, the earliest
	// deadline first, and are dropped once it has passed.
	Deadline time.Time
	// Normal makes it a Normal Event instead of a Warning. Those go last.
	Normal bool

	// Holds, if set, is asked just before each request. An Event that no longer holds is forgotten.
	Holds func() bool
	// Dropped, if set, is called if the Event cannot be raised. Any call of Raise may call it,
	// so it must take no lock that is held around one.
	Dropped func()
}

// The priorities of Events, highest first.
const (
	priorityDeadline = iota
	priorityWarning
	priorityNormal
	priorities
)

func (e *Event) priority() int {
	switch {
	case e.Normal:
		return priorityNormal
	case e.Deadline.IsZero():
		return priorityWarning
	}
	return priorityDeadline
}

func (e *Event) object(now time.Time) corev1.Event {
	digest := sha256.Sum256([]byte(strings.Join([]string{string(e.UID), e.Reason, e.Message}, "\x00")))
	// Outside "default", the server wants an Event and its object to name the same namespace.
	namespace := cmp.Or(e.Key.Namespace, e.Namespace)
	eventType := corev1.EventTypeWarning
	if e.Normal {
		eventType = corev1.EventTypeNormal
	}
	return corev1.Event{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{
			Name:      fmt.Sprintf("tidemark.%x", digest[:16]),
			Namespace: cmp.Or(namespace, metav1.NamespaceDefault),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: e.Resource.APIVersion(), Kind: e.Resource.Kind,
			Namespace: namespace, Name: e.Key.Name, UID: e.UID,
		},
		Type: eventType, Reason: e.Reason, Message: e.Message,
		Source:         corev1.EventSource{Component: "tidemark"},
		FirstTimestamp: metav1.NewTime(now), LastTimestamp: metav1.NewTime(now), Count: 1,
	}
}

// Events raises Events in the background. An Event is named after what it says, so the
// server refuses a repeat, also one from another replica or after a restart.
type Events struct {
	client *Client
	log    *slog.Logger
	wake   shared.Signal
	logged logonce.States

	mu sync.Mutex
	// queues hold the Events of each priority in the order of byUrgency, and pending holds them all by subject.
	queues   [priorities][]*queuedEvent
	pending  map[eventSubject]*queuedEvent
	arrivals uint64
}

type queuedEvent struct {
	Event
	arrival  uint64
	failures int
	retryAt  time.Time
}

// eventSubject is what only the latest Event is raised about.
type eventSubject struct {
	uid               types.UID
	reason, namespace string
}

func (q *queuedEvent) subject() eventSubject { return eventSubject{q.UID, q.Reason, q.Namespace} }

func (q *queuedEvent) drop() {
	if q.Dropped != nil {
		q.Dropped()
	}
}

func byUrgency(a, b *queuedEvent) int {
	return cmp.Or(a.Deadline.Compare(b.Deadline), cmp.Compare(a.arrival, b.arrival))
}

// NewEvents returns a queue, which has to be run or flushed.
func NewEvents(client *Client, log *slog.Logger) *Events {
	return &Events{client: client, log: log, wake: shared.NewSignal(), pending: map[eventSubject]*queuedEvent{}}
}

// Raise queues an Event and returns at once. In a dry run it does nothing.
func (e *Events) Raise(event Event) {
	if !e.client.readOnly {
		e.add(&queuedEvent{Event: event})
		e.wake.Raise()
	}
}

func (e *Events) add(q *queuedEvent) {
	if dropped := e.insert(q); dropped != nil {
		if e.logged.Began("full", true) {
			e.log.Warn("Too many Events wait to be raised; the least urgent are dropped, and counted in tidemark_errors_total",
				"reason", dropped.Reason, "limit", maxQueuedEvents)
		}
		dropped.drop()
	}
}

// insert returns the Event, if any, for which there is no room.
func (e *Events) insert(q *queuedEvent) (dropped *queuedEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if other := e.pending[q.subject()]; other != nil {
		if q.failures > 0 {
			return nil // The other one came while this one was tried.
		}
		e.remove(other)
	}
	e.arrivals++
	q.arrival, e.pending[q.subject()] = e.arrivals, q
	queue := &e.queues[q.priority()]
	position, _ := slices.BinarySearchFunc(*queue, q, byUrgency)
	if *queue = slices.Insert(*queue, position, q); len(*queue) > maxQueuedEvents {
		dropped = (*queue)[maxQueuedEvents]
		e.remove(dropped)
	}
	return dropped
}

func (e *Events) remove(q *queuedEvent) {
	delete(e.pending, q.subject())
	queue := &e.queues[q.priority()]
	position, _ := slices.BinarySearchFunc(*queue, q, byUrgency)
	if *queue = slices.Delete(*queue, position, position+1); len(*queue) == 0 {
		*queue = nil
	}
}

// next takes the most urgent Event that is not backing off, if there is one.
func (e *Events) next() (q *queuedEvent, empty bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	for _, queue := range e.queues {
		for _, q := range queue {
			if !q.retryAt.After(now) {
				e.remove(q)
				return q, false
			}
		}
	}
	return nil, len(e.pending) == 0
}

func (e *Events) Run(ctx context.Context) {
	for ctx.Err() == nil {
		e.wake.Wait(ctx, nil)
		e.Flush(ctx)
	}
}

// Flush raises what is queued. It is for a queue that is not run.
func (e *Events) Flush(ctx context.Context) {
	var pause time.Duration
	for failures := 0; Sleep(ctx, pause); {
		q, empty := e.next()
		switch pause = 0; {
		case empty:
			e.logged.Began("full", false)
			return
		case q == nil:
			pause = firstBackoff
		case q.Holds != nil && !q.Holds():
		case !q.Deadline.IsZero() && e.client.Now().After(q.Deadline):
			q.drop()
		case e.attempt(ctx, q):
			failures, pause = 0, eventInterval
		default:
			failures++
			pause = Backoff(failures, maxEventInterval, nil)
		}
	}
}

// attempt sends one request, and reports whether the server gave a final answer.
func (e *Events) attempt(ctx context.Context, q *queuedEvent) (final bool) {
	err := e.create(ctx, &q.Event)
	final = err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err)
	if q.failures++; !final && q.failures < eventAttempts {
		q.retryAt = time.Now().Add(Backoff(q.failures, maxEventBackoff, err))
		e.add(q)
		return false
	}
	if e.logged.Began("failing", err != nil) && ctx.Err() == nil {
		e.log.Warn("Cannot raise Events; they are dropped until it works again", "err", WithHint(err))
	}
	if err != nil {
		q.drop()
	}
	return final
}

func (e *Events) create(ctx context.Context, event *Event) error {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	object := event.object(time.Now())
	err := e.client.Create(ctx, CoreEvents, Key{Workspace: event.Key.Workspace, Namespace: object.Namespace}, object, nil)
	if apierrors.IsAlreadyExists(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || IsGone(err, Namespaces, object.Namespace) {
		return nil
	}
	return err
}
