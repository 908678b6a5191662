package rig

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
)

const expiredEvent = `{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure",` +
	`"reason":"Expired","code":410,"message":"too old resource version, says the test proxy"}}` + "\n"

var (
	errCut     = errors.New("watch cut")
	errExpired = errors.New("watch expired")
)

type watch struct {
	request Request
	end     context.CancelCauseFunc
}

type stall struct {
	match Match
	over  chan struct{}
}

// Watches returns the number of matching watches that are open.
func (p *Proxy) Watches(m Match) int { return len(p.openWatches(m)) }

// CutWatches breaks off the matching watches that are open.
func (p *Proxy) CutWatches(m Match) {
	for _, w := range p.openWatches(m) {
		w.end(errCut)
	}
}

// ExpireWatches ends the matching watches that are open with 410 Gone, which
// obliges their clients to list again. Events held by a stall are lost.
func (p *Proxy) ExpireWatches(m Match) {
	for _, w := range p.openWatches(m) {
		w.end(errExpired)
	}
}

// StallWatches keeps matching watches, present and future, open but silent.
// resume delivers what they have missed.
func (p *Proxy) StallWatches(m Match) (resume func()) {
	s := &stall{match: m, over: make(chan struct{})}
	remove := enlist(&p.mu, &p.stalls, s)
	return sync.OnceFunc(func() {
		remove()
		close(s.over)
	})
}

func (p *Proxy) openWatches(m Match) []*watch {
	p.mu.Lock()
	defer p.mu.Unlock()
	var open []*watch
	for w := range p.watches {
		if m.Matches(w.request) {
			open = append(open, w)
		}
	}
	return open
}

func (p *Proxy) stallOf(r Request) *stall {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.stalls {
		if s.match.Matches(r) {
			return s
		}
	}
	return nil
}

// stream relays a watch one event at a time.
func (p *Proxy) stream(ctx context.Context, w http.ResponseWriter, request Request, response *http.Response) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	context.AfterFunc(ctx, func() { _ = response.Body.Close() })

	open := &watch{request: request, end: end}
	p.mu.Lock()
	p.watches[open] = struct{}{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, open)
	}()

	isJSON := strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
	next := eventReader(response.Body, isJSON)
	for {
		_ = http.NewResponseController(w).Flush()
		event, err := next()
		for s := p.stallOf(request); s != nil && ctx.Err() == nil; s = p.stallOf(request) {
			select {
			case <-s.over:
			case <-ctx.Done():
			}
		}
		switch {
		case isJSON && errors.Is(context.Cause(ctx), errExpired):
			_, _ = io.WriteString(w, expiredEvent)
			return
		case ctx.Err() != nil, err != nil && !errors.Is(err, io.EOF):
			abort()
		}
		if _, writeErr := w.Write(event); writeErr != nil || err != nil {
			return
		}
	}
}

// eventReader yields JSON by the line, and anything else as it comes.
func eventReader(body io.Reader, isJSON bool) func() ([]byte, error) {
	if isJSON {
		lines := bufio.NewReader(body)
		return func() ([]byte, error) { return lines.ReadBytes('\n') }
	}
	buffer := make([]byte, 32<<10)
	return func() ([]byte, error) {
		n, err := body.Read(buffer)
		return buffer[:n], err
	}
}
