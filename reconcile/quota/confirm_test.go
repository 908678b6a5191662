package quota

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark/tidemark/reconcile/quota/internal/leader"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
	"github.com/tidemark/tidemark/test/kubetest"
)

func TestAnIdleStatusIsConfirmedRarelyAndAnAbandonedOneShows(t *testing.T) {
	withLeader(t, func(l *leading) {
		l.quota("pods", countPods)
		before := l.Count("update", spec.GlobalCustomQuotas.Name)
		for range 60 {
			pass(time.Minute)
			text, _, _ := unstructured.NestedString(l.Objects(spec.GlobalCustomQuotas)[0].Object, "status", "confirmedAt")
			if at, err := time.Parse(time.RFC3339, text); err != nil || time.Since(at) > leader.ConfirmWithin+time.Second {
				t.Fatalf("at %s the status was last confirmed at %q", time.Now(), text)
			}
		}
		if writes := l.Count("update", spec.GlobalCustomQuotas.Name) - before; writes > 6 {
			t.Errorf("an idle hour took %d writes", writes)
		}
		unready := func() string {
			_, lines, err := Unready(l.t.Context(), l.Home.Client)
			return fmt.Sprint(lines, err)
		}
		if said := unready(); said != "[] <nil>" {
			t.Errorf("with a leader: %s", said)
		}

		l.Hook(func(_ context.Context, r kubetest.Request) int { return map[string]int{"update": 403}[r.Verb] })
		pass(2 * leader.ConfirmWithin)
		if said := unready(); !strings.Contains(said, "no leader has confirmed it since") {
			t.Errorf("with nobody to write the status: %s", said)
		}
	})
}

func TestAStatusIsNotWrittenAgainForTheFractionOfASecondThatStorageDrops(t *testing.T) {
	withLeader(t, func(l *leading) {
		pass(time.Second / 3)
		l.Put(spec.GlobalCustomQuotas, "{metadata: {name: pods, generation: 1}, spec: {%s}}", countPods)
		for !strings.Contains(fmt.Sprint(l.Objects(spec.GlobalCustomQuotas)[0]), "Enforcing") {
			pass(10 * time.Millisecond)
		}
		writes := l.Count("update", spec.GlobalCustomQuotas.Name)
		if pass(time.Minute); l.Count("update", spec.GlobalCustomQuotas.Name) != writes {
			t.Error("a status that was complete was written again")
		}
	})
}
