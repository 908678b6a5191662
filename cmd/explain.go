package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/pass"
)

type explainFlags struct {
	pass.Subject
	words  []string
	output string
}

func (p *program) addExplain() {
	var flags explainFlags
	const help = "Show the rule, clock and deadline of one object, or why it has none. For a quota, show who uses it."
	command := p.command("explain", help, func(ctx context.Context) error { return p.explain(ctx, flags) })
	command.Arg("object", "KIND/NAME, with kubectl's names for kinds.").Required().StringsVar(&flags.words)
	addIn(command, &flags.Namespace, "The object's namespace. Default: the kubeconfig's.")
	command.Flag("cluster", "In a fleet, look only in this cluster or workspace.").PlaceHolder("NAME").StringVar(&flags.Cluster)
	command.Flag("output", "text or json.").Short('o').Default("text").EnumVar(&flags.output, "text", "json")
	p.addLive(command)
}

func (p *program) explain(ctx context.Context, flags explainFlags) (err error) {
	if flags.Kind, flags.Name, err = objectNamed(flags.words); err != nil {
		return err
	}
	p.takeNamespaceFor(&flags.Namespace)
	rules, err := p.rules(ctx)
	if err != nil {
		return err
	}
	reader, err := pass.New(p.readOnly(), rules, nil, p.log)
	if err != nil {
		return err
	}
	explanations, err := reader.Explain(ctx, flags.Subject)
	if flags.output == "json" && len(explanations) > 0 {
		return errors.Join(err, plan.WriteJSON(p.stdout, explanations))
	}
	var rows [][]string
	for _, x := range explanations {
		rows = append(append(rows, explanationRows(x)...), nil)
	}
	return errors.Join(err, plan.WriteRows(p.stdout, rows[:max(len(rows)-1, 0)]))
}

func explanationRows(x pass.Explanation) (rows [][]string) {
	line := func(label, text string) {
		if text != "" {
			rows = append(rows, []string{label + ":", text})
		}
	}
	line("Object", x.Kind+" "+kube.Key{Namespace: x.Namespace, Name: x.Name}.String())
	line("Cluster", x.Cluster)
	for _, passed := range x.TTL.Passed {
		line("Not rule", passed.Rule+", because "+passed.Reason)
	}
	line("Rule", x.TTL.Rule+plan.DryRunNote(x.TTL.DryRun))
	line("ExpiryRule", x.TTL.ExpiryRule)
	if !x.TTL.Since.IsZero() {
		line("Clock", x.TTL.Clock+", at "+moment(x.TTL.Since))
	}
	line("Renewed", moment(x.TTL.Renewed))
	switch {
	case x.Groups != nil && x.TTL.Rule == "": // Few quotas expire, and nobody asks why not.
	case x.TTL.Deadline.IsZero() && x.TTL.Unknown:
		line("Deadline", "not known, because "+x.TTL.Reason)
	case x.TTL.Deadline.IsZero():
		line("Deadline", "none, because "+x.TTL.Reason)
	default:
		line("TTL", x.TTL.Reason)
		line("Deadline", moment(x.TTL.Deadline))
	}
	line("Reclaim", x.TTL.Reclaim)
	line("Held", x.TTL.Held)
	goes := "Goes sooner"
	if x.TTL.Deadline.IsZero() {
		goes = "Goes anyway"
	}
	for _, end := range x.TTL.Sooner {
		line(goes, strings.TrimSuffix(end.Reason+", at "+moment(end.At), ", at "))
	}
	if contents := x.TTL.Contents; contents != nil {
		line("Takes with it", contents.Summary())
		line("Kept in it", contents.KeptSummary())
	}
	for _, sweep := range x.Sweeps {
		line("Sweep", fmt.Sprintf("%s%s, %s: %s", sweep.Rule, plan.DryRunNote(sweep.DryRun),
			strings.TrimSpace(string(sweep.State)+" "+moment(sweep.Deadline)), sweep.Reason))
	}
	for _, quota := range x.Quotas {
		line("Quota", quota)
	}
	for _, group := range x.Groups {
		usage := group.Text(group.Used) + " of " + group.Text(group.Limit)
		if !group.Until.IsZero() {
			usage += ", until " + moment(group.Until)
		}
		if group.Name == "" {
			line("Used", usage)
		} else {
			line("Group", group.Name+": "+usage)
		}
		for _, namespace := range group.Namespaces {
			line("  Namespace", namespace.Name+": "+group.Text(namespace.Used))
		}
	}
	for _, note := range slices.Concat(x.TTL.Notes, x.Notes) {
		line("Note", note)
	}
	return rows
}
