package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Fault is what becomes of one request.
type Fault struct {
	Status     int    // answer with this status; the API server sees nothing
	RetryAfter int    // seconds, with Status
	Body       string // JSON, with Status; by default a Status object

	Drop      bool             // break off; the API server sees nothing
	LoseReply bool             // break off after the API server has acted
	After     func(status int) // called once the API server has answered; the reply waits for it
}

func (f Fault) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if f.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(f.RetryAfter))
	}
	w.WriteHeader(f.Status)
	if f.Body != "" {
		_, _ = io.WriteString(w, f.Body)
		return
	}
	status := apierrors.NewGenericServerResponse(f.Status, "", schema.GroupResource{}, "", "", f.RetryAfter, false).ErrStatus
	status.APIVersion, status.Kind, status.Message = "v1", "Status", fmt.Sprintf("status %d injected by the test proxy", f.Status)
	_ = json.NewEncoder(w).Encode(status)
}

// Hook decides the fate of a request; nil leaves it to the next hook. Hooks run
// concurrently, and hold a request for as long as they block.
type Hook func(Request) *Fault

func decide(hooks []*Hook, r Request) Fault {
	for _, hook := range hooks {
		if fault := (*hook)(r); fault != nil {
			return *fault
		}
	}
	return Fault{}
}

// Hook adds a hook, until remove is called.
func (p *Proxy) Hook(hook Hook) (remove func()) {
	return enlist(&p.mu, &p.hooks, &hook)
}

// enlist keeps item in a list that mu guards, until remove is called.
func enlist[E comparable](mu *sync.Mutex, list *[]E, item E) (remove func()) {
	mu.Lock()
	defer mu.Unlock()
	*list = append(*list, item)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		*list = slices.DeleteFunc(*list, func(other E) bool { return other == item })
	}
}

// Inject gives every matching request the fault, until heal is called.
func (p *Proxy) Inject(m Match, fault Fault) (heal func()) {
	return p.Hook(func(r Request) *Fault {
		if m.Matches(r) {
			return &fault
		}
		return nil
	})
}

// InjectN gives the next n matching requests the fault.
func (p *Proxy) InjectN(n int, m Match, fault Fault) {
	var seen atomic.Int64
	p.Hook(func(r Request) *Fault {
		if m.Matches(r) && seen.Add(1) <= int64(n) {
			return &fault
		}
		return nil
	})
}

// Gate holds requests before they reach the API server.
type Gate struct {
	// Release lets the held requests go on, and holds no more.
	Release func()

	t     T
	first atomic.Pointer[Request]
}

// Hold holds every matching request until the gate is released.
func (p *Proxy) Hold(m Match) *Gate {
	gate, open := &Gate{t: p.c.t}, make(chan struct{})
	remove := p.Hook(func(r Request) *Fault {
		if !m.Matches(r) {
			return nil
		}
		gate.first.CompareAndSwap(nil, &r)
		select {
		case <-open:
			return nil
		case <-gate.t.Context().Done():
			return &Fault{Drop: true}
		}
	})
	gate.Release = sync.OnceFunc(func() {
		remove()
		close(open)
	})
	return gate
}

// Wait waits until the gate holds a request, and returns the first.
func (g *Gate) Wait() Request {
	g.t.Helper()
	Eventually(g.t, "a request to reach the gate", func() bool { return g.first.Load() != nil })
	return *g.first.Load()
}
