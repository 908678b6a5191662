package kinds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/kube"
)

// Programs read many ConfigMaps through the API, so one that is part of a running application is in use.
// All of this is for a rule that has not picked its ConfigMaps by a label.
const (
	instanceLabel = "app.kubernetes.io/instance"
	releaseKey    = "meta.helm.sh/release-name"
)

// loadedBy are labels by which a sidecar or a controller finds ConfigMaps.
var loadedBy = []string{
	"grafana_dashboard", "grafana_datasource", "grafana_alert", "grafana_notifier", "grafana_plugin", "loki_rule",
	"openpolicyagent.org/policy", "openpolicyagent.org/data", "workflows.argoproj.io/configmap-type",
	"console.openshift.io/dashboard", "spring.cloud.kubernetes.config",
}

// Declared says why a ConfigMap is part of an application by its own metadata, or returns "".
func Declared(kind string, o *kube.Object) string {
	if kind != ConfigMaps.Kind {
		return ""
	}
	for _, label := range slices.Sorted(maps.Keys(o.Labels)) {
		if slices.Contains(loadedBy, label) || strings.HasSuffix(label, "-jenkins-config") {
			return "it is loaded by its label " + label
		}
	}
	if tool := kube.ManagedBy(o).Tool; tool != "" {
		return tool + " declares it"
	}
	return ""
}

// Applications returns the Targets by which a workload uses every ConfigMap of its application.
func Applications(o *kube.Object) (targets []Target) {
	add := func(namespace, mark, name string) {
		if name != "" {
			key := kube.Key{Workspace: o.Workspace, Namespace: namespace, Name: fmt.Sprintf("%s=%.63s%s", mark, name, several)}
			targets = append(targets, Target{ConfigMaps.Kind, key})
		}
	}
	add(o.Namespace, "app.kubernetes.io/part-of", o.Labels["app.kubernetes.io/part-of"])
	add(o.Namespace, instanceLabel, o.Labels[instanceLabel])
	add(cmp.Or(o.Annotations["meta.helm.sh/release-namespace"], o.Namespace), releaseKey, o.Annotations[releaseKey])
	return targets
}

// Records looks up applications that have no workload in the records of the tools that deploy them, each once.
type Records struct {
	Client  *kube.Client
	Catalog kube.Catalog
	known   map[Target]string
}

// Declare says which record declares one of an object's Applications, or may do so. It is "" if none does.
func (r *Records) Declare(ctx context.Context, applications []Target) (reason string) {
	if r.known == nil {
		r.known = map[Target]string{}
	}
	for _, application := range applications {
		if _, known := r.known[application]; !known {
			r.known[application] = r.lookUp(ctx, application)
		}
		reason = cmp.Or(reason, r.known[application])
	}
	return reason
}

func (r *Records) lookUp(ctx context.Context, application Target) string {
	query := kube.Query{Workspace: application.Workspace}
	switch mark, name, _ := strings.Cut(strings.TrimSuffix(application.Name, several), "="); mark {
	case releaseKey:
		query.Namespace, query.LabelSelector = application.Namespace, "owner=helm,status notin (uninstalled,superseded),name="+name
		return r.find(ctx, fmt.Sprintf("the Helm release %q", name), query, Secrets.String(), ConfigMaps.String())
	case instanceLabel:
		// That was Argo CD's only mark until 3.0. It is NAMESPACE_NAME for an Application outside Argo CD's own namespace.
		query.FieldSelector = "metadata.name=" + name[strings.LastIndex(name, "_")+1:]
		return r.find(ctx, fmt.Sprintf("the Argo CD Application %q", name), query, "applications.argoproj.io")
	}
	return ""
}

func (r *Records) find(ctx context.Context, record string, query kube.Query, resources ...string) (reason string) {
	for _, served := range r.Catalog.Served {
		if reason != "" || !slices.Contains(resources, served.String()) {
			continue
		}
		if _, err := r.Client.List(ctx, served.Resource, query, func(*kube.Object) error {
			reason = record + " declares it"
			return nil
		}); err != nil {
			reason = fmt.Sprintf("%s may declare it; only a list of %s can tell, which failed: %v", record, served.Resource, err)
		}
	}
	return reason
}
