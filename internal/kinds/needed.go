package kinds

import (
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
	case o.Labels["owner"] == "helm" || strings.HasPrefix(o.Name, "sh.helm.release."):
		return "it is Helm's record of a release"
	case annotated(corev1.ServiceAccountNameKey):
		return "it is a ServiceAccount's token"
	case annotated("control-plane.alpha.kubernetes.io/leader"):
		return "it is the lock of a leader election"
	case annotated("cert-manager.io/certificate-name"):
		return "cert-manager keeps a certificate in it"
	case o.Labels["app.kubernetes.io/managed-by"] == "tidemark" || kind == ConfigMaps.Kind && strings.HasPrefix(o.Name, "tidemark-state"):
		return "Tidemark keeps its own state in it"
	}
	return ""
}

// loadedBy are labels by which a sidecar or a controller finds ConfigMaps.
var loadedBy = []string{
	"grafana_dashboard", "grafana_datasource", "grafana_alert", "grafana_notifier", "grafana_plugin", "loki_rule",
	"openpolicyagent.org/policy", "openpolicyagent.org/data", "workflows.argoproj.io/configmap-type",
	"console.openshift.io/dashboard", "spring.cloud.kubernetes.config",
}

// Declared says why a ConfigMap is part of an application by its own metadata, or returns "". Like Applications,
// it is for a rule that has not picked its ConfigMaps by a label.
func Declared(kind string, o *kube.Object) string {
	if kind != ConfigMaps.Kind {
		return ""
	}
	for _, label := range slices.Sorted(maps.Keys(o.Labels)) {
		if slices.Contains(loadedBy, label) || strings.HasSuffix(label, "-jenkins-config") {
			return "it is loaded by its label " + label
		}
	}
	// Helm removes what a release no longer declares, unless the chart has asked to keep it.
	if release := o.Annotations["meta.helm.sh/release-name"]; release != "" {
		return fmt.Sprintf("the Helm release %.64q declares it", release)
	}
	if tool := kube.ManagedBy(o).Tool; tool != "" {
		return tool + " declares it"
	}
	return ""
}

// Applications returns the Targets by which a workload uses every ConfigMap of its application.
func Applications(o *kube.Object) (targets []Target) {
	for _, label := range []string{"app.kubernetes.io/part-of", "app.kubernetes.io/instance"} {
		if key := o.Key; o.Labels[label] != "" {
			key.Name = label + "=" + o.Labels[label] + several
			targets = append(targets, Target{ConfigMaps.Kind, key})
		}
	}
	return targets
}
