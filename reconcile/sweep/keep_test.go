package sweep

import (
	"testing"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestASweepLeavesWhatOwnsAKeptObjectOrBelongsToOne(t *testing.T) {
	jobs, _ := kinds.KnownOwner("batch", "Job")
	server := kubetest.New(t, kube.Pods, kinds.Claims, jobs)
	const pod = "{metadata: {namespace: %s, name: p, uid: %[1]s, labels: {ended: '2020-02-01.00'}, ownerReferences: [%s]}}"
	const kept = "{metadata: {namespace: %s, name: k, uid: k, labels: {tidemark.dev/keep: 'true'}, ownerReferences: [%s]}}"
	server.Put(kube.Pods, pod, "owner", "")
	server.Put(kinds.Claims, kept, "owner", "{apiVersion: v1, kind: Pod, name: p, uid: owner}")
	server.Put(kube.Pods, pod, "child", "{apiVersion: batch/v1, kind: Job, name: k, uid: k}")
	server.Put(jobs, kept, "child", "")
	server.Put(kube.Pods, pod, "plain", "")

	home, _ := cluster.New(server.Config(), cluster.Options{})
	parsed, err := config.Parse("test", []byte("sweeps: [{name: s, apiVersion: v1, kind: Pod, since: {label: ended, layout: 2006-01-02.15}, after: 1h}]"))
	if err != nil {
		t.Fatal(err)
	}
	s := New(home, &parsed.Sweeps[0], parsed, parsed.Brakes()["s"], state.NewControl(state.Commands{}, home.Log))
	err = s.Once(t.Context(), false)
	if sent := server.Requests("deletecollection", "pods"); err != nil || len(sent) != 1 || sent[0].Namespace != "plain" || s.Status().Kept != 2 {
		t.Errorf("it sent %+v, and is %+v: %v", sent, s.Status(), err)
	}
	if lists := server.Count("list", kinds.Claims.Name); lists != 1 {
		t.Errorf("the claims were listed %d times", lists)
	}
}
