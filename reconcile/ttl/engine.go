package ttl

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
)

// Engine runs the TTL rules on one endpoint.
type Engine struct {
	Options
	namespaces *namespaces
	revision   atomic.Uint64

	// mu guards what others read. Only Run's goroutine writes, and it takes no tracker's lock under mu.
	mu       sync.RWMutex
	rules    []*rule
	statuses map[string]*health.Rule
	trackers map[schema.GroupResource]*tracker
	// skipped are the kinds that RBAC withholds from a rule for every kind.
	skipped map[schema.GroupResource]skip
	// discovering is true while a question to discovery has never been answered.
	discovering bool

	// These belong to Run's goroutine.
	config         *config.Config
	digest         string
	answers        offers
	problems       map[*rule]error
	namespaceWatch *kube.Subscription
	// vetted is the digest of the last config whose excludeKinds were held against the catalog.
	vetted string
	// started holds the kinds that have had a tracker since the last reload. It is nil before any reload.
	started map[schema.GroupResource]bool
}

// NewEngine returns an engine that does nothing until Run.
func NewEngine(options Options) *Engine {
	return &Engine{
		Options: options, namespaces: newNamespaces(), answers: offers{}, discovering: true,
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
	defer e.Endpoint.Workspaces.OnChange(func(workspace string) {
		for _, t := range e.allTrackers() {
			t.reviewWorkspace(workspace)
		}
	})()

	for c := <-configs; c != nil; {
		e.configure(c)
		e.bind(ctx)
		lookups.start(ctx, e.unanswered())
		select {
		case <-ctx.Done():
			return
		case c = <-configs:
		case reply := <-lookups.replies:
			delete(lookups.open, reply.question)
			e.answer(reply)
		case <-lookups.tick:
			e.skipWithheld()
			lookups.start(ctx, e.doubtful())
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
	inherited := e.inheritedReload()
	if e.digest != "" || inherited != 0 {
		e.started = map[schema.GroupResource]bool{}
	}
	e.digest = digest

	rules, statuses := newRules(c, e.Runs, e.Endpoint.DryRun), map[string]*health.Rule{}
	for _, r := range rules {
		if !r.active {
			continue
		}
		r.brake.cutoff = inherited
		if statuses[r.Name] = e.statuses[r.Name]; statuses[r.Name] == nil {
			statuses[r.Name] = e.Health.Add(r.Name, reasonDiscovery, reasonWatch, reasonDelete, reasonEvent)
		}
	}
	e.setRules(rules, statuses)
	asked := questions(rules)
	maps.DeleteFunc(e.answers, func(question config.APIVersion, _ offer) bool { return !slices.Contains(asked, question) })
}

// Digest is equal for two configs that say the same about TTLs.
func Digest(c *config.Config) string {
	var written []string
	for _, r := range c.TTL {
		written = append(written, r.Digest)
	}
	return fmt.Sprint(c.ProtectedNamespaces, c.Compat, written)
}

// inheritedReload is the brake's cutoff if a reload brought the engine's first config: the leader of
// that time may have been halted by it. An endpoint that joined later has a backlog like any other.
func (e *Engine) inheritedReload() instant {
	if e.digest == "" && e.Reloaded != nil {
		if at := e.Reloaded(); at.After(e.Endpoint.Created) {
			return ceil(at.Add(-leaderless))
		}
	}
	return 0
}

func (e *Engine) setRules(rules []*rule, statuses map[string]*health.Rule) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, status := range e.statuses {
		if statuses[name] == nil {
			status.Remove()
		}
	}
	e.rules, e.statuses = rules, statuses
}

func (e *Engine) stop() {
	e.setRules(nil, nil)
	for resource := range e.trackers {
		e.release(resource)
	}
	e.watchNamespaces(false)
}

// healthOf is nil for a rule that does not run here, or no longer does.
func (e *Engine) healthOf(r *rule) *health.Rule {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.statuses[r.Name]
}

func (e *Engine) countError(r *rule, reason string) {
	if status := e.healthOf(r); status != nil {
		status.CountError(reason)
	}
}

func (e *Engine) allTrackers() []*tracker {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.trackers))
}
