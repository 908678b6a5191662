package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

// test/e2e/quota compares many more with the real quota controller.
func TestResourcesAreChargedAsResourceQuotaChargesThem(t *testing.T) {
	const (
		cpu   = "{kind: Pod, resource: requests.cpu}"
		fast  = "{kind: PersistentVolumeClaim, resource: fast.storageclass.storage.k8s.io/requests.storage}"
		one   = "containers: [{name: a, resources: {requests: {cpu: '1'}}}]"
		claim = "resources: {requests: {storage: 9Gi}}"
	)
	for _, c := range []struct{ sources, object, want string }{
		{cpu, "spec: {overhead: {cpu: 100m}, " + one + "}", "1100m"},
		{"{kind: Pod, resource: cpu}", "spec: {resources: {requests: {cpu: '3'}}, " + one + "}", "3"},
		{"{kind: Pod, resource: limits.cpu}", "spec: {overhead: {cpu: 100m}, " + one + "}", "0"},
		{cpu, "spec: {" + one + "}, status: {containerStatuses: [{name: a, resources: {requests: {cpu: '2'}}}]}", "2"},
		{"{kind: Pod, resource: pods}", "status: {phase: Failed}", "0"},
		{cpu, "metadata: {deletionTimestamp: '2001-01-01T00:00:00Z', deletionGracePeriodSeconds: 30}, spec: {" + one + "}", "0"},
		{cpu, "metadata: {deletionTimestamp: '2201-01-01T00:00:00Z', deletionGracePeriodSeconds: 30}, spec: {" + one + "}", "1"},
		{cpu, "spec: {containers: [{resources: {requests: {cpu: '1e-999999999'}}}]}", "0 requests.cpu is out of range"},
		{"{kind: Pod, op: count}, {kind: Pod, op: sub, resource: requests.cpu}", "spec: {containers: [{resources: {requests: {cpu: 250m}}}]}", "750m"},
		{fast, "metadata: {annotations: {volume.beta.kubernetes.io/storage-class: fast}}, spec: {" + claim + "}", "9Gi"},
		{fast, "spec: {storageClassName: slow, " + claim + "}", "0"},
		{fast, "spec: {storageClassName: fast, " + claim + "}, status: {allocatedResources: {storage: 20Gi}}", "20Gi"},
		{"{kind: PersistentVolumeClaim, resource: requests.storage}", "spec: {resources: {requests: {storage: 1500m}}}", "2"},
	} {
		usage := spec.Read(kubetest.ParseObject(t, "{%s}", c.object)).Measure(validQuota(t, "ns", "q", "sources: ["+c.sources+"]").Meters[0])
		parts := []string{amount.Text(usage.Amount)}
		for _, fault := range usage.Faults {
			parts = append(parts, fault.Message)
		}
		if got := strings.Join(parts, " "); got != c.want {
			t.Errorf("%s of {%s} is %s, want %s", c.sources, c.object, got, c.want)
		}
	}
}

func TestAResourceThatCouldNeverBeChargedIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		"kind: Pod, resource: requests.gpu":                                "nvidia.com/gpu",
		"kind: Pod, resource: nvidia.com/gpu":                              "requests.X",
		"kind: Pod, resource: requests.storage":                            "requests.X",
		"kind: Pod, resource: requests.hugepages-big":                      "hugepages-SIZE",
		"kind: PersistentVolumeClaim, resource: fast/requests.storage":     "CLASS.storageclass",
		"apiVersion: apps/v1, kind: Deployment, resource: requests.memory": "only a Pod",
		"kind: Pod, resource: pods, path: .a":                              "neither path",
		"kind: Pod, resource: pods, op: count":                             "neither path",
	} {
		if q := (spec.Compiler{}).Compile(kubetest.ParseObject(t, "spec: {limit: 1, sources: [{%s}]}", source)); !strings.Contains(fmt.Sprint(q.Problems), want) {
			t.Errorf("%s: got %v, want %s", source, q.Problems, want)
		}
	}
}

func TestAGroupWithoutAVersionIsReadInItsPreferredOne(t *testing.T) {
	q := validQuota(t, "ns", "q", "sources: [{apiVersion: apps, kind: Deployment, path: .spec.replicas}]")
	if got := q.Meters[0].Kind.GroupVersion().String(); got != "apps/v1" {
		t.Errorf("got %s", got)
	}
}
