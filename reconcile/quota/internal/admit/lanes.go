package admit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const (
	// maxReviewBytes fits two objects of the largest size that an API server accepts.
	maxReviewBytes = 7 << 20
	// smallReviewBytes fits nearly every review.
	smallReviewBytes = 64 << 10
	// readWithin keeps a caller that stops sending from holding its place.
	readWithin = 5 * time.Second
)

// lane bounds the memory of reviews in flight. Large ones have their own, so that they delay only each other.
type lane struct {
	// bytes are those of the bodies, from before they are read until they are answered.
	bytes *semaphore.Weighted
	// measuring has a place for each object that is being decoded and evaluated.
	measuring *semaphore.Weighted
}

// The lanes are the process's, as its memory is, and so serve all clusters of a fleet.
var (
	smallReviews = lane{semaphore.NewWeighted(16 << 20), semaphore.NewWeighted(4)}
	largeReviews = lane{semaphore.NewWeighted(8 << 20), semaphore.NewWeighted(1)}
)

var errBusy = errors.New("too many large reviews are in flight")

// enter waits until a request's body may be read in its lane.
func enter(r *http.Request) (_ lane, leave func(), _ error) {
	l, size := largeReviews, min(r.ContentLength, maxReviewBytes)
	if size < 0 {
		size = maxReviewBytes
	} else if size <= smallReviewBytes {
		l = smallReviews
	}
	ctx, cancel := context.WithTimeout(r.Context(), enforcing.deadline)
	defer cancel()
	if l.bytes.Acquire(ctx, size) != nil {
		return l, nil, errBusy
	}
	return l, func() { l.bytes.Release(size) }, nil
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(readWithin)) // Only a test's recorder has no deadlines.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxReviewBytes))
	if err == nil {
		// A deadline that passed later would cancel the request.
		_ = connection.SetReadDeadline(time.Time{})
	}
	return body, err
}

func (l lane) measure(ctx context.Context, meter *spec.Meter, before, after *spec.Reading) (was, will spec.Usage, _ error) {
	if !meter.Constant {
		if l.measuring.Acquire(ctx, 1) != nil {
			return was, will, errBusy
		}
		defer l.measuring.Release(1)
	}
	return before.Measure(meter), after.Measure(meter), nil
}
