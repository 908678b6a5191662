package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/manifest"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/pass"
)

// errSooner is the outcome for which --detailed-exitcode exits with exitSooner.
var errSooner = errors.New("something goes sooner than before")

type planCommand struct {
	*program
	pass.PlanOptions

	output, in, rule, against, expect   string
	summary, againstLive, detailedCodes bool
	paths, morePaths                    []string
	at                                  time.Time

	// offline has the manifests that are read in place of a cluster, and expected what is expected of them.
	offline  *pass.Offline
	expected []plan.Expectation
}

func (p *program) addPlan() {
	c := &planCommand{program: p}
	command := p.command("plan", "Show what goes, when and why. Changes nothing.", c.run).Validate(c.checkFlags)
	flag := command.Flag
	flag("output", "table or json.").Short('o').Default("table").EnumVar(&c.output, "table", "json")
	parsed(&c.Horizon, times.ParseDuration, flag("until", "Show only what goes within this time, such as 24h.").Default("forever"))
	flag("against", "Show only what differs from this older config.").PlaceHolder("FILE").StringVar(&c.against)
	flag("against-live", "Show only what differs from the TTL rules and sweeps that are installed in --namespace.").BoolVar(&c.againstLive)
	flag("detailed-exitcode", "With --against or --against-live, exit with 2 if anything goes sooner.").BoolVar(&c.detailedCodes)
	flag("expect", "With --objects, fail unless each object that this file lists is in the state that it gives.").
		PlaceHolder("FILE").StringVar(&c.expect)
	addIn(command, &c.in, "Read only this namespace, so that rights in it are enough.")
	parsed(&c.Namespaces, func(text string) (labels.Selector, error) { return labels.Parse(text) },
		flag("namespace-selector", "Show only the namespaces with these labels, such as team=data.").PlaceHolder("SELECTOR"))
	flag("rule", "Show only this rule. Earlier rules still take the objects that they match.").PlaceHolder("NAME").StringVar(&c.rule)
	flag("summary", "Show only each rule's totals.").BoolVar(&c.summary)
	flag("objects", "Read these manifests, and no cluster: files, folders, or - for standard input.").PlaceHolder("PATH").StringsVar(&c.paths)
	parsed(&c.at, times.ParseTime,
		flag("at", "With --objects, the time of the plan, such as 2026-12-31T18:00:00Z. Default: now.").PlaceHolder("TIME"))
	command.Arg("path", "More paths for --objects.").StringsVar(&c.morePaths)
	p.addLive(command)
}

func (c *planCommand) checkFlags(*kingpin.CmdClause) error {
	switch {
	case c.paths == nil && c.morePaths != nil:
		return errors.New("unexpected " + c.morePaths[0]) // As kingpin says it, for fix.
	case c.paths == nil && !c.at.IsZero():
		return errors.New("--at goes with --objects; on a cluster, --until looks ahead")
	case c.paths == nil && c.expect != "":
		return errors.New("--expect tests manifests; give --objects")
	case c.paths != nil && c.live:
		return errors.New("--live needs a cluster, so it cannot go with --objects; give --config.file")
	case c.againstLive && (c.against != "" || c.live || c.paths != nil):
		return errors.New("--against-live compares a file with a cluster's rules; leave out --against, --live and --objects")
	case c.againstLive && c.options.ConfigFile == "":
		return errors.New("--against-live needs the rules to compare; give --config.file")
	case c.detailedCodes && !c.againstLive && c.against == "":
		return errors.New("--detailed-exitcode needs rules to compare with; give --against or --against-live")
	}
	return nil
}

func (c *planCommand) run(ctx context.Context) error {
	if c.namespaceGiven { // Whoever takes it for kubectl's would get the opposite.
		c.log.Info("--namespace is Tidemark's own, which is protected. It does not narrow the rules; their `namespaces` does",
			"namespace", c.options.Namespace)
	}
	if err := c.readObjects(); err != nil {
		return err
	}
	result, err := c.plan(ctx)
	if err != nil {
		return err
	}
	outcome := result.Check(c.expected)
	if outcome != nil {
		outcome = fmt.Errorf("the plan is not what %s expects:\n%w", c.expect, outcome)
	}
	if c.Before != nil {
		result.Compare(c.Before)
	}
	if c.rule != "" {
		result.Only(c.rule)
	}
	if outcome == nil && c.detailedCodes && result.Sooner() {
		outcome = errSooner
	}
	return cmp.Or(c.print(result), outcome)
}

// plan also sets Before, if there are rules to compare with.
func (c *planCommand) plan(ctx context.Context) (_ *plan.Plan, err error) {
	var rules *config.Config
	if c.offline != nil && c.options.ConfigFile == "" {
		rules, err = c.builtInRules()
	} else {
		rules, err = c.rules(ctx)
	}
	if err != nil {
		return nil, err
	}
	if c.againstLive && len(rules.Externals) > 0 {
		fmt.Fprintln(c.stderr, "note: externals are left out, since the state does not say how they are installed")
		rules.Externals = nil
	}
	old, err := c.oldRules(ctx)
	if old != nil {
		c.Before, err = c.planOf(ctx, old, "")
	} else if c.rule != "" { // A comparison needs every rule: an object that has moved to another is not spared.
		c.Rules = []string{c.rule}
	}
	if err != nil {
		return nil, err
	}
	return c.planOf(ctx, rules, c.rule)
}

// oldRules are those to compare with, or nil. An earlier release may have run them.
func (c *planCommand) oldRules(ctx context.Context) (*config.Config, error) {
	switch {
	case c.againstLive:
		store, stored, err := c.readState(ctx)
		if err != nil {
			return nil, err
		}
		return installedRules(store, stored)
	case c.against != "":
		data, err := config.Read(c.against)
		if err != nil {
			return nil, err
		}
		return config.ParseInstalled(c.against, data)
	}
	return nil, nil
}

func (c *planCommand) planOf(ctx context.Context, rules *config.Config, rule string) (*plan.Plan, error) {
	reader, err := pass.New(c.readOnly(), rules, c.offline, c.log)
	if err != nil {
		return nil, err
	}
	if err := reader.CheckRule(rule); err != nil {
		return nil, err
	}
	seen, stop := showProgress(c.stderr, isTerminal(c.stderr))
	defer stop()
	c.Statistics = &plan.Statistics{Namespace: c.in, Seen: seen}
	return reader.Plan(ctx, c.PlanOptions), nil
}

// print fails for a plan that is incomplete.
func (c *planCommand) print(result *plan.Plan) error {
	if c.summary {
		result.Summarize()
	}
	write := result.WriteTable
	if c.output == "json" {
		write = func(w io.Writer) error { return plan.WriteJSON(w, result) }
	}
	err := write(c.stdout)
	for _, warning := range result.Warnings {
		c.warn("%s", warning)
	}
	if len(result.Errors) > 0 {
		return errors.New("the plan is incomplete:\n  " + strings.Join(result.Errors, "\n  "))
	}
	return err
}

// joinStdin makes a lone dash after --objects a value of that flag, since kingpin would lose it.
func joinStdin(args []string) []string {
	flag := slices.IndexFunc(args, func(arg string) bool { return arg == "--objects" || strings.HasPrefix(arg, "--objects=") })
	dash := slices.Index(args, manifest.Stdin)
	if flag < 0 || dash < flag {
		return args
	}
	start := dash
	if args[dash-1] == "--objects" {
		start--
	}
	return slices.Concat(args[:start], []string{"--objects=" + manifest.Stdin}, args[dash+1:])
}

// readObjects does nothing without --objects.
func (c *planCommand) readObjects() error {
	if c.paths == nil {
		return nil
	}
	paths := slices.Concat(c.paths, c.morePaths)
	manifests, err := manifest.Read(paths, os.Stdin)
	if err != nil || len(manifests) == 0 {
		return cmp.Or(err, fmt.Errorf("--objects %s: there is no object in it", strings.Join(paths, " ")))
	}
	now := time.Now().UTC().Truncate(time.Second)
	c.offline = &pass.Offline{At: cmp.Or(c.at, now).UTC()}
	if c.offline.Objects, err = manifest.NewServer(manifests, cmp.Or(c.in, "default"), now); err != nil || c.expect == "" {
		return err
	}
	name, data, err := manifest.ReadFile(c.expect, os.Stdin)
	if err != nil {
		return fmt.Errorf("--expect: %w", err)
	}
	given := map[[3]string]bool{}
	for _, m := range manifests {
		given[[3]string{m.GetKind(), m.GetNamespace(), m.GetName()}] = true
	}
	c.expected, err = plan.ParseExpectations(name, data)
	for _, e := range c.expected {
		if !given[[3]string{e.Kind, e.Namespace, e.Name}] { // A misspelt one would pass as not deleted.
			return fmt.Errorf("%s: no manifest is %s; check its kind, namespace and name", name, e)
		}
	}
	return err
}
