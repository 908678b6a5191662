package undo

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

const (
	// restoreTime is how long a restore keeps a volume from being let go.
	restoreTime = time.Hour
	bindTimeout = time.Minute
	bindPoll    = 200 * time.Millisecond
)

// IsRetained reports whether Tidemark has retained a PersistentVolume, and nobody has taken it over since.
func IsRetained(o *kube.Object) bool {
	v, err := parseVolume(o)
	return err == nil && v.ours()
}

// Reserve comes before a deleted claim is created again. It sees to it that the claim's volume outlasts the restore.
func Reserve(ctx context.Context, client *kube.Client, name string, deleted types.UID) error {
	return follow(ctx, client, name, func(v *volume) (bool, error) {
		if !v.ours() || v.mark.Claim != deleted {
			return true, nil
		}
		m := *v.mark
		m.At = client.Now().UTC()
		m.Until = times.Latest(m.Until, m.At.Add(restoreTime))
		return true, v.write(ctx, client, retain, &m)
	})
}

// Rebind gives a retained volume to the claim that has taken the place of a deleted one. It puts the volume's
// policy back only once that is Bound. After an error it can be called again.
func Rebind(ctx context.Context, client *kube.Client, key kube.Key, deleted types.UID) error {
	var claim corev1.PersistentVolumeClaim
	o, err := client.Get(ctx, kinds.Claims, key)
	if err == nil {
		err = o.Decode(&claim)
	}
	if err != nil || o.UID == deleted || o.Terminating || claim.Spec.VolumeName == "" {
		return err
	}
	return follow(ctx, client, claim.Spec.VolumeName, func(v *volume) (bool, error) {
		switch {
		case !v.ours() && v.claim().UID == o.UID:
			return true, nil
		case !v.ours() || v.mark.Claim != deleted && v.mark.Claim != o.UID:
			return true, errors.New("it is no longer retained for this claim")
		case v.mark.Claim == deleted && v.Status.Phase == corev1.VolumeBound:
			return false, nil // Otherwise the old claim's phase would pass for the new one's.
		case v.mark.Claim == deleted:
			m := *v.mark
			m.Claim = o.UID
			return false, v.write(ctx, client, retain, &m)
		case v.Status.Phase != corev1.VolumeBound:
			return false, nil
		}
		return true, v.handBack(ctx, client)
	})
}

// follow reads a volume and takes a step, until that is done.
func follow(ctx context.Context, client *kube.Client, name string, step func(*volume) (done bool, err error)) error {
	for began := time.Now(); ; {
		v, err := readVolume(ctx, client, name)
		done := false
		if err == nil && v == nil {
			err = errors.New("it is gone")
		} else if err == nil {
			done, err = step(v)
		}
		switch {
		case err == nil && done:
			return nil
		case err != nil && !apierrors.IsConflict(err):
			return fmt.Errorf("volume %s: %w", name, err)
		case time.Since(began) > bindTimeout || !kube.Sleep(ctx, bindPoll):
			return fmt.Errorf("volume %s is not bound yet, and stays retained; see `kubectl describe pv %[1]s`, and run this again", name)
		}
	}
}
