package kube

import (
	"fmt"
	"strings"
)

// GitOps names the tool that applies an object from a repository. It is zero if there is none.
type GitOps struct {
	// Tool is "Argo CD" or "Flux", and Kind and Name are those of its object that lists this one.
	Tool, Kind, Name string
}

// ManagedBy tells from an object's metadata whether Argo CD or Flux manages it. Argo CD's older mark, the label
// app.kubernetes.io/instance, does not count: most Helm charts set it too.
func ManagedBy(object *Object) GitOps {
	// Controllers copy labels and annotations to what they make.
	if object.Controller() != nil {
		return GitOps{}
	}
	// The ID is APPLICATION:GROUP/KIND:NAMESPACE/NAME. On a copy it names another object, and Argo CD ignores it.
	id := object.Annotations["argocd.argoproj.io/tracking-id"]
	if application, _, _ := strings.Cut(id, ":"); application != "" && strings.HasSuffix(id, "/"+object.Name) {
		return GitOps{"Argo CD", "Application", application}
	}
	if application := object.Labels["argocd.argoproj.io/instance"]; application != "" && id == "" {
		return GitOps{"Argo CD", "Application", application}
	}
	for _, flux := range []struct{ kind, prefix, optOut string }{
		{"Kustomization", "kustomize.toolkit.fluxcd.io/", "reconcile"},
		{"HelmRelease", "helm.toolkit.fluxcd.io/", "driftDetection"},
	} {
		name, optOut := object.Labels[flux.prefix+"name"], flux.prefix+flux.optOut
		if name != "" && object.Labels[optOut] != "disabled" && object.Annotations[optOut] != "disabled" {
			return GitOps{"Flux", flux.kind, Key{Namespace: object.Labels[flux.prefix+"namespace"], Name: name}.String()}
		}
	}
	return GitOps{}
}

// Warning says what deleting the object would lead to, or is empty if no tool manages it.
func (g GitOps) Warning() string {
	if g.Tool == "" {
		return ""
	}
	effect := "and will bring it back"
	if g.Kind == "HelmRelease" {
		effect = "but without drift detection, which is off by default, it stays gone until the next upgrade"
	}
	return fmt.Sprintf("%s manages it (%s %.128q) %s; remove it from Git instead", g.Tool, g.Kind, g.Name, effect)
}
