package main

import "github.com/tidemark/tidemark/test/rig"

func init() {
	register(scene{order: 51, name: "undo", title: "A deleted claim comes back with its volume", prepare: prepareUndo, play: playUndo})
}

func prepareUndo(s *stage) {
	s.cluster.ControllerManager("persistentvolume-binder-controller,persistentvolumeclaim-protection-controller", "--pvclaimbinder-sync-period=1s")
	s.namespace("shop")
	s.configure("ttl", "- {name: claims, apiVersion: v1, kind: PersistentVolumeClaim, namespaces: [shop]}")
}

func playUndo(s *stage) {
	c := s.cluster
	volume := c.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk-1}, spec: {storageClassName: demo, capacity: {storage: 10Gi},
  accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete, csi: {driver: example.org, volumeHandle: disk-1}}}`)
	c.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: database},
  spec: {storageClassName: demo, volumeName: disk-1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}`)
	show := func(phase, policy string) {
		c.WaitFor(volume, "to be "+phase, func(o *rig.Object) bool {
			return rig.Field(o, "status", "phase") == phase && rig.Field(o, "spec", "persistentVolumeReclaimPolicy") == policy
		})
		const columns = "NAME:.metadata.name,POLICY:.spec.persistentVolumeReclaimPolicy,STATUS:.status.phase,CLAIM:.spec.claimRef.name"
		s.kubectl("get", "pv", "disk-1", "-o", "custom-columns="+columns).OK()
	}
	s.say("A database has a volume that Kubernetes destroys as soon as its claim is gone:")
	show("Bound", "Delete")

	s.say("Someone lets the wrong claim expire. Tidemark retains the volume first, for four days:")
	s.kubectl("annotate", "pvc", "database", "-n", "shop", "tidemark.dev/ttl=0s").OK()
	show("Released", "Retain")

	s.say("One command brings the claim back, on the same volume:")
	s.tidemark("restore", "pvc/database", "-n", "shop")
	show("Bound", "Delete")
}
