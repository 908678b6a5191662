package kinds

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/kube"
)

func TestPresetsReadEachProjectsStatus(t *testing.T) {
	hours := strings.NewReplacer("T1", "'2026-03-01T01:00:00Z'", "T2", "'2026-03-01T02:00:00Z'", "T3", "'2026-03-01T03:00:00Z'")
	const unreadable = -1
	for _, c := range []struct {
		preset, what, object string
		outcome              Outcome
		hour                 int
	}{
		{"job", "running", `status: {active: 1, startTime: T1}`, "", 0},
		{"job", "about to fail", `status: {conditions: [{type: FailureTarget, status: "True", lastTransitionTime: T1}]}`, "", 0},
		{"job", "about to succeed", `status: {conditions: [{type: SuccessCriteriaMet, status: "True", lastTransitionTime: T1}]}`, "", 0},
		{"job", "not failed", `status: {conditions: [{type: Failed, status: "False", lastTransitionTime: T1}]}`, "", 0},
		{"job", "complete", `status: {completionTime: T2, conditions: [{type: SuccessCriteriaMet, status: "True", lastTransitionTime: T1}, {type: Complete, status: "True", lastTransitionTime: T2}]}`, Succeeded, 2},
		{"job", "failed", `status: {conditions: [{type: FailureTarget, status: "True", lastTransitionTime: T1}, {type: Failed, status: "True", lastTransitionTime: T2}]}`, Failed, 2},
		{"job", "failed at no time", `status: {conditions: [{type: Failed, status: "True", lastTransitionTime: null}]}`, Failed, unreadable},

		{"pod", "restarting", `status: {phase: Running, containerStatuses: [{state: {terminated: {finishedAt: T1}}}]}`, "", 0},
		{"pod", "with a sidecar that ends last", `status: {phase: Succeeded, containerStatuses: [{state: {terminated: {finishedAt: T1}}}], initContainerStatuses: [{state: {terminated: {finishedAt: T2}}}], conditions: [{lastTransitionTime: T3}]}`, Succeeded, 2},
		{"pod", "lost with its node", `status: {phase: Failed, containerStatuses: [{state: {terminated: {finishedAt: T1}}}, {state: {terminated: {reason: ContainerStatusUnknown, finishedAt: null}}}], conditions: [{type: DisruptionTarget, lastTransitionTime: T2}]}`, Failed, 2},
		{"pod", "rejected", `{metadata: {managedFields: [{subresource: status, time: T2}, {time: T3}]}, status: {phase: Failed, reason: OutOfcpu, startTime: T1}}`, Failed, 2},

		{"argo-workflow", "running", `status: {phase: Running, finishedAt: null}`, "", 0},
		{"argo-workflow", "succeeded", `{metadata: {labels: {workflows.argoproj.io/completed: "true"}}, status: {phase: Succeeded, finishedAt: T1}}`, Succeeded, 1},
		{"argo-workflow", "in error", `status: {phase: Error, finishedAt: T1}`, Failed, 1},
		{"argo-workflow", "not archived yet", `{metadata: {labels: {workflows.argoproj.io/workflow-archiving-status: Pending}}, status: {phase: Failed, finishedAt: T1}}`, "", 0},
		{"argo-workflow", "not wound up yet", `{metadata: {labels: {workflows.argoproj.io/completed: "false"}}, status: {phase: Failed, finishedAt: T1}}`, "", 0},
		{"argo-workflow", "garbled", `status: {phase: Failed, finishedAt: soon}`, "", unreadable},

		{"tekton-pipelinerun", "running", `status: {conditions: [{type: Succeeded, status: Unknown, reason: Running, lastTransitionTime: T1}]}`, "", 0},
		{"tekton-pipelinerun", "succeeded", `status: {completionTime: T2, conditions: [{type: Succeeded, status: "True", lastTransitionTime: T1}]}`, Succeeded, 2},
		{"tekton-taskrun", "cancelled", `status: {conditions: [{type: Succeeded, status: "False", reason: TaskRunCancelled, lastTransitionTime: T1}]}`, Failed, 1},

		{"kubeflow-trainjob", "suspended", `status: {conditions: [{type: Suspended, status: "True", lastTransitionTime: T1}]}`, "", 0},
		{"kubeflow-trainjob", "complete", `status: {conditions: [{type: Complete, status: "True", lastTransitionTime: T2}]}`, Succeeded, 2},
		{"kubeflow-pytorchjob", "restarting", `status: {conditions: [{type: Restarting, status: "True", lastTransitionTime: T1}]}`, "", 0},
		{"kubeflow-pytorchjob", "succeeded", `status: {conditions: [{type: Running, status: "False", lastTransitionTime: T1}, {type: Succeeded, status: "True", lastTransitionTime: T2}]}`, Succeeded, 2},
		{"kubeflow-pytorchjob", "failed", `status: {conditions: [{type: Failed, status: "True", lastTransitionTime: T1}]}`, Failed, 1},

		{"spark-application", "may be submitted again", `status: {applicationState: {state: SUBMISSION_FAILED}}`, "", 0},
		{"spark-application", "may be restarted", `status: {applicationState: {state: FAILING}, terminationTime: T1}`, "", 0},
		{"spark-application", "completed", `status: {applicationState: {state: COMPLETED}, terminationTime: T1}`, Succeeded, 1},
		{"spark-application", "never ran", `{metadata: {managedFields: [{subresource: status, time: T2}]}, status: {applicationState: {state: FAILED}, terminationTime: null}}`, Failed, 2},
	} {
		raw, err := yaml.YAMLToJSON([]byte(hours.Replace(c.object)))
		if err != nil {
			t.Fatal(err)
		}
		object, err := kube.ParseObject(raw)
		if err != nil {
			t.Fatal(err)
		}
		var want time.Time
		if c.hour > 0 {
			want = time.Date(2026, 3, 1, c.hour, 0, 0, 0, time.UTC)
		}
		outcome, at, err := PresetNamed(c.preset).Finish(object)
		if outcome != c.outcome || !at.Equal(want) || (err != nil) != (c.hour == unreadable) {
			t.Errorf("%s %s: got %q at %v, %v", c.preset, c.what, outcome, at, err)
		}
	}
}

func TestAHelmRevisionRetiresWhenItsStatusWasWritten(t *testing.T) {
	o := parse(t, `metadata: {creationTimestamp: "2026-03-01T00:00:00Z", labels: {modifiedAt: "1772323200", status: superseded}, managedFields: [
		{manager: helm, time: "2026-03-09T00:00:00Z", fieldsV1: {"f:metadata": {"f:labels": {"f:status": {}}}}},
		{manager: backup, time: "2026-03-20T00:00:00Z", fieldsV1: {"f:metadata": {"f:labels": {"f:saved": {}}}}}]}`)
	if _, at, err := PresetNamed("helm-release").Finish(o); err != nil || !at.Equal(time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("%v, %v", at, err)
	}
}
