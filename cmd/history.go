package cmd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/config"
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
	addIn(command, &f.Namespace, "Only this namespace, and what was in it.")
	command.Flag("rule", "Only what this rule deleted.").PlaceHolder("NAME").StringVar(&f.Rule)
	parsed(&f.Since, pastTime,
		command.Flag("since", "Only what went within this time, such as 2h, or since one such as 2026-12-31T18:00:00Z.").PlaceHolder("TIME"))
	command.Flag("cluster", "In a fleet, only what went in this cluster or workspace.").PlaceHolder("NAME").StringVar(&f.Cluster)
}

func pastTime(text string) (time.Time, error) {
	if ago, err := times.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	since, err := times.ParseTime(text)
	if err != nil {
		err = errors.New("it is neither a duration such as 2h nor a time such as 2026-12-31T18:00:00Z")
	}
	return since, err
}

// findRecords reads the config's archive, or else the bin. The entries are good even with an error.
func (p *program) findRecords(ctx context.Context, f *recordFlags) (a *archive.Archive, _ []archive.Entry, err error) {
	if f.Kind, f.Name, err = objectNamed(f.words); err != nil {
		return nil, nil, err
	}
	if a, err = p.openRecords(ctx, f); err != nil {
		return nil, nil, err
	}
	entries, err := a.Find(ctx, f.Filter, p.warnOfSkipped)
	return a, entries, err
}

func (p *program) openRecords(ctx context.Context, f *recordFlags) (*archive.Archive, error) {
	loaded, err := config.Load(p.options.ConfigFile)
	if err != nil {
		return nil, err
	}
	c, unusable := p.clusterAtHand()
	var binUntil time.Time
	if c != nil && p.namespaceGiven && f.Namespace == "" {
		binUntil, _ = (&archive.Bin{Cluster: c, Namespace: p.options.Namespace}).Look(ctx) // A bin that cannot be read is of no use.
	}
	if binUntil.IsZero() {
		p.takeNamespaceFor(&f.Namespace)
	}
	switch {
	case loaded.Archive == nil && c == nil:
		return nil, errors.Join(unusable, errors.New("give --kubeconfig for the cluster's bin, or the daemon's --config.file for its archive"))
	case loaded.Archive == nil:
		f.bin = p.options.Namespace
		return archive.OpenBin(ctx, c.Client, f.bin, p.warnOfSkipped)
	}
	a, err := archive.Open(loaded.Archive)
	if err == nil && c != nil && loaded.Archive.Recipients == nil {
		a.Bin = sync.OnceValues(func() (*archive.Archive, error) {
			return archive.OpenBin(ctx, c.Client, p.options.Namespace, p.warnOfSkipped)
		})
	}
	return a, err
}

func (p *program) warnOfSkipped(err error) { p.warn("skipped %v", err) }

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
			return errors.Join(err, plan.WriteJSON(p.stdout, append([]archive.Entry{}, entries...)))
		case len(entries) == 0:
			fmt.Fprintf(p.stdout, "Nothing found: %s.\n", flags.noRecord())
			return nil
		}
		return errors.Join(err, plan.WriteRows(p.stdout, historyRows(entries)))
	})
	flags.addTo(command)
	command.Flag("output", "table or json.").Short('o').Default("table").EnumVar(&output, "table", "json")
}

func historyRows(entries []archive.Entry) [][]string {
	rows := [][]string{{"DELETED", "CLUSTER", "RULE", "KIND", "NAMESPACE", "NAME", "WHY"}}
	for _, e := range entries {
		why := e.Reason
		if e.WithNamespace {
			why = "with its Namespace"
		} else if e.Contents > 0 {
			why += fmt.Sprintf("; objects in it: %d", e.Contents)
		}
		rows = append(rows, []string{e.Time.Format(time.RFC3339), e.Cluster, e.Rule, e.Kind, e.Namespace, e.Name, why})
	}
	return plan.WithoutEmpty("CLUSTER", rows)
}
