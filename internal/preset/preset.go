// Package preset knows how well-known kinds report that they have finished.
package preset

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/timetext"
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
}

var presets = []*Preset{
	{"job", "batch/v1", "Job", job},
	{"pod", "v1", "Pod", pod},
	{"argo-workflow", "argoproj.io/v1alpha1", "Workflow", argoWorkflow},
	{"tekton-pipelinerun", "tekton.dev/v1", "PipelineRun", tektonRun},
	{"tekton-taskrun", "tekton.dev/v1", "TaskRun", tektonRun},
	{"spark-application", "sparkoperator.k8s.io/v1beta2", "SparkApplication", sparkApplication},
}

// Names lists the presets.
func Names() []string {
	names := make([]string, len(presets))
	for i, p := range presets {
		names[i] = p.Name
	}
	return names
}

// Named returns a preset, or nil.
func Named(name string) *Preset {
	for _, p := range presets {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Finish says how and when an object ended. With an error the outcome may still be known.
func (p *Preset) Finish(object *kube.Object) (Outcome, time.Time, error) {
	var r report
	if object.Decode(&r) != nil {
		return "", time.Time{}, fmt.Errorf("its status is not that of a %s; check the rule's preset", p.Kind)
	}
	outcome, at := p.read(&r)
	if outcome == "" {
		return "", time.Time{}, nil
	}
	at, err := timetext.Plausible(at)
	if err != nil {
		return outcome, at, errors.New("its status says that it has finished, but not when; delete it by hand")
	}
	return outcome, at, nil
}
