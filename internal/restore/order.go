package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/shared"
)

// Choose returns what to restore of the entries that a filter found: the last object of each name and, if one was named,
// the claims that went with it. It refuses to guess which cluster or which of several objects is meant.
func Choose(ctx context.Context, a *archive.Archive, entries []archive.Entry, f archive.Filter) ([]archive.Entry, error) {
	if f.Name == "" { // Contents come back with their Namespace.
		entries = slices.DeleteFunc(entries, func(e archive.Entry) bool { return e.WithNamespace })
	}
	if i := slices.IndexFunc(entries, func(e archive.Entry) bool { return e.Cluster != f.Cluster }); i >= 0 {
		return nil, fmt.Errorf("the records are of a fleet; choose one cluster with --cluster, such as %q, and point --kubeconfig at it",
			entries[i].Cluster)
	}
	if entries = archive.Latest(entries, fullName); f.Name == "" || len(entries) == 0 {
		return entries, nil
	} else if len(entries) > 1 {
		return nil, fmt.Errorf("%d objects have that name, such as %q and %q; choose one with -n, or with KIND.GROUP",
			len(entries), entries[0].Subject(), entries[1].Subject())
	}
	owner := entries[0]
	f = archive.Filter{Kind: "pvc", Namespace: owner.Namespace, Cluster: owner.Cluster, Since: owner.Time.Add(-time.Hour)}
	claims, err := a.Find(ctx, f, func(error) {}) // The search for the owner has named what is skipped.
	return append(slices.DeleteFunc(claims, func(e archive.Entry) bool { return e.With != owner.UID }), owner), err
}

// fullName is what no two objects of a cluster have at once.
func fullName(e archive.Entry) string { return e.GroupKind().Group + " " + e.Subject() }

// stages orders the kinds: each comes after what it needs, and before any controller that would make another in its place.
// Custom kinds and all the rest come last.
var stages = [][]string{
	{"CustomResourceDefinition.apiextensions.k8s.io", "Namespace"},
	{"PersistentVolume", "ServiceAccount", "ClusterRole.rbac.authorization.k8s.io", "Role.rbac.authorization.k8s.io"},
	{
		"ClusterRoleBinding.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io", "NetworkPolicy.networking.k8s.io",
		"Secret", "ConfigMap", "PersistentVolumeClaim", "Service", "ImageStream.image.openshift.io",
	},
	// Limits come before all that starts Pods. Any earlier, they could refuse what was there before they were.
	{"LimitRange", "ResourceQuota"},
	{"ReplicaSet.apps", "ControllerRevision.apps", "Job.batch"},
	{"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "CronJob.batch"},
}

func ofKinds(kinds []string) func(archive.Entry) bool {
	return func(e archive.Entry) bool { return slices.Contains(kinds, e.GroupKind().String()) }
}

// restoreDependentsFirst restores each owner in a later wave than what it owns. Owners in a circle come last.
func (r *Restorer) restoreDependentsFirst(ctx context.Context, entries []archive.Entry) {
	owners, dependents := map[identity][]identity{}, map[identity]int{}
	for i, found := range shared.Map(entries, maxRequests, func(e archive.Entry) []identity {
		deleted, err := r.Archive.Object(ctx, e, r.Identities)
		if err != nil {
			return nil // It fails when its turn comes.
		}
		return identitiesOf(deleted.GetOwnerReferences())
	}) {
		owners[identityOf(entries[i])] = found
		for _, owner := range found {
			dependents[owner]++
		}
	}
	for len(entries) > 0 {
		wave, rest := shared.Partition(entries, func(e archive.Entry) bool { return dependents[identityOf(e)] == 0 })
		if entries = rest; len(wave) == 0 {
			wave, entries = rest, nil
		}
		r.restoreWave(ctx, wave)
		for _, e := range wave {
			for _, owner := range owners[identityOf(e)] {
				dependents[owner]--
			}
		}
	}
}
