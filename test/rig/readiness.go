package rig

import (
	"net/http"
	"time"
)

// AddWhileReady treats a ready daemon as a Service treats a Pod: once it is no longer
// ready it gets no new connections, but keeps those that it has.
func (b *Balancer) AddWhileReady(address string, d *Daemon) {
	delist := enlist(&b.mu, &b.backends, &backend{address, b.t.Context()})
	go func() {
		defer delist()
		for {
			if _, err := fetch(b.t, http.DefaultClient, d.URL+"/-/ready"); err != nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	}()
}
