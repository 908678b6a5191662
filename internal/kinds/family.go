package kinds

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/kube"
)

func familyKind(group, version, kind string) kube.Resource {
	return kube.Resource{Group: group, Version: version, Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: true}
}

// CronJobs own the Jobs, whose deletion must cost one request.
var CronJobs = familyKind("batch", "v1", "CronJob")

var (
	ownedJobs         = familyKind("batch", "v1", "Job")
	ownedDeployments  = familyKind("apps", "v1", "Deployment")
	ownedReplicaSets  = familyKind("apps", "v1", "ReplicaSet")
	ownedStatefulSets = familyKind("apps", "v1", "StatefulSet")
	ownedTaskRuns     = familyKind("tekton.dev", "v1", "TaskRun")
)

// families has what each kind is known to own. The chart has the outcome in files/families.yaml.
var families = map[kube.Resource][]kube.Resource{
	kube.Pods:                             {Claims},
	ownedJobs:                             {kube.Pods},
	CronJobs:                              {ownedJobs},
	ownedDeployments:                      {ownedReplicaSets},
	ownedReplicaSets:                      {kube.Pods},
	ownedStatefulSets:                     {kube.Pods},
	familyKind("apps", "v1", "DaemonSet"): {kube.Pods},

	ownedTaskRuns: {kube.Pods},
	familyKind("tekton.dev", "v1", "PipelineRun"):                     {ownedTaskRuns},
	familyKind("argoproj.io", "v1alpha1", "Workflow"):                 {kube.Pods},
	familyKind("sparkoperator.k8s.io", "v1beta2", "SparkApplication"): {kube.Pods},
	familyKind("flyte.lyft.com", "v1alpha1", "FlyteWorkflow"):         {kube.Pods},
}

// Dependents returns the kinds in which to look for what an object of a resource owns, directly or not.
// A custom kind that is not known may own any workload.
func Dependents(group, resource string) (all []kube.Resource) {
	var owned []kube.Resource
	if strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") {
		owned = []kube.Resource{ownedDeployments, ownedStatefulSets, ownedJobs}
	}
	for owner, known := range families {
		if owner.Group == group && owner.Name == resource {
			owned = known
		}
	}
	for _, kind := range owned {
		for _, one := range append([]kube.Resource{kind}, Dependents(kind.Group, kind.Name)...) {
			if !slices.Contains(all, one) {
				all = append(all, one)
			}
		}
	}
	return all
}

// Owners returns the kinds that are known to own objects of a resource, directly or not, in no order.
func Owners(group, resource string) (all []kube.Resource) {
	isIt := func(r kube.Resource) bool { return r.Group == group && r.Name == resource }
	for owner := range families {
		if slices.ContainsFunc(Dependents(owner.Group, owner.Name), isIt) {
			all = append(all, owner)
		}
	}
	return all
}

// KnownOwner finds one of the kinds that Owners can return.
func KnownOwner(group, kind string) (kube.Resource, bool) {
	for owner := range families {
		if owner.Group == group && owner.Kind == kind {
			return owner, true
		}
	}
	return kube.Resource{}, false
}

// IsCRDs reports whether a resource is that of CustomResourceDefinitions.
func IsCRDs(r kube.Resource) bool {
	return r.String() == "customresourcedefinitions.apiextensions.k8s.io"
}
