package main

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/tidemark/tidemark/test/rig"
)

// jobRule does what the built-in controller does.
const jobRule = "ttl: [{name: jobs, preset: job, afterField: .spec.ttlSecondsAfterFinished}]"

const (
	jobBytes = 2 * kib
	// distant is a TTL that no benchmark outlasts.
	distant = 24 * time.Hour
)

// storeJobs stores n finished Jobs of at least size bytes, all due at one whole second.
func storeJobs(t rig.T, c *rig.Cluster, namespace string, n, size int, due time.Time) *rig.Object {
	first := storeJob(t, c, namespace, size, due)
	c.Multiply(first, n)
	return first
}

func storeJob(t rig.T, c *rig.Cluster, namespace string, size int, due time.Time) *rig.Object {
	job := c.Create(rig.Parse(t, `
apiVersion: batch/v1
kind: Job
metadata: {namespace: %s, name: %s, labels: {app: pipeline}}
spec:
  ttlSecondsAfterFinished: %d
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example.invalid/work, args: [%s]}]`,
		namespace, rig.UniqueName("job")+rig.First, int(2*distant/time.Second), strings.Repeat("x", size)))
	return c.FinishJob(job, rig.Succeeded, due.Add(-2*distant))
}

func storeOverdueJob(t rig.T, c *rig.Cluster) *rig.Object {
	return storeJob(t, c, "default", 1, time.Now().Add(-time.Minute))
}

// awaitCollector returns once whatever collects Jobs has deleted one, and so has finished starting.
func awaitCollector(t rig.T, c *rig.Cluster) {
	c.WaitGone(storeOverdueJob(t, c))
}

func jobClient(t rig.T, c *rig.Cluster, namespace string) metadata.ResourceInterface {
	client, err := metadata.NewForConfig(c.Config)
	rig.Must(t, err)
	return client.Resource(schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}).Namespace(namespace)
}

// departure is when a watch showed a Job's deletion begin and end. The
// built-in controller deletes in the foreground, so for it the two differ.
type departure struct{ begun, gone time.Time }

// watchDepartures starts watching, and returns a function that waits until n Jobs have gone.
func watchDepartures(t rig.T, c *rig.Cluster, namespace string, n int) (wait func() map[string]departure) {
	return watchDeparturesOf(t, jobClient(t, c, namespace), n)
}

// watchDeparturesOf is watchDepartures for any kind.
func watchDeparturesOf(t rig.T, client metadata.ResourceInterface, n int) (wait func() map[string]departure) {
	return watchSelectedDepartures(t, client, "", n)
}

func watchSelectedDepartures(t rig.T, client metadata.ResourceInterface, selector string, n int) (wait func() map[string]departure) {
	list, err := client.List(t.Context(), metav1.ListOptions{Limit: 1})
	rig.Must(t, err)
	// A busy API server cuts off a watch that falls behind, so this one resumes.
	events, err := watchtools.NewRetryWatcherWithContext(t.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return client.Watch(ctx, options)
		},
	})
	rig.Must(t, err)
	time.AfterFunc(2*time.Minute, events.Stop)

	departures, left, done := map[string]departure{}, n, make(chan struct{})
	go func() {
		defer close(done)
		defer events.Stop()
		for event := range events.ResultChan() {
			job, ok := event.Object.(*metav1.PartialObjectMetadata)
			if !ok || event.Type != watch.Deleted && job.DeletionTimestamp == nil {
				continue
			}
			d := departures[job.Name]
			if d.gone = time.Now(); d.begun.IsZero() {
				d.begun = d.gone
			}
			departures[job.Name] = d
			if event.Type == watch.Deleted {
				if left--; left == 0 {
					return
				}
			}
		}
	}()
	return func() map[string]departure {
		<-done
		if left > 0 {
			t.Fatalf("the watch ended with %d of %d Jobs left", left, n)
		}
		return departures
	}
}
