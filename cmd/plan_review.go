package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kingpin/v2"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/plan"
)

// errSooner is the outcome for which --detailed-exitcode exits with exitSooner.
var errSooner = errors.New("something goes sooner than before")

// reviewFlags make a plan a test of a change of rules.
type reviewFlags struct {
	against, expect            string
	againstLive, detailedCodes bool
}

func (f *reviewFlags) add(command *kingpin.CmdClause) {
	command.Flag("against", "Show only what differs from this older config.").
		PlaceHolder("FILE").Action(given("--against", &f.against)).StringVar(&f.against)
	command.Flag("against-live", "Show only what differs from the TTL rules and sweeps that are installed in --namespace.").BoolVar(&f.againstLive)
	command.Flag("detailed-exitcode", "With --against or --against-live, exit with 2 if anything goes sooner.").BoolVar(&f.detailedCodes)
	command.Flag("expect", "With --objects, fail unless each object that this file lists is in the state that it gives.").
		PlaceHolder("FILE").Action(given("--expect", &f.expect)).StringVar(&f.expect)
}

func (p *program) checkReview(f reviewFlags) error {
	switch {
	case f.againstLive && (f.against != "" || p.live || p.offline != nil):
		return errors.New("--against-live compares a file with a cluster's rules; leave out --against, --live and --objects")
	case f.againstLive && p.options.ConfigFile == "":
		return errors.New("--against-live needs the rules to compare; give --config.file")
	case f.detailedCodes && !f.againstLive && f.against == "":
		return errors.New("--detailed-exitcode needs rules to compare with; give --against or --against-live")
	case f.expect != "" && p.offline == nil:
		return errors.New("--expect tests manifests; give --objects")
	}
	return nil
}

// review makes the plan. Its outcome is how the command ends once the plan has been printed.
func (p *program) review(ctx context.Context, rules *config.Config, flags planFlags) (result *plan.Plan, outcome, err error) {
	f := flags.review
	if err := p.checkReview(f); err != nil {
		return nil, nil, err
	}
	expected, err := flags.objects.expectations(f.expect)
	if err != nil {
		return nil, nil, err
	}
	before, err := p.planBefore(ctx, flags)
	if err != nil {
		return nil, nil, err
	}
	if f.againstLive && len(rules.Externals) > 0 {
		fmt.Fprintln(p.stderr, "note: externals are left out, since the state does not say how they are installed")
		rules.Externals = nil
	}
	if result, err = p.readPlan(ctx, rules, flags, before); err != nil {
		return nil, nil, err
	}
	if unmet := result.Check(expected); unmet != nil {
		outcome = fmt.Errorf("the plan is not what %s expects:\n%w", f.expect, unmet)
	}
	if before != nil {
		result.Compare(before)
	}
	if flags.rule != "" {
		result.Only(flags.rule)
	}
	if outcome == nil && f.detailedCodes && result.Sooner() {
		outcome = errSooner
	}
	return result, outcome, nil
}

// planBefore is that of the rules to compare with, or nil if there are none.
func (p *program) planBefore(ctx context.Context, flags planFlags) (_ *plan.Plan, err error) {
	var old *config.Config
	switch {
	case flags.review.againstLive:
		old, err = p.rulesToReplace(ctx)
	case flags.review.against != "":
		old, err = loadFormer(flags.review.against)
	}
	if old == nil || err != nil {
		return nil, err
	}
	flags.rule = ""
	return p.readPlan(ctx, old, flags, nil)
}

func (p *program) rulesToReplace(ctx context.Context) (*config.Config, error) {
	store, stored, err := p.readState(ctx)
	if err != nil {
		return nil, err
	}
	return installedRules(store, stored)
}

// expectations reads the file of --expect, if there is one. Each must name a manifest, or a misspelt one would pass as not deleted.
func (f *objectFlags) expectations(file string) ([]plan.Expectation, error) {
	if file == "" {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--expect: %w", err)
	}
	expected, err := plan.ParseExpectations(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	for _, e := range expected {
		if !f.given[[3]string{e.Kind, e.Namespace, e.Name}] {
			return nil, fmt.Errorf("%s: no manifest is %s; check its kind, namespace and name", file, e)
		}
	}
	return expected, nil
}
