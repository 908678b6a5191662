// Package outside runs a configured external on an endpoint: it joins the
// public runner to a store, the shared informers and the executor.
package outside

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/store/command"
	"github.com/tidemark/tidemark/internal/store/directory"
	"github.com/tidemark/tidemark/internal/store/s3"
	"github.com/tidemark/tidemark/reconcile/external"
)

// healthInterval is how often the runner's state is copied to the board.
const healthInterval = time.Second

// Rule runs one external on one endpoint.
type Rule struct {
	rule     *config.External
	endpoint *kube.Endpoint
	owners   owners
	runner   *external.Runner
	provider external.Provider
	removal  removal
	// health is set by Run.
	health *health.Rule
}

// New makes no request. node is the one whose disk this process cleans, or empty.
func New(endpoint *kube.Endpoint, rule *config.External, protected config.Globs, node string) (*Rule, error) {
	log := endpoint.Log.With("rule", rule.Name)
	if namespace := rule.Owner.Namespace; namespace != "" && protected.Match(namespace) {
		return nil, fmt.Errorf("owner.namespace %s is protected, so the rule could never delete anything; see protectedNamespaces and --namespace", namespace)
	}
	provider, err := newProvider(rule, log)
	if err != nil {
		return nil, err
	}
	r := &Rule{rule: rule, endpoint: endpoint, owners: owners{endpoint, rule, node}, provider: provider}
	r.runner, err = external.NewRunner(provider, r.owners, external.Options{
		Grace:        time.Duration(rule.Grace),
		Every:        time.Duration(rule.Every),
		StartupDelay: time.Duration(rule.StartupDelay),
		Brake:        new(external.Brake(rule.Brake)),
		DryRun:       rule.DryRun || endpoint.DryRun,
		Ignore: func(o external.Owner) bool {
			return protected.Match(o.Namespace) || rule.Owner.Namespace != "" && o.Namespace != rule.Owner.Namespace
		},
		Gate: func(ctx context.Context, _ external.Item, remove func(context.Context) error) error {
			_, err := endpoint.Executor.Remove(ctx, rule.DryRun, remove)
			return err
		},
		ForceHint: fmt.Sprintf("check `tidemark plan`, then run `tidemark once --rule %s --force`", rule.Name),
		Log:       log,
	})
	return r, err
}

func newProvider(rule *config.External, log *slog.Logger) (external.Provider, error) {
	switch d, b, e := rule.Directory, rule.S3, rule.Exec; {
	case d != nil:
		return directory.New(d.Root, rule.Layout, log)
	case b != nil:
		return s3.New(s3.Config{Endpoint: b.Endpoint, Region: b.Region, Bucket: b.Bucket, Prefix: b.Prefix}, rule.Layout)
	default:
		return command.New(command.Config{
			List: e.List, Delete: e.Delete, Ensure: e.Ensure, ReadMarker: e.ReadMarker, WriteMarker: e.WriteMarker,
			Timeout: time.Duration(e.Timeout), OutputLimit: int64(e.OutputLimit), Namespace: rule.Owner.Namespace,
		}), nil
	}
}

// Run follows the owners and makes rounds until ctx ends. Ending it deletes
// nothing, whether the cause is a reload, a lost Lease or a cluster that has left.
func (r *Rule) Run(ctx context.Context, board *health.Board) {
	r.health = board.Add(r.rule.Name, "list", "marker", "delete", "ensure")
	defer r.health.Remove()
	r.health.Report("owners", health.ErrStarting)

	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { _ = r.runner.Run(ctx) }) // It only returns the context's error.

	want := kube.Want{FieldSelector: r.owners.watchSelector()}
	following := r.endpoint.Follow(ctx, string(r.rule.Owner.APIVersion), r.rule.Owner.Kind, want, r.handle)
	defer following.Close()

	counted := map[string]uint64{}
	for kube.Sleep(ctx, healthInterval) {
		status := r.runner.Status()
		r.health.Report("store", trouble(status))
		for reason, total := range status.Errors {
			for ; counted[reason] < total; counted[reason]++ {
				r.health.CountError(reason)
			}
		}
	}
}

func (r *Rule) handle(event kube.Event) {
	if r.removal.proves(event, r.endpoint.Now()) {
		r.runner.Reset()
	}
	switch event.Type {
	case kube.Changed:
		r.runner.OwnerSeen(ownerOf(event.Object))
	case kube.Deleted:
		r.runner.OwnerDeleted(ownerOf(event.Object))
	case kube.Synced, kube.Resumed:
		r.health.Report("owners", nil)
	case kube.Broken:
		r.health.Report("owners", event.Err)
	case kube.Listing, kube.Progress:
	}
}

// trouble is why a rule is not ready, or nil.
func trouble(s external.Status) error {
	switch {
	case s.Halted != "":
		return logged("halted: " + s.Halted)
	case s.Err != nil:
		return logged(s.Err.Error())
	default:
		return nil
	}
}

// logged is a problem that the runner has already put in the log, so the board need not.
type logged string

func (l logged) Error() string      { return string(l) }
func (logged) Is(target error) bool { return errors.Is(target, health.ErrStarting) }

// Once makes one pass, waiting out the grace period. force passes the brake.
func (r *Rule) Once(ctx context.Context, force bool) error {
	pass := r.runner.Once
	if force {
		pass = r.runner.Force
	}
	err := pass(ctx)
	if skipped := r.skipped(); len(skipped) > 0 {
		return errors.Join(err, fmt.Errorf("%d directories could not be searched; the first: %s", len(skipped), skipped[0].Reason))
	}
	return err
}

// skipped are the places whose items the runner has never heard of.
func (r *Rule) skipped() []external.Problem {
	if d, ok := r.provider.(*directory.Provider); ok {
		return d.Skipped()
	}
	return nil
}
