package kinds

import "slices"

// podSpec is the part of a PodSpec that holds references.
type podSpec struct {
	Containers          []container `json:"containers"`
	InitContainers      []container `json:"initContainers"`
	EphemeralContainers []container `json:"ephemeralContainers"`
	ImagePullSecrets    []named     `json:"imagePullSecrets"`
	Volumes             []volume    `json:"volumes"`
}

type container struct {
	Env []struct {
		ValueFrom struct {
			ConfigMap named `json:"configMapKeyRef"`
			Secret    named `json:"secretKeyRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		ConfigMap named `json:"configMapRef"`
		Secret    named `json:"secretRef"`
	} `json:"envFrom"`
}

type volume struct {
	drivers
	Name      string `json:"name"`
	ConfigMap named  `json:"configMap"`
	Secret    struct {
		Name string `json:"secretName"`
	} `json:"secret"`
	Projected struct {
		Sources []struct {
			ConfigMap named `json:"configMap"`
			Secret    named `json:"secret"`
		} `json:"sources"`
	} `json:"projected"`
	Claim struct {
		Name string `json:"claimName"`
	} `json:"persistentVolumeClaim"`
	Ephemeral *struct {
		Template claim `json:"volumeClaimTemplate"`
	} `json:"ephemeral"`
}

// drivers are the volume sources that take a Secret, in a Pod or in a PersistentVolume.
type drivers struct {
	CSI struct {
		ControllerExpand  named `json:"controllerExpandSecretRef"`
		ControllerPublish named `json:"controllerPublishSecretRef"`
		NodeExpand        named `json:"nodeExpandSecretRef"`
		NodePublish       named `json:"nodePublishSecretRef"`
		NodeStage         named `json:"nodeStageSecretRef"`
	} `json:"csi"`
	AzureFile struct {
		Name      string `json:"secretName"`
		Namespace string `json:"secretNamespace"`
	} `json:"azureFile"`
	CephFS     driver `json:"cephfs"`
	Cinder     driver `json:"cinder"`
	FlexVolume driver `json:"flexVolume"`
	ISCSI      driver `json:"iscsi"`
	RBD        driver `json:"rbd"`
	ScaleIO    driver `json:"scaleIO"`
	StorageOS  driver `json:"storageos"`
}

type driver struct {
	Secret named `json:"secretRef"`
}

func (d *drivers) secrets() []named {
	return []named{
		d.CSI.ControllerExpand, d.CSI.ControllerPublish, d.CSI.NodeExpand, d.CSI.NodePublish, d.CSI.NodeStage, named(d.AzureFile),
		d.CephFS.Secret, d.Cinder.Secret, d.FlexVolume.Secret, d.ISCSI.Secret, d.RBD.Secret, d.ScaleIO.Secret, d.StorageOS.Secret,
	}
}

func (p *podSpec) refer(f *found) {
	for _, c := range slices.Concat(p.Containers, p.InitContainers, p.EphemeralContainers) {
		for _, env := range c.Env {
			f.add(ConfigMaps, env.ValueFrom.ConfigMap.Name)
			f.add(Secrets, env.ValueFrom.Secret.Name)
		}
		for _, from := range c.EnvFrom {
			f.add(ConfigMaps, from.ConfigMap.Name)
			f.add(Secrets, from.Secret.Name)
		}
	}
	for _, secret := range p.ImagePullSecrets {
		f.add(Secrets, secret.Name)
	}
	for i := range p.Volumes {
		p.Volumes[i].refer(f)
	}
}

func (v *volume) refer(f *found) {
	f.add(ConfigMaps, v.ConfigMap.Name)
	f.add(Secrets, v.Secret.Name)
	f.add(Claims, v.Claim.Name)
	for _, source := range v.Projected.Sources {
		f.add(ConfigMaps, source.ConfigMap.Name)
		f.add(Secrets, source.Secret.Name)
	}
	for _, secret := range v.secrets() {
		f.add(Secrets, secret.Name)
	}
	if v.Ephemeral != nil {
		v.Ephemeral.Template.refer(f)
	}
}
