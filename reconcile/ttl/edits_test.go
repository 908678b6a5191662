package ttl

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
)

// asCreated is the managedFields of an object from which things have only been removed.
const asCreated = "managedFields: [{manager: helm, operation: Update, time: '2026-03-01T00:00:00Z', fieldsV1: {'f:spec': {}}}]"

func TestAnEditThatManagedFieldsDoNotDateGetsItsTTLAllTheSame(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		rule, before, after string
		namespace           bool
	}{
		"keep is removed":                             {before: "labels: {tidemark.dev/keep: 'true'}", after: asCreated},
		"a longer TTL is removed":                     {before: "annotations: {tidemark.dev/ttl: forever}", after: asCreated},
		"a label is removed":                          {rule: "selector: '!pinned', matchAll: true", before: "labels: {pinned: 'yes'}", after: asCreated},
		"an object without managedFields is labelled": {rule: "selector: env=preview", after: "labels: {env: preview}"},
		"a label of its namespace is removed": {
			rule: "namespaceSelector: '!pinned', matchAll: true", before: "labels: {pinned: 'yes'}", after: asCreated, namespace: true,
		},
	} {
		t.Run(what, func(t *testing.T) {
			withState(t, func(in *installation) {
				rules := "ttl: [{name: r, THINGS, after: 10m, " + c.rule + "}]"
				resource, object := things, "{metadata: {namespace: a, name: t0, %s}}"
				if in.fill("a", 1); c.namespace {
					resource, object = kube.Namespaces, "{metadata: {name: a, %s}}"
				}
				in.Put(resource, object, c.before)
				in.start(rules)
				pass(20 * time.Minute)
				in.Put(resource, object, c.after)
				deadline := time.Now().Add(10 * time.Minute)
				pass(time.Minute)
				in.expect(0, 0)

				// The next leader sees the objects before it has read the state.
				in.on("list", kinds.ConfigMaps, func() int { time.Sleep(5 * time.Second); return 0 })
				in.start(rules)
				pass(time.Minute)
				in.Hook(nil)
				items, err := Plan(in.t.Context(), in.previewOptions(), parse(in.t, rules), &plan.Statistics{Seen: func() {}})
				if err != nil || len(items) != 1 || !items[0].Deadline.Equal(deadline) {
					in.t.Errorf("the plan is %+v, %v", items, err)
				}
				pass(time.Until(deadline) - time.Second)
				in.expect(0, 0)
				pass(time.Second)
				in.expect(1, 0)
			})
		})
	}
}

func TestAChangeOfAnObjectsStateIsNoLateArrival(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		const object = "{metadata: {namespace: a, name: x, labels: {env: dev, build: '%d'}}, spec: {size: %[1]d}}"
		in.Put(things, object, 1)
		in.start("ttl: [{name: r, THINGS, selector: env=dev, when: object.spec.size == 0, since: creation, after: 10m}]")
		pass(20 * time.Minute)
		in.Put(things, object, 0)
		pass(time.Second)
		in.expect(1, 0)
	})
}
