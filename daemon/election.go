package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/lease"
)

type role int

const (
	standby role = iota
	// interim lasts while etcd is full, and only TTL rules run; see lease.Elector.
	interim
	leading
)

type election struct {
	// elector is nil for a process that always leads.
	elector *lease.Elector
	// elected is called before each term that follows an election.
	elected func()
	// terms holds nil between two.
	terms latest[*term]
	// stopping times the end of a term.
	stopping watchdog
}

type term struct {
	ctx  context.Context
	role role
	// working is read-locked by each member's work, so that the term can wait for all of it to stop.
	working sync.RWMutex
}

func (d *Daemon) prepareElection() error {
	switch {
	case !d.options.LeaderElect:
		return nil
	case d.options.Node != "":
		return errors.New("--leader-elect cannot go with --node, since every node does its own work; remove it")
	case d.options.DryRun:
		d.log.Info("A dry run takes no Lease, and shows what a leader would do")
		return nil
	}
	home, err := d.connector.Home()
	if err != nil {
		return fmt.Errorf("--leader-elect needs a cluster for its Lease: %w", err)
	}
	e := &d.election
	e.elector, e.elected = lease.New(home.Client, d.options.Namespace, lease.Name(d.options.Shard.Index), home.Log), d.control.BeginTerm
	e.elector.Interim = func(ctx context.Context) { e.lead(ctx, interim) }
	e.elector.Leave, e.elector.Inherit = d.history.Leave, func(note string) { d.history.Inherit(note, time.Now()) }
	return nil
}

func (e *election) run(ctx context.Context) {
	if e.elector == nil {
		e.lead(ctx, leading)
		return
	}
	e.elector.Run(ctx, func(ctx context.Context) { e.lead(ctx, leading) })
}

// lead makes ctx a term, and returns once all its work has stopped.
func (e *election) lead(ctx context.Context, as role) {
	if e.elector != nil {
		e.elected()
	}
	t := &term{ctx: ctx, role: as}
	e.terms.set(t)
	<-ctx.Done()
	e.stopping.begin()
	defer e.stopping.end()
	t.working.Lock()
	defer t.working.Unlock()
	e.terms.set(nil)
}

func (e *election) role() role {
	if t := e.terms.current(); t != nil && t.ctx.Err() == nil {
		return t.role
	}
	return standby
}

// during runs work for each term of a role, until ctx ends.
func (e *election) during(ctx context.Context, as role, work func(context.Context)) {
	for t := range e.terms.follow(ctx) {
		if t != nil && t.role == as {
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
