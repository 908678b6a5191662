package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/tidemark/tidemark/internal/lease"
	"github.com/tidemark/tidemark/setup"
)

// election decides when this process does the leader's work.
type election struct {
	// elector is nil for a process that always leads.
	elector *lease.Elector
	// elected is called before each term that follows an election.
	elected func()
	// terms holds nil between two.
	terms    latest[*term]
	watchdog watchdog
}

// term is one stretch of leadership.
type term struct {
	ctx context.Context
	// interim is true while etcd is full, and only TTL rules run; see lease.Elector.
	interim bool
	// working is read-locked by each member's work, so that the term can wait for all of it to stop.
	working sync.RWMutex
}

// prepare must be called before any other method.
func (e *election) prepare(options Options, connector *setup.Connector, log *slog.Logger) error {
	switch {
	case !options.LeaderElect:
		return nil
	case options.Node != "":
		return errors.New("--leader-elect cannot go with --node, since every node does its own work; remove it")
	case options.DryRun:
		log.Info("A dry run takes no Lease, and shows what a leader would do")
		return nil
	}
	home, err := connector.Home()
	if err != nil {
		return fmt.Errorf("--leader-elect needs a cluster for its Lease: %w", err)
	}
	e.elector = lease.New(home.Client, options.Namespace, lease.Name(options.Shard.Index), home.Log)
	return nil
}

// run stands for election until ctx ends.
func (e *election) run(ctx context.Context) {
	if e.elector == nil {
		e.lead(ctx, false)
		return
	}
	e.elector.Interim = func(ctx context.Context) {
		e.elected()
		e.lead(ctx, true)
	}
	e.elector.Run(ctx, func(ctx context.Context) {
		e.elected()
		e.lead(ctx, false)
	})
}

// lead makes ctx a term, and returns once all its work has stopped.
func (e *election) lead(ctx context.Context, interim bool) {
	t := &term{ctx: ctx, interim: interim}
	e.terms.set(t)
	<-ctx.Done()
	const task = "waiting for the leader's work to stop"
	e.watchdog.begin(task)
	defer e.watchdog.end(task)
	t.working.Lock()
	defer t.working.Unlock()
	e.terms.set(nil)
}

func (e *election) leading() bool {
	t := e.terms.current()
	return t != nil && !t.interim && t.ctx.Err() == nil
}

func (e *election) interim() bool {
	t := e.terms.current()
	return t != nil && t.interim && t.ctx.Err() == nil
}

// whileLeading runs work for each full term, until ctx ends.
func (e *election) whileLeading(ctx context.Context, work func(context.Context)) {
	e.inTerms(ctx, false, work)
}

// inTerms runs work for each full term or for each interim one, until ctx ends.
func (e *election) inTerms(ctx context.Context, interim bool, work func(context.Context)) {
	for t := range e.terms.follow(ctx) {
		if t != nil && t.interim == interim {
			t.hold(ctx, work)
		}
	}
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

// fence is the deletion.Fence of every cluster.
func (e *election) fence(ctx context.Context) (context.Context, context.CancelFunc, error) {
	if e.elector == nil {
		return ctx, func() {}, nil
	}
	return e.elector.Fence(ctx)
}
