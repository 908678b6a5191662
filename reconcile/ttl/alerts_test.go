package ttl

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

// alerting is load with Alertmanager and the label team.
func (r *running) alerting(rules ...string) {
	r.loadConfig("brake: none\nalertmanager: {urls: ['http://am'], labels: [team]}\nttl: [{" + strings.Join(rules, "}, {") + "}]")
}

// alerts checks the groups, each written as "NAMESPACE/TEAM COUNT FIRST...".
func (r *running) alerts(want ...string) {
	r.t.Helper()
	var got []string
	for _, g := range r.engine.AlertGroups() {
		words := []string{g.Namespace + "/" + g.Labels["team"], fmt.Sprint(g.Count)}
		for _, o := range g.First {
			words = append(words, o.Name)
		}
		got = append(got, strings.Join(words, " "))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Fatalf("at %s got %q, want %q", time.Since(midnight), got, want)
	}
}

func TestAnObjectHasAnAlertFromItsWarningUntilItGoesOrIsExtended(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.labelled("a", "", "goes", "kept", "renewed")
		s.labelled("dry", "", "x")
		s.start("name: r, THINGS, after: 10m, notifyBefore: 2m")
		s.alerting("name: dry, THINGS, after: 10m, notifyBefore: 2m, namespaces: [dry], dryRun: true", "name: r, THINGS, after: 10m, notifyBefore: 2m")
		s.until(8*time.Minute - time.Second)
		s.alerts()
		s.until(8 * time.Minute)
		s.alerts("a/ 3 goes kept renewed")
		s.labelled("a", "tidemark.dev/keep: 'true'", "kept")
		s.Put(things, "{metadata: {namespace: a, name: renewed, annotations: {tidemark.dev/renewed-at: '2026-03-01T00:08:00Z'}}}")
		pass(time.Second)
		s.alerts("a/ 1 goes")
		s.until(10 * time.Minute)
		s.alerts()
		s.until(16 * time.Minute)
		s.alerts("a/ 1 renewed")
		s.load("name: r, THINGS, after: 10m, notifyBefore: 2m, namespaces: [a]")
		s.alerts()
	})
}

func TestAlertsTakeTheObjectsLabelsOrElseTheNamespaces(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		put := func(namespace, name, team string) {
			r.Put(things, "{metadata: {namespace: %s, name: %s, labels: {team: '%s'}}}", namespace, name, team)
		}
		r.Put(kube.Namespaces, "{metadata: {name: a, labels: {team: data}}}")
		r.Put(kube.Namespaces, "{metadata: {name: b, labels: {team: web}}}")
		put("a", "plain", "")
		put("a", "same", "data")
		put("a", "own", "ml")
		for i := range 50 {
			put("b", fmt.Sprintf("x%02d", i), fmt.Sprint("team", i))
		}
		r.load("name: r, THINGS, after: 1h, notifyBefore: 1h")
		if r.alerts(); r.Count("list", "namespaces") > 0 {
			t.Error("Namespaces are read without alertmanager")
		}
		r.alerting("name: r, THINGS, after: 1h, notifyBefore: 1h", "name: ns, apiVersion: v1, kind: Namespace, after: 1h, notifyBefore: 1h, namespaces: [a]")
		r.alerts("a/data 1 a", "a/data 2 plain same", "a/ml 1 own", "b/web 50 x00 x01 x02 x03 x04")
	})
}

func TestAnAlertGoesOnThroughAGapAndPastTheDeadline(t *testing.T) {
	t.Parallel()
	const rule = "name: r, THINGS, after: 10m, notifyBefore: 10m, namespaceSelector: env=dev"
	withTenants(t, func(s *sharedCluster) {
		s.Put(kube.Namespaces, "{metadata: {name: a, labels: {env: dev}}}")
		s.labelled("a", "", "x")
		s.start(rule)
		s.alerting(rule)
		s.alerts("a/ 1 x")
		refuse := func(verb, resource string) {
			s.Hook(func(_ context.Context, r kubetest.Request) int {
				if r.Resource == resource && (verb == "" || r.Verb == verb) {
					return http.StatusForbidden
				}
				return 0
			})
		}
		refuse("", "namespaces")
		s.CutWatches()
		pass(time.Minute)
		s.alerts("a/ 1 x")

		refuse("delete", things.Name)
		s.until(11 * time.Minute)
		s.alerts("a/ 1 x")
		s.start(rule)
		s.alerting(rule)
		s.alerts("a/ 1 x")
	})
}

func TestAGapInARelatedKindEndsNoAlertAndHidesNoOther(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("idle")
		r.alerting("name: scratch, apiVersion: v1, kind: PersistentVolumeClaim, selector: scratch, since: creation, after: 1h, notifyBefore: 1h", unusedClaims+", notifyBefore: 1h")
		pass(time.Second)
		r.alerts("a/ 1 idle")
		r.Hook(func(_ context.Context, request kubetest.Request) int {
			if request.Resource == kube.Pods.Name {
				return http.StatusForbidden
			}
			return 0
		})
		r.CutWatches()
		r.Put(kinds.Claims, "{metadata: {namespace: a, name: new, labels: {scratch: x}}}")
		pass(time.Minute)
		r.alerts("a/ 1 idle", "a/ 1 new")
	})
}

func TestANamespacesWarningIsRaisedInItToo(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		o.Put(kube.Namespaces, "{metadata: {name: pr-1}}")
		o.load("name: r, apiVersion: v1, kind: Namespace, namespaces: [pr-1], keepHolds: false, after: 1h, notifyBefore: 1h")
		messages := map[string]any{}
		for _, event := range o.Objects(coreEvents) {
			messages[event.GetNamespace()] = event.Object["message"]
		}
		if len(messages) != 2 || messages["default"] == nil || !strings.Contains(fmt.Sprint(messages["pr-1"]), "ask a cluster administrator to run: kubectl annotate --overwrite namespaces/pr-1") {
			t.Errorf("got %q", messages)
		}
	})
}
