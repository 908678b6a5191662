package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	restwatch "k8s.io/client-go/rest/watch"
)

// The server is asked to end each watch after this long, plus jitter. That is what reveals a
// stalled watch or a withdrawn permission, at the price of one small request.
const (
	watchSeconds       = 20
	watchJitterSeconds = 10
	watchSlack         = 5 * time.Second
)

// Watch reports changes after resourceVersion until the stream ends. It calls opened once the server
// has accepted the request, and returns nil for an end after which the watch can simply be resumed. An error from emit ends it.
func (c *Client) Watch(ctx context.Context, resource Resource, query Query, resourceVersion string, opened func(), emit func(watch.EventType, *Object) error) error {
	seconds := watchSeconds + rand.IntN(watchJitterSeconds) //nolint:gosec // Jitter needs no secrecy.
	r := query.request(http.MethodGet, resource, 0)
	r.query.Set("watch", "true")
	r.query.Set("allowWatchBookmarks", "true")
	r.query.Set("resourceVersion", resourceVersion)
	r.query.Set("timeoutSeconds", strconv.Itoa(seconds))
	r.timeout = time.Duration(seconds)*time.Second + watchSlack
	if query.Brief {
		r.accept = acceptBrief
	} else if !query.Content {
		r.accept = acceptMetadata
	}
	return c.stream(ctx, r, func(answer *responseBody) error {
		var body io.Reader = answer
		if opened(); query.Content || query.Brief {
			body = readAhead(answer)
		}
		if strings.HasPrefix(answer.contentType, runtime.ContentTypeProtobuf) {
			return c.readFrames(briefFrames(body), resource, emit)
		}
		frames := newStream(body)
		return c.readFrames(func(f *frame) error { return frames.decode(f) }, resource, emit)
	})
}

type frame struct {
	Type   watch.EventType `json:"type"`
	Object members         `json:"object"`
}

// briefFrames reads metadata in protobuf, which the server encodes once for us and the cluster's own controllers.
// Less its managedFields it is small, and is passed on as JSON, so that there stays one way to read an object.
func briefFrames(body io.Reader) func(*frame) error {
	scheme, frames := runtime.NewScheme(), protobuf.LengthDelimitedFramer.NewFrameReader(io.NopCloser(body))
	scheme.AddKnownTypes(metav1.SchemeGroupVersion, &metav1.PartialObjectMetadata{})
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	events := restwatch.NewDecoder(streaming.NewDecoder(frames, protobuf.NewRawSerializer(scheme, scheme)), protobuf.NewSerializer(scheme, scheme))
	return func(f *frame) error {
		change, object, err := events.Decode()
		if err != nil {
			return err
		} else if metadata, is := object.(metav1.Object); is {
			metadata.SetManagedFields(nil)
		}
		text, _ := json.Marshal(object) // It has only strings, numbers and times.
		f.Type = change
		return Unmarshal(text, &f.Object)
	}
}

func (c *Client) readFrames(next func(*frame) error, resource Resource, emit func(watch.EventType, *Object) error) error {
	for {
		var frame frame
		if err := next(&frame); err != nil {
			cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || IsUnreachable(err)
			if cut && !errors.Is(err, errSilent) {
				return nil
			}
			return err
		}
		switch frame.Type {
		case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
			object, err := c.parse(resource, frame.Object)
			if err == nil {
				err = emit(frame.Type, object)
			}
			if err != nil {
				return err
			}
		case watch.Error:
			var status metav1.Status
			if err := (&Object{members: frame.Object}).Decode(&status); err != nil {
				return fmt.Errorf("reading a watch error: %w", err)
			}
			return &apierrors.StatusError{ErrStatus: status}
		default:
			return fmt.Errorf("unknown watch event %q", frame.Type)
		}
	}
}
