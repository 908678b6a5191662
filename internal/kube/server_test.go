package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// testTimeout bounds each wait. It is generous, for a busy machine.
const testTimeout = time.Minute

// server lets a test play the API server, one request at a time, for the answers that a real one rarely gives.
type server struct {
	*Client
	Discovery *Discovery
	t         *testing.T
	calls     chan *call
}

// call is a request that waits for its answer.
type call struct {
	*http.Request
	http.ResponseWriter
	body string
	done chan struct{}
}

type serverOptions struct {
	DryRun bool
}

func newServer(t *testing.T, options serverOptions) *server {
	t.Parallel()
	s := &server{t: t, calls: make(chan *call)}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c := &call{Request: r, ResponseWriter: w, body: string(body), done: make(chan struct{})}
		select {
		case s.calls <- c:
		case <-r.Context().Done():
			return
		}
		select {
		case <-c.done:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(listener.Close)
	var err error
	if s.Client, err = NewClient(&rest.Config{Host: listener.URL}, ClientOptions{ReadOnly: options.DryRun}); err != nil {
		t.Fatal(err)
	}
	s.Discovery = NewDiscovery(s.Client)
	t.Cleanup(s.Close)
	return s
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testTimeout):
		t.Fatalf("no %T came", value)
	}
	return value
}

// expect returns the next request, which must have these query parameters, given as keys and values in turn.
func (s *server) expect(query ...string) *call {
	s.t.Helper()
	c := receive(s.t, s.calls)
	for i := 0; i < len(query); i += 2 {
		if c.URL.Query().Get(query[i]) != query[i+1] {
			s.t.Fatalf("got %s %s, want %s=%s", c.Method, c.URL, query[i], query[i+1])
		}
	}
	return c
}

// send writes a part of the answer.
func (c *call) send(format string, args ...any) *call {
	fmt.Fprintf(c.ResponseWriter, format, args...)
	_ = http.NewResponseController(c.ResponseWriter).Flush()
	return c
}

func (c *call) end() { close(c.done) }

func (c *call) refuse(code int, headers ...string) {
	for i := 0; i < len(headers); i += 2 {
		c.ResponseWriter.Header().Set(headers[i], headers[i+1])
	}
	c.WriteHeader(code)
	c.end()
}

// inBackground runs a request, so that the test can answer it.
func inBackground(request func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- request() }()
	return result
}
