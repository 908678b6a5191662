package restore

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// kueueKey is the label of a Job that Kueue resumes when it has room.
const kueueKey = "kueue.x-k8s.io/queue-name"

func (m *manifest) prepareJob() {
	if m.field("spec.manualSelector") != true {
		m.remove("spec.selector")
		for _, key := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(m.Object, "metadata", "labels", key)
			unstructured.RemoveNestedField(m.Object, "spec", "template", "metadata", "labels", key)
		}
	}
	m.remove("spec.ttlSecondsAfterFinished")
	switch {
	case m.hasCondition("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"):
		m.set("spec", "suspend", true)
		m.note("it had finished, so it is suspended and does not run again")
		m.runsAgain = m.GetLabels()[kueueKey] != ""
	case m.field("spec.suspend") != true:
		m.note("it had not finished, so it starts anew")
	}
}

// holdRun keeps a Pod or a workflow from running again, where its kind has a way.
func (m *manifest) holdRun() {
	switch m.kind() {
	case "Workflow.argoproj.io":
		m.set("spec", "suspend", true)
		m.remove("spec.ttlStrategy")
		m.note("it is suspended, and does not run again")
	case "PipelineRun.tekton.dev":
		m.set("spec", "status", "PipelineRunPending")
		m.note("it is pending, and does not run again")
	case "Pod":
		m.remove("spec.nodeName", "spec.ephemeralContainers")
		m.runsAgain = true
	default:
		m.runsAgain = m.isRun()
	}
}

var (
	runKind = regexp.MustCompile(`(Run|Job|Workflow|^SparkApplication)$`)
	// Kinds such as CronJob and ScaledJob only start runs.
	scheduleKind = regexp.MustCompile(`^(Cron|Scaled|Scheduled)`)
	// A database can be in the phase Error too, so a failure is an end only for a kind that is named like a piece of work.
	workKind     = regexp.MustCompile(`(Backup|Restore|Migration|Build|Task|Test|Scan|Request|Import|Export|Upgrade)$`)
	successPhase = regexp.MustCompile(`^(?i:succeeded|completed?)$`)
	failurePhase = regexp.MustCompile(`^(?i:failed|error)$`)
)

// isRun goes by a custom kind's name, and by signs that the object had come to an end.
func (m *manifest) isRun() bool {
	if !strings.Contains(m.GroupVersionKind().Group, ".") || scheduleKind.MatchString(m.GetKind()) {
		return false
	}
	phase, _ := m.field("status.phase").(string)
	endTimes := []string{"status.completionTime", "status.completionTimestamp", "status.finishedAt"}
	hasEndTime := slices.ContainsFunc(endTimes, func(path string) bool { return m.field(path) != nil })
	succeeded := successPhase.MatchString(phase) || m.hasCondition("Complete", "Completed", "Succeeded")
	failed := failurePhase.MatchString(phase) || m.hasCondition("Failed")
	return runKind.MatchString(m.GetKind()) || hasEndTime || succeeded || failed && workKind.MatchString(m.GetKind())
}

func (m *manifest) hasCondition(types ...any) bool {
	return slices.ContainsFunc(m.items("status.conditions"), func(c map[string]any) bool {
		return c["status"] == "True" && slices.Contains(types, c["type"])
	})
}
