package undo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// markKey is a label by which retained volumes are listed, and an annotation with their mark.
	markKey     = "tidemark.dev/retained"
	markVersion = 1

	retain = corev1.PersistentVolumeReclaimRetain
)

// mark is the stored format. It says that Tidemark has set a volume's policy to Retain.
type mark struct {
	Version int       `json:"version"`
	Claim   types.UID `json:"claim"`
	Rule    string    `json:"rule"`
	// Policy is the one to put back.
	Policy corev1.PersistentVolumeReclaimPolicy `json:"policy"`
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
	if json.Unmarshal([]byte(o.Annotations[markKey]), &m) == nil && m.Version == markVersion && m.Policy != "" && !m.Until.IsZero() {
		v.mark = &m
	}
	return v, o.Decode(&v.PersistentVolume)
}

// readVolume returns nil for one that does not exist.
func readVolume(ctx context.Context, client *kube.Client, name string) (*volume, error) {
	o, err := client.Get(ctx, Volumes, kube.Key{Name: name})
	if kube.IsGone(err, Volumes, name) {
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

// write stores the volume with a policy and a mark, or without any mark if that is nil. A mark also names the claim.
func (v *volume) write(ctx context.Context, client *kube.Client, policy corev1.PersistentVolumeReclaimPolicy, m *mark) error {
	type fields = map[string]any
	var label, annotation *string
	spec := fields{"persistentVolumeReclaimPolicy": policy}
	if m != nil {
		text, err := json.Marshal(m)
		if err != nil {
			return err
		}
		label, annotation = new("true"), new(string(text))
		if m.Claim != v.claim().UID {
			spec["claimRef"] = fields{"uid": m.Claim, "resourceVersion": nil}
		}
	}
	metadata := fields{"resourceVersion": v.ResourceVersion, "labels": fields{markKey: label}, "annotations": fields{markKey: annotation}}
	var stored corev1.PersistentVolume
	if err := client.Patch(ctx, Volumes, kube.Key{Name: v.Name}, fields{"metadata": metadata, "spec": spec}, &stored); err != nil {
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
	return v.write(ctx, client, policy, nil)
}

// Volume is one that is retained.
type Volume struct {
	Name  string
	Claim kube.Key
	Bytes int64
	Until time.Time

	policy corev1.PersistentVolumeReclaimPolicy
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
	policy := corev1.PersistentVolumeReclaimDelete
	if v.policy == corev1.PersistentVolumeReclaimRecycle {
		policy = v.policy
	}
	return fmt.Sprintf(`kubectl patch pv %s -p '{"spec":{"persistentVolumeReclaimPolicy":"%s"}}'`, v.Name, policy)
}

// Retained returns the volumes that Tidemark has retained on a cluster, by name.
func Retained(ctx context.Context, client *kube.Client) (retained []Volume, err error) {
	_, err = client.List(ctx, Volumes, kube.Query{LabelSelector: markKey, Content: true}, func(o *kube.Object) error {
		v, err := parseVolume(o)
		if err == nil && v.mark != nil {
			retained = append(retained, v.summary())
		}
		return err
	})
	return retained, err
}
