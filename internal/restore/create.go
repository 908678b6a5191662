package restore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
)

func (t *task) key() kube.Key { return kube.Key{Namespace: t.Namespace, Name: t.Name} }

func (r *Restorer) create(ctx context.Context, t *task) (Outcome, error) {
	resource, err := r.Cluster.Discovery.Resolve(ctx, t.APIVersion, t.Kind)
	if err != nil {
		return Failed, err
	}
	// A ResourceQuota charges even for a create whose name is taken. So a look comes first, unless the name is likely to be free.
	namespace := r.namespaces[t.Namespace]
	if likelyFree := r.namesFree || namespace != nil && namespace.outcome == Restored; !likelyFree || t.IsNamespace() {
		if present, err := r.awaitName(ctx, resource, t); err != nil {
			return Failed, err
		} else if present != nil {
			return r.meet(ctx, resource, t, present)
		}
	}
	manager := t.creator()
	err = patiently(ctx, func() (err error) {
		t.uid, err = r.Cluster.Client.CreateAs(ctx, resource, t.key(), manager, t.Object)
		return err
	})
	if err != nil {
		if present, waitErr := r.awaitName(ctx, resource, t); waitErr != nil {
			return Failed, waitErr
		} else if present != nil {
			return r.meet(ctx, resource, t, present)
		}
		return outcomeOf(t, err)
	}
	t.unfinished = manager == interimManager
	if t.kind() == "ResourceQuota" && t.field("spec.hard") != nil && !r.awaitQuota(ctx, resource, t.key()) {
		t.lack("it is not in force after %s, so workloads may pass it; check the controller manager", quotaTimeout)
	}
	return Restored, nil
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

// awaitName returns the object that has the name, or nil. It waits for a Namespace that is being deleted.
func (r *Restorer) awaitName(ctx context.Context, resource kube.Resource, t *task) (*kube.Object, error) {
	began := time.Now()
	for waited := false; ; waited = true {
		present, _ := r.Cluster.Client.Get(ctx, resource, t.key()) // If that may not be read, the create will tell.
		if present == nil || !present.Terminating {
			return present, nil
		}
		if !waited && t.IsNamespace() {
			r.Report.say("Waiting until the old %s is gone", t.Subject())
		}
		if !t.IsNamespace() || time.Since(began) > namespaceTimeout || !kube.Sleep(ctx, pollInterval) {
			return nil, errors.New("the old one is still being deleted; see to its finalizers, and run this again once it is gone")
		}
	}
}

// awaitQuota waits for the status, without which admission ignores a ResourceQuota.
func (r *Restorer) awaitQuota(ctx context.Context, resource kube.Resource, key kube.Key) bool {
	for began := time.Now(); time.Since(began) < quotaTimeout && kube.Sleep(ctx, pollInterval); {
		var quota corev1.ResourceQuota
		if object, err := r.Cluster.Client.Get(ctx, resource, key); err == nil && object.Decode(&quota) == nil && len(quota.Status.Hard) > 0 {
			return true
		}
	}
	return false
}

// meet decides about a record whose name is taken.
func (r *Restorer) meet(ctx context.Context, resource kube.Resource, t *task, present *kube.Object) (Outcome, error) {
	if present.UID == t.UID && t.IsNamespace() {
		return Failed, errors.New("it was never deleted: its DELETE failed after the record was written")
	}
	if standsFor(present, t.UID) {
		t.uid = present.UID
		// An earlier restore was broken off between the create and the patch.
		if t.unfinished = slices.ContainsFunc(present.Writes(), func(w kube.Write) bool { return w.Manager == interimManager }); t.unfinished {
			return Restored, nil
		}
		t.notes, t.incomplete = nil, false
		return Exists, nil
	}
	content, err := present.Content()
	if err != nil {
		return Failed, err
	}
	other := newManifest(&unstructured.Unstructured{Object: content})
	if r.isContent(t) && t.isAutomaticAccount() && r.namespaces[t.Namespace].uid != "" {
		if err := r.Cluster.Client.PatchAs(ctx, resource, t.key(), interimManager, t.addedTo(other)); err != nil {
			return outcomeOf(t, err)
		}
		t.uid, t.unfinished = present.UID, true
		return Restored, nil
	}
	t.notes, t.incomplete = nil, false
	if r.isContent(t) && !reflect.DeepEqual(t.body(), other.body()) {
		t.lack("it is not the one that went; to see that, name it and add --print")
	}
	return Exists, nil
}

// isAutomaticAccount reports whether the cluster puts a ServiceAccount of this name into each new Namespace.
func (m *manifest) isAutomaticAccount() bool {
	return m.kind() == "ServiceAccount" && slices.Contains([]string{"default", "builder", "deployer"}, m.GetName())
}

// addedTo is the patch that gives the cluster's own account what this one had.
func (m *manifest) addedTo(account *manifest) map[string]any {
	patch := maps.Clone(m.Object)
	for _, list := range []string{"imagePullSecrets", "secrets"} {
		items := account.items(list)
		for _, item := range m.items(list) {
			if !slices.ContainsFunc(items, func(other map[string]any) bool { return reflect.DeepEqual(other, item) }) {
				items = append(items, item)
			}
		}
		patch[list] = items
	}
	return patch
}

// body is the object without its metadata.
func (m *manifest) body() map[string]any {
	body := maps.Clone(m.Object)
	delete(body, "metadata")
	return body
}

func outcomeOf(t *task, err error) (Outcome, error) {
	switch {
	case apierrors.IsAlreadyExists(err):
		t.notes, t.incomplete = nil, false
		return Exists, nil
	case kube.IsGone(err, kube.Namespaces, t.Namespace) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return Failed, fmt.Errorf("its Namespace is gone; first restore or create namespace/%s", t.Namespace)
	case apierrors.IsForbidden(err):
		return Failed, fmt.Errorf("%w; restore acts with your own rights, and --print gives the manifest", err)
	}
	return Failed, err
}
