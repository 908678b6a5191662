// Package ttl deletes objects when their time to live ends.
//
// A policy reduces each object to a decision, and a schedule orders the decisions of one kind by deadline. Both
// are pure, and serve run, plan and explain alike; features such as tenants' rules plug into the schedule. A
// kindController feeds a schedule from an informer and hands what is due to the Deleter, and the Engine keeps
// one for each kind that the rules cover.
//
// The package is part of the daemon, not an API for other programs.
package ttl

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/internal/keep"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/discover"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/preview"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/tenant"
)

type Options struct {
	Cluster *cluster.Cluster
	// Runs reports whether this process runs a rule.
	Runs func(*config.Rule) bool
	// Node narrows Pods to those of one node.
	Node string
	// In is the only namespace whose objects are judged, if it is set.
	In string
	// Control brings pauses and keeps halts. Force passes every brake.
	Control *state.Control
	Force   bool
	// WritesStatus is true for the one process that reports on ExpiryRules.
	WritesStatus bool
	// Recorder, if set, archives what the rules delete.
	Recorder *archive.Recorder
	// Undo, if set, makes deletions reversible.
	Undo    *undo.Keeper
	Health  *health.Board
	History *History
}

type Engine struct {
	Options
	// rebind has Run go through its loop, since something that it waits for may have come.
	rebind   shared.Signal
	revision atomic.Uint64
	tenants  *tenant.Watch
	brakes   brakes
	kept     *keep.Finder

	// mu guards what others read. Only Run's goroutine writes, and it takes no kind's lock under mu.
	mu       sync.RWMutex
	rules    []*policy.Rule
	statuses map[string]*health.Rule
	kinds    map[schema.GroupResource]*kindController
	// skipped are the kinds that RBAC withholds from a rule for every kind.
	skipped map[schema.GroupResource]skip
	// discovering is true while a question to discovery has never been answered.
	discovering bool

	// These belong to Run's goroutine.
	config         *config.Config
	digest         string
	lookups        *discover.Lookups
	problems       map[*policy.Rule]error
	stopNamespaces func()
	// warnedFor is the digest of the last config whose excludeKinds were held against the catalog.
	warnedFor string
}

func NewEngine(options Options) *Engine {
	e := &Engine{
		Options: options, rebind: shared.NewSignal(), lookups: discover.New(options.Cluster), discovering: true,
		kept:     keep.Watching(options.Cluster),
		statuses: map[string]*health.Rule{}, kinds: map[schema.GroupResource]*kindController{}, skipped: map[schema.GroupResource]skip{},
	}
	e.tenants = &tenant.Watch{
		Cluster: e.Cluster, Control: e.Control, Writes: e.WritesStatus, Force: e.Force,
		EachKind: e.eachTenantKind, Changed: e.tenantsChanged,
	}
	e.brakes.rules.Store(&map[*policy.Rule]*ruleBrake{})
	return e
}

// Run follows configs, the first of which is the one in force, until ctx ends or that channel is closed.
func (e *Engine) Run(ctx context.Context, configs <-chan *config.Config) {
	ctx, cancel := context.WithCancel(ctx)
	defer e.lookups.Wait()
	defer e.stop(ctx)
	defer cancel()
	defer e.Cluster.Workspaces.OnChange(func(workspace string) {
		e.update(func(k *kindController, now policy.Instant) { k.ReviewWorkspace(workspace, now) })
	})()
	stateChanged, tick := shared.NewSignal(), time.Tick(kube.ResolveInterval)
	defer e.Control.Notify(stateChanged)()
	for c, outdated := <-configs, true; c != nil; {
		if outdated {
			e.configure(c)
			e.bind(ctx)
			e.lookups.Ask(ctx, e.lookups.Unanswered(e.rules))
		}
		outdated = true
		select {
		case <-ctx.Done():
			return
		case c = <-configs:
		case <-e.rebind:
		case <-e.count():
			outdated = false
		case <-stateChanged:
			e.update(func(*kindController, policy.Instant) {})
			e.revision.Add(1)
		case reply := <-e.lookups.Replies:
			e.lookups.Take(reply)
			for _, r := range e.rules {
				if reply.Err != nil && r.GroupVersion() == reply.GroupVersion {
					e.countError(r, reasonDiscovery)
				}
			}
		case <-tick:
			outdated = e.skipForbidden()
			e.lookups.Ask(ctx, e.worthAskingAgain())
		}
	}
}

// configure puts a config in force, unless it says the same about TTLs as the last.
func (e *Engine) configure(c *config.Config) {
	if c == e.config {
		return
	}
	parts := []string{fmt.Sprint(c.ProtectedNamespaces, c.Compat, c.Freezes)}
	for _, r := range c.TTL {
		parts = append(parts, fmt.Sprint(config.Digest(&r), r.Limits))
	}
	digest := fmt.Sprint(parts)
	if e.config = c; digest == e.digest {
		return
	}
	rules, statuses := policy.Compile(c, e.rules, e.Runs, e.Cluster.DryRun), map[string]*health.Rule{}
	if e.digest != "" {
		policy.DistrustOldStamps(rules, e.rules, e.Cluster.Now())
	}
	for _, r := range rules {
		if !r.Active {
			continue
		}
		if statuses[r.Name] = e.statuses[r.Name]; statuses[r.Name] == nil {
			statuses[r.Name] = e.Health.Add(r.Name, r.OnlyLogs, reasonDiscovery, reasonWatch, health.ReasonDelete, health.ReasonEvent)
		}
		statuses[r.Name].SetDryRun(r.OnlyLogs)
	}
	e.digest = digest
	e.kept.Release()
	e.setBrakes(rules, c.Brakes())
	e.setRules(rules, statuses)
}

func (e *Engine) setRules(rules []*policy.Rule, statuses map[string]*health.Rule) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, status := range e.statuses {
		if statuses[name] == nil {
			status.Remove()
		}
	}
	e.rules, e.statuses = rules, statuses
}

func (e *Engine) stop(ctx context.Context) {
	e.setRules(nil, nil)
	for resource := range e.kinds {
		e.release(resource)
	}
	e.kept.Release()
	e.setBrakes(nil, nil)
	e.watchNamespaces(false)
	e.tenants.Run(ctx, false)
}

// healthOf is nil for a rule that does not run here, or no longer does.
func (e *Engine) healthOf(r *policy.Rule) *health.Rule {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.statuses[r.Name]
}

func (e *Engine) countError(r *policy.Rule, reason string) {
	if status := e.healthOf(r); status != nil {
		status.CountError(reason)
	}
}

// allKinds also reports whether that is all that there will be.
func (e *Engine) allKinds() (_ []*kindController, bound bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.kinds)), !e.discovering
}

// inspect visits each kind under its lock, and reports whether that is all that there will be.
func (e *Engine) inspect(read func(*kindController)) (bound bool) {
	all, bound := e.allKinds()
	for _, k := range all {
		k.Inspect(func() { read(k) })
	}
	return bound
}

func (e *Engine) update(change func(*kindController, policy.Instant)) {
	all, _ := e.allKinds()
	for _, k := range all {
		k.Update(func(now policy.Instant) { change(k, now) })
	}
}

// These are the names under which the rest of Tidemark reaches this package's parts.

type (
	PreviewOptions   = preview.Options
	Explanation      = preview.Explanation
	ExpiryRuleCounts = tenant.Counts
)

var (
	Plan        = preview.Plan
	Explain     = preview.Explain
	Covered     = preview.Covered
	ToolsOn     = policy.ToolsOn
	HasOwnTTL   = policy.HasOwnTTL
	ExpiryRules = policy.ExpiryRules
)
