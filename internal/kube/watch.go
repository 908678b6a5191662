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

// Watch reports changes after resourceVersion until the stream ends. It calls opened once the server
// has accepted the request, and returns nil for an end after which the watch can simply be resumed.
func (c *Client) Watch(ctx context.Context, resource Resource, query Query, resourceVersion string, opened func(), emit func(watch.EventType, *Object)) error {
	seconds := watchSeconds + rand.IntN(watchJitterSeconds) //nolint:gosec // Jitter needs no secrecy.
	r := query.request(http.MethodGet, resource, 0)
	r.query.Set("watch", "true")
	r.query.Set("allowWatchBookmarks", "true")
	r.query.Set("resourceVersion", resourceVersion)
	r.query.Set("timeoutSeconds", strconv.Itoa(seconds))
	r.timeout = time.Duration(seconds)*time.Second + watchSlack
	if !query.Content {
		r.accept = acceptMetadata
	}
	return c.stream(ctx, r, func(body io.Reader) error {
		opened()
		return c.readFrames(newStream(body), resource, emit)
	})
}

func (c *Client) readFrames(frames stream, resource Resource, emit func(watch.EventType, *Object)) error {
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
		switch frame.Type {
		case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
			object, err := c.parse(resource, frame.Object)
			if err != nil {
				return err
			}
			emit(frame.Type, object)
		case watch.Error:
			var status metav1.Status
			if err := Unmarshal(frame.Object, &status); err != nil {
				return fmt.Errorf("reading a watch error: %w", err)
			}
			return &apierrors.StatusError{ErrStatus: status}
		default:
			return fmt.Errorf("unknown watch event %q", frame.Type)
		}
	}
}
