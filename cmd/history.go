package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
)

// recordFlags select records, for history and restore alike.
type recordFlags struct {
	archive.Filter
	words []string
	// bin is the namespace whose bin was read, if the config has no archive.
	bin string
}

func (f *recordFlags) addTo(command *kingpin.CmdClause) {
	command.Arg("object", "KIND/NAME, such as job/nightly or namespace/preview-7.").StringsVar(&f.words)
	command.Flag("in", "Only this namespace, and what was in it.").Short('n').PlaceHolder("NAMESPACE").Action(given("-n", &f.Namespace)).StringVar(&f.Namespace)
	command.Flag("rule", "Only what this rule deleted.").PlaceHolder("NAME").Action(given("--rule", &f.Rule)).StringVar(&f.Rule)
	command.Flag("since", "Only what went within this time, such as 2h, or since one such as 2026-12-31T18:00:00Z.").PlaceHolder("TIME").SetValue(pastTime{&f.Since})
	command.Flag("cluster", "In a fleet, only what went in this cluster or workspace.").PlaceHolder("NAME").Action(given("--cluster", &f.Cluster)).StringVar(&f.Cluster)
}

// pastTime is the value of --since.
type pastTime struct{ *time.Time }

func (p pastTime) Set(text string) error {
	if ago, err := times.ParseDuration(text); err == nil {
		*p.Time = time.Now().Add(-ago)
	} else if *p.Time, err = times.ParseTime(text); err != nil {
		return fmt.Errorf("--since %q is neither a duration such as 2h nor a time such as 2026-12-31T18:00:00Z", text)
	}
	return nil
}

// findRecords opens the archive or the bin. The entries are good even with an error.
func (p *program) findRecords(ctx context.Context, f *recordFlags) (*archive.Archive, []archive.Entry, error) {
	if len(f.words) > 0 {
		f.Kind, f.Name, _ = strings.Cut(strings.Join(f.words, "/"), "/")
		if f.Kind == "" || f.Name == "" || strings.Contains(f.Name, "/") {
			return nil, nil, errors.New("name one object as KIND/NAME, such as job/nightly, and its namespace with -n")
		}
	}
	a, err := p.openRecords(ctx, f)
	if err != nil {
		return nil, nil, err
	}
	entries, err := a.Find(ctx, f.Filter, p.warnOfSkipped)
	return a, entries, err
}

func (p *program) warnOfSkipped(err error) {
	fmt.Fprintln(p.stderr, "warning: skipped", plan.Printable(err.Error()))
}

// noRecord is the answer when nothing matches.
func (f *recordFlags) noRecord() string {
	where := ""
	if f.Namespace != "" {
		where = " in namespace " + f.Namespace
	}
	if f.bin != "" {
		return "no record" + where + " matches in the bin of namespace " + f.bin + ", which has what TTL rules deleted within their undo, " +
			"apart from finished runs; for another give --namespace, and for an archive the daemon's --config.file"
	}
	return "no record" + where + " matches; the archive has only what TTL rules deleted, and only for as long as archive.keep says"
}

func (p *program) addHistory() {
	var (
		flags  recordFlags
		output string
	)
	command := p.command("history", "Show what was deleted, when and why, from the bin or the archive.", func(ctx context.Context) error {
		_, entries, err := p.findRecords(ctx, &flags)
		switch {
		case len(entries) == 0 && err != nil:
			return err
		case output == "json":
			encoder := json.NewEncoder(p.stdout)
			encoder.SetIndent("", "  ")
			return errors.Join(err, encoder.Encode(append([]archive.Entry{}, entries...)))
		case len(entries) == 0:
			fmt.Fprintf(p.stdout, "Nothing found: %s.\n", flags.noRecord())
			return nil
		}
		return errors.Join(err, writeHistory(p.stdout, entries))
	})
	flags.addTo(command)
	command.Flag("output", "table or json.").Short('o').Default("table").EnumVar(&output, "table", "json")
}

func writeHistory(w io.Writer, entries []archive.Entry) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	clustered := slices.ContainsFunc(entries, func(e archive.Entry) bool { return e.Cluster != "" })
	row := func(cells ...string) {
		if !clustered {
			cells = slices.Delete(cells, 1, 2)
		}
		for i, cell := range cells {
			cells[i] = plan.Printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("DELETED", "CLUSTER", "RULE", "KIND", "NAMESPACE", "NAME", "WHY")
	for _, e := range entries {
		why := e.Reason
		if e.WithNamespace {
			why = "with its Namespace"
		} else if e.Contents > 0 {
			why += fmt.Sprintf("; objects in it: %d", e.Contents)
		}
		row(e.Time.Format(time.RFC3339), e.Cluster, e.Rule, e.Kind, e.Namespace, e.Name, why)
	}
	return table.Flush()
}
