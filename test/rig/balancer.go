package rig

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
)

// Balancer stands in for a Service: it hands TCP connections to its backends in turn.
type Balancer struct {
	Address string

	t T

	mu       sync.Mutex
	backends []*backend
	turn     int
}

type backend struct {
	address string
	// serving ends when the backend's connections are to be cut.
	serving context.Context
}

// StartBalancer starts a balancer with no backends.
func StartBalancer(t T) *Balancer {
	t.Helper()
	b := &Balancer{Address: Address(t), t: t}
	listener, err := net.Listen("tcp", b.Address)
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.relay(client)
		}
	}()
	return b
}

// Add gives a backend its share of new connections. remove ends that, and cuts those that it has.
func (b *Balancer) Add(address string) (remove func()) {
	serving, cut := context.WithCancel(b.t.Context())
	delist := enlist(&b.mu, &b.backends, &backend{address, serving})
	return func() {
		delist()
		cut()
	}
}

// candidates returns the backends, starting with the one whose turn it is.
func (b *Balancer) candidates() []*backend {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backends) == 0 {
		return nil
	}
	b.turn = (b.turn + 1) % len(b.backends)
	return slices.Concat(b.backends[b.turn:], b.backends[:b.turn])
}

func (b *Balancer) relay(client net.Conn) {
	defer client.Close()
	for _, candidate := range b.candidates() {
		if server, err := net.Dial("tcp", candidate.address); err == nil {
			splice(candidate.serving, client, server)
			return
		}
	}
}

func splice(ctx context.Context, client, server net.Conn) {
	defer server.Close()
	ctx, done := context.WithCancel(ctx)
	defer done()
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		done()
	}
	go pump(client, server)
	go pump(server, client)
	<-ctx.Done()
}
