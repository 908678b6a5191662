package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/internal/times"
)

// PlanOptions are the settings of Plan.
type PlanOptions struct {
	// Horizon leaves out what goes later than this from now, unless it is times.Forever.
	Horizon time.Duration
	// Survey narrows the reading to a namespace, and follows it.
	Survey *plan.Survey
	// Rule is the only rule to show, if it is set.
	Rule string
	// Node is --node.
	Node string
}

// covers reports whether a plan shows the rule: all of them, a node's own, or the one that was asked for.
func (o PlanOptions) covers(rule *config.Rule) bool {
	return (o.Node == "" || rule.RunsOn(o.Node)) && (o.Rule == "" || o.Rule == rule.Name)
}

// Plan reads what the rules would delete. What could not be read is in the plan's errors.
func (d *Daemon) Plan(ctx context.Context, options PlanOptions) *plan.Plan {
	var (
		mu    sync.Mutex
		items []plan.Item
	)
	clock := time.Now
	if offline := d.options.Offline; offline != nil {
		offline.declare(d.configs.current(), options)
		clock = offline.now
	}
	err := d.pass(ctx, options.covers, func(ctx context.Context, m *member, a ruleArea) error {
		found, err := a.plan(ctx, m, options)
		mu.Lock()
		defer mu.Unlock()
		items = append(items, found...)
		return err
	})

	var names []string
	for _, rule := range d.configs.current().Rules() {
		if options.covers(rule) {
			names = append(names, rule.Name)
		}
	}
	now, until := clock().UTC().Truncate(time.Second), time.Time{}
	if options.Horizon != times.Forever {
		until = now.Add(options.Horizon)
	}
	result := plan.New(now, until, names, items)
	options.Survey.Finish(result)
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
	for _, rule := range d.configs.current().Rules() {
		if rule.Name == options.Rule && !options.runs(rule) {
			return fmt.Errorf("rule %s does not run here: --node runs the rules with runOn: node, and only those", rule.Name)
		}
	}
	if err := d.CheckRule(options.Rule); err != nil {
		return err
	}
	d.configs.logSkippedRules()
	defer d.followState()()
	if d.control.Await(ctx); d.control.Paused("") {
		if err := d.pausedRules(options.runs); err != nil {
			return err
		}
	}
	paused := d.pausedRules(options.runs)
	err := d.pass(ctx, options.runs, func(ctx context.Context, m *member, a ruleArea) error { return a.once(ctx, m, options) })
	return errors.Join(err, d.prune(ctx), cmp.Or(d.pausedRules(options.runs), paused))
}

// CheckRule refuses a name, other than "", that is not that of a rule in the config.
func (d *Daemon) CheckRule(name string) error {
	var names []string
	for _, rule := range d.configs.current().Rules() {
		names = append(names, rule.Name)
	}
	if name != "" && !slices.Contains(names, name) {
		return fmt.Errorf("the config has no rule %q; %s", name, suggest.Among(name, names))
	}
	return nil
}

// pass calls do for every area on every member at the same time, and joins the errors.
func (d *Daemon) pass(ctx context.Context, wanted func(*config.Rule) bool, do func(context.Context, *member, ruleArea) error) error {
	err := d.eachMember(ctx, func(m *member) error {
		return gather(d.ruleAreas, func(a ruleArea) error { return do(ctx, m, a) })
	})
	for _, cause := range d.stranded(wanted) {
		err = errors.Join(errors.New(cause), err)
	}
	return err
}

// eachMember finds today's members, and calls do for each that answers and serves objects.
func (d *Daemon) eachMember(ctx context.Context, do func(*member) error) error {
	clusters, missing := d.fleet.Open(ctx)
	defer each(clusters, (*cluster.Cluster).Close)
	for _, c := range clusters {
		d.join(c)
	}
	return errors.Join(missing, gather(d.members.all(), func(m *member) error {
		err := m.Client.Probe(ctx)
		if err == nil && m.ServesObjects() {
			err = do(m)
			m.Events.Flush(ctx)
		}
		if m.Name != "" {
			return prefixLines("cluster "+m.Name+": ", err)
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

// Deleted counts the objects and the items of outside data that Once has deleted.
func (d *Daemon) Deleted() (total uint64) {
	for _, m := range d.members.all() {
		total += m.Executor.Deleted()
	}
	return total
}
