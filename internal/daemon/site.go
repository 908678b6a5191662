package daemon

import (
	"context"
	"sync"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// site is an endpoint that the daemon works on.
type site struct {
	*kube.Endpoint
	health *health.Board
	// configs holds the config; current() reads it, and follow(ctx) also gives each reload.
	configs *latest[*config.Config]
}

func (d *Daemon) newSite(endpoint *kube.Endpoint) *site {
	return &site{Endpoint: endpoint, health: health.NewBoard(endpoint.Log), configs: &d.config}
}

// serve does all the work on an endpoint, and returns when ctx has ended and nothing of it is left.
func (d *Daemon) serve(ctx context.Context, endpoint *kube.Endpoint) {
	s := d.newSite(endpoint)
	defer d.sites.add(s)()

	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { endpoint.Run(ctx) })
	for _, a := range d.areas {
		wg.Go(func() { a.serve(ctx, s) })
	}
	for t := range d.terms.follow(ctx) {
		if t != nil {
			t.hold(ctx, func(ctx context.Context) {
				each(d.areas, func(a area) { a.lead(ctx, s) })
			})
		}
	}
}

// term is one stretch of leadership.
type term struct {
	ctx context.Context
	// working is read-locked by each site's work, so that the term can wait for all of it to stop.
	working sync.RWMutex
}

// lead runs the leader's work on every site until ctx ends, and returns once that has stopped.
func (d *Daemon) lead(ctx context.Context) {
	t := &term{ctx: ctx}
	d.terms.set(t)
	<-ctx.Done()
	t.working.Lock()
	defer t.working.Unlock()
	d.terms.set(nil)
}

func (d *Daemon) leading() bool {
	t := d.terms.current()
	return t != nil && t.ctx.Err() == nil
}

// hold runs work until the term or ctx ends.
func (t *term) hold(ctx context.Context, work func(context.Context)) {
	t.working.RLock()
	defer t.working.RUnlock()
	during, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	if during.Err() == nil {
		work(during)
	}
}
