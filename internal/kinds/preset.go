package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Outcome is how an object ended. It is empty while the object has not.
type Outcome string

const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
)

type Preset struct {
	Name, APIVersion, Kind string
	read                   func(*report) (Outcome, time.Time)
	// Revisions takes the place of read for a kind that does not run, but is replaced.
	Revisions *Revisions
}

var presets = []*Preset{
	{Name: "job", APIVersion: "batch/v1", Kind: "Job", read: job},
	{Name: "pod", APIVersion: "v1", Kind: "Pod", read: pod},
	{Name: "argo-workflow", APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", read: argoWorkflow},
	{Name: "tekton-pipelinerun", APIVersion: "tekton.dev/v1", Kind: "PipelineRun", read: tektonRun},
	{Name: "tekton-taskrun", APIVersion: "tekton.dev/v1", Kind: "TaskRun", read: tektonRun},
	{Name: "spark-application", APIVersion: "sparkoperator.k8s.io/v1beta2", Kind: "SparkApplication", read: sparkApplication},
	{Name: "kubeflow-trainjob", APIVersion: "trainer.kubeflow.org/v1alpha1", Kind: "TrainJob", read: conditions("Complete", "Failed")},
	{Name: "kubeflow-pytorchjob", APIVersion: "kubeflow.org/v1", Kind: "PyTorchJob", read: kubeflowJob},
	{Name: "helm-release", APIVersion: "v1", Kind: "Secret", Revisions: helmRelease},
	{Name: "replicaset", APIVersion: "apps/v1", Kind: "ReplicaSet", Revisions: replicaSet},
}

func PresetNames() (names []string) {
	for _, p := range presets {
		names = append(names, p.Name)
	}
	return names
}

func PresetNamed(name string) *Preset {
	if i := slices.IndexFunc(presets, func(p *Preset) bool { return p.Name == name }); i >= 0 {
		return presets[i]
	}
	return nil
}

// MetadataOnly reports whether Finish needs no more than an object's metadata.
func (p *Preset) MetadataOnly() bool { return p.Revisions != nil && p.Revisions.MetadataOnly }

// Finish says how and when an object ended. With an error the outcome may still be known.
func (p *Preset) Finish(object *kube.Object) (Outcome, time.Time, error) {
	if p.Revisions != nil {
		at, err := p.Revisions.retired(object)
		if err != nil || at.IsZero() {
			return "", time.Time{}, err
		}
		at, err = times.Plausible(at)
		return Succeeded, at, err
	}
	r, err := reportOf(object)
	if err != nil {
		return "", time.Time{}, fmt.Errorf("its status is not that of a %s; check the rule's preset", p.Kind)
	}
	outcome, at := p.read(r)
	if outcome == "" {
		return "", time.Time{}, nil
	}
	if at, err = times.Plausible(at); err != nil {
		err = errors.New("its status says that it has finished, but not when; delete it by hand")
	}
	return outcome, at, err
}

type report struct {
	object     *kube.Object
	Phase      string `json:"phase"`
	Conditions []struct {
		Type               string    `json:"type"`
		Status             string    `json:"status"`
		LastTransitionTime time.Time `json:"lastTransitionTime"`
	} `json:"conditions"`
	CompletionTime  time.Time `json:"completionTime"`
	FinishedAt      time.Time `json:"finishedAt"`
	TerminationTime time.Time `json:"terminationTime"`

	ApplicationState struct {
		State string `json:"state"`
	} `json:"applicationState"`

	ContainerStatuses     []containerStatus `json:"containerStatuses"`
	InitContainerStatuses []containerStatus `json:"initContainerStatuses"`
}

func reportOf(object *kube.Object) (*report, error) {
	r := &report{object: object}
	return r, object.DecodeField("status", r)
}

type containerStatus struct {
	State struct {
		Terminated struct {
			FinishedAt time.Time `json:"finishedAt"`
		} `json:"terminated"`
	} `json:"state"`
}

// ended is true for a Pod or a Job that is known not to run again.
func ended(resource kube.Resource, object *kube.Object) bool {
	var outcome Outcome
	switch resource.GroupResource() {
	case kube.Pods.GroupResource():
		outcome, _, _ = PresetNamed("pod").Finish(object)
	case jobs.GroupResource():
		outcome, _, _ = PresetNamed("job").Finish(object)
	}
	return outcome != ""
}

// conditions reads a kind that ends when one of two conditions is true.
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

var kubeflowJob = conditions("Succeeded", "Failed")

// job waits for Complete or Failed: SuccessCriteriaMet and FailureTarget come while Pods still run.
func job(r *report) (Outcome, time.Time) {
	outcome, at := conditions("Complete", "Failed")(r)
	return outcome, times.Latest(at, r.CompletionTime)
}

// pod counts from its last container's end. An evicted or rejected Pod may have containers without one.
func pod(r *report) (Outcome, time.Time) {
	outcome := map[string]Outcome{"Succeeded": Succeeded, "Failed": Failed}[r.Phase]
	// Until Argo Workflows has recorded a Pod's result, it takes a missing Pod for a failed step.
	if outcome == "" || r.object.Labels["workflows.argoproj.io/completed"] == "false" {
		return "", time.Time{}
	}
	var at time.Time
	allEnded := len(r.ContainerStatuses) > 0
	for _, container := range slices.Concat(r.InitContainerStatuses, r.ContainerStatuses) {
		ended := container.State.Terminated.FinishedAt
		at, allEnded = times.Latest(at, ended), allEnded && ended.Unix() > 0
	}
	if !allEnded {
		at = times.Latest(at, r.lastStatusChange())
	}
	return outcome, at
}

// argoWorkflow waits, as Argo's own collector does, while a workflow is retried or not yet archived.
func argoWorkflow(r *report) (Outcome, time.Time) {
	labels := r.object.Labels
	if labels["workflows.argoproj.io/completed"] == "false" || labels["workflows.argoproj.io/workflow-archiving-status"] == "Pending" {
		return "", time.Time{}
	}
	return map[string]Outcome{"Succeeded": Succeeded, "Failed": Failed, "Error": Failed}[r.Phase], r.FinishedAt
}

// tektonRun reads the one condition, Succeeded, which is Unknown while the run goes on.
func tektonRun(r *report) (Outcome, time.Time) {
	for status, outcome := range map[string]Outcome{"True": Succeeded, "False": Failed} {
		if at, ok := r.condition("Succeeded", status); ok {
			return outcome, cmp.Or(r.CompletionTime, at)
		}
	}
	return "", time.Time{}
}

// sparkApplication takes only COMPLETED and FAILED as final: SUBMISSION_FAILED and FAILING can be retried.
func sparkApplication(r *report) (Outcome, time.Time) {
	at := cmp.Or(r.TerminationTime, r.lastStatusChange())
	return map[string]Outcome{"COMPLETED": Succeeded, "FAILED": Failed}[r.ApplicationState.State], at
}

func (r *report) condition(kind, status string) (time.Time, bool) {
	for _, c := range r.Conditions {
		if c.Type == kind && c.Status == status {
			return c.LastTransitionTime, true
		}
	}
	return time.Time{}, false
}

// lastStatusChange stands in for a missing finish time. It may be later than the true one.
func (r *report) lastStatusChange() (at time.Time) {
	for _, c := range r.Conditions {
		at = times.Latest(at, c.LastTransitionTime)
	}
	for _, write := range r.object.Writes() {
		if write.Subresource == "status" {
			at = times.Latest(at, write.Time)
		}
	}
	return at
}
