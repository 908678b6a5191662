package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
)

// maxPruneInterval is how long a record may outlast archive.keep.
const maxPruneInterval = time.Hour

// pruneWhileLeading removes old records from whichever archive the config has.
func (d *Daemon) pruneWhileLeading(ctx context.Context) {
	d.election.whileLeading(ctx, func(ctx context.Context) {
		defer d.pruneProblem.set("")
		var logged logonce.States
		var next <-chan time.Time
		for configs := d.configs.follow(ctx); ; {
			select {
			case <-ctx.Done():
				return
			case <-configs:
			case <-next:
			}
			if spec := d.configs.current().Archive; spec != nil {
				next = time.After(min(max(time.Duration(spec.Keep)/10, time.Second), maxPruneInterval))
			}
			err := d.prune(ctx)
			if d.pruneProblem.set(errorText(err)); logged.Began("failing", err != nil) && ctx.Err() == nil {
				d.log.Error("Cannot remove old records from the archive, which keeps growing. Tidemark must be allowed to list and delete there", "err", err)
			}
		}
	})
}

// prune removes the records that are older than archive.keep.
func (d *Daemon) prune(ctx context.Context) error {
	c := d.configs.current()
	// A bucket is left to the Deployment, if there is one, so that not every node lists it.
	deployed := slices.ContainsFunc(c.Rules(), func(r *config.Rule) bool { return r.RunsOn("") })
	if c.Archive == nil || d.options.DryRun || c.Archive.S3 != nil && d.options.Node != "" && deployed {
		return nil
	}
	a, err := d.ttl.recorder.Archive()
	if a == nil {
		return err
	}
	removed, err := a.Prune(ctx, time.Now())
	if removed > 0 {
		d.log.Info("Removed old records from the archive", "records", removed, "keep", c.Archive.Keep.String())
	}
	return err
}

// historyHint ends the message for an object that does not exist.
func (d *Daemon) historyHint(resource kube.Resource, key kube.Key) string {
	switch {
	case d.configs.current().Archive != nil:
		return ". If Tidemark has deleted it, `" + d.options.Commands().History(resource.String(), key.Namespace, key.Name) + "` says when and why"
	case d.options.ConfigFile == "":
		return ". If the daemon has an archive, `tidemark history` with its --config.file says what it has deleted"
	}
	return ""
}
