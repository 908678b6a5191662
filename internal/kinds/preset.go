package kinds

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// Outcome is how an object ended. It is empty while the object has not.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
)

// Preset is a kind and its way of finishing.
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

// PresetNames lists the presets.
func PresetNames() []string {
	names := make([]string, len(presets))
	for i, p := range presets {
		names[i] = p.Name
	}
	return names
}

// PresetNamed returns a preset, or nil.
func PresetNamed(name string) *Preset {
	for _, p := range presets {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// MetadataOnly reports whether Finish needs no more than an object's metadata.
func (p *Preset) MetadataOnly() bool { return p.Revisions != nil && p.Revisions.MetadataOnly }

// Finish says how and when an object ended. With an error the outcome may still be known.
func (p *Preset) Finish(object *kube.Object) (Outcome, time.Time, error) {
	if p.Revisions != nil {
		return p.Revisions.finish(object)
	}
	var r report
	if object.Decode(&r) != nil {
		return "", time.Time{}, fmt.Errorf("its status is not that of a %s; check the rule's preset", p.Kind)
	}
	outcome, at := p.read(&r)
	if outcome == "" {
		return "", time.Time{}, nil
	}
	at, err := times.Plausible(at)
	if err != nil {
		return outcome, at, errors.New("its status says that it has finished, but not when; delete it by hand")
	}
	return outcome, at, nil
}
