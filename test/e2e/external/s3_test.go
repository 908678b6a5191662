package external_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
	"github.com/tidemark/tidemark/reconcile/external/s3"
	"github.com/tidemark/tidemark/test/rig"
)

func (b bucket) provider(text string) *s3.Provider {
	l, err := location.ParseLayout(text, "")
	rig.Must(b.t, err)
	p, err := s3.New(location.BucketConfig{Endpoint: b.client.EndpointURL().String(), Bucket: b.name, Prefix: "runs", Credentials: staticKeys}, l)
	rig.Must(b.t, err)
	return p
}

func expectItems(t *testing.T, p external.Provider, want ...string) {
	t.Helper()
	var got []string
	rig.Must(t, p.List(t.Context(), func(item external.Item) { got = append(got, item.ID) }))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
}

type emptyCluster struct{ external.Cluster }

func (emptyCluster) Identity(context.Context) (string, error)         { return "empty", nil }
func (emptyCluster) List(context.Context, func(external.Owner)) error { return nil }

func TestS3(t *testing.T) {
	t.Parallel()
	client := rig.StartS3(t)
	run1 := external.Item{ID: "a/run-1", Owner: external.Owner{Namespace: "a", Name: "run-1"}}

	t.Run("a prefix of thousands of keys goes, and its neighbours stay", func(t *testing.T) {
		b := newBucket(t, client)
		others := []string{"runs/a/run-10/f", "runs/a/run-1-old/f", "runs/a/run-1.txt", "runs/a/Notes/f", "runs/readme", "runs-old/a/run-1/f"}
		keys := []string{"runs/a/run-1/with space & <more>+%"}
		for i := range 3100 {
			keys = append(keys, fmt.Sprintf("runs/a/run-1/%d/part-%d", i%3, i))
		}
		b.put(append(keys, others...)...)
		p := b.provider("{namespace}/{name}")
		expectItems(t, p, "a/run-1", "a/run-1-old", "a/run-10")
		rig.Must(t, p.Delete(t.Context(), run1))
		rig.Must(t, b.holds(others...))
		rig.Must(t, p.Delete(t.Context(), run1))
	})

	t.Run("the example follows a Job", func(t *testing.T) {
		c, b := rig.Shared(t), newBucket(t, client)
		ns := c.Namespace()
		key := func(name string) string { return "runs/" + ns + "/" + name + "/out" }
		job := c.Create(rig.Job(ns, "run-1"))
		c.Create(rig.Job(ns, "run-10"))
		b.put(key("run-1"), key("run-10"), key("missed"))
		dry, live := example(t, "s3.yaml", "https://s3.example.org", client.EndpointURL().String(), "bucket: artifacts", "bucket: "+b.name)
		env := rig.S3Env

		says(t, rig.Tidemark(t, rig.DaemonOptions{Config: dry, Kubeconfig: c.Kubeconfig, Env: env, Args: []string{"once"}}), 0, "Would delete")
		rig.Must(t, b.holds(key("run-1"), key("run-10"), key("missed")))

		d := start(c, rig.DaemonOptions{Config: live + "    startupDelay: 0s\n", Env: env})
		d.WaitLog("Adopted the root")
		rig.Must(t, c.Client(job).Delete(t.Context(), job.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
		rig.Until(t, func() error { return b.holds("runs/"+markerName, key("run-10")) })
	})

	t.Run("an item that lies in another root is refused", func(t *testing.T) {
		b, keys := newBucket(t, client), []string{"runs/a/" + markerName, "runs/a/run-1/f"}
		b.put(keys...)
		if err := b.provider("{namespace}/{name}").Delete(t.Context(), run1); !errors.Is(err, location.ErrNestedRoot) {
			t.Errorf("got %v", err)
		}
		rig.Must(t, b.holds(keys...))
	})

	t.Run("a single object is an item when the layout gives its ending", func(t *testing.T) {
		b := newBucket(t, client)
		b.put("runs/a.tar", "runs/a.tar.sum", "runs/b.tar")
		p := b.provider("{name}.tar")
		expectItems(t, p, "a.tar", "b.tar")
		items, err := p.Find(t.Context(), external.Owner{Name: "a"})
		rig.Must(t, err)
		rig.Must(t, p.Delete(t.Context(), items[0]))
		rig.Must(t, b.holds("runs/a.tar.sum", "runs/b.tar"))
	})

	t.Run("a versioned bucket keeps every version behind a delete marker", func(t *testing.T) {
		b := newBucket(t, client)
		rig.Must(t, client.EnableVersioning(t.Context(), b.name))
		b.put("runs/a/run-1/f")
		b.put("runs/a/run-1/f")
		p := b.provider("{namespace}/{name}")
		rig.Must(t, p.Delete(t.Context(), run1))
		rig.Must(t, b.holds())
		// The server still lists the prefix, which must not pass for an orphan.
		runner, err := external.NewRunner(p, emptyCluster{}, external.Options{Grace: time.Second})
		rig.Must(t, err)
		if plan, err := runner.Plan(t.Context()); err != nil || plan.Items != 0 {
			t.Errorf("the plan is %+v, %v", plan, err)
		}
		versions := 0
		for object := range client.ListObjectsIter(t.Context(), b.name, minio.ListObjectsOptions{Recursive: true, WithVersions: true}) {
			if rig.Must(t, object.Err); object.Key == "runs/a/run-1/f" && !object.IsDeleteMarker {
				versions++
			}
		}
		if versions != 2 {
			t.Errorf("%d versions are left, want 2", versions)
		}
	})
}
