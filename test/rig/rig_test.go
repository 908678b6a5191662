package rig_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func configMaps(t *testing.T, config *rest.Config, namespace string) dynamic.ResourceInterface {
	t.Helper()
	client, err := dynamic.NewForConfig(config)
	rig.Must(t, err)
	return client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace(namespace)
}

func throughProxy(t *testing.T) (*rig.Cluster, *rig.Proxy, string, dynamic.ResourceInterface) {
	t.Helper()
	c := rig.Shared(t)
	proxy, ns := c.Proxy(), c.Namespace()
	config := c.ConfigFor(c.Token)
	config.Host = proxy.URL
	return c, proxy, ns, configMaps(t, config, ns)
}

func TestFixturesStandInForControllers(t *testing.T) {
	c := rig.Shared(t)
	ns := c.Namespace("team=a")
	for outcome, condition := range map[rig.Outcome]string{rig.Succeeded: "Complete", rig.Failed: "Failed"} {
		if job := c.FinishJob(c.Create(rig.Job(ns, rig.UniqueName("job"))), outcome, time.Now()); !rig.IsTrue(job, condition) {
			t.Errorf("the Job is not %s: %v", condition, job)
		}
	}
	c.InstallCRD(rig.CRD{APIVersion: "rig.example.org/v1", Kind: "Widget", Status: true})
	c.CreateMany(3, func(i int) *rig.Object {
		return rig.Parse(t, "{apiVersion: rig.example.org/v1, kind: Widget, metadata: {namespace: %s, name: w%d}, status: {size: 7}}", ns, i)
	})
	if sizes := c.Kubectl("get", "widgets", "-n", ns, "-o", "jsonpath={..status.size}").OK(); sizes != "7 7 7" {
		t.Errorf("sizes are %q", sizes)
	}
	pod := c.SetStatus(c.Create(rig.Pod(ns, "pod")), "phase: Succeeded")
	c.DeleteNamespace(ns, pod)
	c.WaitGone(pod)
}

func TestMultipliedObjectsAreDistinctAndKeepTheirStatus(t *testing.T) {
	c := rig.Shared(t)
	ns := c.Namespace()
	c.Multiply(c.FinishJob(c.Create(rig.Job(ns, "job"+rig.First)), rig.Succeeded, time.Now()), 300)
	uids := map[string]bool{}
	for _, job := range c.List("batch/v1", "Job", ns) {
		if rig.IsTrue(&job, "Complete") {
			uids[string(job.GetUID())] = true
		}
	}
	if len(uids) != 300 {
		t.Errorf("%d distinct complete Jobs, want 300", len(uids))
	}
}

func TestUserMayDoOnlyWhatItsRulesAllow(t *testing.T) {
	c := rig.Shared(t)
	user := c.User(`[{apiGroups: [""], resources: [configmaps], verbs: [list]}]`)
	client := configMaps(t, c.ConfigFor(user.Token), "default")
	rig.Until(t, func() error {
		_, err := client.List(t.Context(), metav1.ListOptions{})
		return err
	})
	if err := client.Delete(t.Context(), "any", metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("delete: %v, want Forbidden", err)
	}
}

func TestProxyFailsHoldsAndLosesWrites(t *testing.T) {
	c, proxy, ns, client := throughProxy(t)
	o := c.Create(rig.ConfigMap(ns, "one"))
	deletes := rig.Match{Verb: "delete", Resource: "configmaps", Namespace: ns, Name: "one"}

	proxy.InjectN(1, deletes, rig.Fault{Status: http.StatusInternalServerError})
	if err := client.Delete(t.Context(), "one", metav1.DeleteOptions{}); !apierrors.IsInternalError(err) {
		t.Fatalf("delete: %v, want an internal error", err)
	}

	gate := proxy.Hold(deletes)
	proxy.Inject(deletes, rig.Fault{LoseReply: true})
	result := make(chan error)
	go func() { result <- client.Delete(t.Context(), "one", metav1.DeleteOptions{}) }()
	gate.Wait()
	if !c.Exists(o) {
		t.Error("a failed or held delete landed")
	}
	gate.Release()
	if err := <-result; err == nil || c.Exists(o) {
		t.Errorf("want an error for a delete that landed, got %v", err)
	}
	if seen := proxy.Requests(deletes); len(seen) != 2 || seen[0].Status != 500 || seen[1].Status != 200 {
		t.Errorf("recorded %+v", seen)
	}
}

func TestProxyStallsAndExpiresWatches(t *testing.T) {
	c, proxy, ns, client := throughProxy(t)
	events, err := client.Watch(t.Context(), metav1.ListOptions{})
	rig.Must(t, err)
	defer events.Stop()

	resume := proxy.StallWatches(rig.Match{})
	c.Create(rig.ConfigMap(ns, "late"))
	select {
	case event := <-events.ResultChan():
		t.Fatalf("a stalled watch delivered %v", event)
	case <-time.After(300 * time.Millisecond):
	}
	resume()
	if event := <-events.ResultChan(); event.Type != watch.Added {
		t.Fatalf("got %v after the stall", event)
	}
	proxy.ExpireWatches(rig.Match{})
	if event := <-events.ResultChan(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Fatalf("got %v, want 410", event)
	}
}

func TestChildSeesNothingOfTheUsersCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", "/theirs")
	t.Setenv("KUBERNETES_SERVICE_HOST", "theirs")
	if env := rig.Exec(t, rig.Command{Path: "env"}).OK(); strings.Contains(env, "theirs") {
		t.Errorf("the child's environment is:\n%s", env)
	}
}

func TestRunCleansUpAfterAFailure(t *testing.T) {
	var child *rig.Process
	err := rig.Run(t.Context(), func(t rig.T) {
		child = rig.Start(t, rig.Command{Path: "sleep", Args: []string{"600"}})
		t.Skipf("enough")
	})
	if !errors.Is(err, rig.ErrSkipped) || !child.Exited() {
		t.Errorf("Run returned %v; the child has exited: %v", err, child.Exited())
	}
}
