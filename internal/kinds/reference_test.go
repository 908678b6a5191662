package kinds

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/kube"
)

func parse(t *testing.T, text string) *kube.Object {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	if err != nil {
		t.Fatal(err)
	}
	o, err := kube.ParseObject(raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func of(t *testing.T, kind, body string) ([]Target, error) {
	t.Helper()
	all := append(Referrers(Secrets.Kind), Claims)
	resource, namespace := all[slices.IndexFunc(all, func(r kube.Resource) bool { return r.Kind == kind })], ""
	if resource.Namespaced {
		namespace = "a"
	}
	return References(resource, parse(t, "metadata: {name: db, namespace: '"+namespace+"'}, "+body))
}

func TestEveryReferenceIsFound(t *testing.T) {
	const template = "template: {spec: {volumes: [{configMap: {name: c}}]}}"
	for _, test := range []struct{ kind, body, want string }{
		{"Pod", "spec: {containers: [{env: [{name: A, value: b}, {valueFrom: {configMapKeyRef: {name: c}}}, {valueFrom: {secretKeyRef: {name: s}}}]}]}", "ConfigMap a/c, Secret a/s"},
		{"Pod", "spec: {initContainers: [{envFrom: [{configMapRef: {name: c}}]}], ephemeralContainers: [{envFrom: [{secretRef: {name: s}}]}]}", "ConfigMap a/c, Secret a/s"},
		{"Pod", "spec: {imagePullSecrets: [{name: s}], volumes: [{secret: {secretName: s}}, {secret: {secretName: t}}]}", "Secret a/s, Secret a/t"},
		{"Pod", "spec: {volumes: [{projected: {sources: [{configMap: {name: c}}, {secret: {name: s}}]}}]}", "ConfigMap a/c, Secret a/s"},
		{"Pod", "spec: {volumes: [{csi: {nodePublishSecretRef: {name: s}}}, {rbd: {secretRef: {name: t}}}, {azureFile: {secretName: u}}]}", "Secret a/s, Secret a/t, Secret a/u"},
		{"Pod", "spec: {volumes: [{persistentVolumeClaim: {claimName: p}}, {name: tmp, ephemeral: {}}]}, status: {phase: Pending}", "PersistentVolumeClaim a/db-tmp, PersistentVolumeClaim a/p"},
		{"Pod", "spec: {volumes: [{configMap: {name: c}}]}, status: {phase: Failed}", ""},
		{"Pod", "spec: {volumes: [{persistentVolumeClaim: {claimName: p}}]}, status: {phase: Failed}", ""},
		{"Pod", "spec: {nodeName: n1, volumes: [{configMap: {name: c}}, {persistentVolumeClaim: {claimName: p}}]}, status: {phase: Succeeded}", "PersistentVolumeClaim a/p"},
		{"Deployment", "spec: {replicas: 0, " + template + "}", "ConfigMap a/c"},
		{"ReplicaSet", "spec: {replicas: 0, " + template + "}", "ConfigMap a/c"},
		{"ReplicationController", "spec: {" + template + "}", "ConfigMap a/c"},
		{"DaemonSet", "spec: {" + template + "}", "ConfigMap a/c"},
		{"CronJob", "spec: {suspend: true, jobTemplate: {spec: {" + template + "}}}", "ConfigMap a/c"},
		{"Job", "spec: {" + template + "}, status: {conditions: [{type: Failed, status: 'False'}]}", "ConfigMap a/c"},
		{"Job", "spec: {" + template + "}, status: {conditions: [{type: Complete, status: 'True'}]}", ""},
		{"StatefulSet", "spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {dataSource: {kind: PersistentVolumeClaim, name: seed}}}]}", "PersistentVolumeClaim a/data-db-*, PersistentVolumeClaim a/seed"},
		{"ControllerRevision", "data: {spec: {" + template + "}}", "ConfigMap a/c"},
		{"ControllerRevision", "data: {spec: {jobTemplate: 7, " + template + "}}", "ConfigMap a/c"},
		{"PersistentVolumeClaim", "spec: {dataSourceRef: {kind: PersistentVolumeClaim, name: p, namespace: b}}", "PersistentVolumeClaim b/p"},
		{"PersistentVolumeClaim", "spec: {dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: p}}", ""},
		{"ServiceAccount", "secrets: [{name: s}], imagePullSecrets: [{name: t}]", "Secret a/s, Secret a/t"},
		{"ServiceAccount", "secrets: [{name: s, namespace: b, kind: secret}, {name: t}]", "Secret a/s, Secret a/t"},
		{"Pod", "spec: {containers: [{name: secret, env: [{name: configMap, value: x}]}], volumes: [{name: tls, emptyDir: {}}]}", ""},
		{"Ingress", "spec: {tls: [{secretName: s}, {hosts: [x]}]}", "Secret a/s"},
		{"PersistentVolume", "spec: {csi: {nodeStageSecretRef: {name: s, namespace: b}}}", "Secret b/s"},
		{"PersistentVolume", "spec: {claimRef: {namespace: b}, cephfs: {secretRef: {name: s}}}", "Secret b/s"},
	} {
		targets, err := of(t, test.kind, test.body)
		var got []string
		for _, target := range targets {
			got = append(got, target.Kind+" "+target.String())
		}
		if slices.Sort(got); err != nil || strings.Join(got, ", ") != test.want {
			t.Errorf("%s {%s} refers to %q (%v), want %q", test.kind, test.body, got, err, test.want)
		}
	}
}

func TestAnUnreadableReferrerIsAnError(t *testing.T) {
	if _, err := of(t, "Pod", "spec: {volumes: 7}"); err == nil || !strings.Contains(err.Error(), "Pod a/db") {
		t.Errorf("got %v", err)
	}
}

func TestAStatefulSetRefersToItsClaimsAtAnyOrdinal(t *testing.T) {
	targets, _ := of(t, "StatefulSet", "spec: {replicas: 1, volumeClaimTemplates: [{metadata: {name: data}}]}")
	for name, want := range map[string]bool{"data-db-0": true, "data-db-17": true, "data-db": false, "data-db-": false, "data-db7": false, "data-db-1-0": false} {
		if got := slices.Contains(Targets(Claims.Kind, kube.Key{Namespace: "a", Name: name}), targets[0]); got != want {
			t.Errorf("%s: used = %v", name, got)
		}
	}
}

func TestSomeObjectsAreNeverUnused(t *testing.T) {
	for _, test := range []struct{ kind, metadata, want string }{
		{"PersistentVolumeClaim", "name: x, ownerReferences: [{kind: Cluster, name: pg}]", "Cluster pg"},
		{"PersistentVolumeClaim", "name: x, labels: {owner: helm}", ""},
		{"ConfigMap", "name: kube-root-ca.crt", "every namespace"},
		{"ConfigMap", "name: aws-auth, namespace: kube-system", "control plane"},
		{"ConfigMap", "name: tidemark-state", "Tidemark"},
		{"ConfigMap", "name: x, labels: {owner: helm}", "Helm"},
		{"Secret", "name: sh.helm.release.v1.web.v3", "Helm"},
		{"Secret", "name: x, annotations: {kubernetes.io/service-account.name: ci}", "token"},
		{"Secret", "name: x", ""},
	} {
		got := NeverUnused(test.kind, parse(t, "metadata: {"+test.metadata+"}"))
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s {%s}: got %q, want %q", test.kind, test.metadata, got, test.want)
		}
	}
}
