package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/internal/timetext"
)

// PlanOptions are the settings of Plan.
type PlanOptions struct {
	// Horizon leaves out what goes later than this from now, unless it is timetext.Forever.
	Horizon time.Duration
	// Seen is called for each object that is read, from any goroutine.
	Seen func()
	// Node is --node.
	Node string
}

// covers reports whether a plan shows the rule: all of them, or a node's own.
func (o PlanOptions) covers(rule *config.Rule) bool { return o.Node == "" || rule.RunsOn(o.Node) }

// Plan reads what the rules would delete. What could not be read is in the plan's errors.
func (d *Daemon) Plan(ctx context.Context, options PlanOptions) *plan.Plan {
	var (
		mu    sync.Mutex
		items []plan.Item
	)
	err := d.pass(ctx, options.covers, func(ctx context.Context, s *site, a area) error {
		found, err := a.plan(ctx, s, options)
		mu.Lock()
		defer mu.Unlock()
		items = append(items, found...)
		return err
	})

	var names []string
	for _, rule := range d.config.current().Rules() {
		if options.covers(rule) {
			names = append(names, rule.Name)
		}
	}
	now, until := time.Now().UTC().Truncate(time.Second), time.Time{}
	if options.Horizon != timetext.Forever {
		until = now.Add(options.Horizon)
	}
	result := plan.New(now, until, names, items)
	if err != nil {
		result.Errors = slices.Compact(slices.Sorted(strings.SplitSeq(err.Error(), "\n")))
	}
	return result
}

// OnceOptions are the settings of Once.
type OnceOptions struct {
	// Rule is the only rule to run, if it is set.
	Rule string
	// Force passes that rule's brake.
	Force bool
	// Node is --node.
	Node string
}

// runs reports whether the pass includes the rule.
func (o OnceOptions) runs(rule *config.Rule) bool {
	return rule.RunsOn(o.Node) && (o.Rule == "" || o.Rule == rule.Name)
}

// Once deletes what is due now, and returns what failed.
func (d *Daemon) Once(ctx context.Context, options OnceOptions) error {
	if options.Force && options.Rule == "" {
		return errors.New("--force passes the brake of one rule; name it with --rule")
	}
	var names []string
	for _, rule := range d.config.current().Rules() {
		if names = append(names, rule.Name); rule.Name == options.Rule && !options.runs(rule) {
			return fmt.Errorf("rule %s does not run here: --node runs the rules with runOn: node, and only those", rule.Name)
		}
	}
	if options.Rule != "" && !slices.Contains(names, options.Rule) {
		return fmt.Errorf("the config has no rule %q; %s", options.Rule, suggest.Among(options.Rule, names))
	}
	d.logRules(d.config.current())
	return d.pass(ctx, options.runs, func(ctx context.Context, s *site, a area) error { return a.once(ctx, s, options) })
}

// pass calls do for every area on every site at the same time, and joins the errors.
func (d *Daemon) pass(ctx context.Context, wanted func(*config.Rule) bool, do func(context.Context, *site, area) error) error {
	err := d.eachSite(ctx, func(s *site) error {
		return gather(d.areas, func(a area) error { return do(ctx, s, a) })
	})
	var clusters []string
	for _, s := range d.sites.all() {
		clusters = append(clusters, s.Name)
	}
	return errors.Join(append(d.externals.stranded(clusters, wanted), err)...)
}

// eachSite finds today's sites, and calls do for each that answers.
func (d *Daemon) eachSite(ctx context.Context, do func(*site) error) error {
	endpoints, missing := d.clusters.open(ctx)
	defer each(endpoints, (*kube.Endpoint).Close)
	for _, endpoint := range endpoints {
		d.sites.add(d.newSite(endpoint))
	}
	return errors.Join(missing, gather(d.sites.all(), func(s *site) error {
		err := s.Probe(ctx)
		if err == nil {
			err = do(s)
			s.Events.Flush(ctx)
		}
		if s.Name != "" {
			return prefixLines("cluster "+s.Name+": ", err)
		}
		return err
	}))
}

// ofRule names a rule on each line of an error.
func ofRule(name string, err error) error { return prefixLines("rule "+name+": ", err) }

func prefixLines(prefix string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(prefix + strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
}

func gather[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { errs[i] = do(item) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
