// Package undo lets a deletion be taken back for a while, with nothing set up: the object's record lies in the
// bin, and the volumes of the claims that go with it are retained. It also ends both when their time is up.
package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

const (
	// maxInterval is how long a record or a volume may outlast its time.
	maxInterval = time.Minute
	// listLifetime is how long a volume that another process has retained may go unnoticed.
	listLifetime = 10 * time.Minute
)

type Options struct {
	// Namespace has the bin.
	Namespace string
	// Config returns the one in force.
	Config   func() *config.Config
	Control  *state.Control
	Recorder *archive.Recorder
	// Fence is nil when there is no election.
	Fence deletion.Fence
}

// Keeper is undo on one cluster. It makes no request until a rule needs it.
type Keeper struct {
	Options
	cluster *cluster.Cluster
	// deleter is not the cluster's, so that the end of undo takes none of the rules' rate, and counts as no deletion of theirs.
	deleter *deletion.Deleter
	bin     *archive.Bin
	// The deletions that wait in one namespace share a list of its claims.
	claimLists shared.Runs[claimQuery, claimList]
	// unowned has, by namespace, when a list began that found no claim with an owner.
	unowned    sync.Map
	logged     logonce.States
	unrecorded atomic.Uint64

	mu       sync.Mutex
	volumes  map[string]Volume
	listedAt time.Time
	problem  string
}

// New contacts no cluster.
func New(c *cluster.Cluster, options Options) *Keeper {
	k := &Keeper{
		Options: options, cluster: c, volumes: map[string]Volume{},
		deleter: deletion.New(c.Client, deletion.Options{Fence: options.Fence, DryRun: c.DryRun}),
	}
	k.bin = &archive.Bin{Cluster: c, Namespace: options.Namespace, Deleter: k.deleter, Gate: k.gate}
	return k
}

// gate says why what a rule has left must stay past its time, or is nil. A halt does not: it is about what the rule takes next.
func (k *Keeper) gate(rule string) *deletion.Hold {
	return cmp.Or(k.Control.Hold(rule), deletion.InFreeze(times.Calendar{Freezes: k.Config().Frozen()}, k.cluster.Now()))
}

// Covers reports whether a rule's deletions need a Safeguard. A nil keeper covers none.
func (k *Keeper) Covers(r *config.TTLRule) bool { return k != nil && k.Config().UndoOfTTL(r) > 0 }

// shortest is the least `undo` of the rules that delete, or 0 if none has any.
func (k *Keeper) shortest() (least time.Duration) {
	c := k.Config()
	for i := range c.TTL {
		if undo := c.UndoOfTTL(&c.TTL[i]); undo > 0 && !c.TTL[i].DryRun && (least == 0 || undo < least) {
			least = undo
		}
	}
	return least
}

// Run calls Expire from time to time, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	defer k.forget()
	for k.Control.Await(ctx); ctx.Err() == nil; {
		k.Expire(ctx)
		kube.Sleep(ctx, min(max(cmp.Or(k.shortest(), time.Hour)/10, time.Second), maxInterval))
	}
}

// forget leaves the figures to the next leader.
func (k *Keeper) forget() {
	k.bin.Forget()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.volumes, k.listedAt, k.problem = map[string]Volume{}, time.Time{}, ""
}

// Expire removes the records and lets go of the volumes whose time is up. A failure is logged, and shows in the Status.
func (k *Keeper) Expire(ctx context.Context) {
	if s := k.Status(); k.cluster.DryRun || k.shortest() == 0 && s.BinBytes == 0 && s.Volumes == 0 {
		return
	}
	k.unowned.Clear()
	err := errors.Join(k.bin.Expire(ctx), k.releaseDue(ctx))
	if ctx.Err() != nil || kube.IsUnreachable(err) {
		return
	}
	if k.logged.Began("expiry", err != nil) {
		k.cluster.Log.Warn("Cannot free what is kept for undo; retrying", "err", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.problem = ""; err != nil {
		k.problem = err.Error()
	}
}

// note keeps the figures in step with a volume that has just been written.
func (k *Keeper) note(v *volume) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if delete(k.volumes, v.Name); v.mark != nil {
		k.volumes[v.Name] = v.summary()
	}
}

// releaseDue hands back each volume whose time is up. It lists them, unless there lately was none.
func (k *Keeper) releaseDue(ctx context.Context) error {
	k.mu.Lock()
	before, fresh := maps.Clone(k.volumes), time.Since(k.listedAt) < listLifetime
	k.mu.Unlock()
	if len(before) == 0 && fresh {
		return nil
	}
	listed, err := Retained(ctx, k.cluster.Client)
	if err != nil {
		return fmt.Errorf("cannot list the retained volumes: %w", kube.WithHint(err))
	}
	k.mu.Lock()
	// One that was retained during the list stays.
	maps.DeleteFunc(k.volumes, func(name string, v Volume) bool { return before[name] == v })
	for _, v := range listed {
		k.volumes[v.Name] = v
	}
	k.listedAt = time.Now()
	k.mu.Unlock()

	for _, v := range listed {
		if k.cluster.Now().Before(v.Until) {
			continue
		}
		release := deletion.Outside(func(ctx context.Context) error { return k.release(ctx, v) })
		_, failure := k.deleter.Delete(ctx, deletion.Request{Target: release, Gate: func() *deletion.Hold { return k.gate(v.rule) }})
		if failure != nil && !errors.Is(failure, deletion.ErrWithdrawn) && !apierrors.IsConflict(failure) {
			err = cmp.Or(err, fmt.Errorf("cannot let volume %s go: %w", v.Name, kube.WithHint(failure)))
		}
	}
	return err
}

// release reads the volume again, since a restore may have begun. It never deletes the PersistentVolume:
// under Retain that would leak the disk.
func (k *Keeper) release(ctx context.Context, listed Volume) error {
	v, err := readVolume(ctx, k.cluster.Client, listed.Name)
	if err != nil || v == nil || v.mark == nil || k.cluster.Now().Before(v.mark.Until) {
		return err
	}
	if err := v.handBack(ctx, k.cluster.Client); err != nil {
		return err
	}
	k.note(v)
	k.cluster.Log.Info("Let a retained volume go", "rule", listed.rule, "volume", v.Name, "claim", listed.Claim.String(),
		"phase", v.Status.Phase, "policy", v.Spec.PersistentVolumeReclaimPolicy)
	return nil
}

// Status is what undo holds on one cluster, and what it has missed.
type Status struct {
	Cluster     string `json:"cluster,omitempty"`
	BinBytes    int64  `json:"binBytes"`
	Volumes     int    `json:"retainedVolumes"`
	VolumeBytes int64  `json:"retainedBytes"`
	// Until is when the last of the volumes is let go.
	Until      time.Time `json:"retainedUntil,omitzero"`
	Unrecorded uint64    `json:"unrecordedTotal"`
	// Problem says why records or volumes outlast their time.
	Problem string `json:"problem,omitempty"`
}

// Status makes no request.
func (k *Keeper) Status() Status {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := Status{Cluster: k.cluster.Name, BinBytes: k.bin.Bytes(), Volumes: len(k.volumes), Unrecorded: k.unrecorded.Load(), Problem: k.problem}
	for _, v := range k.volumes {
		s.VolumeBytes, s.Until = s.VolumeBytes+v.Bytes, times.Latest(s.Until, v.Until)
	}
	return s
}
