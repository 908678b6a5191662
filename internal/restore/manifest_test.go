package restore

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func manifestOf(t *testing.T, text string) *manifest {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), object); err != nil {
		t.Fatal(err)
	}
	return newManifest(object)
}

const (
	job      = "apiVersion: batch/v1, kind: Job, "
	complete = "status: {conditions: [{type: Complete, status: 'True'}]}"
)

func TestWhatTheClusterHadAssignedIsLeftOut(t *testing.T) {
	const jobSpec = "ttlSecondsAfterFinished: 1, selector: {matchLabels: {controller-uid: u}}, template: {metadata: {labels: {controller-uid: u, app: a}}}"
	for _, c := range []struct{ object, path, want string }{
		{
			"kind: ConfigMap, metadata: {name: a, uid: u, resourceVersion: '1', finalizers: [f], labels: null}", "metadata",
			"map[annotations:map[tidemark.dev/restored-from:u] labels:<nil> name:a]",
		},
		{job + "spec: {" + jobSpec + "}, " + complete, "spec", "map[suspend:true template:map[metadata:map[labels:map[app:a]]]]"},
		{job + "spec: {" + jobSpec + "}", "spec.suspend", "<nil>"},
		{job + "spec: {manualSelector: true, " + jobSpec + "}", "spec.selector", "map[matchLabels:map[controller-uid:u]]"},
		{"kind: Service, spec: {clusterIP: None, clusterIPs: [None]}", "spec", "map[clusterIP:None clusterIPs:[None]]"},
		{
			`kind: Service, metadata: {managedFields: [{fieldsV1: {'f:spec': {'f:ports': {'k:{"port":80,"protocol":"TCP"}': {'f:nodePort': {}}}}}}]},
			spec: {clusterIP: 10.0.0.1, healthCheckNodePort: 3, ports: [{port: 80, protocol: TCP, nodePort: 1}, {port: 80, protocol: UDP, nodePort: 2}]}`,
			"spec", "map[ports:[map[nodePort:1 port:80 protocol:TCP] map[port:80 protocol:UDP]]]",
		},
		{
			"kind: PersistentVolumeClaim, metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes', own: x}}",
			"metadata.annotations", "map[own:x tidemark.dev/restored-from:]",
		},
		{"kind: PersistentVolume, spec: {claimRef: {name: c, uid: u}}", "spec", "map[claimRef:map[name:c]]"},
		{"apiVersion: argoproj.io/v1alpha1, kind: Workflow", "spec", "map[suspend:true]"},
		{"apiVersion: tekton.dev/v1, kind: PipelineRun", "spec", "map[status:PipelineRunPending]"},
	} {
		m := manifestOf(t, c.object)
		if got := fmt.Sprint(m.field(c.path)); got != c.want || m.runsAgain || m.field("status") != nil {
			t.Errorf("%s\nhas %s, want %s", c.object, got, c.want)
		}
	}
}

func TestAnObjectIsAppliedOnlyIfItsManagerGainsNoField(t *testing.T) {
	const managed = "kind: ConfigMap, metadata: {name: a, %s managedFields: [{fieldsV1: {'f:data': {'f:a': {}}, 'f:ports': {'k:{}': {}}}}]}, %s"
	for object, want := range map[string]bool{
		fmt.Sprintf(managed, "", "data: {a: b}"):                true,
		fmt.Sprintf(managed, "", "data: {a: b, defaulted: c}"):  false,
		fmt.Sprintf(managed, "labels: {a: b},", "data: {a: b}"): false,
		fmt.Sprintf(managed, "", "ports: [{defaulted: maybe}]"): false,
	} {
		if m := manifestOf(t, object); owns(fieldsOf(m.managers[0]), m.Object) != want {
			t.Errorf("%s: want %t", object, want)
		}
	}
}

func TestWhatMayRunAgainIsNotCreated(t *testing.T) {
	for object, want := range map[string]bool{
		"apiVersion: v1, kind: Pod":                                           true,
		"apiVersion: tekton.dev/v1, kind: TaskRun":                            true,
		"apiVersion: kubeflow.org/v1, kind: PyTorchJob":                       true,
		"apiVersion: velero.io/v1, kind: Restore, status: {phase: Completed}": true,
		"apiVersion: example.org/v1, kind: Bid, " + complete:                  true,
		job + "metadata: {labels: {" + kueueKey + ": q}}, " + complete:        true,
		"apiVersion: example.org/v1, kind: Database, status: {phase: Error}":  false,
		"apiVersion: example.org/v1, kind: Backup, status: {phase: Error}":    true,
		"apiVersion: batch/v1, kind: CronJob":                                 false,
		"apiVersion: keda.sh/v1alpha1, kind: ScaledJob":                       false,
		"apiVersion: example.org/v1, kind: Database, status: {phase: Ready}":  false,
	} {
		if manifestOf(t, object).runsAgain != want {
			t.Errorf("%s: want %t", object, want)
		}
	}
}
