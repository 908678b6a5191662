package kinds

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// report holds the fields that any preset reads.
type report struct {
	Metadata struct {
		Labels        map[string]string `json:"labels"`
		ManagedFields []struct {
			Subresource string    `json:"subresource"`
			Time        time.Time `json:"time"`
		} `json:"managedFields"`
	} `json:"metadata"`
	Status struct {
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
	} `json:"status"`
}

type containerStatus struct {
	State struct {
		Terminated struct {
			FinishedAt time.Time `json:"finishedAt"`
		} `json:"terminated"`
	} `json:"state"`
}

// ended is true for a Pod or a Job that will not run again.
func (r *report) ended(resource kube.Resource) bool {
	var outcome Outcome
	switch resource.GroupResource() {
	case kube.Pods.GroupResource():
		outcome, _ = pod(r)
	case jobs.GroupResource():
		outcome, _ = job(r)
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
	return outcome, times.Latest(at, r.Status.CompletionTime)
}

// pod counts from its last container's end. An evicted or rejected Pod may have containers without one.
func pod(r *report) (Outcome, time.Time) {
	// Until Argo Workflows has recorded a Pod's result, it takes a missing Pod for a failed step.
	if r.Metadata.Labels["workflows.argoproj.io/completed"] == "false" {
		return "", time.Time{}
	}
	var at time.Time
	allEnded := len(r.Status.ContainerStatuses) > 0
	for _, container := range slices.Concat(r.Status.InitContainerStatuses, r.Status.ContainerStatuses) {
		ended := container.State.Terminated.FinishedAt
		at, allEnded = times.Latest(at, ended), allEnded && ended.Unix() > 0
	}
	if !allEnded {
		at = times.Latest(at, r.lastStatusChange())
	}
	return map[string]Outcome{"Succeeded": Succeeded, "Failed": Failed}[r.Status.Phase], at
}

// argoWorkflow waits, as Argo's own collector does, while a workflow is retried or not yet archived.
func argoWorkflow(r *report) (Outcome, time.Time) {
	labels := r.Metadata.Labels
	if labels["workflows.argoproj.io/completed"] == "false" || labels["workflows.argoproj.io/workflow-archiving-status"] == "Pending" {
		return "", time.Time{}
	}
	return map[string]Outcome{"Succeeded": Succeeded, "Failed": Failed, "Error": Failed}[r.Status.Phase], r.Status.FinishedAt
}

// tektonRun reads the one condition, Succeeded, which is Unknown while the run goes on.
func tektonRun(r *report) (Outcome, time.Time) {
	for status, outcome := range map[string]Outcome{"True": Succeeded, "False": Failed} {
		if at, ok := r.condition("Succeeded", status); ok {
			return outcome, cmp.Or(r.Status.CompletionTime, at)
		}
	}
	return "", time.Time{}
}

// sparkApplication takes only COMPLETED and FAILED as final: SUBMISSION_FAILED and FAILING can be retried.
func sparkApplication(r *report) (Outcome, time.Time) {
	at := r.Status.TerminationTime
	if at.IsZero() {
		at = r.lastStatusChange()
	}
	return map[string]Outcome{"COMPLETED": Succeeded, "FAILED": Failed}[r.Status.ApplicationState.State], at
}

func (r *report) condition(kind, status string) (time.Time, bool) {
	for _, c := range r.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return c.LastTransitionTime, true
		}
	}
	return time.Time{}, false
}

// lastStatusChange stands in for a missing finish time. It may be later than the true one.
func (r *report) lastStatusChange() (at time.Time) {
	for _, c := range r.Status.Conditions {
		at = times.Latest(at, c.LastTransitionTime)
	}
	for _, write := range r.Metadata.ManagedFields {
		if write.Subresource == "status" {
			at = times.Latest(at, write.Time)
		}
	}
	return at
}
