package undo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

const (
	// markKey is a label by which retained volumes are listed, and an annotation with their mark.
	markKey     = "tidemark.dev/retained"
	markVersion = 1

	retain = corev1.PersistentVolumeReclaimRetain

	// restoreTime is how long a restore keeps a volume from being let go.
	restoreTime = time.Hour
	bindTimeout = time.Minute
	bindPoll    = 200 * time.Millisecond
)

type reclaimPolicy = corev1.PersistentVolumeReclaimPolicy

// mark is the stored format. It says that Tidemark has set a volume's policy to Retain.
type mark struct {
	Version int       `json:"version"`
	Claim   types.UID `json:"claim"`
	Rule    string    `json:"rule"`
	// Policy is the one to put back.
	Policy reclaimPolicy `json:"policy"`
	// At is another at each attempt, so that one which is refused cannot revert what another relies on.
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
}

// volume is a PersistentVolume as it was read. Each change is refused with a conflict unless it is still so.
type volume struct {
	corev1.PersistentVolume
	// mark is nil if it has none that this release can read.
	mark *mark
}

func parseVolume(o *kube.Object) (*volume, error) {
	v := &volume{}
	var m mark
	whole := json.Unmarshal([]byte(o.Annotations[markKey]), &m) == nil && m.Version == markVersion && !m.Until.IsZero()
	if whole && (m.Policy == corev1.PersistentVolumeReclaimDelete || m.Policy == corev1.PersistentVolumeReclaimRecycle) {
		v.mark = &m
	}
	return v, o.Decode(&v.PersistentVolume)
}

// readVolume returns nil for one that does not exist.
func readVolume(ctx context.Context, client *kube.Client, name string) (*volume, error) {
	o, err := client.Get(ctx, kinds.Volumes, kube.Key{Name: name})
	if kube.IsGone(err, kinds.Volumes, name) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parseVolume(o)
}

func (v *volume) claim() *corev1.ObjectReference {
	return cmp.Or(v.Spec.ClaimRef, &corev1.ObjectReference{})
}

// ours reports whether the volume is as Tidemark left it. If not, someone has taken it over.
func (v *volume) ours() bool {
	return v.mark != nil && v.Spec.PersistentVolumeReclaimPolicy == retain && v.claim().UID == v.mark.Claim
}

// write stores the volume with a policy, a claim and a mark, or without any mark if that is nil.
func (v *volume) write(ctx context.Context, client *kube.Client, policy reclaimPolicy, claim types.UID, m *mark) error {
	type fields = map[string]any
	var label, annotation *string
	spec := fields{"persistentVolumeReclaimPolicy": policy}
	if claim != v.claim().UID {
		spec["claimRef"] = fields{"uid": claim, "resourceVersion": nil}
	}
	if m != nil {
		m.Claim = claim
		text, _ := json.Marshal(m) // Strings, and a time that a config can reach, cannot fail.
		label, annotation = new("true"), new(string(text))
	}
	metadata := fields{"resourceVersion": v.ResourceVersion, "labels": fields{markKey: label}, "annotations": fields{markKey: annotation}}
	var stored corev1.PersistentVolume
	if err := client.Patch(ctx, kinds.Volumes, kube.Key{Name: v.Name}, fields{"metadata": metadata, "spec": spec}, &stored); err != nil {
		return err
	}
	unmarked := m != nil && (stored.Annotations[markKey] != *annotation || stored.Labels[markKey] == "")
	if unmarked || stored.Spec.PersistentVolumeReclaimPolicy != policy {
		return errors.New("the server undid the change; make its admission policies leave the reclaim policy and " + markKey + " alone")
	}
	v.PersistentVolume, v.mark = stored, m
	return nil
}

// handBack removes the mark, and puts the policy back unless someone has taken the volume over.
// A volume that is Released is then destroyed.
func (v *volume) handBack(ctx context.Context, client *kube.Client) error {
	policy := v.Spec.PersistentVolumeReclaimPolicy
	if v.ours() {
		policy = v.mark.Policy
	}
	return v.write(ctx, client, policy, v.claim().UID, nil)
}

// IsRetainedFor reports whether a PersistentVolume waits for the successor of a claim, or for the end of its restore.
func IsRetainedFor(o *kube.Object, deleted types.UID) bool {
	v, err := parseVolume(o)
	return err == nil && (v.ours() || v.waitsFor(deleted))
}

func (v *volume) waitsFor(deleted types.UID) bool {
	return v.claim().UID == deleted && v.Spec.PersistentVolumeReclaimPolicy == retain
}

// Reserve comes before a deleted claim is created again. It sees to it that the claim's volume outlasts the restore.
func Reserve(ctx context.Context, client *kube.Client, name string, deleted types.UID) error {
	return follow(ctx, client, name, func(v *volume) (bool, error) {
		if !v.ours() || v.mark.Claim != deleted {
			return true, nil
		}
		v.mark.At = client.Now().UTC()
		v.mark.Until = times.Latest(v.mark.Until, v.mark.At.Add(restoreTime))
		return true, v.write(ctx, client, retain, deleted, v.mark)
	})
}

// Rebind gives a retained volume to the claim that has taken the place of a deleted one. It puts the volume's
// policy back only once that is Bound. After an error it can be called again.
func Rebind(ctx context.Context, client *kube.Client, name string, deleted, restored types.UID) error {
	return follow(ctx, client, name, func(v *volume) (bool, error) {
		switch bound := v.Status.Phase == corev1.VolumeBound; {
		case v.waitsFor(deleted) && bound:
			return false, nil // Otherwise the old claim's phase would pass for the new one's.
		case v.waitsFor(deleted) && v.ours():
			return false, v.write(ctx, client, retain, restored, v.mark)
		case v.waitsFor(deleted):
			return true, v.write(ctx, client, retain, restored, nil)
		case v.claim().UID != restored:
			return true, errors.New("it is no longer retained for this claim")
		case !bound || !v.ours():
			return !v.ours(), nil
		}
		return true, v.handBack(ctx, client)
	})
}

func follow(ctx context.Context, client *kube.Client, name string, step func(*volume) (done bool, err error)) error {
	err := wait.PollUntilContextTimeout(ctx, bindPoll, bindTimeout, true, func(ctx context.Context) (bool, error) {
		v, err := readVolume(ctx, client, name)
		if v == nil || err != nil {
			return false, cmp.Or(err, errors.New("it is gone"))
		}
		done, err := step(v)
		if apierrors.IsConflict(err) {
			return false, nil
		}
		return done, err
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("it is not bound yet, and stays retained; see `kubectl describe pv %s`", name)
	}
	return err
}

type Volume struct {
	Name  string
	Claim kube.Key
	Bytes int64
	Until time.Time

	policy reclaimPolicy
	rule   string
}

func (v *volume) summary() Volume {
	return Volume{
		Name: v.Name, Claim: kube.Key{Namespace: v.claim().Namespace, Name: v.claim().Name},
		Bytes: v.Spec.Capacity.Storage().Value(), Until: v.mark.Until, policy: v.mark.Policy, rule: v.mark.Rule,
	}
}

// ReleaseCommand lets the volume go without Tidemark, which destroys its data.
func (v Volume) ReleaseCommand() string {
	return fmt.Sprintf(`kubectl patch pv %s -p '{"spec":{"persistentVolumeReclaimPolicy":"%s"}}'`, v.Name, v.policy)
}

// Retained returns the volumes that Tidemark has retained on a cluster, by name.
func Retained(ctx context.Context, client *kube.Client) (retained []Volume, err error) {
	_, err = client.List(ctx, kinds.Volumes, kube.Query{LabelSelector: markKey, Content: true}, func(o *kube.Object) error {
		v, err := parseVolume(o)
		if err == nil && v.mark != nil {
			retained = append(retained, v.summary())
		}
		return err
	})
	return retained, err
}
