package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/pass"
)

type planFlags struct {
	output string
	// selector is nil unless --namespace-selector is given.
	selector        labels.Selector
	review          reviewFlags
	namespace, rule string
	summary         bool
	until           horizon
	objects         objectFlags
}

// horizon is the value of --until.
type horizon struct{ time.Duration }

func (h *horizon) Set(text string) (err error) {
	if h.Duration, err = times.ParseDuration(text); err != nil {
		return fmt.Errorf("--until %q: %w", text, err)
	}
	return nil
}

func (p *program) addPlan() {
	var flags planFlags
	command := p.command("plan", "Show what goes, when and why. Changes nothing.", func(ctx context.Context) error {
		return p.plan(ctx, flags)
	})
	command.Flag("output", "table or json.").Short('o').Default("table").EnumVar(&flags.output, "table", "json")
	command.Flag("until", "Show only what goes within this time, such as 24h.").Default("forever").SetValue(&flags.until)
	flags.review.add(command)
	command.Flag("in", "Read only this namespace, so that rights in it are enough.").Short('n').
		PlaceHolder("NAMESPACE").Action(namespaceName(&flags.namespace)).StringVar(&flags.namespace)
	var selector string
	command.Flag("namespace-selector", "Show only the namespaces with these labels, such as team=data.").PlaceHolder("SELECTOR").
		Action(given("--namespace-selector", &selector)).Action(func(*kingpin.ParseContext) (err error) {
		if flags.selector, err = labels.Parse(selector); err != nil {
			return fmt.Errorf("--namespace-selector: %w", err)
		}
		return nil
	}).StringVar(&selector)
	command.Flag("rule", "Show only this rule. Earlier rules still take the objects that they match.").PlaceHolder("NAME").Action(given("--rule", &flags.rule)).StringVar(&flags.rule)
	command.Flag("summary", "Show only each rule's totals.").BoolVar(&flags.summary)
	flags.objects.add(command)
	p.addLive(command)
}

// namespaceName refuses a value of -n that cannot name a namespace.
func namespaceName(value *string) kingpin.Action {
	return func(*kingpin.ParseContext) error {
		if len(validation.IsDNS1123Label(*value)) > 0 {
			return fmt.Errorf("-n %q is not a namespace's name", *value)
		}
		return nil
	}
}

func (p *program) plan(ctx context.Context, flags planFlags) (err error) {
	p.noteNamespace()
	if p.offline, err = flags.objects.read(flags.namespace); err != nil {
		return err
	}
	rules, err := p.rules(ctx)
	if err != nil {
		return err
	}
	result, outcome, err := p.review(ctx, rules, flags)
	if err != nil {
		return err
	}
	if flags.summary {
		result.Summarize()
	}
	write := result.WriteTable
	if flags.output == "json" {
		write = result.WriteJSON
	}
	if err := write(p.stdout); err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(p.stderr, "warning:", plan.Printable(warning))
	}
	if len(result.Errors) > 0 {
		return errors.New("the plan is incomplete:\n  " + strings.Join(result.Errors, "\n  "))
	}
	return outcome
}

func (p *program) readPlan(ctx context.Context, rules *config.Config, flags planFlags, before *plan.Plan) (*plan.Plan, error) {
	d, err := p.reader(rules)
	if err != nil {
		return nil, err
	}
	if err := d.CheckRule(flags.rule); err != nil {
		return nil, err
	}
	progress := showProgress(p.stderr)
	defer progress.stop()
	options := pass.PlanOptions{
		Horizon: flags.until.Duration, Statistics: &plan.Statistics{Namespace: flags.namespace, Seen: progress.add},
		Namespaces: flags.selector, Before: before,
	}
	// A comparison needs every rule: an object that has moved to another is not spared.
	if before == nil && flags.rule != "" {
		options.Rules = []string{flags.rule}
	}
	return d.Plan(ctx, options), nil
}
