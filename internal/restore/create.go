package restore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark/tidemark/internal/kube"
)

const (
	// namespaceTimeout is how long a Namespace's old self is given to go.
	namespaceTimeout = 5 * time.Minute
	// quotaTimeout is how long the cluster is given to put a ResourceQuota in force.
	quotaTimeout = 15 * time.Second
	pollInterval = 250 * time.Millisecond
	// maxTries is for a write that is refused because the server is busy.
	maxTries = 6
	// interimManager owns the fields of an object from its creation until finish. So it also marks what a broken restore has left.
	interimManager = "tidemark-restore"
)

func (r *Restorer) create(ctx context.Context, t *task) (err error) {
	if t.resource, err = r.Cluster.Discovery.Resolve(ctx, t.APIVersion, t.Kind); err != nil {
		return err
	}
	// A ResourceQuota charges even for a create whose name is taken. So a look comes first, unless the name is likely to be free.
	namespace := r.namespaces[t.Namespace]
	if likelyFree := r.namesFree || namespace != nil && namespace.outcome == restored; !likelyFree || t.IsNamespace() {
		if taken, err := r.meet(ctx, t); taken {
			return err
		}
	}
	if refusal := patiently(ctx, func() error { return r.send(ctx, t) }); refusal != nil {
		if taken, err := r.meet(ctx, t); taken {
			return err
		}
		return t.explain(refusal)
	}
	// Without its status, admission ignores a ResourceQuota.
	inForce := func(ctx context.Context) (bool, error) {
		var quota corev1.ResourceQuota
		err := r.Cluster.Client.Read(ctx, t.resource, t.key(), &quota)
		return err == nil && len(quota.Status.Hard) > 0, nil
	}
	isQuota := t.kind() == "ResourceQuota" && t.field("spec.hard") != nil
	if isQuota && wait.PollUntilContextTimeout(ctx, pollInterval, quotaTimeout, false, inForce) != nil {
		t.lack("it is not in force after %s, so workloads may pass it; check the controller manager", quotaTimeout)
	}
	return nil
}

// send creates the object. A request makes its sender the owner of every field, whatever managedFields says,
// so only an object that had one writer is complete without finish.
func (r *Restorer) send(ctx context.Context, t *task) (err error) {
	client, manager := r.Cluster.Client, interimManager
	if len(t.managers) == 1 && len(t.owners) == 0 && t.managers[0].Manager != "" {
		only := t.managers[0]
		// When these move to server-side apply they drop each field of theirs that the manifest lacks, and so would drop the mark.
		losesMark := t.kept && (strings.HasPrefix(only.Manager, "kubectl") || strings.HasPrefix(only.Manager, "helm"))
		if only.Operation == metav1.ManagedFieldsOperationUpdate && !losesMark {
			manager = only.Manager
		} else if only.Operation == metav1.ManagedFieldsOperationApply && owns(fieldsOf(only), t.Object) {
			// No object has the first resourceVersion, so this can only create.
			applied := t.DeepCopy()
			applied.SetResourceVersion("1")
			if t.uid, err = client.ApplyAs(ctx, t.resource, t.key(), only.Manager, applied.Object); err == nil {
				return nil
			}
		}
	}
	t.uid, err = client.CreateAs(ctx, t.resource, t.key(), manager, t.Object)
	t.unfinished = err == nil && manager == interimManager
	return err
}

// finish gives an object the owners that were restored after it, and then its field managers. In one patch,
// interimManager would be left owning the references.
func (r *Restorer) finish(ctx context.Context, t *task) error {
	if !t.unfinished {
		return nil
	}
	r.linkOwners(ctx, t)
	// The server refuses to change the UID, so the patches reach no namesake.
	if owners := t.GetOwnerReferences(); len(owners) > 0 {
		if err := r.patch(ctx, t, map[string]metav1.ObjectMeta{"metadata": {UID: t.uid, OwnerReferences: owners}}); err != nil {
			return err
		}
	}
	if len(t.managers) == 0 {
		t.managers = []metav1.ManagedFieldsEntry{{}} // An empty list would change nothing.
	}
	return r.patch(ctx, t, map[string]metav1.ObjectMeta{"metadata": {UID: t.uid, ManagedFields: t.managers}})
}

func (r *Restorer) patch(ctx context.Context, t *task, patch any) error {
	return patiently(ctx, func() error { return r.Cluster.Client.PatchAs(ctx, t.resource, t.key(), interimManager, patch) })
}

// patiently repeats a write that a busy server, or a quota's contended status, has turned down.
func patiently(ctx context.Context, write func() error) error {
	for try := 1; ; try++ {
		err := write()
		busy := apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)
		if !busy || try == maxTries || !kube.Sleep(ctx, kube.Backoff(try, 5*time.Second, err)) {
			return err
		}
	}
}

// meet decides about a record whose name is taken. It waits for a Namespace that is being deleted.
func (r *Restorer) meet(ctx context.Context, t *task) (taken bool, _ error) {
	var present *kube.Object
	isSettled := func(ctx context.Context) (bool, error) {
		present, _ = r.Cluster.Client.Get(ctx, t.resource, t.key()) // If that may not be read, the create will tell.
		return present == nil || !present.Terminating, ctx.Err()
	}
	settled, _ := isSettled(ctx)
	if !settled && t.IsNamespace() {
		r.say("Waiting until the old %s is gone", t.Subject())
		settled = wait.PollUntilContextTimeout(ctx, pollInterval, namespaceTimeout, false, isSettled) == nil
	}
	switch {
	case !settled:
		return true, errors.New("the old one is still being deleted; see to its finalizers, and run this again once it is gone")
	case present == nil:
		return false, nil
	case present.UID == t.UID && t.IsNamespace():
		return true, errors.New("it was never deleted: its DELETE failed after the record was written")
	case standsFor(present, t.UID):
		// An earlier restore may have been broken off between the create and the patch.
		t.uid, t.unfinished = present.UID, slices.ContainsFunc(present.Writes(), func(w kube.Write) bool { return w.Manager == interimManager })
		if !t.unfinished {
			t.leaveAlone()
		}
		return true, nil
	}
	content, err := present.Content()
	if err != nil {
		return true, err
	}
	other := newManifest(&unstructured.Unstructured{Object: content})
	// The cluster puts these accounts into each new Namespace.
	automatic := t.kind() == "ServiceAccount" && slices.Contains([]string{"default", "builder", "deployer"}, t.Name)
	if automatic && r.isContent(t) && r.namespaces[t.Namespace].uid != "" {
		err := r.patch(ctx, t, t.addedTo(other))
		t.uid, t.unfinished = present.UID, err == nil
		return true, t.explain(err)
	}
	other.Object["metadata"] = t.Object["metadata"]
	if t.leaveAlone(); r.isContent(t) && !reflect.DeepEqual(t.Object, other.Object) {
		t.lack("it is not the one that went; to see that, name it and add --print")
	}
	return true, nil
}

func (t *task) leaveAlone() { t.outcome, t.notes, t.incomplete = exists, nil, false }

// addedTo is the patch that gives the cluster's own account what this one had.
func (m *manifest) addedTo(account *manifest) map[string]any {
	patch := maps.Clone(m.Object)
	for _, list := range []string{"imagePullSecrets", "secrets"} {
		own := account.items(list)
		patch[list] = append(own, slices.DeleteFunc(m.items(list), func(item map[string]any) bool {
			return slices.ContainsFunc(own, func(other map[string]any) bool { return reflect.DeepEqual(other, item) })
		})...)
	}
	return patch
}

// explain adds the fix to the error of a write.
func (t *task) explain(err error) error {
	switch {
	case apierrors.IsAlreadyExists(err):
		t.leaveAlone()
		return nil
	case kube.IsGone(err, kube.Namespaces, t.Namespace) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return fmt.Errorf("its Namespace is gone; first restore or create namespace/%s", t.Namespace)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; restore acts with your own rights, and --print gives the manifest", err)
	}
	return err
}
