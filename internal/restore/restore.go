// Package restore creates objects again from their records in the archive. It never changes an object that exists.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// namespaceTimeout is how long a Namespace's old self is given to go.
	namespaceTimeout = 5 * time.Minute
	namespacePoll    = 500 * time.Millisecond
)

// Outcome is what became of one record.
type Outcome int

// The outcomes.
const (
	// Restored is also the outcome of a manifest that was only prepared.
	Restored Outcome = iota
	// Exists is an object whose name is taken.
	Exists
	// Regenerated is a part of a Namespace that a controller makes again.
	Regenerated
	// RunsAgain is an object that was not created, since that may repeat its work.
	RunsAgain
	// Redacted is a Secret whose data was never stored.
	Redacted
	Failed
	// Waiting is no end: a Namespace waits for its old self to go.
	Waiting
)

// Result is news of one record.
type Result struct {
	archive.Entry
	Outcome Outcome
	// Manifest is set for Restored and RunsAgain, and Notes say how it differs from what was deleted.
	Manifest *unstructured.Unstructured
	Notes    []string
	// Err is set for Failed.
	Err error
}

// Restorer serves one call of Run.
type Restorer struct {
	Archive    *archive.Archive
	Identities []age.Identity
	// Cluster may be nil with PrepareOnly.
	Cluster     *cluster.Cluster
	PrepareOnly bool
	Report      func(Result)
	// Skipped is told of each file that cannot be read.
	Skipped func(error)

	pending map[types.UID]archive.Entry
}

// order has the kinds that others need first. All the rest come last.
var order = []string{
	"CustomResourceDefinition", "Namespace", "PersistentVolume", "ServiceAccount", "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding",
	"LimitRange", "NetworkPolicy", "Secret", "ConfigMap", "PersistentVolumeClaim", "Service",
	"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job",
}

func rank(e archive.Entry) uint { return uint(slices.Index(order, e.Kind)) }

// Run restores the entries, and the contents of those that are Namespaces. One that fails stops no other.
func (r *Restorer) Run(ctx context.Context, entries []archive.Entry) {
	r.pending = map[types.UID]archive.Entry{}
	r.restoreAll(ctx, entries, false)
}

func (r *Restorer) restoreAll(ctx context.Context, entries []archive.Entry, asContents bool) {
	slices.SortStableFunc(entries, func(a, b archive.Entry) int { return cmp.Compare(rank(a), rank(b)) })
	for _, e := range entries {
		e.WithNamespace = asContents
		r.pending[e.UID] = e
	}
	for _, e := range entries {
		r.restore(ctx, e.UID)
	}
}

// restore does nothing unless the object is still to be restored. An object calls it for its owners, which puts them first.
func (r *Restorer) restore(ctx context.Context, uid types.UID) {
	e, pending := r.pending[uid]
	if delete(r.pending, uid); !pending || ctx.Err() != nil {
		return
	}
	result := r.attempt(ctx, e)
	r.Report(result)
	// Into a Namespace that exists go the contents that it lacks, so that a restore can be repeated.
	if e.IsNamespace() && result.Outcome != Failed {
		contents, err := r.Archive.Contents(ctx, e, r.Skipped)
		r.restoreAll(ctx, contents, true)
		if err != nil {
			r.Report(Result{Entry: e, Outcome: Failed, Err: err})
		}
	}
}

func (r *Restorer) attempt(ctx context.Context, e archive.Entry) Result {
	deleted, err := r.Archive.Object(ctx, e, r.Identities)
	if err != nil {
		return Result{Entry: e, Outcome: Failed, Err: err}
	}
	m := newManifest(deleted)
	switch {
	case e.WithNamespace && m.madeByCluster():
		return Result{Entry: e, Outcome: Regenerated}
	case e.Redacted:
		return Result{Entry: e, Outcome: Redacted}
	}
	r.linkOwners(ctx, m)
	if m.kind() == "PersistentVolumeClaim" {
		r.linkVolume(ctx, m)
	}
	result := Result{Entry: e, Manifest: m.Unstructured, Notes: m.notes}
	if m.runsAgain {
		result.Outcome, result.Notes = RunsAgain, nil
	} else if !r.PrepareOnly {
		result.Outcome, result.Err = r.create(ctx, e, m)
	}
	return result
}

func (r *Restorer) create(ctx context.Context, e archive.Entry, m *manifest) (Outcome, error) {
	resource, err := r.Cluster.Discovery.Resolve(ctx, e.APIVersion, e.Kind)
	if err != nil {
		return Failed, err
	}
	key, began := kube.Key{Namespace: e.Namespace, Name: e.Name}, time.Now()
	for waited := false; ; waited = true {
		// The look comes first: a create can be refused for other reasons, such as a quota, before its name is checked.
		present, _ := r.Cluster.Client.GetMeta(ctx, resource, key)
		switch {
		case present == nil:
			return outcomeOf(e, r.Cluster.Client.Create(ctx, resource, key, m.Object, nil))
		case !present.Terminating && present.UID == e.UID && e.IsNamespace():
			return Failed, errors.New("it was never deleted: its DELETE failed after the record was written")
		case !present.Terminating:
			return Exists, nil
		case !waited && e.IsNamespace():
			r.Report(Result{Entry: e, Outcome: Waiting})
		}
		if !e.IsNamespace() || time.Since(began) > namespaceTimeout || !kube.Sleep(ctx, namespacePoll) {
			return Failed, errors.New("the old one is still being deleted; see to its finalizers, and run this again once it is gone")
		}
	}
}

func outcomeOf(e archive.Entry, err error) (Outcome, error) {
	switch {
	case err == nil:
		return Restored, nil
	case apierrors.IsAlreadyExists(err):
		return Exists, nil
	case kube.IsGone(err, kube.Namespaces, e.Namespace) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return Failed, fmt.Errorf("its Namespace is gone; first restore or create namespace/%s", e.Namespace)
	case apierrors.IsForbidden(err):
		return Failed, fmt.Errorf("%w; restore acts with your own rights, and --print gives the manifest", err)
	}
	return Failed, err
}
