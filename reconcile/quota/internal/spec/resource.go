package spec

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

const classSuffix = ".storageclass.storage.k8s.io/"

// Resource is one of ResourceQuota's names, compiled.
type Resource struct {
	// Name is the entry of requests or limits that is charged. Without one, each object is charged 1.
	Name corev1.ResourceName
	// Limits is true for a Pod's limits, and false for requests.
	Limits bool
	// Class, if set, is the only storage class whose claims are charged.
	Class string

	text string
	pod  bool
}

func parseResource(kind schema.GroupVersionKind, text string) (*Resource, error) {
	switch kind {
	case corev1.SchemeGroupVersion.WithKind("Pod"):
		return parsePodResource(text)
	case corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"):
		return parseClaimResource(text)
	}
	return nil, errors.New("only a Pod or a PersistentVolumeClaim of v1 has resources; use path, cel or op: count")
}

func parsePodResource(text string) (*Resource, error) {
	r := &Resource{text: text, pod: true}
	if text == string(corev1.ResourcePods) {
		return r, nil
	}
	name, requests := strings.CutPrefix(text, "requests.")
	if !requests {
		name, r.Limits = strings.CutPrefix(text, "limits.")
	}
	r.Name = corev1.ResourceName(name)
	size, hugePages := strings.CutPrefix(name, corev1.ResourceHugePagesPrefix)
	_, sizeErr := amount.Parse(size)
	switch {
	// As in a ResourceQuota, one of these alone means its requests.
	case r.Name == corev1.ResourceCPU, r.Name == corev1.ResourceMemory, r.Name == corev1.ResourceEphemeralStorage, hugePages && sizeErr == nil:
	case name != text && strings.Contains(name, "/") && len(content.IsLabelKey(name)) == 0:
	default:
		return nil, errors.New("write pods, requests.X or limits.X, where X is cpu, memory, ephemeral-storage, " +
			"hugepages-SIZE or an extended resource such as nvidia.com/gpu")
	}
	return r, nil
}

func parseClaimResource(text string) (*Resource, error) {
	r, name := &Resource{text: text}, text
	if class, rest, found := strings.Cut(text, classSuffix); found && len(content.IsDNS1123Subdomain(class)) == 0 {
		r.Class, name = class, rest
	}
	switch corev1.ResourceName(name) {
	case corev1.ResourceRequestsStorage:
		r.Name = corev1.ResourceStorage
	case corev1.ResourcePersistentVolumeClaims:
	default:
		return nil, errors.New("write requests.storage or persistentvolumeclaims, alone or after CLASS" + classSuffix)
	}
	return r, nil
}

// chargePod follows PodUsageFunc of Kubernetes' quota evaluator.
func (r *Resource) chargePod(object *kube.Object, now time.Time) Usage {
	var pod corev1.Pod
	usage := r.decode(object, &pod)
	// A Pod that is stuck on a lost node must not keep its replacement out.
	if pod.DeletionTimestamp != nil && pod.DeletionGracePeriodSeconds != nil {
		usage.Until = pod.DeletionTimestamp.Add(time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second)
	}
	options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed, !usage.Until.IsZero() && !now.Before(usage.Until):
		return Usage{}
	case len(usage.Faults) > 0:
	case r.Name == "":
		usage.Amount = amount.Of(1)
	case r.Limits:
		usage.Amount = resourcehelper.PodLimits(&pod, options)[r.Name]
	default:
		usage.Amount = resourcehelper.PodRequests(&pod, options)[r.Name]
	}
	return usage
}

// chargeClaim follows Kubernetes' quota evaluator for claims.
func (r *Resource) chargeClaim(object *kube.Object) Usage {
	var claim corev1.PersistentVolumeClaim
	usage := r.decode(object, &claim)
	// GetPersistentVolumeClaimClass of k8s.io/component-helpers does this, but its package links every API group.
	class, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]
	if !annotated && claim.Spec.StorageClassName != nil {
		class = *claim.Spec.StorageClassName
	}
	switch {
	case r.Class != "" && r.Class != class:
		return Usage{}
	case len(usage.Faults) > 0:
	case r.Name == "":
		usage.Amount = amount.Of(1)
	default:
		// A request that was lowered after a failed expansion frees nothing until the volume's size is known.
		sizes := []amount.Amount{claim.Spec.Resources.Requests[r.Name], claim.Status.AllocatedResources[r.Name]}
		usage.Amount = slices.MaxFunc(sizes, amount.Compare)
		usage.Amount.RoundUp(0)
	}
	return usage
}

// decode returns what could not be read. Of all quantities it takes only the one that is charged, and that
// with care, since parsing an absurd exponent would not end.
func (r *Resource) decode(object *kube.Object, into runtime.Object) (usage Usage) {
	pick := func(raw []byte, list *corev1.ResourceList) error {
		var all map[corev1.ResourceName]string
		err := kube.Unmarshal(raw, &all)
		if all != nil { // Kubernetes' helpers tell a list that is absent from one that lacks the resource.
			*list = corev1.ResourceList{}
		}
		if text, found := all[r.Name]; found {
			if (*list)[r.Name], err = amount.Parse(text); err != nil {
				usage.fail(r.text, err, nil)
				return nil
			}
		}
		return err
	}
	skip := func([]byte, *resource.Quantity) error { return nil }
	quantities := json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(pick), json.UnmarshalFunc(skip)))
	if json.Unmarshal(object.JSON(), into, quantities, jsontext.AllowInvalidUTF8(true)) != nil {
		usage.fail(r.text, errors.New("cannot be read from an object of this shape"), nil)
	}
	return usage
}
