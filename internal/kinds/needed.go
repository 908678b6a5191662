package kinds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

// published are the ConfigMaps that a controller puts into every namespace.
var published = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"}

// NeverUnused says why an object of a kind is needed even if nothing refers to it, or returns "".
// It reads only metadata, so that nobody has to fetch a Secret's data.
func NeverUnused(kind string, o *kube.Object) string {
	annotated := func(key string) bool { _, has := o.Annotations[key]; return has }
	switch {
	case len(o.Owners) > 0:
		return "it belongs to " + o.Owners[0].Kind + " " + o.Owners[0].Name
	case kind == Claims.Kind:
		return ""
	case o.Namespace == metav1.NamespaceSystem || o.Namespace == metav1.NamespacePublic:
		// Such as aws-auth, kubeadm-config, cluster-info and bootstrap tokens.
		return "the control plane reads what is in " + o.Namespace + " by name"
	case kind == ConfigMaps.Kind && slices.Contains(published, o.Name):
		return "a controller publishes it in every namespace"
	case isHelmRecord(o):
		return "it is Helm's record of a release"
	case annotated(corev1.ServiceAccountNameKey):
		return "it is a ServiceAccount's token"
	case annotated("control-plane.alpha.kubernetes.io/leader"):
		return "it is the lock of a leader election"
	case annotated("cert-manager.io/certificate-name"):
		return "cert-manager keeps a certificate in it"
	case isOurs(o):
		return "Tidemark keeps its own state in it"
	}
	return ""
}

func isHelmRecord(o *kube.Object) bool {
	return o.Labels["owner"] == "helm" || strings.HasPrefix(o.Name, "sh.helm.release.")
}

func isOurs(o *kube.Object) bool {
	return o.Labels["app.kubernetes.io/managed-by"] == "tidemark" || strings.HasPrefix(o.Name, "tidemark-state")
}

// Programs read many ConfigMaps through the API, so one that is part of a running application is in use.
// What follows is for a rule that has not picked its ConfigMaps by a label.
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
		if err := r.Client.Each(ctx, served.Resource, query, func(*kube.Object) { reason = record + " declares it" }); err != nil {
			reason = fmt.Sprintf("%s may declare it; only a list of %s can tell, which failed: %v", record, served.Resource, err)
		}
	}
	return reason
}
