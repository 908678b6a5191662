package cmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"filippo.io/age"

	"github.com/tidemark/tidemark/internal/restore"
)

type restoreFlags struct {
	recordFlags
	identity string
	print    bool
	noKeep   bool
}

func (p *program) addRestore() {
	var flags restoreFlags
	const help = "Create deleted objects again from the bin or the archive, with your own rights. Overwrites nothing."
	command := p.command("restore", help, func(ctx context.Context) error { return p.restore(ctx, &flags) })
	flags.addTo(command)
	command.Flag("identity", "The file of a private key for archive.recipients.").PlaceHolder("FILE").StringVar(&flags.identity)
	command.Flag("print", "Print the manifests, and create nothing. So does --dry-run.").BoolVar(&flags.print)
	command.Flag("no-keep", "Leave out the label that keeps a rule from taking it again, so that its TTL starts anew.").BoolVar(&flags.noKeep)
}

func (p *program) restore(ctx context.Context, flags *restoreFlags) error {
	if len(flags.words) == 0 && flags.Rule == "" && flags.Since.IsZero() {
		return errors.New("say what to restore: one object as KIND/NAME, or all that went with --rule and --since")
	}
	identities, err := readIdentities(flags.identity)
	if err != nil {
		return err
	}
	a, entries, err := p.findRecords(ctx, &flags.recordFlags)
	if err == nil {
		entries, err = restore.Choose(ctx, a, entries, flags.Filter)
	}
	if err != nil || len(entries) == 0 {
		return cmp.Or(err, errors.New(flags.noRecord()))
	}

	printOnly, connect := flags.print || p.options.DryRun, p.connector.HomeIfAny
	if printOnly {
		connect = p.clusterAtHand
	}
	c, err := connect()
	switch {
	case err != nil:
		return err
	case c != nil:
		if err := c.Client.Probe(ctx); err != nil && printOnly {
			c = nil
		} else if err != nil {
			return err
		}
	case !printOnly:
		return errors.New("no cluster to restore to: give --kubeconfig or set KUBECONFIG; --print does without")
	}
	restorer := restore.Restorer{
		Archive: a, Identities: identities, Cluster: c, PrepareOnly: printOnly, NoKeep: flags.noKeep, Named: flags.Name != "",
		Stdout: p.stdout, Stderr: p.stderr, Skipped: p.warnOfSkipped,
	}
	return errors.Join(restorer.Run(ctx, entries), ctx.Err())
}

func readIdentities(path string) ([]age.Identity, error) {
	if path == "" {
		return nil, nil
	}
	if strings.HasPrefix(path, "AGE-SECRET-KEY-") {
		return nil, errors.New("--identity takes the path of a file, not the key itself")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--identity: %w", err)
	}
	// A key that was pasted from a password manager often has spaces around it.
	identities, err := age.ParseIdentities(bytes.NewReader(regexp.MustCompile(`(?m)^[ \t]+|[ \t\r]+$`).ReplaceAll(text, nil)))
	if err != nil { // Its text may quote a key.
		return nil, fmt.Errorf("--identity: %s is not a file of private keys as age-keygen writes it, with lines that begin with AGE-SECRET-KEY-", path)
	}
	return identities, nil
}
