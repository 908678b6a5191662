package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/pass"
)

const maxListed = 20

type approveFlags struct {
	rules           []string
	all             bool
	cluster, digest string
}

func (p *program) addApprove() {
	var flags approveFlags
	command := p.command("approve", "List what a halted rule will delete, and let it go on as it is written now.", func(ctx context.Context) error {
		switch {
		case flags.all == (len(flags.rules) > 0):
			return fmt.Errorf("name the rules to approve, or give --all; `%s` shows what waits", p.options.Commands().Status())
		case flags.digest != "" && len(flags.rules) != 1:
			return errors.New("--digest is that of one rule; name it")
		case flags.digest != "":
			return p.eachStore(ctx, func(store state.Store) error { return p.approveOnNodes(ctx, store, flags.rules[0], flags.digest) })
		}
		return p.approve(ctx, &flags)
	})
	command.Arg("rule", "A rule's name, or NAMESPACE/NAME for an ExpiryRule.").StringsVar(&flags.rules)
	command.Flag("all", "Approve every rule that waits.").BoolVar(&flags.all)
	command.Flag("cluster", "In a fleet, approve only on this cluster.").PlaceHolder("NAME").StringVar(&flags.cluster)
	command.Flag("digest", "Approve this version of a rule that runs on nodes. A halted node prints it.").PlaceHolder("DIGEST").StringVar(&flags.digest)
}

// approve looks at every shard first, so that a misspelt name approves nothing.
func (p *program) approve(ctx context.Context, flags *approveFlags) error {
	found, missing := map[int]*state.State{}, sets.New(flags.rules...)
	unselected := func(h state.Halt) bool {
		named := flags.all && !h.Approved && !h.Final || slices.Contains(flags.rules, h.Rule)
		return !named || flags.cluster != "" && flags.cluster != h.Cluster
	}
	err := p.eachStore(ctx, func(store state.Store) error {
		stored, err := store.Read(ctx)
		if err != nil {
			return err
		}
		found[store.Shard], stored.Halts = stored, slices.DeleteFunc(stored.Halts, unselected)
		for _, h := range stored.Halts {
			if missing.Delete(h.Rule); h.Final {
				return fmt.Errorf("%s cannot be approved: %s; the daemon's log says how to adopt it", describe(h), plan.Printable(h.String()))
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(missing) > 0:
		return fmt.Errorf("rule %s has no halt to approve in namespace %s, so nothing was approved; `%s` shows what is halted",
			sets.List(missing)[0], p.options.Namespace, p.options.Commands().Status())
	}
	return p.eachStore(ctx, func(store state.Store) error { return p.approveIn(ctx, store, found[store.Shard]) })
}

// approveIn approves the very halts that it has shown.
func (p *program) approveIn(ctx context.Context, store state.Store, shown *state.State) error {
	if shown == nil || len(shown.Halts) == 0 {
		fmt.Fprintf(p.stdout, "%s: nothing waits for an approval\n", store)
		return nil
	}
	items, done := p.itemsOf(ctx, store, shown), ""
	for _, halt := range shown.Halts {
		fmt.Fprintf(p.stdout, "%s: %s\n", describe(halt), plan.Printable(halt.String()))
		p.listItems(halt, items)
		done += fmt.Sprintf("Approved %s: %d objects will be deleted now\n", describe(halt), halt.Objects)
	}
	return p.storeApproval(ctx, store, done, func(s *state.State) error {
		for _, halt := range shown.Halts {
			halt.Approved = true
			if current, stands := s.Halt(halt.ID); stands && !halt.Approves(current) {
				return fmt.Errorf("%s has changed meanwhile, so nothing was approved; run this again", describe(halt))
			} else if stands {
				s.SetHalt(halt)
			}
		}
		return nil
	})
}

// approveOnNodes leaves word for the nodes, which cannot store their halts.
func (p *program) approveOnNodes(ctx context.Context, store state.Store, rule, digest string) error {
	done := fmt.Sprintf("Approved rule %s on every node that runs it as %s\n", rule, digest)
	return p.storeApproval(ctx, store, done, func(s *state.State) error {
		halt := brake.Halt{Since: store.Client.Now().UTC(), Limit: "too many objects"}
		s.SetHalt(state.Halt{ID: state.ID{Rule: rule}, Digest: digest, Halt: halt, Approved: true})
		return nil
	})
}

func (p *program) storeApproval(ctx context.Context, store state.Store, done string, change func(*state.State) error) error {
	if p.options.DryRun {
		done = "Nothing was approved (dry run).\n"
	} else if err := store.Update(ctx, change); err != nil {
		return err
	}
	fmt.Fprint(p.stdout, done)
	return nil
}

// itemsOf plans the halted rules with the caller's rights. Only the config file has the externals.
func (p *program) itemsOf(ctx context.Context, store state.Store, shown *state.State) []plan.Item {
	rules, err := installedRules(store, shown)
	if p.options.ConfigFile != "" {
		rules, err = config.Load(p.options.ConfigFile)
	}
	var reader *pass.Pass
	if err == nil {
		rules.Warnings = nil
		reader, err = pass.New(p.readOnly(), rules, nil, p.log)
	}
	if err != nil {
		p.warn("cannot list the objects: %v", err)
		return nil
	}
	options := pass.PlanOptions{Horizon: times.Forever, Statistics: &plan.Statistics{Seen: func() {}}}
	if !slices.ContainsFunc(shown.Halts, state.Halt.OfTenant) {
		for _, halt := range shown.Halts {
			options.Rules = append(options.Rules, halt.Rule)
		}
	}
	result := reader.Plan(ctx, options)
	for _, problem := range result.Errors {
		p.warn("the list is incomplete: %s", problem)
	}
	return result.Items
}

func (p *program) listItems(halt state.Halt, items []plan.Item) {
	namespace, _, _ := strings.Cut(halt.Rule, "/")
	items = slices.DeleteFunc(slices.Clone(items), func(i plan.Item) bool {
		own := i.Rule == halt.Rule && (i.Hold.OfGate() || i.State == plan.Waiting)
		if halt.OfTenant() {
			own = i.Namespace == namespace && i.Hold != nil && i.Hold.Reason == deletion.OfTenant
		}
		return !own || halt.Cluster != "" && i.Cluster != halt.Cluster
	})
	never := time.Now().Add(times.Forever)
	slices.SortStableFunc(items, func(a, b plan.Item) int { return cmp.Or(a.Deadline, never).Compare(cmp.Or(b.Deadline, never)) })
	var rows [][]string
	for _, i := range items[:min(len(items), maxListed)] {
		object := kube.Key{Namespace: i.Namespace, Name: i.Name}.String()
		rows = append(rows, []string{"  " + i.Kind, object, cmp.Or(moment(i.Deadline), "when it is approved, or its clock has run")})
	}
	_ = plan.WriteRows(p.stdout, rows) // The lines that follow would fail too.
	if len(items) > maxListed {
		fmt.Fprintf(p.stdout, "  and %d more, which `tidemark plan --live` lists\n", len(items)-maxListed)
	} else if len(items) == 0 && halt.Objects > 0 && !halt.Reclaim {
		fmt.Fprintln(p.stdout, "  With the daemon's --config.file, and where its data can be reached, they are listed here.")
	}
}

func describe(h state.Halt) string {
	name := "rule " + h.Rule
	if h.OfTenant() {
		name = "ExpiryRule " + h.Rule
	}
	if h.Cluster != "" {
		name += " on cluster " + h.Cluster
	}
	return plan.Printable(name)
}
