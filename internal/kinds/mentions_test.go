package kinds

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/kube"
)

func TestWhereANameCounts(t *testing.T) {
	const (
		custom, roles = "machines.vm.example.org", "roles.rbac.authorization.k8s.io"
		here          = "metadata: {namespace: a, name: x}, "
	)
	container := func(fields string) string { return here + "spec: {containers: [{" + fields + "}]}" }
	metadata := func(fields string) string { return "metadata: {namespace: a, name: x, " + fields + "}" }
	for _, c := range []struct{ resource, object, place string }{
		{custom, here + "spec: {disks: [{size: 1}, {claim: data}]}", "spec.disks.claim"},
		{custom, here + "spec: {disks: {data: {}}}", "spec.disks.data"},
		{custom, here + "status: {a: {}, source: 'pvc://a/data?x'}", "status.source"},
		{custom, "metadata: {namespace: a, name: data}", "metadata.name"},
		{custom, here + "spec: {a: data-2, b: metadata, c: my_data, d: Data}", ""},
		{custom, here + "data: {a: b}", ""},
		{custom, "metadata: {namespace: b, name: x}, spec: {claim: data}", ""},
		{custom, "metadata: {name: x}, spec: {claim: data}", "spec.claim"},
		{custom, metadata("ownerReferences: [{kind: PersistentVolumeClaim, name: data}]") + ", scope: {name: data}", ""},
		{"gateways.gateway.networking.k8s.io", here + "spec: {ref: data}", "spec.ref"},
		{"pods", container("args: [--claim=a/data]"), "spec.containers.args"},
		{"pods", container("command: [cat, data.yaml]"), "spec.containers.command"},
		{"pods", container("env: [{name: A, value: data}]"), "spec.containers.env.value"},
		{"pods", container("args: [data]") + ", status: {phase: Succeeded}", ""},
		{"pods", container("name: data, image: org/data, env: [{name: data}], volumeMounts: [{name: data, mountPath: /data}]"), ""},
		{"pods", "metadata: {namespace: a, name: data, labels: {app: data, app.kubernetes.io/name: data}}", ""},
		{"ingresses.networking.k8s.io", metadata("annotations: {example.org/auth: a/data}"), "metadata.annotations.example.org/auth"},
		{"services", metadata("annotations: {kubectl.kubernetes.io/last-applied-configuration: data, tidemark.dev/matched: data}"), ""},
		{roles, here + "rules: [{resourceNames: [data]}]", "rules.resourceNames"},
		{roles, here + "rules: [{resources: [data]}]", ""},
		{"storageclasses.storage.k8s.io", "metadata: {name: x}, parameters: {source: data}", "parameters.source"},
		{"configmaps", here + "data: {a: 'claim: data'}", "data.a"},
		{"configmaps", here + "data: {a: b}", ""},
		{"configmaps", "metadata: {namespace: a, name: tidemark-state}, data: {a: data}", ""},
		{"persistentvolumes", "metadata: {name: x}, spec: {claimRef: {name: data}, csi: {volumeAttributes: {pvc: data}}}", ""},
		{"persistentvolumeclaims", "metadata: {namespace: a, name: data, annotations: {note: data}}", ""},
		{"events", metadata("annotations: {note: data}"), ""},
		{"expiryrules.tidemark.dev", here + "spec: {selector: data}", ""},
	} {
		o, key := parse(t, c.object), kube.Key{Namespace: "a", Name: "data"}
		name, group, _ := strings.Cut(c.resource, ".")
		r, m := kube.Resource{Group: group, Name: name, Namespaced: o.Namespace != ""}, NewMentions(Claims, []kube.Key{key})
		if searched, _ := Searched(r); searched {
			if err := m.Read(r, o); err != nil {
				t.Fatal(err)
			}
		}
		if _, got, _ := strings.Cut(m.Place(key), ", at "); strings.Trim(got, `"`) != c.place {
			t.Errorf("%s {%s}: found at %s, want %q", c.resource, c.object, got, c.place)
		}
	}
}
