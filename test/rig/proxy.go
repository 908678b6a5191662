package rig

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Proxy stands between a client and the API server. It records every request,
// and injects the faults that it is told to. Credentials pass through.
type Proxy struct {
	URL        string
	Kubeconfig string // path, for the admin

	c        *Cluster
	address  string
	upstream http.RoundTripper

	mu        sync.Mutex
	server    *http.Server
	hooks     []*Hook
	requests  []*Request
	watches   map[*watch]struct{}
	stalls    []*stall
	dateShift time.Duration
}

// Proxy starts a proxy in front of the API server.
func (c *Cluster) Proxy() *Proxy {
	c.t.Helper()
	upstream, err := rest.TransportFor(c.ConfigFor(""))
	Must(c.t, err)
	p := &Proxy{c: c, address: Address(c.t), upstream: upstream, watches: map[*watch]struct{}{}}
	p.URL = "https://" + p.address
	p.Kubeconfig = p.KubeconfigFor(c.Token)
	p.Up()
	c.t.Cleanup(p.Down)
	return p
}

// KubeconfigFor returns the path of a kubeconfig that goes through the proxy with token.
func (p *Proxy) KubeconfigFor(token string) string {
	return writeKubeconfig(p.c.t, p.URL, p.c.CA, token)
}

// Down closes every connection and refuses new ones, until Up.
func (p *Proxy) Down() {
	p.mu.Lock()
	server := p.server
	p.mu.Unlock()
	_ = server.Close()
}

// Up ends a Down.
func (p *Proxy) Up() {
	t := p.c.t
	t.Helper()
	certificate, err := tls.X509KeyPair(p.c.CA, p.c.key)
	Must(t, err)
	listener, err := net.Listen("tcp", p.address)
	Must(t, err)
	server := &http.Server{
		Handler:           http.HandlerFunc(p.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: Patience,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	p.mu.Lock()
	p.server = server
	p.mu.Unlock()
	go func() { _ = server.ServeTLS(listener, "", "") }()
}

// ShiftDate moves the Date header of replies. To a client, a negative shift
// looks as if its own clock were ahead of the API server's.
func (p *Proxy) ShiftDate(by time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dateShift = by
}

// Requests returns the matching requests so far, in order of arrival.
func (p *Proxy) Requests(m Match) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var matched []Request
	for _, r := range p.requests {
		if m.Matches(*r) {
			matched = append(matched, *r)
		}
	}
	return matched
}

// Count returns the number of matching requests so far.
func (p *Proxy) Count(m Match) int { return len(p.Requests(m)) }

// Forget drops the requests recorded so far.
func (p *Proxy) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

func (p *Proxy) serve(w http.ResponseWriter, in *http.Request) {
	request, err := readRequest(in)
	if err != nil {
		abort()
	}
	record := new(request)
	p.mu.Lock()
	p.requests = append(p.requests, record)
	hooks := slices.Clone(p.hooks)
	p.mu.Unlock()

	fault := decide(hooks, request)
	if fault.Drop {
		abort()
	}
	if fault.Status != 0 {
		p.answer(w, record, fault.Status)
		fault.write(w)
		return
	}

	ctx := in.Context()
	if request.IsWrite() {
		// A write that has left its client lands even if the client is gone by then.
		ctx = context.WithoutCancel(ctx)
	}
	response, err := p.forward(ctx, in, request)
	if err != nil {
		abort()
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	if fault.After != nil {
		fault.After(response.StatusCode)
	}
	p.answer(w, record, response.StatusCode)
	if fault.LoseReply {
		abort()
	}

	w.WriteHeader(response.StatusCode)
	if request.Verb == "watch" && response.StatusCode == http.StatusOK {
		p.stream(ctx, w, request, response)
	} else if _, err := io.Copy(w, response.Body); err != nil {
		abort()
	}
}

func (p *Proxy) forward(ctx context.Context, in *http.Request, request Request) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, in.Method, p.c.URL+in.URL.RequestURI(), bytes.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	out.Header = in.Header.Clone()
	if request.Verb == "watch" {
		// The proxy must see where each event ends.
		out.Header.Set("Accept-Encoding", "identity")
	}
	return p.upstream.RoundTrip(out)
}

// answer records the status of a request, and dates its reply.
func (p *Proxy) answer(w http.ResponseWriter, record *Request, status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record.Status = status
	w.Header().Set("Date", time.Now().Add(p.dateShift).UTC().Format(http.TimeFormat))
}

// abort breaks off the current reply, as a failing network would.
func abort() { panic(http.ErrAbortHandler) }
