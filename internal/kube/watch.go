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
		object, err := c.watched(resource, frame.Type, frame.Object)
		if err != nil {
			return err
		}
		emit(frame.Type, object)
	}
}

func (c *Client) watched(resource Resource, change watch.EventType, raw []byte) (*Object, error) {
	switch change {
	case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
		return c.parse(resource, raw)
	case watch.Error:
		var status metav1.Status
		if err := Unmarshal(raw, &status); err != nil {
			return nil, fmt.Errorf("reading a watch error: %w", err)
		}
		return nil, &apierrors.StatusError{ErrStatus: status}
	default:
		return nil, fmt.Errorf("unknown watch event %q", change)
	}
}
