package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
)

// families has what each kind is known to own. The chart has the outcome in files/families.yaml.
var families = map[kube.Resource][]kube.Resource{
	kube.Pods: {Claims},

	CronJobs: {jobs}, deployments: {replicaSets}, pipelineRuns: {taskRuns},

	jobs: running, replicaSets: running, StatefulSets: running, daemonSets: running, taskRuns: running,
	workflows: running, sparkApplications: running, namespaced("flyte.lyft.com/v1alpha1", "FlyteWorkflow"): running,
}

// running is what the owner of Pods may own.
var running = []kube.Resource{kube.Pods, ConfigMaps}

// Dependents returns the kinds in which to look for what an object of a resource owns, directly or not.
// A custom kind that is not known may own any workload, and one that may be cluster-scoped also Namespaces and CRDs.
func Dependents(group, resource string) (all []kube.Resource) {
	for owner, owned := range families {
		if owner.Group == group && owner.Name == resource {
			return withDependents(nil, owned...)
		}
	}
	if !strings.Contains(group, ".") {
		return nil
	}
	if IsCustom(group) {
		all = withDependents(nil, deployments, StatefulSets, jobs)
	}
	return append(all, kube.Namespaces, CRDs)
}

func withDependents(all []kube.Resource, owned ...kube.Resource) []kube.Resource {
	for _, kind := range owned {
		if !slices.Contains(all, kind) {
			all = withDependents(append(all, kind), families[kind]...)
		}
	}
	return all
}

// Owners returns the kinds whose keep is sure to be seen from what they own, which may be of any kind. They have no order.
func Owners() []kube.Resource { return slices.Collect(maps.Keys(families)) }

func KnownOwner(group, kind string) (kube.Resource, bool) {
	for owner := range families {
		if owner.Group == group && owner.Kind == kind {
			return owner, true
		}
	}
	return kube.Resource{}, false
}

// ParentKind is a kind that, until it ends, runs a finished child again if that is deleted.
type ParentKind struct {
	kube.Resource
	read     func(*report) (Outcome, time.Time)
	children string
}

// A CronJob, a Job and the other schedulers record what their children did, and are not here. Nor is an Argo
// Workflow, whose Pods have a label that says whether it has.
var parentKinds = []*ParentKind{
	{pipelineRuns, tektonRun, "taskrun pipelinerun"},
	{taskRuns, tektonRun, "pod"},
	{sparkApplications, sparkApplication, "pod"},
	{namespaced("jobset.x-k8s.io/v1alpha2", "JobSet"), conditions("Completed", "Failed"), "job"},
	{namespaced("kubeflow.org/v1", "PyTorchJob"), kubeflowJob, "pod"},
	{namespaced("kubeflow.org/v1", "TFJob"), kubeflowJob, "pod"},
	{namespaced("kubeflow.org/v1", "XGBoostJob"), kubeflowJob, "pod"},
	{namespaced("kubeflow.org/v1", "PaddleJob"), kubeflowJob, "pod"},
	{namespaced("kubeflow.org/v1", "JAXJob"), kubeflowJob, "pod"},
	{namespaced("kubeflow.org/v1", "MXJob"), kubeflowJob, "pod"},
	{namespaced("kubeflow.org/v1", "MPIJob"), kubeflowJob, "pod job"}, // From v2beta1 on, its launcher is a Job.
}

func (k *ParentKind) runs(child string) bool {
	return slices.Contains(strings.Fields(k.children), strings.TrimSuffix(strings.ToLower(child), "s"))
}

// ParentKinds returns the kinds that the finished objects of a kind may have to wait for.
func ParentKinds(child string) []*ParentKind {
	return slices.DeleteFunc(slices.Clone(parentKinds), func(k *ParentKind) bool { return !k.runs(child) })
}

// Parent is the controller that an object has to wait for.
type Parent struct {
	Of *ParentKind
	// Resource has the version that the child names.
	Resource kube.Resource
	Name     string
	UID      types.UID
}

// ParentOf returns the parent, if it has one to wait for, of an object of a resource.
func ParentOf(resource kube.Resource, object *kube.Object) (Parent, bool) {
	owner := object.Controller()
	if owner == nil {
		return Parent{}, false
	}
	group, version, _ := strings.Cut(owner.APIVersion, "/")
	if group == resource.Group {
		version = resource.Version // The reference's may be served no longer.
	}
	for _, k := range parentKinds {
		if k.Group == group && k.Kind == owner.Kind && k.runs(resource.Kind) {
			parent := Parent{k, k.Resource, owner.Name, owner.UID}
			parent.Resource.Version = version
			return parent, true
		}
	}
	return Parent{}, false
}

// Ended reports whether the parent, of which object is the current state or a namesake, is over.
func (p Parent) Ended(object *kube.Object) (bool, error) {
	if object.UID != p.UID {
		return true, nil
	}
	r, err := reportOf(object)
	if err != nil {
		return false, fmt.Errorf("its status is not that of a %s", p.Of.Kind)
	}
	outcome, _ := p.Of.read(r)
	return outcome != "", nil
}

// IsCustom reports whether an API group is not one of Kubernetes's own.
func IsCustom(group string) bool {
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}
