package kinds

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
)

// ParentKind is a kind that, until it ends, runs a finished child again if that is deleted.
type ParentKind struct {
	kube.Resource
	children []string
	read     func(*report) (Outcome, time.Time)
}

func parentKind(apiVersion, kind string, read func(*report) (Outcome, time.Time), children ...string) *ParentKind {
	group, version, _ := strings.Cut(apiVersion, "/")
	resource := kube.Resource{Group: group, Version: version, Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: true}
	return &ParentKind{Resource: resource, children: children, read: read}
}

// A CronJob, a Job and the other schedulers record what their children did, and are not here. Nor is an Argo
// Workflow, whose Pods have a label that says whether it has.
var parentKinds = []*ParentKind{
	parentKind("tekton.dev/v1", "PipelineRun", tektonRun, "TaskRun", "PipelineRun"),
	parentKind("tekton.dev/v1", "TaskRun", tektonRun, "Pod"),
	parentKind("sparkoperator.k8s.io/v1beta2", "SparkApplication", sparkApplication, "Pod"),
	parentKind("jobset.x-k8s.io/v1alpha2", "JobSet", conditions("Completed", "Failed"), "Job"),
	parentKind("kubeflow.org/v1", "PyTorchJob", conditions("Succeeded", "Failed"), "Pod"),
	parentKind("kubeflow.org/v1", "TFJob", conditions("Succeeded", "Failed"), "Pod"),
	parentKind("kubeflow.org/v1", "XGBoostJob", conditions("Succeeded", "Failed"), "Pod"),
	parentKind("kubeflow.org/v1", "PaddleJob", conditions("Succeeded", "Failed"), "Pod"),
	parentKind("kubeflow.org/v1", "JAXJob", conditions("Succeeded", "Failed"), "Pod"),
	parentKind("kubeflow.org/v1", "MXJob", conditions("Succeeded", "Failed"), "Pod"),
	parentKind("kubeflow.org/v1", "MPIJob", conditions("Succeeded", "Failed"), "Pod", "Job"), // From v2beta1 on, its launcher is a Job.
}

func conditions(succeeded, failed string) func(*report) (Outcome, time.Time) {
	return func(r *report) (Outcome, time.Time) {
		if at, ok := r.condition(failed, "True"); ok {
			return Failed, at
		}
		if at, ok := r.condition(succeeded, "True"); ok {
			return Succeeded, at
		}
		return "", time.Time{}
	}
}

// ParentKinds returns the kinds that the finished objects of a kind may have to wait for.
func ParentKinds(child string) []*ParentKind {
	return slices.DeleteFunc(slices.Clone(parentKinds), func(k *ParentKind) bool {
		return !slices.ContainsFunc(k.children, func(kind string) bool { return strings.EqualFold(kind, strings.TrimSuffix(child, "s")) })
	})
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
		if k.Group == group && k.Kind == owner.Kind && slices.Contains(k.children, resource.Kind) {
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
	var r report
	if object.Decode(&r) != nil {
		return false, fmt.Errorf("its status is not that of a %s", p.Of.Kind)
	}
	outcome, _ := p.Of.read(&r)
	return outcome != "", nil
}
