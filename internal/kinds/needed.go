package kinds

import (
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
