package restore

import (
	"slices"

	"github.com/tidemark/tidemark/internal/archive"
)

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

// byStage has a list for each of stages, and one for the rest.
func byStage(entries []archive.Entry) [][]archive.Entry {
	sorted := make([][]archive.Entry, len(stages)+1)
	for _, e := range entries {
		kind := e.GroupKind().String()
		stage := slices.IndexFunc(stages, func(kinds []string) bool { return slices.Contains(kinds, kind) })
		if stage < 0 {
			stage = len(stages)
		}
		sorted[stage] = append(sorted[stage], e)
	}
	return sorted
}

// dependentsFirst splits entries into waves, with each owner in a later one than what it owns. Owners in a circle come last.
func dependentsFirst(entries []archive.Entry, owners [][]identity) (waves [][]archive.Entry) {
	index, dependents := map[identity]int{}, make([]int, len(entries))
	for i, e := range entries {
		index[identityOf(e)] = i
	}
	for _, owner := range slices.Concat(owners...) {
		if i, among := index[owner]; among {
			dependents[i]++
		}
	}
	var ready []int
	for i, count := range dependents {
		if count == 0 {
			ready = append(ready, i)
		}
	}
	for len(ready) > 0 {
		var (
			wave []archive.Entry
			next []int
		)
		for _, i := range ready {
			wave = append(wave, entries[i])
			for _, owner := range owners[i] {
				if j, among := index[owner]; among {
					if dependents[j]--; dependents[j] == 0 {
						next = append(next, j)
					}
				}
			}
		}
		waves, ready = append(waves, wave), next
	}
	var circle []archive.Entry
	for i, e := range entries {
		if dependents[i] > 0 {
			circle = append(circle, e)
		}
	}
	return append(waves, circle)
}
