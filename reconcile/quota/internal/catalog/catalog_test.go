package catalog

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec/spectest"
)

func TestAListKeepsEveryQuotaInForceAndNoneTwice(t *testing.T) {
	f := &follower{Catalog: New(nil, false), resource: spec.GlobalCustomQuotas}
	stored := func(name, uid string) kube.Event {
		return kube.Event{Type: kube.Changed, Object: spectest.Object(t, "{metadata: {name: %s, uid: %s}, spec: {limit: 1, sources: [{kind: Pod, op: count}]}}", name, uid)}
	}
	for i, step := range []struct {
		event kube.Event
		want  string
	}{
		{kube.Event{Type: kube.Listing}, "[]"},
		{stored("a", "a1"), "[a1]"},
		{stored("b", "b1"), "[a1 b1]"},
		{kube.Event{Type: kube.Synced}, "[a1 b1]"},
		{kube.Event{Type: kube.Listing}, "[a1 b1]"},
		{stored("a", "a2"), "[a2 b1]"},
		{kube.Event{Type: kube.Synced}, "[a2]"},
	} {
		f.handle(step.event)
		var uids []string
		for _, q := range f.Set().All() {
			uids = append(uids, string(q.UID))
		}
		if got := fmt.Sprint(uids); got != step.want {
			t.Fatalf("step %d: got %s, want %s", i, got, step.want)
		}
	}
}
