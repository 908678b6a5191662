package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

const (
	// revertTimeout bounds the revert after a DELETE was refused.
	revertTimeout = 10 * time.Second
	// listLifetime is how long a volume that another process has retained may go unnoticed.
	listLifetime = 10 * time.Minute
)

// retention keeps the volume of one claim through one attempt. A Released volume whose policy is Delete
// is destroyed at once, so the policy changes first.
type retention struct {
	*Keeper
	claim claim
	rule  string
	keep  time.Duration
	// changed is the volume, if it was this attempt that changed its policy.
	changed *volume
}

// Prepare implements deletion.Safeguard.
func (r *retention) Prepare(ctx context.Context) error {
	v, err := readVolume(ctx, r.cluster.Client, r.claim.volume)
	if err != nil || v == nil || v.claim().UID != r.claim.UID {
		return err
	}
	now := r.cluster.Now().UTC()
	m := &mark{
		Version: markVersion, Claim: r.claim.UID, Rule: r.rule, Policy: v.Spec.PersistentVolumeReclaimPolicy,
		At: now, Until: now.Add(r.keep),
	}
	first := !v.ours()
	if first && m.Policy == retain {
		return nil
	} else if !first {
		m.Policy, m.Until = v.mark.Policy, times.Latest(m.Until, v.mark.Until)
	}
	if err := v.write(ctx, r.cluster.Client, retain, m); err != nil {
		return err
	}
	if r.note(v); first {
		r.changed = v
	}
	return nil
}

// Finish implements deletion.Safeguard. What it does not revert is handed back when its time is up.
func (r *retention) Finish(ctx context.Context, err error) {
	if r.changed == nil || !deletion.Stayed(err) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revertTimeout)
	defer cancel()
	if r.changed.handBack(ctx, r.cluster.Client) == nil {
		r.note(r.changed)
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

// releaseDue hands back each volume whose time is up.
func (k *Keeper) releaseDue(ctx context.Context) error {
	retained, err := k.retained(ctx)
	if err != nil {
		return fmt.Errorf("cannot list the retained volumes: %w", kube.WithHint(err))
	}
	for _, v := range retained {
		if k.cluster.Now().Before(v.Until) {
			continue
		}
		_, failure := k.deleter.Delete(ctx, deletion.Request{
			Target: deletion.Outside(func(ctx context.Context) error { return k.release(ctx, v.Name) }),
			Gate:   func() *deletion.Hold { return k.gate(v.rule) },
		})
		if failure != nil && !errors.Is(failure, deletion.ErrWithdrawn) && !apierrors.IsConflict(failure) {
			err = cmp.Or(err, fmt.Errorf("cannot let volume %s go: %w", v.Name, kube.WithHint(failure)))
		}
	}
	return err
}

// retained lists the volumes, unless there lately was none.
func (k *Keeper) retained(ctx context.Context) ([]Volume, error) {
	k.mu.Lock()
	before, fresh := maps.Clone(k.volumes), time.Since(k.listedAt) < listLifetime
	k.mu.Unlock()
	if len(before) == 0 && fresh {
		return nil, nil
	}
	listed, err := Retained(ctx, k.cluster.Client)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	// One that was retained during the list stays.
	maps.DeleteFunc(k.volumes, func(name string, v Volume) bool { return before[name] == v })
	for _, v := range listed {
		k.volumes[v.Name] = v
	}
	k.listedAt = time.Now()
	return slices.Collect(maps.Values(k.volumes)), nil
}

// release reads the volume again, since a restore may have begun. It never deletes the PersistentVolume:
// under Retain that would leak the disk.
func (k *Keeper) release(ctx context.Context, name string) error {
	v, err := readVolume(ctx, k.cluster.Client, name)
	if err != nil || v == nil || v.mark == nil || k.cluster.Now().Before(v.mark.Until) {
		return err
	}
	was := v.summary()
	if err := v.handBack(ctx, k.cluster.Client); err != nil {
		return err
	}
	k.note(v)
	k.cluster.Log.Info("Let a retained volume go", "rule", was.rule, "volume", name, "claim", was.Claim.String(),
		"phase", v.Status.Phase, "policy", v.Spec.PersistentVolumeReclaimPolicy)
	return nil
}
