package ttl

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

func refusal(r *http.Request, code, retryAfter int, body string) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Retry-After": {strconv.Itoa(retryAfter)}}, Body: io.NopCloser(strings.NewReader(body)), Request: r}
}

func denied(r *http.Request, code, retryAfter int) *http.Response {
	return refusal(r, code, retryAfter, fmt.Sprintf(`{"status": "Failure", "code": %d, "message": "admission webhook \"guard\" denied the request: no"}`, code))
}

func overloaded(r *http.Request, retryAfter int) *http.Response {
	return refusal(r, http.StatusTooManyRequests, retryAfter, "Too many requests, please try again later.")
}

func TestTroubleInOneNamespaceDelaysNoNeighbour(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		objects, mostRequests int
		answer                func(*http.Request) *http.Response
	}{
		"a webhook's 429":    {1, 1, func(r *http.Request) *http.Response { return denied(r, http.StatusTooManyRequests, 300) }},
		"a webhook's 429s":   {50, 50, func(r *http.Request) *http.Response { return denied(r, http.StatusTooManyRequests, 300) }},
		"one object's 429":   {1, 30, func(r *http.Request) *http.Response { return overloaded(r, 5) }},
		"a webhook's denial": {500, 2000, func(r *http.Request) *http.Response { return denied(r, http.StatusForbidden, 0) }},
		"a webhook that hangs": {200, 200, func(r *http.Request) *http.Response {
			select {
			case <-time.After(30 * time.Second):
			case <-r.Context().Done():
			}
			return denied(r, http.StatusInternalServerError, 0)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withObserved(t, nil, func(o *observed) {
				var requests atomic.Int64
				o.answer = func(r *http.Request) *http.Response {
					if !strings.Contains(r.URL.Path, "/bad/") {
						return nil
					}
					requests.Add(1)
					return c.answer(r)
				}
				for i := range c.objects {
					o.thing("bad", strconv.Itoa(i))
				}
				o.load("name: r, THINGS, after: 0s")
				for round := range 10 {
					for i := range 5 {
						o.thing("good", fmt.Sprint(round, "-", i))
					}
					if pass(2 * time.Second); o.left("good") > 0 {
						t.Fatalf("%d are left in round %d", o.left("good"), round)
					}
					pass(7 * time.Second)
				}
				if n := int(requests.Load()); n > c.mostRequests || o.logged("Cannot delete") > 25 {
					t.Errorf("%d requests for the troubled namespace, and %d lines", n, o.logged("Cannot delete"))
				}
			})
		})
	}
}

func TestDeletionsFindTheConcurrencyThatTheServerAllows(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		seats := make(chan struct{}, 3)
		var rejected atomic.Int64
		o.answer = func(r *http.Request) *http.Response {
			select {
			case seats <- struct{}{}:
				time.Sleep(30 * time.Millisecond)
				<-seats
				return nil
			default:
				rejected.Add(1)
				time.Sleep(time.Millisecond)
				return overloaded(r, 1)
			}
		}
		for i := range 600 {
			o.thing("a", strconv.Itoa(i))
		}
		o.load("name: r, THINGS, after: 0s")
		// Three seats can do it in 6 s.
		if pass(7 * time.Second); o.left("a") > 0 || rejected.Load() > 60 {
			t.Errorf("%d are left, after %d rejections", o.left("a"), rejected.Load())
		}
	})
}

func TestAServerThatRejectsEverythingGetsItsRetryAfter(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		var requests atomic.Int64
		mended := time.Now().Add(time.Minute)
		o.answer = func(r *http.Request) *http.Response {
			if time.Now().After(mended) {
				return nil
			}
			requests.Add(1)
			time.Sleep(time.Millisecond)
			return overloaded(r, 20)
		}
		for i := range 200 {
			o.thing("a", strconv.Itoa(i))
		}
		o.load("name: r, THINGS, after: 0s")
		if pass(90 * time.Second); o.left("a") > 0 || requests.Load() > schedule.MaxInFlight+5 {
			t.Errorf("%d are left, after %d rejections", o.left("a"), requests.Load())
		}
	})
}
