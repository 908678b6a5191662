package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

// several ends the name of a Target that stands for a StatefulSet's claims, or an application's ConfigMaps. No real name has it.
const several = "-*"

// Target is what a reference points at. Look an object up under each of its Targets.
type Target struct {
	// Kind is that of Claims, ConfigMaps or Secrets.
	Kind string
	kube.Key
}

// Targets returns each Target that would refer to an object of a kind.
func Targets(kind string, key kube.Key) []Target {
	targets := []Target{{kind, key}}
	stem := strings.TrimRight(key.Name, "0123456789")
	if kind == Claims.Kind && stem != key.Name && strings.HasSuffix(stem, "-") {
		key.Name = strings.TrimSuffix(stem, "-") + several
		targets = append(targets, Target{kind, key})
	}
	return targets
}

// Object is the key of the object that a Target names. It has no name if the Target may stand for several.
func (t Target) Object() kube.Key {
	if strings.HasSuffix(t.Name, several) {
		t.Name = ""
	}
	return t.Key
}

// workloads has what makes Pods before the Pods, so that a reader who lists them in this order sees a
// reference that passes from one to the next meanwhile.
var workloads = []kube.Resource{
	CronJobs, jobs, deployments, replicaSets, StatefulSets, daemonSets,
	namespaced("apps/v1", "ControllerRevision"), namespaced("v1", "ReplicationController"), kube.Pods,
}

// Referrers lists the resources that can refer to a kind: none, if it cannot be unused.
func Referrers(kind string) []kube.Resource {
	switch kind {
	case ConfigMaps.Kind:
		return slices.Clone(workloads)
	case Claims.Kind:
		return append(slices.Clone(workloads), Claims)
	case Secrets.Kind:
		return append(slices.Clone(workloads), namespaced("v1", "ServiceAccount"), namespaced("networking.k8s.io/v1", "Ingress"), Volumes)
	}
	return nil
}

// referredBy is the kind that a field of this name refers to, wherever one of the Referrers has it.
func referredBy(field string) string {
	switch field {
	case "configMap", "configMapRef", "configMapKeyRef":
		return ConfigMaps.Kind
	case "persistentVolumeClaim", "dataSource", "dataSourceRef":
		return Claims.Kind
	case "secret", "secrets", "secretRef", "secretKeyRef", "imagePullSecrets", "tls", "azureFile",
		"controllerExpandSecretRef", "controllerPublishSecretRef", "nodeExpandSecretRef", "nodePublishSecretRef", "nodeStageSecretRef":
		return Secrets.Kind
	}
	return ""
}

// reference is one such field. It has several names if it is a list.
type reference struct {
	field, kind, namespace string
	names                  []string
}

func referencesIn(o *kube.Object) (all []*reference, _ error) {
	r := &reference{}
	err := o.Texts(func(path []string, text string, isKey bool) {
		switch last := len(path) - 1; {
		case isKey && referredBy(text) != "":
			r = &reference{field: text, kind: referredBy(text)}
			all = append(all, r)
		case isKey || last < 1 || path[last-1] != r.field:
		case path[last] == "name" || path[last] == "secretName" || path[last] == "claimName":
			r.names = append(r.names, text)
		case path[last] == "namespace" && r.field != "secrets" || path[last] == "secretNamespace":
			r.namespace = text
		case path[last] == "kind" && r.kind == Claims.Kind && text != r.kind:
			r.kind = "" // The data source is a snapshot or the like.
		}
	})
	return all, err
}

// referrerSpec has what decides whether references count, and the fields from which Kubernetes makes up a claim's name.
type referrerSpec struct {
	NodeName string `json:"nodeName"`
	Volumes  []struct {
		Name      string    `json:"name"`
		Ephemeral *struct{} `json:"ephemeral"`
	} `json:"volumes"`
	VolumeClaimTemplates []metav1.PartialObjectMetadata `json:"volumeClaimTemplates"`
	ClaimRef             corev1.ObjectReference         `json:"claimRef"`
}

// References returns what a whole object of one of the Referrers refers to, each once. After an error it may
// refer to anything.
func References(resource kube.Resource, o *kube.Object) (targets []Target, _ error) {
	var spec referrerSpec
	references, err := referencesIn(o)
	if err = cmp.Or(err, o.DecodeField("spec", &spec)); err != nil {
		return nil, fmt.Errorf("cannot tell what %s %s refers to: %w", resource.Kind, o.Key, err)
	}
	over, seen := ended(resource, o), map[Target]bool{}
	add := func(kind, namespace, name string) {
		// A volume's older drivers look in the namespace of the Pod, which is that of the claim.
		namespace = cmp.Or(namespace, o.Namespace, spec.ClaimRef.Namespace)
		target := Target{kind, kube.Key{Workspace: o.Workspace, Namespace: namespace, Name: name}}
		// Kubernetes blocks the deletion of a claim for as long as a Pod that was scheduled has it, finished or not.
		counts := !over || kind == Claims.Kind && spec.NodeName != ""
		if counts && kind != "" && name != "" && !seen[target] {
			targets, seen[target] = append(targets, target), true
		}
	}
	for _, r := range references {
		for _, name := range r.names {
			add(r.kind, r.namespace, name)
		}
	}
	for _, v := range spec.Volumes {
		if v.Ephemeral != nil {
			add(Claims.Kind, "", o.Name+"-"+v.Name)
		}
	}
	for _, template := range spec.VolumeClaimTemplates {
		// At any ordinal: a StatefulSet that is scaled up again takes its old claims back.
		add(Claims.Kind, "", template.Name+"-"+o.Name+several)
	}
	if !over && slices.Contains(workloads, resource) {
		targets = append(targets, Applications(o)...)
	}
	return targets, nil
}

// Related is a kind on whose objects a rule's verdicts depend.
type Related struct{ APIVersion, Kind string }

// builtInActivity are the kinds that since.activity knows by name alone. The chart has the same list.
var builtInActivity = []Related{
	{"apps/v1", "ReplicaSet"}, {"apps/v1", "ControllerRevision"},
	{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"apps/v1", "DaemonSet"},
	{"batch/v1", "Job"}, {"batch/v1", "CronJob"}, {"networking.k8s.io/v1", "Ingress"},
	{"v1", "Pod"}, {"v1", "ConfigMap"}, {"v1", "Secret"}, {"v1", "Service"}, {"v1", "PersistentVolumeClaim"},
}

var kindVersionGroup = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9]*)\.(v\d+(?:(?:alpha|beta)\d+)?)\.([a-z0-9][a-z0-9.-]*)$`)

func (k *Related) UnmarshalText(text []byte) error {
	if parts := kindVersionGroup.FindStringSubmatch(string(text)); parts != nil {
		*k = Related{parts[3] + "/" + parts[2], parts[1]}
		return nil
	}
	var names []string
	for _, known := range builtInActivity {
		if names = append(names, known.Kind); strings.EqualFold(known.Kind, string(text)) {
			*k = known
			return nil
		}
	}
	return errors.New("write one of " + strings.Join(names, ", ") + "; or KIND.VERSION.GROUP, as in Rollout.v1alpha1.argoproj.io")
}

// String is the kind as since.activity takes it.
func (k Related) String() string {
	if group, version, grouped := strings.Cut(k.APIVersion, "/"); grouped && !slices.Contains(builtInActivity, k) {
		return k.Kind + "." + version + "." + group
	}
	return k.Kind
}
