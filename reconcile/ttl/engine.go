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
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/state"
)

// Engine runs the TTL rules on one cluster.
type Engine struct {
	Options
	// rebind says that a tracker may have been waiting for the namespaces, or for the ExpiryRules.
	rebind   chan struct{}
	revision atomic.Uint64
	tenants  tenantWatch
	halts    halts

	// mu guards what others read. Only Run's goroutine writes, and it takes no tracker's lock under mu.
	mu       sync.RWMutex
	rules    []*compiledRule
	statuses map[string]*health.Rule
	trackers map[schema.GroupResource]*tracker
	// skipped are the kinds that RBAC withholds from a rule for every kind.
	skipped map[schema.GroupResource]skip
	// discovering is true while a groupVersion to discovery has never been answered.
	discovering bool

	// These belong to Run's goroutine.
	config         *config.Config
	digest         string
	answers        discoveryResults
	problems       map[*compiledRule]error
	stopNamespaces func()
	// vetted is the digest of the last config whose excludeKinds were held against the catalog.
	vetted string
	// started holds the kinds that have had a tracker since the last reload. It is nil before any reload.
	started map[schema.GroupResource]bool
}

// NewEngine returns an engine that does nothing until Run.
func NewEngine(options Options) *Engine {
	options.logged, options.looks = &logonce.States{}, newLooks()
	if options.Control == nil {
		options.Control = state.NewControl(state.Commands{}, options.Cluster.Log)
	}
	return &Engine{
		halts:   halts{changed: make(chan struct{}, 1), idle: make(chan struct{})},
		Options: options, rebind: make(chan struct{}, 1), answers: discoveryResults{}, discovering: true, tenants: tenantWatch{stale: kube.ErrStarting},
		statuses: map[string]*health.Rule{}, trackers: map[schema.GroupResource]*tracker{}, skipped: map[schema.GroupResource]skip{},
	}
}

// Run follows configs, the first of which is the one in force, until ctx ends or that channel is closed.
func (e *Engine) Run(ctx context.Context, configs <-chan *config.Config) {
	ctx, cancel := context.WithCancel(ctx)
	lookups := newLookups(e.Options)
	defer lookups.asking.Wait()
	defer e.stop()
	defer cancel()
	defer e.Cluster.Workspaces.OnChange(func(workspace string) {
		for _, t := range e.allTrackers() {
			t.reviewWorkspace(workspace)
		}
	})()

	defer e.Control.Notify(e.halts.changed)()

	for c := <-configs; c != nil; {
		e.configure(c)
		e.bind(ctx)
		e.followState()
		lookups.start(ctx, e.unanswered())
		select {
		case <-ctx.Done():
			return
		case c = <-configs:
		case <-e.rebind:
		case <-e.halts.changed:
			e.pumpAll()
		case <-e.halts.recheck:
		case e.halts.idle <- struct{}{}:
		case reply := <-lookups.replies:
			delete(lookups.open, reply.groupVersion)
			e.answer(reply)
		case <-lookups.tick:
			e.skipWithheld()
			lookups.start(ctx, e.worthAskingAgain())
		}
	}
}

// configure puts a config in force, unless it says the same about TTLs as the last.
func (e *Engine) configure(c *config.Config) {
	if c == e.config {
		return
	}
	digest := Digest(c)
	if e.config = c; digest == e.digest {
		return
	}
	inherited, reloaded := e.inheritedReload(), e.digest != ""
	if reloaded || inherited != 0 {
		e.started = map[schema.GroupResource]bool{}
	}
	e.digest, e.halts.versions = digest, c.Versions()

	rules, statuses := compile(c, e.rules, e.Runs, e.Cluster.DryRun), map[string]*health.Rule{}
	if reloaded {
		distrustOldStamps(rules, e.rules, e.Cluster.Now())
	}
	for _, r := range rules {
		if !r.active {
			continue
		}
		r.brake.reloaded(inherited)
		if statuses[r.Name] = e.statuses[r.Name]; statuses[r.Name] == nil {
			statuses[r.Name] = e.Health.Add(r.Name, r.dryRun, reasonDiscovery, reasonWatch, health.ReasonDelete, health.ReasonEvent)
		}
		statuses[r.Name].SetDryRun(r.dryRun)
	}
	e.setRules(rules, statuses)
	asked := groupVersions(rules)
	maps.DeleteFunc(e.answers, func(groupVersion config.APIVersion, _ discoveryResult) bool {
		return !slices.Contains(asked, groupVersion)
	})
}

// Digest is equal for two configs that say the same about TTLs.
func Digest(c *config.Config) string {
	var written []string
	for i := range c.TTL {
		written = append(written, config.Digest(&c.TTL[i]))
	}
	return fmt.Sprint(c.ProtectedNamespaces, c.Compat, c.Freezes, written)
}

// inheritedReload is the brake's cutoff if a reload brought the engine's first config: the leader of
// that time may have been halted by it. A cluster that joined later has a backlog like any other.
func (e *Engine) inheritedReload() instant {
	if e.digest == "" && e.Reloaded != nil {
		if at := e.Reloaded(); at.After(e.Cluster.Created) {
			return ceil(at.Add(-leaderless))
		}
	}
	return 0
}

func (e *Engine) setRules(rules []*compiledRule, statuses map[string]*health.Rule) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, status := range e.statuses {
		if statuses[name] == nil {
			status.Remove()
		}
	}
	e.rules, e.statuses = rules, statuses
	e.trackBrakes(rules)
}

func (e *Engine) stop() {
	e.setRules(nil, nil)
	for resource := range e.trackers {
		e.release(resource)
	}
	e.watchNamespaces(false)
	e.tenants.end()
}

// healthOf is nil for a rule that does not run here, or no longer does.
func (e *Engine) healthOf(r *compiledRule) *health.Rule {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.statuses[r.Name]
}

func (e *Engine) countError(r *compiledRule, reason string) {
	if status := e.healthOf(r); status != nil {
		status.CountError(reason)
	}
}

func (e *Engine) allTrackers() []*tracker {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.trackers))
}

// Options say where and which rules run.
type Options struct {
	Cluster *cluster.Cluster
	// Runs reports whether this process runs a rule.
	Runs func(*config.Rule) bool
	// Node narrows Pods to those of one node.
	Node string

	// Reloaded, if set, is when a reload last changed the Digest, or zero. With it a halt outlasts a change of leader.
	Reloaded func() time.Time

	// Control, if set, brings pauses and keeps halts. Force passes every brake at the start.
	Control *state.Control
	Force   bool

	// WritesStatus is true for the one process that reports on ExpiryRules.
	WritesStatus bool

	// Recorder, if set, archives what the rules delete.
	Recorder *archive.Recorder

	// Steps, if set, returns further steps to run before each of a rule's deletions.
	Steps func(*config.TTLRule) []kube.Step
	// Health and History are needed only by an Engine.
	Health  *health.Board
	History *History
	// These are set by an Engine.
	logged *logonce.States
	looks  *looks
}

func (o Options) want(p *policy) informer.Want {
	want := informer.Want{Content: p.needsContent(), Fresh: p.ranks()}
	if o.Node != "" {
		want.FieldSelector = "spec.nodeName=" + o.Node
	}
	return want
}

// labels are those of a scope's namespace, if they are known to be current.
func (o Options) labels(scope kube.Key) (map[string]string, bool) {
	namespace, known := o.Cluster.Informers.Namespaces.Current(informer.NamespaceOf(scope))
	return namespace.Labels, known
}
