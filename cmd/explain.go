package cmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/pass"
)

func (p *program) addExplain() {
	var (
		subject pass.Subject
		words   []string
		output  string
	)
	command := p.command("explain", "Show the rule, clock and deadline of one object, or why it has none. For a quota, show who uses it.", func(ctx context.Context) error {
		subject.Kind, subject.Name, _ = strings.Cut(strings.Join(words, "/"), "/")
		if subject.Kind == "" || subject.Name == "" || strings.Contains(subject.Name, "/") {
			return errors.New("name one object as KIND/NAME, such as job/nightly, and its namespace with -n")
		}
		return p.explain(ctx, subject, output)
	})
	command.Arg("object", "KIND/NAME, with kubectl's names for kinds.").Required().StringsVar(&words)
	command.Flag("in", "The object's namespace. Default: the kubeconfig's.").Short('n').PlaceHolder("NAMESPACE").StringVar(&subject.Namespace)
	command.Flag("cluster", "In a fleet, look only in this cluster or workspace.").PlaceHolder("NAME").StringVar(&subject.Cluster)
	command.Flag("output", "text or json.").Short('o').Default("text").EnumVar(&output, "text", "json")
	p.addLive(command)
}

func (p *program) explain(ctx context.Context, subject pass.Subject, output string) error {
	// Someone who types --namespace alone means what kubectl means by it.
	if subject.Namespace == "" && p.namespaceGiven {
		subject.Namespace, p.options.Namespace = p.options.Namespace, ownNamespace()
	}
	rules, err := p.rules(ctx)
	if err != nil {
		return err
	}
	d, err := p.reader(rules)
	if err != nil {
		return err
	}
	explanations, err := d.Explain(ctx, subject)
	if output == "json" && len(explanations) > 0 {
		encoder := json.NewEncoder(p.stdout)
		encoder.SetIndent("", "  ")
		return errors.Join(err, encoder.Encode(explanations))
	}
	for i, x := range explanations {
		if i > 0 {
			fmt.Fprintln(p.stdout)
		}
		err = errors.Join(err, writeExplanation(p.stdout, x, time.Now()))
	}
	return err
}

func writeExplanation(w io.Writer, x pass.Explanation, now time.Time) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(table, "%s:\t%s\n", label, plan.Printable(text))
		}
	}
	line("Object", x.Kind+" "+kube.Key{Namespace: x.Namespace, Name: x.Name}.String())
	line("Cluster", x.Cluster)
	for _, passed := range x.TTL.Passed {
		line("Not rule", passed.Rule+", because "+passed.Reason)
	}
	line("Rule", x.TTL.Rule+dryRunNote(x.TTL.DryRun))
	line("ExpiryRule", x.TTL.ExpiryRule)
	if !x.TTL.Since.IsZero() {
		line("Clock", x.TTL.Clock+", at "+moment(x.TTL.Since, now))
	}
	line("Renewed", moment(x.TTL.Renewed, now))
	switch {
	case x.Groups != nil && x.TTL.Rule == "": // Few quotas expire, and nobody asks why not.
	case x.TTL.Deadline.IsZero():
		line("Deadline", absence(x.TTL.Unknown)+", because "+x.TTL.Reason)
	default:
		line("TTL", x.TTL.Reason)
		line("Deadline", moment(x.TTL.Deadline, now))
	}
	line("Reclaim", x.TTL.Reclaim)
	line("Held", x.TTL.Held)
	goes := "Goes sooner"
	if x.TTL.Deadline.IsZero() {
		goes = "Goes anyway"
	}
	for _, end := range x.TTL.Sooner {
		line(goes, strings.TrimSuffix(end.Reason+", at "+moment(end.At, now), ", at "))
	}
	if contents := x.TTL.Contents; contents != nil {
		line("Takes with it", contents.Summary())
		line("Kept in it", contents.KeptSummary())
	}
	for _, sweep := range x.Sweeps {
		line("Sweep", fmt.Sprintf("%s%s, %s: %s", sweep.Rule, dryRunNote(sweep.DryRun),
			strings.TrimSpace(string(sweep.State)+" "+moment(sweep.Deadline, now)), sweep.Reason))
	}
	for _, quota := range x.Quotas {
		line("Quota", quota)
	}
	for _, group := range x.Groups {
		usage := group.Text(group.Used) + " of " + group.Text(group.Limit)
		if !group.Until.IsZero() {
			usage += ", until " + moment(group.Until, now)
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
	return table.Flush()
}

func absence(unknown bool) string {
	if unknown {
		return "not known"
	}
	return "none"
}

func dryRunNote(dryRun bool) string {
	if dryRun {
		return " (dry run)"
	}
	return ""
}

// moment writes a time with its distance from now, or nothing for the zero time.
func moment(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	distance := "in " + plan.Roughly(t.Sub(now))
	if t.Before(now) {
		distance = plan.Roughly(now.Sub(t)) + " ago"
	}
	return t.UTC().Format(time.RFC3339) + " (" + distance + ")"
}
