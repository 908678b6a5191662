// Package controller runs a configured external on a cluster: it joins the public runner to a store,
// the shared informers, the gate and the Deleter.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/external"
	"github.com/tidemark/tidemark/reconcile/external/directory"
	"github.com/tidemark/tidemark/reconcile/external/exec"
	"github.com/tidemark/tidemark/reconcile/external/s3"
)

// Rule runs one external on a cluster.
type Rule struct {
	spec    *config.External
	cluster *cluster.Cluster
	// node is the one whose disk this process cleans, or empty.
	node   string
	dryRun bool
	log    *slog.Logger
	runner *external.Runner
	// store names the kind of provider. directory and bucket are the provider, if it is such a one.
	store     string
	directory *directory.Provider
	bucket    *s3.Provider
	removal   removal
	// restored has the UID that each restored owner had, or "" once its item has been looked for.
	restored  sync.Map
	control   *state.Control
	described brake.Rule
	calendar  times.Calendar
	// guard is set when the work begins, and health by Run.
	guard  atomic.Pointer[state.Guard]
	health *health.Rule
}

// New makes no request.
func New(
	c *cluster.Cluster, spec *config.External, from *config.Config, described brake.Rule, control *state.Control, node string,
) (r *Rule, err error) {
	protected, undo := from.ProtectedNamespaces, from.UndoOf(spec.Undo)
	if namespace := spec.Owner.Namespace; namespace != "" && protected.Match(namespace) {
		return nil, fmt.Errorf("owner.namespace %s is protected, so the rule could never delete anything; "+
			"see protectedNamespaces and --namespace", namespace)
	}
	r = &Rule{
		spec: spec, cluster: c, node: node, dryRun: spec.DryRun || c.DryRun, log: c.Log.With("rule", spec.Name),
		control: control, described: described, calendar: times.Calendar{Freezes: from.Frozen()},
	}
	var provider external.Provider
	switch d, b := spec.Directory, spec.S3; {
	case d != nil:
		r.directory = &directory.Provider{Root: d.Root, Layout: spec.Layout, Undo: undo, Log: r.log}
		r.store, provider = "directory", r.directory
	case b != nil:
		r.bucket, err = s3.New(location.BucketConfig{Endpoint: b.Endpoint, Region: b.Region, Bucket: b.Bucket, Prefix: b.Prefix}, spec.Layout)
		r.store, provider = "s3", r.bucket
	default:
		r.store, provider = "exec", exec.New(spec.Exec, spec.Owner.Namespace)
	}
	if err != nil {
		return nil, err
	}
	r.runner, err = external.NewRunner(provider, owners{r}, external.Options{
		Grace:        time.Duration(spec.Grace),
		Every:        time.Duration(spec.Every),
		StartupDelay: time.Duration(spec.StartupDelay),
		Brake:        runnerBrake(spec.Limits),
		DryRun:       r.dryRun,
		// A limit of the rule's own, or no undo, is a person's word that items may go for good.
		Final: func(ctx context.Context) bool {
			return undo > 0 && !spec.DryRun && spec.Limits.Strict && r.directory == nil && (r.bucket == nil || !r.bucket.Versioned(ctx))
		},
		Ignore: func(o external.Owner) bool {
			return protected.Match(o.Namespace) || spec.Owner.Namespace != "" && o.Namespace != spec.Owner.Namespace
		},
		Gate: func(ctx context.Context, _ external.Item, remove func(context.Context) error) error {
			_, err := c.Deleter.Delete(ctx, deletion.Request{Target: deletion.Outside(remove), DryRun: spec.DryRun, Gate: r.gate})
			return err
		},
		Paused:    func() bool { return r.gate() != nil },
		ForceHint: fmt.Sprintf("check `%s`, then approve the rule or run `%s`", control.Plan(), control.Force(spec.Name)),
		Log:       r.log,
	})
	return r, err
}

// Run follows the owners and makes rounds until ctx ends. Ending it deletes
// nothing, whether the cause is a reload, a lost Lease or a cluster that has left.
func (r *Rule) Run(ctx context.Context, board *health.Board) {
	r.health = board.Add(r.spec.Name, r.dryRun, "list", "marker", "delete", "ensure")
	defer r.health.Remove()
	r.health.Report("owners", kube.ErrStarting)
	defer r.openGate(false).Close()
	r.follow(external.Status{})

	defer shared.Start(ctx, r.keepTrash, func(ctx context.Context) { _ = r.runner.Run(ctx) })() // It only returns the context's error.

	want := informer.Want{FieldSelector: r.nodeSelector()}
	if namespace := r.spec.Owner.Namespace; namespace != "" {
		want.FieldSelector = strings.TrimPrefix(want.FieldSelector+",metadata.namespace="+namespace, ",")
	}
	following := r.cluster.Informers.Follow(string(r.spec.Owner.APIVersion), r.spec.Owner.Kind, want, r.handle)
	defer following.Close()

	defer shared.Start(ctx, func(ctx context.Context) { r.cluster.Client.History.OnRestore(ctx, r.runner.Reset) })()

	counted := map[string]uint64{}
	for kube.Sleep(ctx, time.Second) {
		status := r.runner.Status()
		r.follow(status)
		r.health.Report("store", trouble(status))
		for reason, total := range status.Errors {
			for ; counted[reason] < total; counted[reason]++ {
				r.health.CountError(reason)
			}
		}
	}
}

func (r *Rule) handle(event informer.Event) {
	if r.removal.proves(event, r.cluster.Now()) {
		r.runner.Reset()
	}
	switch event.Type {
	case informer.Changed:
		r.runner.OwnerSeen(r.seen(event.Object))
	case informer.Deleted:
		r.restored.Delete(ownerOf(event.Object))
		r.runner.OwnerDeleted(ownerOf(event.Object))
	case informer.Synced, informer.Resumed:
		r.health.Report("owners", nil)
	case informer.Broken:
		r.health.Report("owners", event.Err)
	}
}

// trouble is why a rule is not ready, or nil.
func trouble(s external.Status) error {
	if s.Halted != "" {
		return logged("halted: " + s.Halted)
	} else if s.Err != nil {
		return logged(s.Err.Error())
	}
	return nil
}

// logged is a problem that the runner has already put in the log, so the board need not.
type logged string

func (l logged) Error() string      { return string(l) }
func (logged) Is(target error) bool { return errors.Is(target, kube.ErrStarting) }

// Once makes one pass, waiting out the grace period. force passes the brake.
func (r *Rule) Once(ctx context.Context, force bool) error {
	if hold := deletion.InFreeze(r.calendar, r.cluster.Now()); hold != nil {
		r.log.Info("Leaving outside data alone, since " + hold.Message)
		return nil
	}
	guard := r.openGate(force)
	defer guard.Close()
	guard.Count(brake.Tally{}, r.cluster.Now())
	pass := r.runner.Once
	if force {
		pass = r.runner.Force
	}
	err := pass(ctx)
	guard.Count(brake.Tally{Waiting: r.runner.Status().Orphans}, r.cluster.Now())
	if errors.Is(err, external.ErrPaused) {
		err = cmp.Or(r.gate().Err(), err)
	}
	err = errors.Join(err, r.tendTrash(ctx, err == nil))
	if skipped := r.skipped(); len(skipped) > 0 {
		return errors.Join(err, fmt.Errorf("%d directories could not be searched; the first: %s", len(skipped), skipped[0].Reason))
	}
	return err
}

// skipped are the places whose items the runner has never heard of.
func (r *Rule) skipped() []external.Problem {
	if r.directory != nil {
		return r.directory.Skipped()
	}
	return nil
}

// The runner counts the orphans whose owner it did not see go, and keeps that halt in the root's marker.
// The guard adds pauses and the approval of a first deletion, and shows the runner's halt in the state.

// runnerBrake gives the runner a rule's limits. All outside data is of the class data.
func runnerBrake(limits brake.Limits) *external.Brake {
	switch {
	case limits.Off:
		return &external.Brake{Percent: 100}
	case limits.Strict:
		return &external.Brake{Items: brake.MaxData}
	}
	return &external.Brake{Percent: limits.Percent, Items: limits.Objects}
}

func (r *Rule) id() state.ID { return state.ID{Cluster: r.cluster.Name, Rule: r.spec.Name} }

func (r *Rule) openGate(force bool) *state.Guard {
	guard := r.control.Guard(r.id(), r.described, state.ModeOf(r.dryRun, force), r.cluster.Log)
	r.guard.Store(guard)
	return guard
}

// gate says why the rule may not delete now, or is nil.
func (r *Rule) gate() *deletion.Hold {
	return cmp.Or(r.guard.Load().Hold(brake.ByRule), deletion.InFreeze(r.calendar, r.cluster.Now()))
}

// follow tells the guard how the runner stands, and the runner of an approval.
func (r *Rule) follow(s external.Status) {
	guard := r.guard.Load()
	var halt *state.Halt
	if s.Halted != "" {
		// The rest names the marker's place, which is not for all who can read the state.
		cause, _, _ := strings.Cut(s.Halted, ". ")
		halt = &state.Halt{Cause: cause, Final: s.Foreign}
		halt.Halt = brake.Halt{Since: s.HaltedSince.UTC(), Objects: s.Orphans, Limit: "too many items"}
	}
	// Before the first look at the root, a stored halt may still stand. One approval is to be enough, so none is asked for until then.
	looked := s.Rounds > 0 || r.spec.Every == 0
	if (looked || halt != nil) && guard.Mirror(halt) {
		r.runner.Approve()
	}
	guard.Count(brake.Tally{Waiting: s.Orphans, Partial: !looked}, r.cluster.Now())
}
