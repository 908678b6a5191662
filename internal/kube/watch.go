package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// The server is asked to end each watch after this long, plus jitter. That is what reveals a
// stalled watch or a withdrawn permission, at the price of one small request.
const (
	watchSeconds       = 20
	watchJitterSeconds = 10
	watchSlack         = 5 * time.Second
)

// watch reports changes after resourceVersion until the stream ends. It calls opened once the server
// has accepted the request, and returns nil for an end after which the watch can simply be resumed.
func (c *Client) watch(ctx context.Context, resource Resource, query Query, resourceVersion string, opened func(), emit func(Event)) error {
	seconds := watchSeconds + rand.IntN(watchJitterSeconds) //nolint:gosec // Jitter needs no secrecy.
	r := query.request(http.MethodGet, resource)
	r.query.Set("watch", "true")
	r.query.Set("allowWatchBookmarks", "true")
	r.query.Set("resourceVersion", resourceVersion)
	r.query.Set("timeoutSeconds", strconv.Itoa(seconds))
	r.patience = time.Duration(seconds)*time.Second + watchSlack
	if !query.Content {
		r.accept = acceptMetadata
	}
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	opened()

	frames := newStream(body)
	for {
		var frame struct {
			Type   watch.EventType `json:"type"`
			Object jsontext.Value  `json:"object"`
		}
		if err := frames.decode(&frame); err != nil {
			cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || IsUnreachable(err)
			if cut && !errors.Is(err, errSilent) {
				return nil
			}
			return err
		}
		event, err := c.event(resource, frame.Type, frame.Object)
		if err != nil {
			return err
		}
		emit(event)
	}
}

func (c *Client) event(resource Resource, kind watch.EventType, raw []byte) (Event, error) {
	if kind == watch.Error {
		var status metav1.Status
		if err := Unmarshal(raw, &status); err != nil {
			return Event{}, fmt.Errorf("reading a watch error: %w", err)
		}
		return Event{}, &apierrors.StatusError{ErrStatus: status}
	}
	object, err := c.parse(resource, raw)
	if err != nil {
		return Event{}, err
	}
	switch kind {
	case watch.Added, watch.Modified:
		return Event{Type: Changed, Object: object, ResourceVersion: object.ResourceVersion}, nil
	case watch.Deleted:
		return Event{Type: Deleted, Object: object, ResourceVersion: object.ResourceVersion}, nil
	case watch.Bookmark:
		return Event{Type: Progress, ResourceVersion: object.ResourceVersion}, nil
	default:
		return Event{}, fmt.Errorf("unknown watch event %q", kind)
	}
}
