package ttl

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/preview"
)

const keptThing = "{metadata: {namespace: a, name: x, annotations: {tidemark.dev/keep: 'true'}}}"

func TestKeepHoldsKeepsANamespaceWhileAnObjectInItIsKeptOrMayBe(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		o.Put(kube.Namespaces, "{metadata: {name: a}}")
		o.Put(things, keptThing)
		o.load(previews)
		stays := func(ready bool) {
			t.Helper()
			pass(time.Hour)
			if status := o.engine.Health.Snapshot("")[0]; o.Count("delete", "namespaces") > 0 || o.count().Held["kept"] != 1 || status.Ready != ready {
				t.Fatalf("got %+v and %+v", o.count(), status)
			}
		}
		if stays(true); o.Count("list", "pods") > 1 {
			t.Error("each attempt lists every kind")
		}
		o.on("list", things, func() int { return http.StatusForbidden })
		o.thing("a", "x")
		stays(false)
		o.Hook(nil)
		if pass(time.Minute); o.Count("delete", "namespaces") != 1 || !o.engine.Health.Snapshot("")[0].Ready {
			t.Error("it was not deleted, or the rule has not recovered")
		}
	})
}

func TestPlanAndExplainSayWhatANamespaceTakes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		keepHolds      bool
		others         int
		kept, forThing string
	}{
		{false, 0, "deleted too", "it goes with its Namespace, by rule r"},
		{true, 10, "holding the Namespace", ""},
	} {
		withObserved(t, nil, func(o *observed) {
			o.Put(kube.Namespaces, "{metadata: {name: a}}")
			for i := range c.others {
				o.Put(kube.Namespaces, "{metadata: {name: other-%d}}", i)
				o.thing(fmt.Sprint("other-", i), "z")
			}
			o.Put(things, keptThing)
			o.thing("a", "y")
			o.Put(kube.Pods, "{metadata: {namespace: a, name: p}}")
			config := o.loadConfig(fmt.Sprintf("ttl: [{name: r, apiVersion: v1, kind: Namespace, matchAll: true, after: 1h, keepHolds: %t}]", c.keepHolds))
			planned := func() string {
				items, err := Plan(o.t.Context(), o.previewOptions(), config, &plan.Statistics{Seen: func() {}})
				if err != nil {
					t.Fatal(err)
				}
				return plan.New(midnight, time.Time{}, nil, items).Items[0].Contents.String()
			}

			want := "; takes with it: 1 Pod, 2 Thing; kept: Thing/x (" + c.kept
			x, err := Explain(o.t.Context(), o.previewOptions(), config, kube.Served{Resource: kube.Namespaces}, kube.Key{Name: "a"})
			if got := planned(); !strings.HasPrefix(got, want) || x.Contents.String() != got {
				t.Errorf("the plan says %q, and explain %q, %v", got, x.Contents, err)
			}
			x, err = Explain(o.t.Context(), o.previewOptions(), config, kube.Served{Resource: things}, kube.Key{Namespace: "a", Name: "x"})
			if got := append(x.Sooner, preview.End{})[0].Reason; got != c.forThing || err != nil {
				t.Errorf("of the kept object explain says %q, %v", got, err)
			}
			o.on("list", kube.Pods, func() int { return http.StatusForbidden })
			if got := planned(); !strings.Contains(got, "2 Thing, whatever could not be read") {
				t.Errorf("without the right to list Pods, the plan says %q", got)
			}
		})
	}
}

func TestExplainTellsOfWhatTakesAnObjectSooner(t *testing.T) {
	t.Parallel()
	jobs := kube.Resource{Group: "batch", Version: "v1", Name: "jobs", Kind: "Job", Namespaced: true}
	const finished = "status: {conditions: [{type: Complete, status: 'True', lastTransitionTime: '2026-03-01T00:00:00Z'}]}"
	for _, c := range []struct{ metadata, rest, want string }{
		{"", "spec: {ttlSecondsAfterFinished: 600}, " + finished, "[{Kubernetes deletes it 10m after it finishes, by its ttlSecondsAfterFinished 2026-03-01 00:10:00"},
		{"", "spec: {ttlSecondsAfterFinished: 7200}, " + finished, "[]"},
		{"labels: {tidemark.dev/keep: 'true'}", "spec: {ttlSecondsAfterFinished: 7200}, " + finished, "[{Kubernetes deletes it 2h"},
		{"", "spec: {ttlSecondsAfterFinished: 0}", "[{Kubernetes deletes it 0s"},
		{"deletionTimestamp: '2026-03-01T00:00:00Z', finalizers: [example.org/f]", "", "[{it is already being deleted, and waits only for example.org/f"},
	} {
		withObserved(t, []kube.Resource{jobs}, func(o *observed) {
			o.Put(jobs, "{metadata: {namespace: a, name: x, %s}, %s}", c.metadata, c.rest)
			config := o.loadConfig("ttl: [{name: r, preset: job, after: 1h}]")
			x, err := Explain(o.t.Context(), o.previewOptions(), config, kube.Served{Resource: jobs}, kube.Key{Namespace: "a", Name: "x"})
			if got := fmt.Sprint(x.Sooner); !strings.HasPrefix(got, c.want) || err != nil {
				t.Errorf("%s %s: got %s, %v", c.metadata, c.rest, got, err)
			}
		})
	}
}

func TestExplainNamesALabelThatLosesToItsAnnotation(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.Put(things, "{metadata: {namespace: a, name: x, labels: {tidemark.dev/ttl: 9d}, annotations: {tidemark.dev/ttl: 2d}}}")
		c := r.loadConfig("ttl: [{name: r, THINGS}]")
		x, err := Explain(r.t.Context(), r.previewOptions(), c, kube.Served{Resource: things}, kube.Key{Namespace: "a", Name: "x"})
		if len(x.Notes) != 1 || !strings.Contains(x.Notes[0], "label tidemark.dev/ttl") {
			t.Errorf("got %+v, %v", x, err)
		}
	})
}
