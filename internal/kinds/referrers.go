package kinds

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

type referrer struct {
	kube.Resource
	// only is the one kind that it can refer to, or "" for all three.
	only string
	read func(*kube.Object, *found) error
}

// referrers has what makes Pods before the Pods, so that a reader who lists them in this order sees a
// reference that passes from one to the next meanwhile.
var referrers = []referrer{
	{Resource: namespaced("batch", "cronjobs", "CronJob"), read: readWorkload},
	{Resource: namespaced("batch", "jobs", "Job"), read: readJob},
	{Resource: namespaced("apps", "deployments", "Deployment"), read: readWorkload},
	{Resource: namespaced("apps", "replicasets", "ReplicaSet"), read: readWorkload},
	{Resource: namespaced("apps", "statefulsets", "StatefulSet"), read: readWorkload},
	{Resource: namespaced("apps", "daemonsets", "DaemonSet"), read: readWorkload},
	{Resource: namespaced("apps", "controllerrevisions", "ControllerRevision"), read: readRevision},
	{Resource: namespaced("", "replicationcontrollers", "ReplicationController"), read: readWorkload},
	{Resource: kube.Pods, read: readPod},
	{Resource: Claims, only: Claims.Kind, read: readClaim},
	{Resource: namespaced("", "serviceaccounts", "ServiceAccount"), only: Secrets.Kind, read: readAccount},
	{Resource: namespaced("networking.k8s.io", "ingresses", "Ingress"), only: Secrets.Kind, read: readIngress},
	{Resource: kube.Resource{Version: "v1", Name: "persistentvolumes", Kind: "PersistentVolume"}, only: Secrets.Kind, read: readVolume},
}

func namespaced(group, name, kind string) kube.Resource {
	return kube.Resource{Group: group, Version: "v1", Name: name, Kind: kind, Namespaced: true}
}

// named is any reference by name.
type named struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

func readPod(o *kube.Object, f *found) error {
	var pod struct {
		Spec struct {
			podSpec
			NodeName string `json:"nodeName"`
		} `json:"spec"`
		Status struct {
			Phase corev1.PodPhase `json:"phase"`
		} `json:"status"`
	}
	if err := o.Decode(&pod); err != nil {
		return err
	}
	if f.ended = pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed; !f.ended {
		pod.Spec.refer(f)
	} else if pod.Spec.NodeName == "" {
		return nil
	}
	// Kubernetes blocks the deletion of a claim for as long as a Pod that was scheduled has it, finished or not.
	for _, v := range pod.Spec.Volumes {
		if f.add(Claims, v.Claim.Name); v.Ephemeral != nil {
			f.add(Claims, o.Name+"-"+v.Name)
		}
	}
	return nil
}

// workload has the fields of all kinds that make Pods. Each kind sets some of them.
type workload struct {
	Spec struct {
		Template struct {
			Spec podSpec `json:"spec"`
		} `json:"template"`
		JobTemplate          *workload `json:"jobTemplate"`
		VolumeClaimTemplates []claim   `json:"volumeClaimTemplates"`
	} `json:"spec"`
}

func (w *workload) refer(f *found) {
	w.Spec.Template.Spec.refer(f)
	if w.Spec.JobTemplate != nil {
		w.Spec.JobTemplate.refer(f)
	}
	for _, c := range w.Spec.VolumeClaimTemplates {
		// At any ordinal: a StatefulSet that is scaled up again takes its old claims back.
		f.add(Claims, c.Metadata.Name+"-"+f.from.Name+several)
		c.refer(f)
	}
}

func readWorkload(o *kube.Object, f *found) error {
	var w workload
	err := o.Decode(&w)
	w.refer(f)
	return err
}

func readJob(o *kube.Object, f *found) error {
	type condition struct {
		Type   string `json:"type"`
		Status string `json:"status"`
	}
	var job struct {
		workload
		Status struct {
			Conditions []condition `json:"conditions"`
		} `json:"status"`
	}
	err := o.Decode(&job)
	has := job.Status.Conditions
	if f.ended = slices.Contains(has, condition{"Complete", "True"}) || slices.Contains(has, condition{"Failed", "True"}); !f.ended {
		job.refer(f)
	}
	return err
}

func readRevision(o *kube.Object, f *found) error {
	var revision struct {
		Data workload `json:"data"`
	}
	// Any controller may store anything in data. What fits a Pod template is read all the same.
	var raw json.RawMessage
	if err := o.Decode(&raw); err != nil {
		return err
	}
	_ = json.Unmarshal(raw, &revision)
	revision.Data.refer(f)
	return nil
}

type claim struct {
	Metadata named `json:"metadata"`
	Spec     struct {
		DataSource    dataSource `json:"dataSource"`
		DataSourceRef dataSource `json:"dataSourceRef"`
	} `json:"spec"`
}

type dataSource struct {
	named
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
}

func (c *claim) refer(f *found) {
	for _, source := range []dataSource{c.Spec.DataSource, c.Spec.DataSourceRef} {
		if source.APIGroup == "" && source.Kind == Claims.Kind {
			f.addIn(Claims, source.Namespace, source.Name)
		}
	}
}

func readClaim(o *kube.Object, f *found) error {
	var c claim
	err := o.Decode(&c)
	c.refer(f)
	return err
}

func readAccount(o *kube.Object, f *found) error {
	var account struct {
		Secrets          []named `json:"secrets"`
		ImagePullSecrets []named `json:"imagePullSecrets"`
	}
	err := o.Decode(&account)
	for _, secret := range slices.Concat(account.Secrets, account.ImagePullSecrets) {
		f.add(Secrets, secret.Name)
	}
	return err
}

func readIngress(o *kube.Object, f *found) error {
	var ingress struct {
		Spec struct {
			TLS []struct {
				SecretName string `json:"secretName"`
			} `json:"tls"`
		} `json:"spec"`
	}
	err := o.Decode(&ingress)
	for _, tls := range ingress.Spec.TLS {
		f.add(Secrets, tls.SecretName)
	}
	return err
}

func readVolume(o *kube.Object, f *found) error {
	var volume struct {
		Spec struct {
			drivers
			ClaimRef named `json:"claimRef"`
		} `json:"spec"`
	}
	err := o.Decode(&volume)
	for _, secret := range volume.Spec.secrets() {
		// The older drivers look in the namespace of the Pod, which is that of the claim.
		f.addIn(Secrets, cmp.Or(secret.Namespace, volume.Spec.ClaimRef.Namespace), secret.Name)
	}
	return err
}
